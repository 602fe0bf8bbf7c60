"""Ridge regression on a stream, at several penalties and on nested sets of regressors.

With C the covariance of the regressors and c their covariance with a target, the weights solve

    (C + penalty diag(C)) w = c

An example only moves C and c. They are solved by Cholesky's U'U, a few rows on each tick and one penalty
after another. The corner of U is the factor of the corner of C, so the first regressors' own fit comes free.
"""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, add_scaled, clear, copy, dot, fill, lanes, vector_matrix
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

ALIGNED = 8  # rows of a triangle are worked from a multiple of this, where a cache line starts


class RidgeRegression(Block):
    """`fits` has a row for each penalty, subset and target, in that order: weights, and last the intercept.

    Put the regressors in `row`, followed for `take` by the targets. NaN stands for the mean.
    """

    size: int = setting()
    n_targets: int = setting()
    width: int = setting()
    n_bounded: int = setting()  # the last regressors, which are penalised as having a fixed variance
    bounded_variance: float = setting()
    n_subsets: int = setting()
    n_penalties: int = setting()
    n_fits: int = setting()
    n_steps: int = setting()
    steps_per_tick: int = setting()
    step: int = state(most="n_steps")
    turn: int = state()
    owed: int = state(most="n_penalties")  # penalties that have not been solved since the last example
    penalties: Vector64 = state("n_penalties")
    subsets: Vector64 = state("n_subsets")  # how many of the first regressors each has
    means: Vector64 = state("width", initial=math.nan)
    covariance: Matrix64 = state("size", "width")  # its upper triangle
    solved_means: Vector64 = state("width", initial=math.nan)
    factor: Matrix64 = state("size", "width")
    fits: Matrix64 = state("n_fits", "width", initial=math.nan)
    row: Vector64 = scratch("width")
    column: Vector64 = scratch("size")

    def __init__(
        self,
        subsets: list[int],
        penalties: tuple[float, ...],
        n_targets: int,
        ticks: int,
        n_bounded: int,
        variance: float,
    ) -> None:
        """Each penalty is solved within `ticks` calls of `solve(steps_per_tick)`."""
        self._subsets, self._penalties = sorted(set(subsets)), penalties
        size, n_subsets = max(subsets), len(self._subsets)
        super().__init__(
            size=size,
            n_targets=n_targets,
            width=size + n_targets,
            n_bounded=n_bounded,
            bounded_variance=variance,
            n_subsets=n_subsets,
            n_penalties=len(penalties),
            n_fits=len(penalties) * n_subsets * n_targets,
            n_steps=size + n_subsets * n_targets,
            steps_per_tick=math.ceil((size + n_subsets * n_targets) / ticks),
        )

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.penalties[:], values.subsets[:] = self._penalties, self._subsets

    @kernel
    def predict(self, fits: Matrix64, predictions: Matrix64) -> None:
        """A row for each penalty and subset, from `fits` or a copy of it. NaN until it has been solved."""
        row = self.row[: self.size]
        for i in range(self.size if math.isnan(dot(row, row)) else 0):
            if math.isnan(row[i]):
                row[i] = 0.0 if math.isnan(self.means[i]) else self.means[i]
        for fit in range(self.n_fits):
            value = fits[fit, self.size] + dot(row, fits[fit])
            predictions[fit // self.n_targets, fit % self.n_targets] = value

    @kernel
    def take(self, weight: float) -> None:
        offsets = self.row
        for i in range(self.width):
            if math.isnan(self.means[i]):  # a channel that turns up late has not jumped from zero
                self.means[i] = offsets[i]
            offsets[i] = 0.0 if math.isnan(offsets[i]) else offsets[i] - self.means[i]
        add_scaled(self.means, weight, offsets)
        follow_covariance(self.covariance, offsets, weight)
        self.owed = self.n_penalties

    @kernel
    def solve(self, n_steps: int) -> None:
        if self.step == 0:
            if not self.owed:
                return
            self.owed, self.turn = self.owed - 1, (self.turn + 1) % self.n_penalties
            copy(self.solved_means, self.means)
            copy_triangle(self.factor, self.covariance)
        stop, penalty = min(self.step + n_steps, self.n_steps), self.penalties[self.turn % self.n_penalties]
        for step in range(self.step, stop):
            if step < self.size:
                is_bounded = step >= self.size - self.n_bounded
                variance = self.bounded_variance if is_bounded else self.factor[step, step]
                factorize_row(self.factor, step, penalty, variance, self.column)
            else:
                self.substitute((step - self.size) // self.n_targets, (step - self.size) % self.n_targets)
        self.step = stop % self.n_steps

    @kernel
    def substitute(self, subset: int, k: int) -> None:
        factor, means, count = self.factor, self.solved_means, min(int(self.subsets[subset]), self.size)
        fit = self.fits[(self.turn % self.n_penalties * self.n_subsets + subset) * self.n_targets + k]
        fill(fit, 0.0)
        fit[self.size] = means[self.size + k]
        for i in range(count - 1, -1, -1):
            if factor[i, i] > 0 and not math.isnan(means[i]):
                rest = factor[i, self.size + k] - dot(fit[i + 1 : count], factor[i, i + 1 :])
                fit[i] = rest / factor[i, i]
                fit[self.size] -= fit[i] * means[i]
        if not abs(fit[self.size]) < math.inf:
            fill(fit, math.nan)

    @kernel
    def forget(self) -> None:
        self.step = self.owed = 0
        fill(self.means, math.nan)
        clear(self.covariance)
        for fit in range(self.n_fits):
            fill(self.fits[fit], math.nan)


@inline
def follow_covariance(covariance: Matrix64, offsets: Vector64, weight: float) -> None:
    """Its upper triangle, by an example's `offsets` from the means before it."""
    keep = 1 - weight
    for i in range(covariance.rows):
        start, pull = i - i % ALIGNED, keep * weight * offsets[i]
        row, others = covariance[i, start:], offsets[start:]
        for j in lanes(row):
            row[j] = keep * row[j] + pull * others[j]


@inline
def copy_triangle(factor: Matrix64, covariance: Matrix64) -> None:
    for i in range(covariance.rows):
        copy(factor[i, i - i % ALIGNED :], covariance[i, i - i % ALIGNED :])


@inline
def factorize_row(factor: Matrix64, i: int, penalty: float, variance: float, spare: Vector64) -> None:
    """Row i of U, and of U'^-1 c beside it. A regressor that has never varied gets a row of zeros."""
    start = i - i % ALIGNED
    row = factor[i, start:]
    for above in range(i):
        spare[above] = -factor[above, i]
    if i:
        vector_matrix(row, spare[:i], factor[:i, start:], True)
    pivot = max(factor[i, i], 0.0) + penalty * variance
    factor[i, i], scale = pivot, 1 / math.sqrt(pivot) if pivot > 0 else 0.0
    for j in lanes(row):
        row[j] *= scale
    fill(row[: i - start], 0.0)
