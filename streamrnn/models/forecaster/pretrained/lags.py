"""The lags that the network attends to, whole seasons and analogues, and what followed each of them."""

import math

import numpy as np

from streamrnn.linalg import Vector64, at_least, at_most, fill, is_positive, lanes
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.models.forecaster.pretrained.compression import compressed, soft_log
from streamrnn.models.forecaster.pretrained.profiles import LASTING, N_PROFILES, SPANS, DistanceProfiles
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.history import LARGEST_VALUE, MISSING, slot_of

# A seasonal lag is so many seasons, and a shift either way that smooths over neighbouring times.
SEASONS = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 21, 28, 35, 42, 1, 1, 1, 1, 1, 1, 2, 2, 7, 7
SHIFTS = 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, 1, -2, 2, -3, 3, -1, 1, -1, 1
N_SEASONAL, SEVEN_SEASONS = len(SEASONS), SEASONS.index(7)
FIRST_ANALOGUES = N_SEASONAL, 40, 48, 56, 64  # of each profile, and then the end
N_LAGS = FIRST_ANALOGUES[-1]

# A lag's keys are each profile's distance, then its excess over the best lag's, and then these.
EXCESS, SAME_DAY_TYPE, OFFSET, UNCERTAINTY, IS_SEASONAL, LENGTH, N_SEASONS, IS_WEEKS, SHIFT = 4, *range(8, 16)
N_KEYS = 16
N_OFFSETS = 3  # how far the series now is above where it was a lag ago: at once, and over the two shape spans

FARTHEST = 100.0  # scales from the latest value. Beyond that, the past is of another stream
# The weight of an analogue's future once it has run out and repeats, and of a day of the other type.
REPEATED, OTHER_DAY_TYPE = 0.05, 0.003


class Lags(Block):
    profiles: DistanceProfiles = setting()
    period: float = state()  # in ticks: the clock's season, or the one that was found
    searches: int = state()
    lags: Vector64 = state(N_LAGS)  # zero for none
    lengths: Vector32 = scratch(N_LAGS)  # the same, held to their range
    keys: Matrix32 = scratch(N_KEYS, N_LAGS)
    offsets: Matrix32 = scratch(N_OFFSETS, N_LAGS)
    best: Vector32 = scratch(N_PROFILES)

    @kernel
    def choose(self, period: float) -> None:
        """With a period of zero, the season is the lag that has fitted best for longest."""
        lags = self.lags
        self.searches += 1
        for profile in range(N_PROFILES):
            own = lags[FIRST_ANALOGUES[profile] : FIRST_ANALOGUES[profile + 1]]
            # A long span changes slowly.
            if (self.searches + profile) % min(SPANS[profile] // 8 + 1, 16) == 0 or own[0] == 0:
                self.profiles.search(profile, own)
        self.period = period = period if period > 0 else lags[FIRST_ANALOGUES[LASTING]]
        shift = max(period // 96, 1.0)
        for k in range(N_SEASONAL):
            lags[k] = np.floor(SEASONS[k] * period + SHIFTS[k] * shift + 0.5) if period > 0 else 0.0

    @kernel
    def describe(self, per_scale: float) -> None:
        """Set the keys and the offsets. `per_scale` is 1 over the series' scale."""
        profiles, history, keys, offsets = self.profiles, self.profiles.history, self.keys, self.offsets
        value, day_type = history.values[history.newest], history.day_types[history.newest]
        length = history.length()
        fill(self.best, FARTHEST)
        for k in range(N_LAGS):
            lag = int(self.lags[k]) if 0 < self.lags[k] < history.capacity else 0
            at = slot_of(history, lag)
            first_rate = profiles.first_rates[lag] if 0 < lag < length else 1.0
            for profile in range(N_PROFILES):
                distance = (
                    min(profiles.distances[profile, lag] * per_scale, FARTHEST) if first_rate < 1 else 1.0
                )
                keys[profile, k] = distance
                self.best[profile] = min(self.best[profile], distance)
            for row in range(1, N_OFFSETS):
                offset = profiles.offsets[row - 1, lag] * per_scale
                offsets[row, k] = offset if first_rate < 1 and abs(offset) < FARTHEST else 0.0
            apart, is_known = (
                (value - history.values[at]) * per_scale,
                history.values[at] < LARGEST_VALUE and lag < length,
            )
            offsets[0, k] = apart if is_known and abs(apart) < FARTHEST else offsets[1, k]
            keys[SAME_DAY_TYPE, k], keys[UNCERTAINTY, k] = (
                (history.day_types[at] if lag < length else 0.0) == day_type,
                math.sqrt(first_rate),
            )
            seasons = SEASONS[k] if k < N_SEASONAL else 1
            keys[IS_SEASONAL, k], keys[N_SEASONS, k], keys[IS_WEEKS, k] = (
                k < N_SEASONAL,
                seasons,
                seasons % 7 == 0,
            )
            keys[SHIFT, k], self.lengths[k] = abs(SHIFTS[k]) / 2 if k < N_SEASONAL else 0.0, lag
        for i in lanes(self.lengths):
            for profile in range(N_PROFILES):
                distance = keys[profile, i] + 1e-3
                keys[profile, i] = soft_log(distance) + 0.5
                keys[EXCESS + profile, i] = 2 * soft_log(
                    at_most(distance / (self.best[profile] + 1e-3), 100.0)
                )
            keys[OFFSET, i], keys[LENGTH, i] = (
                compressed(offsets[1, i]),
                soft_log(self.lengths[i] + 1) / 2 - 1.5,
            )
            keys[N_SEASONS, i] = soft_log(keys[N_SEASONS, i])

    @kernel
    def recall(self, steps: Vector32, day_types: Vector32, per_scale: float, out: Matrix32) -> None:
        """For each lag and step: the move that followed, its weight, and its weight by the type of day.

        `out` has those three in turn, each with a row for each lag. One shorter than the step repeats.
        """
        history = self.profiles.history
        values, value, length = history.values, history.values[history.newest], history.length()
        for k in range(N_LAGS):
            lag, moves, weights, alike = int(self.lengths[k]), out[k], out[N_LAGS + k], out[2 * N_LAGS + k]
            for column in range(len(steps)):
                back = lag - int(steps[column])
                back = back if back >= 0 else back % max(lag, 1)
                at = slot_of(history, back)
                moves[column], alike[column] = values[at] if back < length else MISSING, history.day_types[at]
            discount = 0.0 if k < N_SEASONAL else 1 - REPEATED
            for i in lanes(steps):
                is_known = is_positive(LARGEST_VALUE - moves[i]) * min(lag, 1)
                move = at_most(at_least((moves[i] - value) * per_scale, -FARTHEST), FARTHEST)
                is_known *= is_positive(FARTHEST - at_least(move, -move))
                moves[i], weights[i] = (
                    is_known * move,
                    is_known * (1 - discount * is_positive(steps[i] - lag)),
                )
                differs = alike[i] - day_types[i]
                alike[i] = weights[i] * (1 - (1 - OTHER_DAY_TYPE) * differs * differs)
