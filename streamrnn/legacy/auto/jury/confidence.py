"""How sure an ensemble is: a band about an estimate, or the sharpness of a class's probability."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.auto.jury.ages import N_BRACKETS, Ages
from streamrnn.legacy.auto.moments import within
from streamrnn.linalg import Vector, Vector64, copy, dot, fill
from streamrnn.models.auto.estimator import ENOUGH_TARGETS
from streamrnn.rnn.network.loss import LogitBlock
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

LARGEST_SQUARE = 25.0  # in squared half-widths: what one error may count for
FACTOR_RANGE = 3.0  # of the logarithm of a band's factor, so that it cannot wind up
PRIOR_INFORMATION = 5.0  # for a sharpness of 1
LEAST_SHARPNESS, MOST_SHARPNESS = 0.25, 4.0


class Confidence(Block):
    """`y` and `targets` are those of one group. `variance` is that of its votes."""

    ages: Ages = setting()
    late_age: float = setting()  # from about here on, ages are beyond those that are rehearsed

    @kernel
    def conclude(self, group: int, age: float, variance: float, count: float, y: Vector64) -> float:
        """Finish `y`, and return the half-width of its band. `ages.mixture` must be that of this age."""
        raise NotImplementedError

    @kernel
    def take(
        self, cell: int, rate: float, news: float, variance: float, y: Vector64, targets: Vector64
    ) -> None:
        """`rate` is for the cell's means. `news` is how much of an independent trial this is."""
        raise NotImplementedError


class Bands(Confidence):
    """half-width = factor sqrt(mean squared error + variance), with the first two kept for each age.

    Each miss raises the factor and each hit lowers it, until misses come at the rate asked for.
    """

    miss_rate: float = setting()
    normal_factor: float = setting()
    factor_rate: float = setting()
    growth: float = setting()  # the power of the age by which a band grows beyond `late_age`
    most_growth: float = setting()
    squares: Vector64 = state("ages.n_cells")
    log_factors: Vector64 = state("ages.n_cells")

    @kernel
    def conclude(self, group: int, age: float, variance: float, count: float, y: Vector64) -> float:
        if count < ENOUGH_TARGETS:
            return math.nan
        square, widest = 0.0, 0.0
        for bracket in range(N_BRACKETS):
            cell, evidence = group * N_BRACKETS + bracket, self.ages.evidence[group, bracket]
            if evidence > 0:
                own = squared_width(self, cell, variance)
                square += self.ages.mixture[bracket] * max(own, widest)  # age never narrows it
                widest = max(widest, own * min(evidence / ENOUGH_TARGETS, 1.0))
        growth = (1 + (age / self.late_age) ** 2) ** (self.growth / 2)
        return float(math.sqrt(square) * min(growth, self.most_growth))

    @kernel
    def take(
        self, cell: int, rate: float, news: float, variance: float, y: Vector64, targets: Vector64
    ) -> None:
        square, width = (y[0] - targets[0]) ** 2, squared_width(self, cell, variance)
        if rate == 1:
            self.log_factors[cell] = 0.0
        elif rate * ENOUGH_TARGETS < 1 and width > 0:
            moved = self.log_factors[cell] + self.factor_rate * news * ((square > width) - self.miss_rate)
            self.log_factors[cell] = within(moved, 0.0, FACTOR_RANGE)
            square = min(square, LARGEST_SQUARE * max(width, self.squares[cell]))
        # A band should narrow as the learner improves, so it forgets twice as fast as the weights do.
        self.squares[cell] += rate * (2 - rate) * (square - self.squares[cell])


class Calibration(Confidence):
    """probabilities = link(sharpness * logits of the weighted votes), by Newton's method on the loss."""

    loss: LogitBlock = setting()
    width: int = setting()  # of a group
    horizon: float = setting()
    excesses: Vector64 = state("ages.n_cells")  # of the sharpness over 1
    information: Vector64 = state("ages.n_cells")
    logits: Vector = scratch("width")
    sharpened: Vector = scratch("width")
    direction: Vector = scratch("width")
    probabilities: Vector64 = scratch("width")

    @kernel
    def conclude(self, group: int, age: float, variance: float, count: float, y: Vector64) -> float:
        """No class gets less than it would by Laplace's rule, had it never come."""
        excess = dot(self.ages.mixture, self.excesses[group * N_BRACKETS :])
        self.sharpen(y, min(excess, excess * self.late_age / (self.late_age + age)))
        copy(y, self.probabilities)
        unseen = 1 / (min(count, self.horizon) + 1)
        for k in range(self.width):
            y[k] += unseen * (1 / max(self.width, 2) - y[k])
        return math.nan

    @kernel
    def sharpen(self, y: Vector64, excess: float) -> None:
        least = 1 / self.horizon
        fill(self.logits, -math.log(max(1 - y[0], least)) if self.width == 1 else 0.0)
        for k in range(self.width):
            self.logits[k] += math.log(max(y[k], least))
            self.sharpened[k] = (1 + excess) * self.logits[k]
        self.loss.link(self.sharpened, self.probabilities)

    @kernel
    def take(
        self, cell: int, rate: float, news: float, variance: float, y: Vector64, targets: Vector64
    ) -> None:
        self.sharpen(y, self.excesses[cell])
        slope, curvature = 0.0, 0.0
        for k in range(self.width):
            slope += (self.probabilities[k] - targets[k]) * self.logits[k]
            along = self.loss.curvature(self.probabilities, k, self.direction)
            curvature += along * dot(self.direction, self.logits) ** 2
        self.information[cell] += news * curvature - rate * self.information[cell]
        moved = self.excesses[cell] - news * slope / (self.information[cell] + PRIOR_INFORMATION)
        self.excesses[cell] = min(max(moved, LEAST_SHARPNESS - 1), MOST_SHARPNESS - 1)


@inline
def squared_width(bands: Bands, cell: int, variance: float) -> float:
    factor = bands.normal_factor * math.exp(bands.log_factors[cell])
    return float(factor * factor * (bands.squares[cell] + variance))
