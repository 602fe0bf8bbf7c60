"""Today's bands and probabilities, but given from a mixture of all the ages.

`ages.mixture` must be that of the age. It takes the place of `share`, and `cell` is the group's first.
"""

import math

from streamrnn.legacy.auto.jury.ages import N_BRACKETS, Ages
from streamrnn.linalg import Vector64, copy, dot
from streamrnn.models.auto.confidence import Bands, Temperature, squared_width
from streamrnn.runtime.block import kernel, setting


class MixedBands(Bands):
    ages: Ages = setting()
    growth: float = setting()  # the power of the age by which a band grows beyond those that are rehearsed
    most_growth: float = setting()

    @kernel
    def finish(
        self, cell: int, share: float, age: float, variance: float, count: float, y: Vector64
    ) -> float:
        if count < self.rules.enough_targets:
            return math.nan
        square, widest = 0.0, 0.0
        for bracket in range(N_BRACKETS):
            evidence = self.ages.evidence[cell // N_BRACKETS, bracket]
            if evidence > 0:
                own = squared_width(self, cell + bracket, variance)
                square += self.ages.mixture[bracket] * max(own, widest)  # age never narrows it
                widest = max(widest, own * min(evidence / self.rules.enough_targets, 1.0))
        growth = (1 + (age / self.rules.longest_outage) ** 2) ** (self.growth / 2)
        return float(math.sqrt(square) * min(growth, self.most_growth))


class MixedTemperature(Temperature):
    ages: Ages = setting()

    @kernel
    def finish(
        self, cell: int, share: float, age: float, variance: float, count: float, y: Vector64
    ) -> float:
        excess, late_age = dot(self.ages.mixture, self.excesses[cell:]), self.rules.longest_outage
        self.sharpen(y, min(excess, excess * late_age / (late_age + age)))
        copy(y, self.probabilities)
        unseen = 1 / (min(count, self.rules.horizon) + 1)
        for k in range(self.width):
            y[k] += unseen * (1 / max(self.width, 2) - y[k])
        return math.nan
