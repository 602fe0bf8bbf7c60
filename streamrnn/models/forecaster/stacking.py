"""What a model learns on top of the network: how to correct its mean, and how to calibrate its quantiles.

Both change slowly with the step, so neighbouring steps share a bucket. It learns from one of them a tick.
"""

import math
from statistics import fmean

import numpy as np

from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.linalg.vectors import widen
from streamrnn.linalg.views import Matrix32
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, constant, kernel, scratch, setting, state
from streamrnn.runtime.layout import shared_vector
from streamrnn.stream.conformal import adapted
from streamrnn.stream.moments import followed
from streamrnn.stream.windows import scatter

# What is kept of a forecast, besides its features and quantiles. Those and the first two are changes.
NETWORK, ISSUED, UNIT, RECORD_SIZE = range(4)


class HorizonBucket(Block):
    """The features are base forecasts less the network's, so their weights have no units."""

    rules: Adaptation = setting()
    first_row: int = setting()  # among the steps
    n_rows: int = setting()
    steps: int = setting()  # the longest
    overlap: float = setting()  # neighbouring forecasts share their errors, so each tells less
    regression: Regression = setting()
    n_features: int = setting()
    levels: Vector64 = constant()
    n_levels: int = setting()
    median: int = setting()
    count: int = state()
    mean_error: float = state()
    mean_unit: float = state()  # the mean error that the network expected
    # The logarithm of a factor on each quantile's distance from the median, and the median's own shift.
    adjustments: Vector64 = state("n_levels")
    # Rings of the forecasts whose time has not come.
    features: Matrix32 = state("steps", "n_features")
    quantiles: Matrix64 = state("steps", "n_levels", initial=math.nan)
    records: Matrix64 = state("steps", RECORD_SIZE, initial=math.nan)
    recalled: Vector64 = scratch("n_features")
    shift: float = scratch()
    factors: Vector64 = scratch("n_levels")

    def __init__(
        self, rules: Adaptation, first_row: int, steps: list[int], regression: Regression, levels: list[float]
    ) -> None:
        super().__init__(
            rules=rules,
            first_row=first_row,
            n_rows=len(steps),
            steps=steps[-1],
            overlap=math.sqrt(fmean(steps)),
            regression=regression,
            n_features=regression.covariance.size,
            levels=shared_vector(np.array(levels)),
            n_levels=len(levels),
            median=levels.index(0.5),
        )

    @kernel
    def row_at(self, ticks: int) -> int:
        """The step whose forecast is kept on this tick."""
        return self.first_row + min(int(scatter(ticks) * self.n_rows), self.n_rows - 1)

    @kernel
    def widening(self) -> float:
        share = self.count / (self.count + self.rules.prior_outcomes * self.overlap)
        return 1 + share * (ratio(self.mean_error, self.mean_unit, 1.0) - 1)

    @kernel
    def prepare(self, weight: float) -> None:
        """Comes before a tick's calls of `calibrate`. With a weight of 0, those change nothing."""
        widening, self.shift = 1 + weight * (self.widening() - 1), weight * self.adjustments[self.median]
        for k in range(self.n_levels):
            self.factors[k] = widening * (1.0 if k == self.median else math.exp(weight * self.adjustments[k]))

    @kernel
    def calibrate(self, offsets: Vector64, unit: float) -> None:
        """Correct the quantiles' distances from the mean, in place. They never cross."""
        median = offsets[self.median]
        moved = self.factors[self.median] * (median + self.shift * unit)
        for k in range(self.n_levels):
            offsets[k] = moved + self.factors[k] * (offsets[k] - median)
        for k in range(self.median + 1, self.n_levels):
            offsets[k] = max(offsets[k], offsets[k - 1])
        for k in range(self.median - 1, -1, -1):
            offsets[k] = min(offsets[k], offsets[k + 1])

    @kernel
    def keep(self, ticks: int, features: Vector64, quantiles: Vector64, record: Vector64) -> None:
        slot = ticks % self.steps
        for k in range(self.n_features):
            self.features[slot, k] = features[k]
        copy(self.quantiles[slot], quantiles)
        copy(self.records[slot], record)

    @kernel
    def learn(self, ticks: int, change: float) -> None:
        """Take the change that followed the forecast kept on that tick."""
        slot = ticks % self.steps
        features, quantiles, record = self.recalled, self.quantiles[slot], self.records[slot]
        if not record[UNIT] > 0:
            return
        widen(features, self.features[slot])
        rules, self.count = self.rules, self.count + 1
        size_rate = rules.size_rate / self.overlap
        self.mean_unit = followed(self.mean_unit, record[UNIT], size_rate, self.count)
        # Quiet moments, such as nights, must not outweigh all others.
        deviation = self.widening() * (self.mean_unit + rules.own_share * (record[UNIT] - self.mean_unit))
        size = min(abs(change - record[ISSUED]), rules.largest_error * deviation)
        self.mean_error = followed(self.mean_error, size, size_rate, self.count)

        error = change - record[NETWORK] - self.regression.predict(0, features)
        noise = self.overlap * deviation * max(deviation, abs(error) / rules.largest_error)
        noise *= 1 + rules.warmup * self.overlap / self.count
        self.regression.correct(0, error * self.regression.observe(features, noise, 1.0))
        for k in range(self.n_levels):
            if abs(change - quantiles[k]) > 1e-6 * deviation:  # else both rest on a limit, which says nothing
                is_low, level = k < self.median, self.levels[k]
                missed = change < quantiles[k] if is_low else change > quantiles[k]
                tail, rate = level if is_low else 1 - level, rules.conformal_rate / self.overlap
                self.adjustments[k] = adapted(self.adjustments[k], missed, tail, rate, rules.factor_range)

    @kernel
    def restart(self) -> None:
        self.count = 0
        self.regression.restart()
        fill(self.adjustments, 0.0)
