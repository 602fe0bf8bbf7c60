"""The anomaly score of readings, scaled so that above 1 is an alarm.

It is the larger of two: the one-step error over a threshold that adapts to the alarm rate asked for, and
the length of a run of equal readings over what the channel has shown to be usual.
"""

import math

from streamrnn.linalg import Vector64
from streamrnn.models.forecaster.tuning import Screening
from streamrnn.runtime.block import Block, kernel, setting, state

LARGEST_SCORE = 1e6


class Alarm(Block):
    rules: Screening = setting()
    n_channels: int = setting()
    rate: float = setting()
    normal_threshold: float = setting()  # the right one for normal errors
    alarms: int = state()  # those up to format 1
    alarms_in_a_row: int = state()
    log_threshold: float = state()
    last_readings: Vector64 = state("n_channels", initial=math.nan)
    runs: Vector64 = state("n_channels")
    usual_runs: Vector64 = state("n_channels", initial=-1)  # negative until the channel has varied

    @kernel
    def longest_run(self, j: int) -> float:
        return float(2 * max(self.usual_runs[j], 0.0) + self.rules.shortest_stuck_run)

    @kernel
    def is_idle(self, j: int) -> bool:
        return bool(self.runs[j] >= self.rules.idle_run)

    @kernel
    def run_score(self, j: int, reading: float, growth: float) -> float:
        """A run that ends counts as usual up to `growth` times the longest allowed. Zero learns nothing.

        That limit keeps one long fault from making the next look usual.
        """
        limit = self.longest_run(j)
        if reading == self.last_readings[j]:
            self.runs[j] += 1
        elif not math.isnan(self.last_readings[j]):
            if growth > 0:
                usual = self.usual_runs[j] * math.exp(-self.rules.run_decay * self.rate * (self.runs[j] + 1))
                self.usual_runs[j] = max(usual, min(self.runs[j], growth * limit))
            self.runs[j] = 0.0
        self.last_readings[j] = reading
        return float(self.runs[j] / limit) if self.usual_runs[j] >= 0 else 0.0

    @kernel
    def threshold(self) -> float:
        """In typical errors."""
        return self.normal_threshold * math.exp(self.log_threshold)

    @kernel
    def error_score(self, error: float, adapts: bool) -> float:
        """The score of an error that is given in typical errors."""
        score = min(error / self.threshold(), LARGEST_SCORE)
        self.alarms_in_a_row = self.alarms_in_a_row + 1 if score > 1 else 0
        if adapts:
            # Later alarms of one event count for less, or a long fault would leave the alarm deaf.
            raised = 1 / self.alarms_in_a_row if score > 1 else 0.0
            moved = self.log_threshold + self.rules.threshold_step * (raised - self.rate)
            self.log_threshold = max(moved, -self.rules.threshold_fall)
        return score
