"""How sure an estimate is: a band about it, or the sharpness of its probabilities. Each age has a cell."""

import math
from statistics import NormalDist
from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, copy, dot, fill
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.rnn.network.loss import LogitBlock
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.conformal import adapted


class Confidence(Block):
    """`y` and `targets` are those of one group of outputs. `variance` is that of its members' predictions."""

    rules: StackedSettings = setting()
    n_cells: int = setting()

    @kernel
    def finish(
        self, cell: int, share: float, age: float, variance: float, count: float, y: Vector64
    ) -> float:
        """Finish `y`, and return the half-width of its band. The next cell has `share` of the weight."""
        raise NotImplementedError

    @kernel
    def take(
        self, cell: int, rate: float, trial: float, variance: float, y: Vector64, targets: Vector64
    ) -> None:
        """`rate` is for the cell's means. `trial` is how much of an independent one this is."""
        raise NotImplementedError


class Bands(Confidence):
    """half-width = factor sqrt(mean squared error + variance).

    Each miss raises the factor and each hit lowers it, until misses come at the rate asked for.
    """

    miss_rate: float = setting()
    normal_factor: float = setting()
    squares: Vector64 = state("n_cells")
    log_factors: Vector64 = state("n_cells")

    def __init__(self, coverage: float, **own: Any) -> None:
        miss_rate = 1 - coverage
        super().__init__(miss_rate=miss_rate, normal_factor=-NormalDist().inv_cdf(miss_rate / 2), **own)

    @kernel
    def finish(
        self, cell: int, share: float, age: float, variance: float, count: float, y: Vector64
    ) -> float:
        rules = self.rules
        if count < rules.enough_targets:
            return math.nan
        square = squared_width(self, cell, variance)
        square += share * max(squared_width(self, cell + 1, variance) - square, 0.0)
        return math.sqrt(square) * (1 + rules.band_growth * age**2 / (age**2 + rules.longest_outage**2))

    @kernel
    def take(
        self, cell: int, rate: float, trial: float, variance: float, y: Vector64, targets: Vector64
    ) -> None:
        rules, square, width = self.rules, (y[0] - targets[0]) ** 2, squared_width(self, cell, variance)
        if rate == 1:
            self.log_factors[cell] = 0.0
        elif rate * rules.enough_targets < 1 and width > 0:
            missed, step, most = square > width, rules.factor_rate * trial, rules.factor_range
            self.log_factors[cell] = adapted(self.log_factors[cell], missed, self.miss_rate, step, most)
            square = min(square, rules.largest_error**2 * max(width, self.squares[cell]))
        # A band should narrow as the learner improves, so it forgets twice as fast as the weights do.
        self.squares[cell] += rate * (2 - rate) * (square - self.squares[cell])


class Temperature(Confidence):
    """probabilities = link(sharpness * logits of the estimate), by Newton's method on the loss."""

    loss: LogitBlock = setting()
    width: int = setting()  # of a group
    excesses: Vector64 = state("n_cells")  # of the sharpness over 1
    information: Vector64 = state("n_cells")
    logits: Vector = scratch("width")
    sharpened: Vector = scratch("width")
    probabilities: Vector64 = scratch("width")

    @kernel
    def finish(
        self, cell: int, share: float, age: float, variance: float, count: float, y: Vector64
    ) -> float:
        """No class gets less than it would by Laplace's rule, had it never come."""
        rules, excess = self.rules, (1 - share) * self.excesses[cell] + share * self.excesses[cell + 1]
        self.sharpen(y, min(excess, excess * rules.longest_outage / (rules.longest_outage + age)))
        copy(y, self.probabilities)
        for k in range(self.width):
            y[k] += (1 / max(self.width, 2) - y[k]) / (min(count, rules.horizon) + 1)
        return math.nan

    @kernel
    def sharpen(self, y: Vector64, excess: float) -> None:
        least = 1 / self.rules.horizon
        fill(self.logits, -math.log(max(1 - y[0], least)) if self.width == 1 else 0.0)
        for k in range(self.width):
            self.logits[k] += math.log(max(y[k], least))
            self.sharpened[k] = (1 + excess) * self.logits[k]
        self.loss.link(self.sharpened, self.probabilities)

    @kernel
    def take(
        self, cell: int, rate: float, trial: float, variance: float, y: Vector64, targets: Vector64
    ) -> None:
        rules = self.rules
        self.sharpen(y, self.excesses[cell])
        slope, curvature, direction = 0.0, 0.0, self.sharpened
        for k in range(self.width):
            slope += (self.probabilities[k] - targets[k]) * self.logits[k]
            along = self.loss.curvature(self.probabilities, k, direction)
            curvature += along * dot(direction, self.logits) ** 2
        self.information[cell] += trial * curvature - rate * self.information[cell]
        moved = self.excesses[cell] - trial * slope / (self.information[cell] + rules.prior_information)
        self.excesses[cell] = min(max(moved, 1 / rules.most_sharpness - 1), rules.most_sharpness - 1)


@inline
def squared_width(bands: Bands, cell: int, variance: float) -> float:
    factor = bands.normal_factor * math.exp(bands.log_factors[cell])
    return float(factor * factor * (bands.squares[cell] + variance))
