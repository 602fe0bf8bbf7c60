"""A channel's readings as one series that float32 can hold, with vast steps taken out.

Lesser steps are left to the network: on real streams, most of them prove to be excursions.
"""

import math

from streamrnn.linalg import Vector64
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.models.forecaster.pretrained.summary import Summary
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.history import LARGEST_VALUE


class Series(Block):
    """Values are readings less `origin`. A missing one is filled by its forecast."""

    rules: Adaptation = setting()
    n_slots: int = setting()
    accumulates: bool = setting()  # the values are a total's gains, so a change is their sum
    ticks: int = state()  # since the last break. Zero until a reading comes
    has_begun: bool = state()
    origin: float = state()
    learned_origin: float = state()
    origin_before_step: float = state()
    value: float = state()
    age: int = state()  # of the latest reading
    levels: Vector64 = state("n_slots")
    ages: Vector64 = state("n_slots")

    @kernel
    def take(self, screen: OutlierFilter, summary: Summary, learns: bool) -> bool:
        """Returns whether the series has begun afresh, so that nothing learned of it holds."""
        if math.isnan(screen.latest):
            return False
        is_out_of_range = not abs(screen.latest - self.origin) < LARGEST_VALUE
        begins = not self.has_begun or (learns and (screen.has_rescaled or is_out_of_range))
        if begins or is_out_of_range:
            self.origin = self.origin_before_step = self.learned_origin = screen.latest
            self.has_begun, self.ticks = True, 0
        expected = screen.expected - self.origin
        if not (self.ticks and abs(expected) < LARGEST_VALUE):
            expected = summary.recent[0]
        if not screen.age and not begins:
            may_step = not self.ticks or (screen.has_jumped and summary.learned >= self.rules.least_past)
            self.follow_step(screen, expected, may_step * self.rules.vast_step * (summary.high - summary.low))
        if learns and screen.has_jumped and not screen.changes:
            # A constant start may have been a code for "missing". If so, the steps that follow will be tiny.
            screen.changes, screen.mean_step = 1, abs(screen.latest - self.origin - expected)
        if learns and not self.ticks and self.origin != self.learned_origin:
            screen.errors = 0  # another site's say nothing of what is wild here
        self.value = expected if screen.age and self.ticks else screen.latest - self.origin
        before = self.levels[self.ticks % self.n_slots] if self.ticks else 0.0
        self.ticks, self.age = self.ticks + 1, screen.age
        self.levels[self.ticks % self.n_slots] = (
            before + self.origin + self.value if self.accumulates else self.value
        )
        self.ages[self.ticks % self.n_slots] = screen.age
        if learns:
            self.learned_origin = self.origin
        return begins

    @kernel
    def follow_step(self, screen: OutlierFilter, expected: float, least: float) -> None:
        """After a vast step, the past is of use only if it is moved along too. But readings may come back."""
        reading = screen.latest
        step = reading - self.origin - expected
        if screen.rules.return_ratio * abs(reading - self.origin_before_step - expected) < abs(step):
            self.origin = self.origin_before_step
        elif 0 < least < abs(step):
            self.origin_before_step, self.origin = self.origin, reading - expected

    @kernel
    def change(self, start: int, stop: int) -> float:
        """Between two recent ticks. NaN if the first is before a break, or the second had no reading."""
        if start < 1 or self.ages[stop % self.n_slots]:
            return math.nan
        return float(self.levels[stop % self.n_slots] - self.levels[start % self.n_slots])

    @kernel
    def forget(self) -> None:
        self.ticks = 0
        self.origin = self.origin_before_step = self.learned_origin
