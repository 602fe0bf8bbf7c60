"""The band of one horizon that has a learner of its own: a recent typical error, times a conformal factor."""

import math

from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.conformal import adapted

ENOUGH_ERRORS = 30
ERROR_RATE, SKILL_RATE = 0.02, 0.001
LARGEST_ERROR = 10.0  # in typical errors: what one reading can add to the typical error
TINY_ERROR, TINY_RUN = 1e-3, 12  # a run of such errors shows that the typical one came from bad readings


class Calibration(Block):
    n_channels: int = setting()
    miss_rate: float = setting()
    normal_factor: float = setting()  # the right one for normal errors
    factor_rate: float = setting()
    bands: int = state()
    misses: int = state()
    counts: Vector64 = state("n_channels")
    tiny_runs: Vector64 = state("n_channels")
    typical_errors: Vector64 = state("n_channels")
    log_factors: Vector64 = state("n_channels")
    squared_errors: Vector64 = state("n_channels")
    naive_squared_errors: Vector64 = state("n_channels")

    @kernel
    def typical_error(self, channel: int) -> float:
        """NaN until enough errors have been seen."""
        return float(self.typical_errors[channel]) if self.counts[channel] >= ENOUGH_ERRORS else math.nan

    @kernel
    def half_width(self, channel: int) -> float:
        return self.typical_error(channel) * self.normal_factor * math.exp(self.log_factors[channel])

    @kernel
    def take(self, j: int, error: float, naive_error: float, half_width: float) -> None:
        """Take the size of a forecast's error, that of repeating the last value, and the band issued."""
        if not math.isnan(half_width):
            missed = error > half_width
            self.bands, self.misses = self.bands + 1, self.misses + missed
            self.log_factors[j] = adapted(self.log_factors[j], missed, self.miss_rate, self.factor_rate)

        typical = self.typical_errors[j]
        is_tiny = naive_error > 0 and max(error, naive_error) < TINY_ERROR * typical
        self.tiny_runs[j] = self.tiny_runs[j] + 1 if is_tiny else 0.0
        if self.tiny_runs[j] >= TINY_RUN:
            self.counts[j] = self.log_factors[j] = self.tiny_runs[j] = 0.0
        self.counts[j] += 1
        count = self.counts[j]
        if count == 1:
            self.typical_errors[j] = self.squared_errors[j] = self.naive_squared_errors[j] = typical = 0.0
        limited = min(error, LARGEST_ERROR * typical) if typical > 0 and count > ENOUGH_ERRORS else error
        self.typical_errors[j] += max(ERROR_RATE, 1 / count) * (limited - typical)
        rate = max(SKILL_RATE, 1 / count)
        self.squared_errors[j] += rate * (min(error**2, 1e300) - self.squared_errors[j])
        self.naive_squared_errors[j] += rate * (naive_error**2 - self.naive_squared_errors[j])
