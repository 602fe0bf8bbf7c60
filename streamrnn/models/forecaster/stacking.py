"""What a model learns on top of the network: how to correct its mean, and how to calibrate its quantiles.

Both change slowly with the step, so neighbouring steps share a bucket. It learns from one of them a tick.
"""

import math

from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.linalg.vectors import widen
from streamrnn.linalg.views import Matrix32
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, constant, kernel, scratch, setting, state
from streamrnn.stream.conformal import adapted
from streamrnn.stream.moments import followed

GOLDEN = 0.6180339887498949  # whose multiples fall in step with no season
# What is kept of a forecast, besides its features and quantiles. Those and the first two are changes.
NETWORK, ISSUED, UNIT, N_NOTES = range(4)


class HorizonBucket(Block):
    """The features are rivals' forecasts less the network's, so their weights have no units."""

    first_row: int = setting()  # among the steps
    n_rows: int = setting()
    steps: int = setting()  # the longest
    overlap: float = setting()  # neighbouring forecasts share their errors, so each tells less
    regression: Regression = setting()
    n_features: int = setting()
    warmup: float = setting()  # outcomes before which the rivals are still learning, so that each says little
    own_share: float = setting()  # of a forecast's own spread in its noise. The rest is the usual spread
    largest_error: float = setting()  # in units, beyond which Huber's loss is linear
    levels: Vector64 = constant()
    n_levels: int = setting()
    median: int = setting()
    size_rate: float = setting()
    caution: float = setting()  # the outcomes that the network's own sizes are worth
    conformal_rate: float = setting()
    count: int = state()
    mean_error: float = state()
    mean_unit: float = state()  # the mean error that the network expected
    # The logarithm of a factor on each quantile's distance from the median, and the median's own shift.
    adjustments: Vector64 = state("n_levels")
    # Rings of the forecasts whose time has not come.
    features: Matrix32 = state("steps", "n_features")
    quantiles: Matrix64 = state("steps", "n_levels", initial=math.nan)
    notes: Matrix64 = state("steps", N_NOTES, initial=math.nan)
    recalled: Vector64 = scratch("n_features")
    shift: float = scratch()
    factors: Vector64 = scratch("n_levels")

    @kernel
    def row_at(self, ticks: int) -> int:
        """The step whose forecast is kept on this tick."""
        turn = ticks * GOLDEN
        return self.first_row + min(int((turn - int(turn)) * self.n_rows), self.n_rows - 1)

    @kernel
    def widening(self) -> float:
        trust = self.count / (self.count + self.caution)
        return 1 + trust * (ratio(self.mean_error, self.mean_unit, 1.0) - 1)

    @kernel
    def prepare(self, trust: float) -> None:
        """Comes before a tick's calls of `calibrate`. With no trust, those change nothing."""
        widening, self.shift = 1 + trust * (self.widening() - 1), trust * self.adjustments[self.median]
        for k in range(self.n_levels):
            self.factors[k] = widening * (1.0 if k == self.median else math.exp(trust * self.adjustments[k]))

    @kernel
    def calibrate(self, reaches: Vector64, unit: float) -> None:
        """Correct the quantiles' distances from the mean, in place. They never cross."""
        median = reaches[self.median]
        moved = self.factors[self.median] * (median + self.shift * unit)
        for k in range(self.n_levels):
            reaches[k] = moved + self.factors[k] * (reaches[k] - median)
        for k in range(self.median + 1, self.n_levels):
            reaches[k] = max(reaches[k], reaches[k - 1])
        for k in range(self.median - 1, -1, -1):
            reaches[k] = min(reaches[k], reaches[k + 1])

    @kernel
    def keep(self, ticks: int, features: Vector64, quantiles: Vector64, notes: Vector64) -> None:
        slot = ticks % self.steps
        for k in range(self.n_features):
            self.features[slot, k] = features[k]
        copy(self.quantiles[slot], quantiles)
        copy(self.notes[slot], notes)

    @kernel
    def learn(self, ticks: int, change: float) -> None:
        """Take the change that followed the forecast kept on that tick."""
        slot = ticks % self.steps
        features, quantiles, notes = self.recalled, self.quantiles[slot], self.notes[slot]
        if not notes[UNIT] > 0:
            return
        widen(features, self.features[slot])
        self.count += 1
        self.mean_unit = followed(self.mean_unit, notes[UNIT], self.size_rate, self.count)
        # Quiet moments, such as nights, must not outweigh all others.
        deviation = self.widening() * (self.mean_unit + self.own_share * (notes[UNIT] - self.mean_unit))
        size = min(abs(change - notes[ISSUED]), self.largest_error * deviation)
        self.mean_error = followed(self.mean_error, size, self.size_rate, self.count)

        error = change - notes[NETWORK] - self.regression.predict(0, features)
        noise = self.overlap * deviation * max(deviation, abs(error) / self.largest_error)
        noise *= 1 + self.warmup / self.count
        self.regression.correct(0, error * self.regression.observe(features, noise, 1.0))
        for k in range(self.n_levels):
            if abs(change - quantiles[k]) > 1e-6 * deviation:  # else both rest on a limit, which says nothing
                is_low, level = k < self.median, self.levels[k]
                missed = change < quantiles[k] if is_low else change > quantiles[k]
                tail = level if is_low else 1 - level
                self.adjustments[k] = adapted(self.adjustments[k], missed, tail, self.conformal_rate)

    @kernel
    def restart(self) -> None:
        self.count = 0
        self.regression.restart()
        fill(self.adjustments, 0.0)
