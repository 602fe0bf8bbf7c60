"""A channel's readings as an unbroken series: gaps are filled by forecasts, and wild steps taken out."""

import math

from streamrnn.forecaster.path.regression import followed
from streamrnn.forecaster.watch import Watch
from streamrnn.linalg import Vector64
from streamrnn.memory.analogues import LARGEST_VALUE
from streamrnn.runtime.block import Block, kernel, setting, state

VAST_STEP = 4.0  # in mean deviations
UNDOING_TICKS = 256  # within which a slide back to the old level shows a vast step to be an excursion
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
    age: int = state()  # of the latest reading
    mean: float = state()
    deviation: float = state()
    motion: float = state()
    least: float = state()
    most: float = state()
    values: Vector64 = state("n_slots")
    ages: Vector64 = state("n_slots")

    @kernel
    def take(self, watch: Watch, learns: bool) -> bool:
        """Returns whether the series has begun afresh, so that nothing learned of it holds."""
        if math.isnan(watch.latest):
            return False
        is_out_of_range = not abs(watch.latest - self.origin) < LARGEST_VALUE
        begins = learns and (not self.count or watch.has_rescaled or is_out_of_range)
        if begins or is_out_of_range or not self.count:
            self.origin = self.origin_before_step = watch.latest
        if begins:
            self.ticks = self.count = 0
            self.least = self.most = 0.0
        if watch.age and self.ticks:
            # Forecasts of forecasts may run away, so they stray no faster than the readings ever did.
            slack = watch.age * watch.motion
            value = watch.expected - self.origin
            value = min(max(value, min(self.least, self.value) - slack), max(self.most, self.value) + slack)
            value = min(
                max(value, watch.latest - self.origin - 8 * slack), watch.latest - self.origin + 8 * slack
            )
        else:
            if self.ticks:
                self.follow_step(watch)
            value = watch.latest - self.origin
        self.ticks += 1
        self.motion = followed(
            self.motion, abs(value - self.value) if self.ticks > 1 else 0.0, MOTION_RATE, self.ticks
        )
        self.value, self.age = value, watch.age
        self.values[self.ticks % self.n_slots], self.ages[self.ticks % self.n_slots] = value, watch.age
        if learns and (begins or not watch.age):
            self.count, self.learned_origin = self.count + 1, self.origin
            self.mean = followed(self.mean, value, SLOW_RATE, self.count)
            self.deviation = followed(self.deviation, abs(value - self.mean), SLOW_RATE, self.count)
            self.least, self.most = min(self.least, value), max(self.most, value)
        return begins

    @kernel
    def follow_step(self, watch: Watch) -> None:
        """After a wild step, the past is most use if it is moved along too."""
        self.ticks_since_step += 1
        expected = (
            watch.expected - self.origin if abs(watch.expected - self.origin) < LARGEST_VALUE else self.value
        )
        value, unmoved = watch.latest - self.origin, watch.latest - self.origin_before_step
        jumps_back = 4 * abs(unmoved - expected) < abs(value - expected)
        slides_back = self.ticks_since_step < UNDOING_TICKS and 2 * abs(unmoved - self.mean) < abs(
            value - self.mean
        )
        if jumps_back or (slides_back and abs(unmoved - value) > VAST_STEP * self.deviation):
            self.origin = self.origin_before_step
        elif watch.has_jumped:
            self.origin, self.origin_before_step, self.ticks_since_step = (
                watch.latest - expected,
                self.origin,
                0,
            )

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
