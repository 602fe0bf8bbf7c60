"""A linear forecast of every step from the recent past: the channel's own, and that of some others."""

import math

from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import followed

# Features are the changes between these lags, between running means that are each four times as slow, the
# recurrent forecast, and 1. Differences keep them far from collinear.
LAGS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 26, 31)
N_RECENT, N_LEVELS = 32, 5
N_OWN_FEATURES = len(LAGS) - 1 + N_LEVELS + 2
SIZE_RATE, LARGEST_FEATURE = 1e-3, 8.0


class Direct(Block):
    """A tick's features wait until the longest step has passed, and then teach all steps at once."""

    regression: Regression = setting()
    size: int = setting()
    n_slots: int = setting()
    count: int = state()
    recent: Vector64 = state(N_RECENT)  # newest first
    levels: Vector64 = state(N_LEVELS)
    squares: Vector64 = state("size")  # the features' mean squares, by which they are scaled
    waiting: Matrix64 = state("n_slots", "size")
    units: Vector64 = state("n_slots")  # of the targets
    features: Vector64 = scratch("size")  # the others' are filled in from outside, after its own

    @kernel
    def take(self, value: float, recurrent: float, ticks: int, adapts: bool) -> None:
        """`ticks` counts from the last break, and is 1 at first."""
        recent, levels, features = self.recent, self.levels, self.features
        if ticks == 1:
            fill(recent, value)
        for lag in range(N_RECENT - 1, -1, -1):
            recent[lag] = recent[lag - 1] if lag else value
        for k in range(len(LAGS) - 1):
            features[k] = recent[LAGS[k]] - recent[LAGS[k + 1]]
        quicker, rate = value, 1.0
        for k in range(N_LEVELS):
            rate /= 4
            levels[k] = followed(levels[k], value, rate, ticks)
            features[len(LAGS) - 1 + k], quicker = quicker - levels[k], levels[k]
        features[N_OWN_FEATURES - 2], features[N_OWN_FEATURES - 1] = recurrent, 1.0

        self.count += adapts
        slot = ticks % self.n_slots
        for k in range(self.size):
            if adapts:
                self.squares[k] = followed(self.squares[k], features[k] ** 2, SIZE_RATE, self.count)
            scaled = ratio(features[k], math.sqrt(self.squares[k]), 0.0)
            self.waiting[slot, k] = min(max(scaled, -LARGEST_FEATURE), LARGEST_FEATURE)
        self.units[slot] = math.sqrt(self.squares[0])

    @kernel
    def change(self, row: int, ticks: int) -> float:
        """The change that this row of weights expects after that tick."""
        slot = ticks % self.n_slots
        return float(self.units[slot] * self.regression.predict(row, self.waiting[slot]))

    @kernel
    def learn(self, ticks: int, changes: Vector64, noise: float) -> None:
        """Take the change that followed that tick at each step, or NaN."""
        slot = ticks % self.n_slots
        if self.units[slot] > 1e-100:
            factor = self.regression.observe(self.waiting[slot], noise, 1.0) / self.units[slot]
            for row in range(len(changes)):
                self.regression.correct(row, factor * (changes[row] - self.change(row, ticks)))
