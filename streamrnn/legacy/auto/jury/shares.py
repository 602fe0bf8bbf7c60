"""The members' weights at each age: those under which their errors would best have cancelled.

It is the stacking of `stream/mixing.py`. At a great age L also holds back the members that drift: they err by
the outage, not the tick, so the few outages that have been rehearsed may flatter them.
"""

import math
from typing import Any

import numpy as np

from streamrnn.legacy.auto.jury.ages import AGE_RATIO, N_BRACKETS, Ages
from streamrnn.linalg import Matrix64, Vector64, add_scaled, copy, dot, fill, lanes
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.mixing import LEAST_SQUARE, disagreement, discount, follow_products, normalize

SOLVE_AFTER = 0.02  # the share of a cell's evidence that must be new


class Shares(Block):
    ages: Ages = setting()
    n_rows: int = setting()
    n_products: int = setting()
    mean_row: int = setting()
    evenness: float = setting()  # L, for the best member
    drift_age: float = setting()  # at which a drifting member's errors count twice
    doubt: float = setting()  # the most that goes to the mean, at ages beyond any that is rehearsed
    doubt_age: float = setting()  # at which half of that does
    tolerance: float = setting()  # a vote this many squared errors from the rest loses half its weight
    drifts: Vector64 = state("n_rows")  # 1 for a member that does
    products: Matrix64 = state("n_products", "n_rows")  # a C for each cell
    solutions: Matrix64 = state("ages.n_cells", "n_rows")
    shares: Matrix64 = state("ages.n_cells", "n_rows")
    typical_squares: Vector64 = state("ages.n_cells")  # of the errors of the members that have the weight
    unsolved: Vector64 = state("ages.n_cells")
    squares: Vector64 = scratch("n_rows")

    def __init__(self, ages: Ages, drifts: list[bool], **own: Any) -> None:
        super().__init__(ages=ages, n_rows=len(drifts), n_products=ages.n_cells * len(drifts), **own)
        self._drifts = drifts

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.drifts[:] = self._drifts

    @kernel
    def weigh(self, group: int, age: float, votes: Matrix64, weights: Vector64) -> float:
        """Set the weights of a group's votes, a row for each output. Returns their variance about the mean.

        `ages.mixture` must be that of this age.
        """
        typical, of_mean = 0.0, 0.0
        fill(weights, 0.0)
        for bracket in range(N_BRACKETS):
            cell, part = group * N_BRACKETS + bracket, self.ages.mixture[bracket]
            if part > 0:
                add_scaled(weights, part, self.shares[cell])
                typical += part * self.typical_squares[cell]
                of_mean += part * self.products[cell * self.n_rows + self.mean_row, self.mean_row]
        if not typical > 0:
            fill(weights, 1 / self.n_rows)
            return disagreement(votes, weights, self.squares)
        # Members that hardly beat the mean when rehearsed will not beat it long after.
        doubt = (
            self.doubt * min(typical / max(of_mean, LEAST_SQUARE), 1.0) * (age - 1) / (age + self.doubt_age)
        )
        for i in lanes(weights):
            weights[i] *= 1 - doubt
        weights[self.mean_row] += doubt
        variance = disagreement(votes, weights, self.squares)
        discount(weights, self.squares, self.tolerance * typical + variance)
        return variance

    @kernel
    def take(self, group: int, bracket: int, rate: float, errors: Matrix64) -> None:
        """Take the members' errors on one tick, a row for each output of the group."""
        cell = group * N_BRACKETS + bracket
        products = self.products[cell * self.n_rows : (cell + 1) * self.n_rows]
        follow_products(products, errors, rate)
        self.unsolved[cell] += rate
        if self.unsolved[cell] >= SOLVE_AFTER:
            self.unsolved[cell] = 0.0
            self.solve(cell, products, self.evenness + 1 / self.ages.evidence[group, bracket])

    @kernel
    def solve(self, cell: int, products: Matrix64, evenness: float) -> None:
        """One sweep of coordinate descent, from the last solution."""
        solution, squares, least = self.solutions[cell], self.squares, math.inf
        for row in range(self.n_rows):
            squares[row] = products[row, row] + LEAST_SQUARE
            least = min(least, squares[row])
        handicap = AGE_RATIO ** (cell % N_BRACKETS) / self.drift_age
        for row in range(self.n_rows):
            square, solution[row] = min(squares[row] / least, 1e100), 0.0
            stiffness = square * (1 + evenness * square + handicap * self.drifts[row])
            solution[row] = min(max(1 - dot(products[row], solution) / least, 0.0) / stiffness, 1e3)
        copy(self.shares[cell], solution)
        normalize(self.shares[cell])
        self.typical_squares[cell] = dot(self.shares[cell], squares)
