"""Distance profiles: how unlike the present each lag of a series is.

For every lag, a running mean of |y[t] - y[t - lag]| costs one pass a tick, however long its span. Its lowest
dips are the analogues. They find seasons with no clock, and recurring shapes that have no season.
"""

from streamrnn.linalg import Vector64, at_least, fill, is_positive, lanes
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.history import LARGEST_VALUE, MISSING, History
from streamrnn.stream.search import lowest_dips

# By level over the shortest and the longest span. Between them by shape, less the lag's mean offset.
RECENT, SHORT_SHAPE, LONG_SHAPE, LASTING, N_PROFILES = range(5)
SPANS = 4, 16, 64, 1024
MOST_ANALOGUES = 16


class DistanceProfiles(Block):
    history: History = setting()
    distances: Matrix32 = state(N_PROFILES, "history.capacity", initial=LARGEST_VALUE)
    offsets: Matrix32 = state(2, "history.capacity")  # of the two profiles by shape
    first_rates: Vector32 = state("history.capacity", initial=1)  # 1 / (1 + the comparisons made at that lag)
    found: Vector64 = scratch(MOST_ANALOGUES)

    @kernel
    def compare(self) -> None:
        """Take in the history's latest value."""
        history, length = self.history, self.history.length()
        unwrapped = min(length, history.capacity - history.newest)
        self.compare_lags(0, history.values[history.newest : history.newest + unwrapped])
        self.compare_lags(unwrapped, history.values[: length - unwrapped])

    @kernel
    def compare_lags(self, first: int, past: Vector32) -> None:
        value, first_rates = self.history.values[self.history.newest], self.first_rates[first:]
        distances, offsets = self.distances[:, first:], self.offsets[:, first:]
        for i in lanes(past):
            is_present, first_rate = is_positive(0.5 * MISSING - past[i]), first_rates[i]
            apart = is_present * (value - past[i])
            size = at_least(apart, -apart)
            first_rates[i] = first_rate / (1 + is_present * first_rate)
            for profile in (RECENT, LASTING):
                rate = is_present * at_least(first_rate, 1 / SPANS[profile])
                distances[profile, i] = (1 - rate) * distances[profile, i] + rate * size
            for profile in (SHORT_SHAPE, LONG_SHAPE):
                rate = is_present * at_least(first_rate, 1 / SPANS[profile])
                offset = offsets[profile - 1, i] * is_positive(1 - first_rate)
                rest = apart - offset
                distances[profile, i] = (1 - rate) * distances[profile, i] + rate * at_least(rest, -rest)
                offsets[profile - 1, i] = (
                    offset + is_present * at_least(first_rate, 2 / SPANS[profile]) * rest
                )

    @kernel
    def search(self, profile: int, lags: Vector64) -> None:
        """Replace `lags` by those of the profile's lowest dips, the lowest first, and then zeros."""
        distances, count = self.distances[profile], self.history.length()
        stop = count - min(SPANS[profile] // 2, count // 3) - 1  # a lag that is seldom compared wins by luck
        limit = 1 / LARGEST_VALUE
        for k in range(len(lags)):  # the last ones bound the next, which spares most of the search
            limit = max(limit, 1.001 * distances[int(lags[k])] if 2 <= lags[k] < stop else LARGEST_VALUE)
        found = self.found[: len(lags)]
        fill(lags[lowest_dips(distances, 2, stop, limit, lags, found) :], 0.0)

    @kernel
    def forget(self) -> None:
        """The past stays, but nothing is yet like now."""
        fill(self.first_rates, 1.0)
        for profile in range(N_PROFILES):
            fill(self.distances[profile], LARGEST_VALUE)
