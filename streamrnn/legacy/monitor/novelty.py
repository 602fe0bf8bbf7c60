"""How unlike any remembered moment the present is. A moment is a reading and two running means.

The reading is compared apart from the means. Readings fill their range closely, so a small gap is already
news, and the means show a course that was never taken even if it passes only through known values.
"""

import math

from streamrnn.legacy.monitor.peaks import Peaks, judge
from streamrnn.linalg import Matrix64, Vector64, copy
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import followed
from streamrnn.stream.neighbours import Examples

READING, FAST_MEAN, SLOW_MEAN, N_FEATURES = range(4)


class Novelty(Block):
    moments: Examples = setting()
    readings: Peaks = setting()
    courses: Peaks = setting()
    fast_rate: float = setting()
    slow_rate: float = setting()
    # Distances up to these shares of the range are always ordinary.
    reading_limit: float = setting()
    course_limit: float = setting()
    delay: int = setting()  # readings before a moment is remembered, so that an incident cannot excuse itself
    age: int = state()  # readings since the means began
    moment: Vector64 = state(N_FEATURES)
    waiting: Matrix64 = state("delay", N_FEATURES)
    weights: Vector64 = scratch(N_FEATURES)

    @kernel
    def observe(self, value: float, width: float, coarseness: float, noise: float, learns: bool) -> float:
        """A distance below `coarseness` is never news, nor is one between readings below `noise`."""
        moment, slot, is_settled = self.moment, self.waiting[self.age % self.delay], self.age >= self.delay
        if learns and is_settled:
            self.moments.remember(slot, slot[:0])
        self.age += 1
        moment[READING] = value
        moment[FAST_MEAN] = followed(moment[FAST_MEAN], value, self.fast_rate, self.age)
        moment[SLOW_MEAN] = followed(moment[SLOW_MEAN], value, self.slow_rate, self.age)
        copy(slot, moment)
        if not is_settled:
            return 0.0
        reading_limit = max(self.reading_limit, max(coarseness, noise) / width)
        course_limit = max(self.course_limit, coarseness / width)
        return max(
            judge(self.readings, self.distance(True) / width, reading_limit, learns),
            judge(self.courses, self.distance(False) / width, course_limit, learns),
        )

    @kernel
    def distance(self, by_reading: bool) -> float:
        weights = self.weights
        weights[READING], weights[FAST_MEAN], weights[SLOW_MEAN] = by_reading, not by_reading, not by_reading
        is_found = self.moments.search(self.moment, weights)
        return math.sqrt(self.moments.nearest_distances[0]) if is_found else math.nan

    @kernel
    def forget(self) -> None:
        self.age = self.moments.count = self.moments.next_slot = 0
