"""How unlike any remembered moment the present is. A moment is a reading and two running means."""

import math

from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.memory.examples import Examples
from streamrnn.monitor.peaks import Peaks, judge
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

READING, FAST_MEAN, SLOW_MEAN, N_FEATURES = 0, 1, 2, 3


class Novelty(Block):
    moments: Examples = setting()
    peaks: Peaks = setting()
    fast_rate: float = setting()
    slow_rate: float = setting()
    least_limit: float = setting()  # as a share of the range
    delay: int = setting()  # readings before a moment is remembered, so that an incident cannot excuse itself
    age: int = state()  # readings since the means began
    moment: Vector64 = state(N_FEATURES)
    waiting: Matrix64 = state("delay", N_FEATURES)
    weights: Vector64 = scratch(N_FEATURES)

    @kernel
    def observe(self, value: float, width: float, learns: bool) -> float:
        moment, slot, is_settled = self.moment, self.waiting[self.age % self.delay], self.age >= self.delay
        if learns and is_settled:
            self.moments.remember(slot, slot[:0])
        self.age += 1
        moment[READING] = value
        moment[FAST_MEAN] += max(self.fast_rate, 1 / self.age) * (value - moment[FAST_MEAN])
        moment[SLOW_MEAN] += max(self.slow_rate, 1 / self.age) * (value - moment[SLOW_MEAN])
        copy(slot, moment)
        fill(self.weights, 1.0)
        if not (is_settled and self.moments.search(moment, self.weights)):
            return 0.0
        distance = math.sqrt(self.moments.nearest_distances[0])
        return judge(self.peaks, distance / width if distance > 0 else 0.0, self.least_limit, learns)
