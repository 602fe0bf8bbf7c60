"""The values that a channel can take: within bounds that are given or evident, or round a circle."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.models.forecaster.tuning import Screening
from streamrnn.runtime.block import Block, kernel, setting, state


class Limits(Block):
    rules: Screening = setting()
    low: float = setting()
    high: float = setting()
    wrap: float = setting()  # zero for none
    is_signed: bool = state()  # angles have come negative, so they lie either side of zero
    least: float = state(initial=math.nan)
    most: float = state(initial=math.nan)
    rests_on_least: int = state()
    rests_on_most: int = state()

    @kernel
    def take(self, reading: float) -> None:
        self.is_signed |= reading < 0
        if not reading >= self.least:
            self.least, self.rests_on_least = reading, 0
        if not reading <= self.most:
            self.most, self.rests_on_most = reading, 0
        self.rests_on_least += reading == self.least
        self.rests_on_most += reading == self.most

    @kernel
    def floor(self) -> float:
        is_evident = self.rests_on_least >= self.rules.long_rest
        return min(max(self.least, self.low), self.high) if is_evident else self.low

    @kernel
    def ceiling(self) -> float:
        is_evident = self.rests_on_most >= self.rules.long_rest
        return max(min(self.most, self.high), self.low) if is_evident else self.high

    @kernel
    def confine(self, value: float) -> float:
        """NaN stays NaN. An angle is left as it is, since forecasts count whole turns."""
        if self.wrap > 0 or math.isnan(value):
            return value
        return min(max(value, self.floor()), self.ceiling())

    @kernel
    def on_circle(self, angle: float) -> float:
        start = -self.wrap / 2 if self.is_signed else 0.0
        past_start = (angle - start) % self.wrap
        return start + (past_start if past_start < self.wrap else 0.0)  # which rounding can reach


@inline
def short_way(difference: float, wrap: float) -> float:
    return (difference + wrap / 2) % wrap - wrap / 2 if wrap > 0 else difference
