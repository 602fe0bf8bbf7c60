"""Running means, trends and sizes of a series. They give its scale, and the forecasts that need no season."""

import math

from streamrnn.linalg import Vector64, fill
from streamrnn.linalg.views import Vector32
from streamrnn.runtime.block import Block, kernel, scratch, state
from streamrnn.stream.moments import clipped, followed

MEAN_RATES = 0.5, 0.2, 0.07, 0.02, 0.005, 0.001
TREND_MEANS = 1, 2, 3, 5  # those whose least-squares lines are forecasts too
# Sizes are mean absolute values: of the step, fast and slow; of its change; and of the distance from 3 means.
SIZE_RATES = 0.25, 0.02, 0.05, 0.05, 0.01, 0.002
FAST_STEP, STEP, CURVATURE, NEAR, MIDDLE, FAR, N_SIZES = range(7)
EXTREME_RATE, SHARE_RATE = 0.001, 0.02
# The local forecasts: no change, the means, the value before, damped step and curvature, trends, extremes.
FIRST_MEAN, BEFORE, ONWARD, CURVED, FIRST_TREND, LOW, HIGH, N_LOCAL = 1, 7, 8, 9, 10, 14, 15, 16
N_SIGNED, N_SHARES = 18, 5


class Summary(Block):
    """While frozen, the sizes that set the scale stand still."""

    count: int = state()  # of values since the last break
    learned: int = state()  # of values in the sizes
    recent: Vector64 = state(4)  # the latest first
    step: float = state()  # for each tick
    curvature: float = state()  # the second difference
    means: Vector64 = state(len(MEAN_RATES))
    ages: Vector64 = state(len(MEAN_RATES))  # the mean age of what each mean holds, in ticks
    age_variances: Vector64 = state(len(MEAN_RATES))
    covariances: Vector64 = state(len(MEAN_RATES))
    sizes: Vector64 = state(N_SIZES)
    low: float = state()
    high: float = state()
    shares: Vector64 = state(3)  # of values that repeat, that lie on `low`, and that are above their mean
    scale: float = state()
    # A local forecast for h ticks ahead is moves + slopes * h / (1 + damping * h), from the latest value.
    moves: Vector32 = scratch(N_LOCAL)
    slopes: Vector32 = scratch(N_LOCAL)
    damping: Vector32 = scratch(N_LOCAL)

    @kernel
    def take(self, value: float, ticks: float, learns: bool) -> None:
        """A value that comes this many ticks after the last."""
        if not self.count:
            fill(self.recent, value)
            self.step = 0.0
        self.count += 1
        change = value - self.recent[0]
        self.curvature, self.step = change / ticks - self.step if self.count > 2 else 0.0, change / ticks
        for lag in range(3, -1, -1):
            self.recent[lag] = self.recent[lag - 1] if lag else value
        for k in range(len(MEAN_RATES)):
            rate, age, rise = max(MEAN_RATES[k], 1 / self.count), self.ages[k] + ticks, value - self.means[k]
            self.means[k], self.ages[k] = value - (1 - rate) * rise, (1 - rate) * age
            self.age_variances[k] = (1 - rate) * (self.age_variances[k] + rate * age * age)
            self.covariances[k] = (1 - rate) * (self.covariances[k] + rate * age * rise)
        if learns or not self.learned:
            self.follow_sizes(value, abs(change) / math.sqrt(ticks))
        for k, share in enumerate((change == 0, value <= self.low, value > self.means[3])):
            self.shares[k] = followed(self.shares[k], 1.0 * share, SHARE_RATE, self.count)

    @kernel
    def follow_sizes(self, value: float, step: float) -> None:
        sizes, means, shrinkage = self.sizes, self.means, EXTREME_RATE * (self.high - self.low)
        self.low = min(value, self.low + shrinkage) if self.learned else value
        self.high = max(value, self.high - shrinkage) if self.learned else value
        latest = (
            step,
            step,
            abs(self.curvature),
            abs(value - means[2]),
            abs(value - means[3]),
            abs(value - means[5]),
        )
        for k in range(N_SIZES):
            sizes[k] = followed(sizes[k], latest[k], SIZE_RATES[k], self.learned)
        self.learned += 1
        spread = (sizes[NEAR] + sizes[MIDDLE] + sizes[FAR]) / 3
        self.scale = sizes[STEP] + spread + 0.03 * (self.high - self.low)

    @kernel
    def in_scale(self, size: float) -> float:
        """A series that has never moved has no scale."""
        return clipped(size / self.scale, 100.0) if self.scale > 1e-30 else 0.0

    @kernel
    def lay_out(self) -> None:
        """Set the local forecasts."""
        moves, slopes, damping, value = self.moves, self.slopes, self.damping, self.recent[0]
        fill(moves, 0.0)
        fill(slopes, 0.0)
        fill(damping, 0.0)
        for k in range(len(MEAN_RATES)):
            moves[FIRST_MEAN + k] = self.in_scale(self.means[k] - value)
        moves[BEFORE] = self.in_scale(self.recent[1] - value)
        slopes[ONWARD], damping[ONWARD] = self.in_scale(self.step), 0.1
        slopes[CURVED], damping[CURVED] = self.in_scale(self.curvature), 0.1
        for at, k in enumerate(TREND_MEANS):
            slope = self.covariances[k] / (self.age_variances[k] + 1e-9)
            moves[FIRST_TREND + at] = self.in_scale(self.means[k] + slope * self.ages[k] - value)
            slopes[FIRST_TREND + at] = self.in_scale(slope)
            damping[FIRST_TREND + at] = MEAN_RATES[k] / 4 if k < 5 else 0.0
        moves[LOW], moves[HIGH] = self.in_scale(self.low - value), self.in_scale(self.high - value)

    @kernel
    def describe(self, signed: Vector32, sizes: Vector32, shares: Vector32) -> None:
        """The network's inputs, before compression. `lay_out` comes first."""
        value = self.recent[0]
        for k in range(BEFORE):
            signed[k] = self.moves[FIRST_MEAN + k]
        signed[7], signed[8] = self.in_scale(self.recent[2] - value), self.in_scale(self.recent[3] - value)
        for at, k in enumerate(TREND_MEANS):
            signed[9 + at] = self.slopes[FIRST_TREND + at] * self.ages[k]
        signed[13], signed[14] = self.moves[LOW], self.moves[HIGH]
        for k in range(N_SIZES):
            sizes[k] = self.in_scale(self.sizes[k])
        signed[15] = self.slopes[ONWARD] / (sizes[STEP] + 1e-3)
        signed[16] = self.slopes[CURVED] / (sizes[CURVATURE] + 1e-3)
        signed[17] = (self.moves[FIRST_TREND]) / (sizes[STEP] + 1e-3)
        shares[0], shares[1] = self.step == 0, value <= self.low
        shares[2], shares[3], shares[4] = self.shares[0], self.shares[1], 4 * self.shares[2] - 2
