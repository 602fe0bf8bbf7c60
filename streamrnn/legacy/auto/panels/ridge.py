"""Ridge regressions that never drift: on some of the features, and on fixed tanh units of those.

`stream/regression.py` has the mathematics.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.auto.features import Features
from streamrnn.legacy.auto.panels.panel import Panel
from streamrnn.linalg import Matrix64, Vector64, add_scaled, copy, dot, fill, lanes, tanh, vector_matrix
from streamrnn.runtime.block import kernel, scratch, setting, state
from streamrnn.stream.regression import copy_triangle, factorize_row, follow_covariance

UNIT_VARIANCE = 0.25  # what a unit is penalised as having, so that a saturated one is not magnified
SMALL_WEIGHT = 0.005  # of an example


class Ridge(Panel):
    """Has a row for each penalty and each cut: all the regressors, the features, and the first features."""

    features: Features = setting()
    first: int = setting()  # where its features begin
    n_linear: int = setting()
    n_leading: int = setting()
    n_units: int = setting()
    n_mixed: int = setting()  # the features that feed the units
    size: int = setting()
    width: int = setting()  # the regressors, and then the targets
    n_cuts: int = setting()
    n_penalties: int = setting()
    last_penalty: int = setting()
    n_fits: int = setting()
    n_steps: int = setting()
    steps_per_tick: int = setting()
    step: int = state(most="n_steps")
    turn: int = state(most="last_penalty")
    owed: int = state(most="n_penalties")  # penalties that have not been solved since the last example
    is_busy: bool = state()  # an example has just come, and changed little, so there is no hurry
    penalties: Vector64 = state("n_penalties")
    mixing: Matrix64 = state("n_mixed", "n_units")
    biases: Vector64 = state("n_units")
    means: Vector64 = state("width")
    covariance: Matrix64 = state("size", "width")  # its upper triangle
    solved_means: Vector64 = state("width")
    # Each output's real targets, as this solution began and as each fit's did. With no more, a fit stays.
    solved_counts: Vector64 = state("features.target_moments.size")
    fitted_counts: Vector64 = state("n_fits")
    factor: Matrix64 = state("size", "width")
    weights: Matrix64 = state("n_fits", "size")
    intercepts: Vector64 = state("n_fits")
    rehearsed_weights: Matrix64 = state("n_fits", "size")
    rehearsed_intercepts: Vector64 = state("n_fits")
    regressors: Vector64 = scratch("width")
    column: Vector64 = scratch("size")

    def __init__(
        self,
        penalties: tuple[float, ...],
        draw_units: Callable[[np.random.Generator], tuple[NDArray[Any], NDArray[Any]]] | None,
        ticks_per_solution: int,
        **own: Any,
    ) -> None:
        size, n_outputs = own["n_linear"] + own["n_units"], own["features"].target_moments.size
        n_rows, n_steps = len(penalties) * own["n_cuts"], size + own["n_cuts"] * n_outputs
        super().__init__(
            n_rows=n_rows,
            n_mixed=own["n_linear"] if own["n_units"] else 0,
            size=size,
            width=size + n_outputs,
            n_penalties=len(penalties),
            last_penalty=len(penalties) - 1,
            n_fits=n_rows * n_outputs,
            n_steps=n_steps,
            steps_per_tick=math.ceil(n_steps / ticks_per_solution),
            **own,
        )
        self._penalties, self._draw_units = penalties, draw_units

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.penalties[:] = self._penalties
        if self._draw_units and self.n_units:
            values.mixing[:], values.biases[:] = self._draw_units(rng)

    @kernel
    def gather(self) -> None:
        """The regressors of the features' row at hand."""
        features, units = self.features, self.regressors[self.n_linear : self.size]
        copy(self.regressors[: self.n_linear], features.tamed[self.first :])
        if self.n_units:
            copy(units, self.biases)
            vector_matrix(units, features.standard[self.first : self.first + self.n_mixed], self.mixing, True)
            for i in lanes(units):
                units[i] = tanh(units[i])

    @kernel
    def vote(self, x: Vector64, slot: int, live: Matrix64, rehearsed: Matrix64) -> None:
        self.gather()
        for row in range(self.n_rows):
            regressors = self.regressors[: cut_size(self, row % self.n_cuts)]
            for k in range(live.columns):
                fit = row * live.columns + k
                live[row, k] = self.intercepts[fit] + dot(regressors, self.weights[fit])
                if self.rehearsal.amount:
                    weights = self.rehearsed_weights[fit]
                    rehearsed[row, k] = self.rehearsed_intercepts[fit] + dot(regressors, weights)

    @kernel
    def vote_with_row(self, row: int, votes: Matrix64) -> None:
        """Fill another panel's rows with one of the live votes that it has just given."""
        regressors = self.regressors[: cut_size(self, row % self.n_cuts)]
        for k in range(votes.columns):
            fit = row * votes.columns + k
            vote = self.intercepts[fit] + dot(regressors, self.weights[fit])
            for other in range(votes.rows):
                votes[other, k] = vote

    @kernel
    def take_example(self, slot: int, targets: Vector64, weight: float, gap: int) -> None:
        self.gather()
        offsets, features = self.regressors, self.features
        copy(offsets[self.size :], targets)
        # A channel that turns up late has not jumped from zero.
        for i in range(self.n_linear):
            if features.moments.deviations[self.first + i] == 0:
                self.means[i] = offsets[i]
        for k in range(len(targets)):
            if features.target_moments.deviations[k] == 0:
                self.means[self.size + k] = targets[k]
                self.start_output_at(k, targets[k])
        add_scaled(offsets, -1.0, self.means)
        add_scaled(self.means, weight, offsets)
        follow_covariance(self.covariance, offsets, weight)
        self.owed, self.is_busy = self.n_penalties, weight < SMALL_WEIGHT

    @kernel
    def start_output_at(self, k: int, target: float) -> None:
        for fit in range(k, self.n_fits, self.width - self.size):
            self.intercepts[fit] = target
            fill(self.weights[fit], 0.0)

    @kernel
    def work(self) -> None:
        n_steps, self.is_busy = (
            max(self.steps_per_tick // 4, 1) if self.is_busy else self.steps_per_tick,
            False,
        )
        if self.step == 0:
            if not self.owed:
                return
            self.owed -= 1
            copy(self.solved_means, self.means)
            copy(self.solved_counts, self.features.target_moments.counts)
            copy_triangle(self.factor, self.covariance)
        stop = min(self.step + n_steps, self.n_steps)
        for step in range(self.step, stop):
            if step < self.size:
                variance = self.factor[step, step] if step < self.n_linear else UNIT_VARIANCE
                factorize_row(self.factor, step, self.penalties[self.turn], variance, self.column)
            else:
                self.substitute((step - self.size) % self.n_cuts, (step - self.size) // self.n_cuts)
        self.step = stop
        if stop == self.n_steps:
            self.step, self.turn = 0, (self.turn + 1) % self.n_penalties

    @kernel
    def substitute(self, cut: int, k: int) -> None:
        factor, fit = self.factor, (self.turn * self.n_cuts + cut) * (self.width - self.size) + k
        if self.fitted_counts[fit] == self.solved_counts[k]:
            return
        weights, self.fitted_counts[fit] = self.weights[fit, : cut_size(self, cut)], self.solved_counts[k]
        for i in range(len(weights) - 1, -1, -1):
            rest = factor[i, self.size + k] - dot(weights[i + 1 :], factor[i, i + 1 :])
            weights[i] = rest / factor[i, i] if factor[i, i] > 0 else 0.0
        self.intercepts[fit] = self.solved_means[self.size + k] - dot(weights, self.solved_means)
        if not abs(self.intercepts[fit]) < math.inf:
            fill(weights, 0.0)
            self.intercepts[fit] = self.solved_means[self.size + k]

    @kernel
    def begin_rehearsal(self) -> None:
        copy(self.rehearsed_intercepts, self.intercepts)
        for fit in range(self.n_fits):
            copy(self.rehearsed_weights[fit], self.weights[fit])

    @kernel
    def forget_examples(self) -> None:
        """The next has a weight of 1, which does the rest."""
        self.step = self.owed = 0
        fill(self.fitted_counts, 0.0)


@inline
def cut_size(ridge: Ridge, cut: int) -> int:
    return ridge.size if cut == 0 else ridge.n_linear if cut == 1 else ridge.n_leading
