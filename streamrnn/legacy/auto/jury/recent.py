"""Members that remember the latest targets, where the inputs do not tell the whole story.

They are the mean of all the targets; running means of the latest; and the consensus of the other members
plus running means of what it has lately missed by. All but the first fade as the last target ages.
"""

import math
from typing import Any

import numpy as np

from streamrnn.linalg import Matrix64, Vector64, clear, copy, dot, fill
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.mixing import LEAST_SQUARE, normalize
from streamrnn.stream.scale import fading_rate

LIVE, REHEARSED = range(2)
MEAN, LATEST = range(2)  # the first of its rows. The first rate must be 1


class Recent(Block):
    """Each matrix with `n_sides` rows has one for each output as it is live, and then as it is rehearsed."""

    n_outputs: int = setting()
    n_sides: int = setting()
    n_others: int = setting()
    n_rates: int = setting()
    n_rows: int = setting()
    horizon: float = setting()  # in targets
    fading_age: float = setting()  # at which half is left
    largest_square: float = setting()  # in typical ones: what a tick may count for in the consensus
    rates: Vector64 = state("n_rates")
    counts: Vector64 = state("n_outputs")
    means: Matrix64 = state("n_sides", "n_rows")
    # The consensus goes by the inverse fourth power of the others' mean squared errors when rehearsed.
    rehearsed_counts: Vector64 = state("n_outputs")
    squares: Matrix64 = state("n_outputs", "n_others")
    consensus: Matrix64 = state("n_sides", "n_others")

    def __init__(self, n_outputs: int, n_others: int, rates: tuple[float, ...], **own: Any) -> None:
        sizes = {"n_sides": 2 * n_outputs, "n_rates": len(rates), "n_rows": 1 + 2 * len(rates)}
        super().__init__(n_outputs=n_outputs, n_others=n_others, **sizes, **own)
        self._rates = rates

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.rates[:], values.consensus[:] = self._rates, 1 / self.n_others

    @kernel
    def vote(self, side: int, age: float, votes: Vector64) -> float:
        """Add its votes after the others', all measured from the latest target. Returns their consensus."""
        means, own = self.means[side], votes[self.n_others :]
        consensus, left = dot(self.consensus[side], votes), self.fading_age / (self.fading_age + age - 1)
        own[MEAN] = means[MEAN] - means[LATEST]
        for row in range(LATEST, LATEST + self.n_rates):
            own[row] = own[MEAN] + left * (means[row] - means[MEAN])
            own[row + self.n_rates] = consensus + left * means[row + self.n_rates]
        return consensus

    @kernel
    def take(self, k: int, target: float, missed_by: float, is_latest: bool) -> None:
        means = self.means[k]
        self.counts[k] += 1
        means[MEAN] += fading_rate(self.counts[k], self.horizon) * (target - means[MEAN])
        for index in range(self.n_rates if is_latest else 0):
            row, rate = LATEST + index, self.rates[index]
            means[row] = target + (1 - max(rate, 1 / self.counts[k])) * (means[row] - target)
            if self.counts[k] > 1:
                means[row + self.n_rates] += rate * (missed_by - means[row + self.n_rates])

    @kernel
    def take_rehearsed(self, k: int, errors: Vector64) -> None:
        self.rehearsed_counts[k] += 1
        squares, weights, least = self.squares[k], self.consensus[k], math.inf
        rate = fading_rate((self.rehearsed_counts[k] + 1) / 2, self.horizon / 8)  # early errors are large
        size, most = 0.0, self.largest_square * dot(weights, squares)
        for row in range(self.n_others):
            size += weights[row] * errors[row] ** 2
        shrink = most / size if size > most > 0 else 1.0  # a burst of bad ticks would make all look alike
        for row in range(self.n_others):
            squares[row] += rate * (shrink * errors[row] ** 2 - squares[row])
            least = min(least, squares[row] + LEAST_SQUARE)
        for row in range(self.n_others):
            weights[row] = (least / (squares[row] + LEAST_SQUARE)) ** 4
        normalize(weights)

    @kernel
    def begin_rehearsal(self) -> None:
        for k in range(self.n_outputs):
            copy(self.means[self.n_outputs + k], self.means[k])
            copy(self.consensus[self.n_outputs + k], self.consensus[k])

    @kernel
    def forget(self) -> None:
        fill(self.counts, 0.0)
        clear(self.means)
