"""A channel's readings as an unbroken series: gaps are filled by forecasts, and wild steps taken out."""

import math

from streamrnn.legacy.forecaster.analogues import LARGEST_VALUE
from streamrnn.linalg import Vector64
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import followed

UNDOING_TICKS = 1024  # within which a step may prove to have been only an excursion
SLOW_RATE, MOTION_RATE = 1e-3, 1 / 8


class Series(Block):
    """Values are readings less `origin`, so that float32 can hold them on any offset."""

    n_slots: int = setting()
    ticks: int = state()  # since the last break. Zero until a reading comes
    count: int = state()  # of the readings learned from
    origin: float = state()
    learned_origin: float = state()
    origin_before_step: float = state()
    ticks_since_step: int = state()
    value: float = state()
    seasonal: float = state()  # what the longest memory expects next, which the channel sets
    age: int = state()  # of the latest reading
    mean: float = state()
    deviation: float = state()
    motion: float = state()
    least: float = state()
    most: float = state()
    values: Vector64 = state("n_slots")
    ages: Vector64 = state("n_slots")

    @kernel
    def take(self, screen: OutlierFilter, least_step: float, learns: bool) -> bool:
        """Returns whether the series has begun afresh, so that nothing learned of it holds."""
        if math.isnan(screen.latest):
            return False
        is_out_of_range = not abs(screen.latest - self.origin) < LARGEST_VALUE
        begins = learns and (not self.count or screen.has_rescaled or is_out_of_range)
        if begins or is_out_of_range or not self.count:
            self.origin = self.origin_before_step = screen.latest
        if begins:
            self.ticks = self.count = 0
            self.least = self.most = 0.0
        if screen.age and self.ticks:
            # Forecasts of forecasts may run away, so they leave the known range no faster than readings move.
            slack, latest = 2 * screen.age * screen.mean_step, screen.latest - self.origin
            value = max(screen.expected - self.origin, min(self.least, latest) - slack)
            value = min(value, max(self.most, latest) + slack)
        else:
            if self.ticks:
                self.follow_step(screen, least_step)
            value = screen.latest - self.origin
        step = abs(value - self.value) if self.ticks else 0.0
        self.ticks += 1
        self.motion = followed(self.motion, step, MOTION_RATE, self.ticks)
        self.value, self.age = value, screen.age
        self.values[self.ticks % self.n_slots], self.ages[self.ticks % self.n_slots] = value, screen.age
        if learns and (begins or not screen.age):
            self.count, self.learned_origin = self.count + 1, self.origin
            self.mean = followed(self.mean, value, SLOW_RATE, self.count)
            self.deviation = followed(self.deviation, abs(value - self.mean), SLOW_RATE, self.count)
            self.least, self.most = min(self.least, value), max(self.most, value)
        return begins

    @kernel
    def follow_step(self, screen: OutlierFilter, least_step: float) -> None:
        """After a wild step, the past is most use if it is moved along too. But readings may come back."""
        self.ticks_since_step += 1
        is_recent, expected = self.ticks_since_step < UNDOING_TICKS, screen.expected - self.origin
        value, unmoved = screen.latest - self.origin, screen.latest - self.origin_before_step
        if not abs(expected) < LARGEST_VALUE:
            expected = self.value
        jumps_back = 4 * abs(unmoved - expected) < abs(value - expected)
        if jumps_back or (is_recent and 2 * abs(unmoved - self.seasonal) < abs(value - self.seasonal)):
            self.origin = self.origin_before_step
        elif screen.has_jumped and abs(value - expected) > least_step:
            if not is_recent:
                self.origin_before_step = self.origin
            self.origin, self.ticks_since_step = screen.latest - expected, 0

    @kernel
    def change(self, start: int, stop: int) -> float:
        """Between two recent ticks. NaN if the first is before a break, or the second had no reading."""
        if start < 1 or self.ages[stop % self.n_slots]:
            return math.nan
        return float(self.values[stop % self.n_slots] - self.values[start % self.n_slots])

    @kernel
    def forget(self) -> None:
        self.ticks = 0
        self.origin = self.origin_before_step = self.learned_origin
