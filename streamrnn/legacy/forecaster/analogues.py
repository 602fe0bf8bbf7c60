"""The earlier moments of a series that are most like now, and what followed them.

For every lag, a running mean of |y[t] - y[t - lag]| costs one pass a tick, however long its span. Its lowest
dips are the analogues. They find seasons with no clock, and recurring shapes that have no season.
"""

import math

from streamrnn.linalg import Vector64, at_least, fill, lanes
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state
from streamrnn.stream.search import lowest_dips

LARGEST_VALUE = 1e30  # float32 must hold a difference
LONG_SPAN = 512  # from which distances are precise, so that a small lead counts for more
STRETCH = 128  # lags that share a rate, which is higher for those that have had few ticks


class Likeness(Block):
    """How unlike now each lag is, over one span. By shape, a lag's mean offset is taken out first."""

    span: float = setting()
    stride: int = setting()  # a long span changes slowly, so it is searched only once in this many ticks
    n_lags: int = setting()
    n_offsets: int = setting()  # none unless by shape
    n_nearest: int = setting()
    distances: Vector32 = state("n_lags")
    offsets: Vector32 = state("n_offsets")
    n_found: int = state(most="n_nearest")
    lags: Vector64 = state("n_nearest")
    weights: Vector64 = state("n_nearest")
    shares: Vector64 = scratch("n_nearest")
    # What `Analogues.recall` found: means over the analogues.
    change: float = scratch()  # that followed them
    spread: float = scratch()  # of those changes
    start: float = scratch()  # their own value
    offset: float = scratch()

    def __init__(self, span: float, stride: int, by_shape: bool, capacity: int, n_nearest: int) -> None:
        n_lags = capacity + 1
        sizes = {"n_lags": n_lags, "n_offsets": n_lags * by_shape, "n_nearest": n_nearest}
        super().__init__(span=span, stride=stride, **sizes)

    @kernel
    def compare(self, past: Vector32, value: float, trust: float, ticks: int, shift: int) -> None:
        """`trust` scales the rates. With a `shift` of 1 the past has stood still, so matches move on."""
        drift = min(2 * trust / self.span, 1.0)
        for start in range(0, len(past), STRETCH):
            stop = min(start + STRETCH, len(past))
            rate = trust / min(self.span, ticks - stop + 1 + self.span / 16)
            then, distances = past[start:stop], self.distances[start:]
            if self.n_offsets:
                offsets = self.offsets[start:]
                for i in lanes(then):
                    offset, distance = offsets[i + shift], distances[i + shift]
                    apart = value - then[i] - offset
                    offsets[i] = offset + drift * apart
                    distances[i] = distance + rate * (at_least(apart, -apart) - distance)
            else:
                for i in lanes(then):
                    apart, distance = value - then[i], distances[i + shift]
                    distances[i] = distance + rate * (at_least(apart, -apart) - distance)

    @kernel
    def choose(self, first: int, stop: int) -> None:
        """Find the analogues among these lags."""
        distances, lags, limit = self.distances, self.lags, LARGEST_VALUE
        if self.n_found == self.n_nearest:  # the last ones bound the next, which spares most of the search
            limit = 1 / LARGEST_VALUE
            for k in range(self.n_found):
                limit = max(
                    limit, 1.001 * distances[int(lags[k])] if first <= lags[k] < stop else LARGEST_VALUE
                )
        self.n_found = lowest_dips(distances, first, stop, limit, lags, self.weights)

    @kernel
    def weigh(self, usual: float) -> None:
        """`usual` is the distance between unrelated moments."""
        weights, best = self.weights, math.inf
        for k in range(self.n_found):
            distance = self.distances[int(self.lags[k])] if 0 <= self.lags[k] < self.n_lags else usual
            weights[k] = distance + 1e-4 * usual + 1 / LARGEST_VALUE
            best = min(best, weights[k])
        for k in range(self.n_found):
            weight = (best / weights[k]) ** 4
            weights[k] = weight**2 if self.span >= LONG_SPAN else weight


class Analogues(Block):
    """A fixed stretch of the past: the series in row 0, and any inputs that are known in advance below it.

    It is written backwards and twice over, so that from `newest` on it lies in one piece, in order of lag.
    """

    capacity: int = setting()
    length: int = setting()
    n_rows: int = setting()
    least_lag: int = setting()
    likenesses: Blocks[Likeness] = setting()
    n_likenesses: int = setting()
    newest: int = state(most="capacity")
    ticks: int = state()
    past: Matrix32 = state("n_rows", "length")

    def __init__(self, capacity: int, steps: int, n_known: int, likenesses: tuple[Likeness, ...]) -> None:
        sizes = {"length": 2 * capacity, "n_rows": 1 + n_known, "n_likenesses": len(likenesses)}
        least_lag = min(
            max(steps, 2), capacity // 4
        )  # old enough for the steps to have followed, within reason
        super().__init__(capacity=capacity, least_lag=least_lag, likenesses=likenesses, **sizes)

    @kernel
    def take(self, value: float, known: Vector64, is_real: bool, learns: bool, usual: float) -> None:
        """One tick. A value that stands in for a missing one is kept, but not compared."""
        if learns:
            self.newest = at = self.newest - 1 if self.newest else self.capacity - 1
            self.ticks += 1
            for row in range(self.n_rows):
                self.past[row, at] = self.past[row, at + self.capacity] = known[row - 1] if row else value
        count = min(self.ticks, self.capacity)
        for index in range(self.n_likenesses):
            likeness = item(self.likenesses, index)
            if is_real or not learns:
                past = self.past[0, self.newest : self.newest + count]
                likeness.compare(past, value, 1.0 if is_real else 0.0, self.ticks, 0 if learns else 1)
                if not learns or (self.ticks + index) % likeness.stride == 0 or not likeness.n_found:
                    likeness.choose(self.least_lag, count - 1)
                likeness.weigh(usual)
            likeness.distances[count] = usual  # for the next lag to start from

    @kernel
    def slip(self, ticks: int, usual: float) -> None:
        """Move the past back by some ticks, or forward, so that its lags follow a clock that was changed."""
        if 4 * abs(ticks) > min(self.ticks, self.capacity):
            return
        for _ in range(ticks):
            at = self.newest - 1 if self.newest else self.capacity - 1
            for row in range(self.n_rows):
                self.past[row, at] = self.past[row, at + self.capacity] = self.past[row, self.newest]
            self.newest, self.ticks = at, self.ticks + 1
            for index in range(self.n_likenesses):
                item(self.likenesses, index).distances[min(self.ticks, self.capacity)] = usual
        if ticks < 0:
            self.newest, self.ticks = (self.newest - ticks) % self.capacity, self.ticks + ticks

    @kernel
    def recall(self, likeness: Likeness, steps: int, known: Vector64) -> bool:
        """What came `steps` after the analogues, above all those whose known inputs were then like these."""
        past, shares, n_known = self.past, likeness.shares, self.n_rows - 1
        strictness = 4 / max(n_known, 4)
        total = change = start = offset = spread = 0.0
        for k in range(likeness.n_found):
            shares[k] = 0.0
            if steps <= likeness.lags[k] < self.capacity:
                lag = int(likeness.lags[k])
                at, mismatch = self.newest + lag, 0.0
                for j in range(n_known):
                    mismatch += (known[j] - past[j + 1, at - steps]) ** 2
                share = likeness.weights[k]
                shares[k] = share = share / (1 + strictness * mismatch) ** 2 if n_known else share
                total, start = total + share, start + share * past[0, at]
                change += share * (past[0, at - steps] - past[0, at])
                offset += share * likeness.offsets[lag] if likeness.n_offsets else 0.0
        if not total > 0:
            likeness.change = likeness.spread = likeness.start = likeness.offset = 0.0
            return False
        likeness.change, likeness.start, likeness.offset = change / total, start / total, offset / total
        for k in range(likeness.n_found):
            if shares[k]:
                at = self.newest + int(likeness.lags[k])
                spread += shares[k] * abs(past[0, at - steps] - past[0, at] - likeness.change)
        likeness.spread = spread / total
        return True

    @kernel
    def forget_present(self, usual: float) -> None:
        """The past stays, but nothing is yet like now."""
        for index in range(self.n_likenesses):
            likeness = item(self.likenesses, index)
            likeness.n_found = 0
            fill(likeness.distances, usual)
            fill(likeness.offsets, 0.0)
