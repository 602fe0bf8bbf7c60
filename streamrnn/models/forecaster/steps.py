"""The steps that are forecast, and where each lies in the calendar on this tick."""

import numpy as np

from streamrnn.linalg import Vector64
from streamrnn.linalg.views import Matrix32
from streamrnn.models.forecaster.pretrained.features import DAY_TYPE, HOUR, N_GIVEN, STEPS
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.runtime.block import Block, constant, kernel, scratch, setting, state
from streamrnn.runtime.layout import shared_vector
from streamrnn.stream.calendar import Calendar
from streamrnn.stream.clock import DAY
from streamrnn.stream.dates import is_weekend

IS_HOLIDAY = N_GIVEN


class Steps(Block):
    """A model's channels share one. The first step is always one tick, for the alarm and for filling gaps."""

    rules: Adaptation = setting()
    lengths: Vector64 = constant()
    count: int = setting()
    longest: int = setting()
    interval: float = setting()
    calendar: Calendar = setting()
    time: float = state()  # by the stream's own clock
    day_type: float = scratch()  # of the present tick
    table: Matrix32 = scratch(N_GIVEN + 1, "count")

    def __init__(self, rules: Adaptation, lengths: list[int], interval: float, calendar: Calendar) -> None:
        sizes = {"count": len(lengths), "longest": lengths[-1], "interval": interval, "calendar": calendar}
        super().__init__(rules=rules, lengths=shared_vector(np.array(lengths, float)), **sizes)

    @kernel
    def time_of(self, steps: float) -> float:
        """A time inside the tick that lies so many ahead."""
        return self.time + (steps + self.rules.inside_tick) * self.interval

    @kernel
    def lay_out(self) -> None:
        table, has_days = self.table, 0 < self.interval <= DAY
        for column in range(-1, self.count):
            steps = self.lengths[column] if column >= 0 else 0.0
            is_holiday = has_days and self.calendar.is_holiday(self.time_of(steps))
            is_off = is_holiday or (has_days and is_weekend(self.time_of(steps)))
            if column < 0:
                self.day_type = is_off
            else:
                days = (self.time + steps * self.interval) / DAY
                table[STEPS, column], table[HOUR, column] = steps, days - np.floor(days)
                table[DAY_TYPE, column], table[IS_HOLIDAY, column] = is_off, is_holiday
