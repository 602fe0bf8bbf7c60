"""The band of one horizon that has a learner of its own: a recent typical error, times a conformal factor."""

import math

from streamrnn.linalg import Vector64
from streamrnn.models.forecaster.scorecard import follow_square
from streamrnn.models.forecaster.tuning import Calibrating, Screening
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.conformal import adapted
from streamrnn.stream.moments import followed


class Calibration(Block):
    rules: Calibrating = setting()
    screening: Screening = setting()
    n_channels: int = setting()
    miss_rate: float = setting()
    normal_factor: float = setting()  # the right one for normal errors
    factor_rate: float = setting()
    counts: Vector64 = state("n_channels")
    tiny_runs: Vector64 = state("n_channels")
    typical_errors: Vector64 = state("n_channels")
    log_factors: Vector64 = state("n_channels")
    # The stats of format 1, which had no scorecard.
    bands: int = state()
    misses: int = state()
    squared_errors: Vector64 = state("n_channels")
    naive_squared_errors: Vector64 = state("n_channels")

    @kernel
    def typical_error(self, channel: int) -> float:
        """NaN until enough errors have been seen."""
        is_known = self.counts[channel] >= self.screening.enough_errors
        return float(self.typical_errors[channel]) if is_known else math.nan

    @kernel
    def half_width(self, channel: int) -> float:
        return self.typical_error(channel) * self.normal_factor * math.exp(self.log_factors[channel])

    @kernel
    def take(self, j: int, error: float, naive_error: float, half_width: float) -> None:
        """Take the size of a forecast's error, that of repeating the last value, and the band issued."""
        if not math.isnan(half_width):
            missed, most = error > half_width, self.rules.factor_range
            self.bands, self.misses = self.bands + 1, self.misses + missed
            self.log_factors[j] = adapted(self.log_factors[j], missed, self.miss_rate, self.factor_rate, most)

        screening, typical = self.screening, self.typical_errors[j]
        is_tiny = naive_error > 0 and max(error, naive_error) < screening.tiny_error * typical
        self.tiny_runs[j] = self.tiny_runs[j] + 1 if is_tiny else 0.0
        if self.tiny_runs[j] >= screening.tiny_run:
            self.counts[j] = self.log_factors[j] = self.tiny_runs[j] = 0.0
        self.counts[j] = count = self.counts[j] + 1
        is_limited = typical > 0 and count > screening.enough_errors
        limited = min(error, self.rules.largest_error * typical) if is_limited else error
        self.typical_errors[j] = followed(typical, limited, screening.error_rate, count)
        self.squared_errors[j] = follow_square(self.squared_errors[j], error, count)
        self.naive_squared_errors[j] = follow_square(self.naive_squared_errors[j], naive_error, count)
