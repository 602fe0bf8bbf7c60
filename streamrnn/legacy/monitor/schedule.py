"""What comes on schedule is no news, however long its period."""

import math

from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state


class Schedule(Block):
    """When the latest incidents began and how large they were, newest first."""

    capacity: int = setting()
    n_periods: int = setting()  # how many are tried as the one that came a period ago
    slack: float = setting()  # as a share of the period
    margin: float = setting()
    day: float = setting()  # in ticks. Zero if there is no clock, or its ticks are too long to tell the hour
    starts: Vector64 = state("capacity", initial=math.nan)
    sizes: Vector64 = state("capacity")

    @kernel
    def note(self, start: float, size: float) -> None:
        for k in range(self.capacity - 1, 0, -1):
            self.starts[k], self.sizes[k] = self.starts[k - 1], self.sizes[k - 1]
        self.starts[0], self.sizes[0] = start, size

    @kernel
    def allowance(self, start: float) -> float:
        """How large an incident may be, if two others show that it is due. Otherwise zero."""
        size = self.size_at_this_hour(start) if self.day else self.size_at_this_period(start)
        return self.margin * size

    @kernel
    def size_at_this_hour(self, start: float) -> float:
        """The second largest of those that began at this time of day, in the last two weeks."""
        day, first, second = self.day, 0.0, 0.0
        for k in range(self.capacity):
            age = start - self.starts[k]
            if day / 2 < age < 14.5 * day and abs((age + day / 2) % day - day / 2) <= 0.5 + self.slack * day:
                first, second = max(first, self.sizes[k]), max(second, min(first, self.sizes[k]))
        return second

    @kernel
    def size_at_this_period(self, start: float) -> float:
        """The smaller of two that began one period ago and two, whatever the period."""
        starts, size = self.starts, 0.0
        slack = 1 + self.slack * (start - starts[0])
        for once in range(self.n_periods):
            for twice in range(once + 1, self.capacity):
                if abs((starts[once] - starts[twice]) - (start - starts[once])) <= slack:
                    size = max(size, min(self.sizes[once], self.sizes[twice]))
        return size
