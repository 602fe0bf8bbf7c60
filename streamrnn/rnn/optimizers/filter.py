"""What the Kalman filters over a network's weights share."""

import math
from typing import Any

import numpy as np

from streamrnn.linalg import Vector, Vector64, copy, dot, fill
from streamrnn.linalg.vectors import add_wide
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.optimizer import LARGEST_STEP, OptimizerBlock
from streamrnn.rnn.optimizers.covariance import Covariance
from streamrnn.runtime.block import kernel, scratch, setting, state


class FilterBlock(OptimizerBlock):
    """`observe` sets `step`, and `update` takes it."""

    covariance: Covariance = setting()
    overlap: float = setting()  # errors of late targets are not independent, so each counts for less
    n_fixed: int = setting()  # the first weights, if the cell is not trained
    n_trained: int = setting()
    first_weights: Vector = state("n_trained", since=2)
    direction: Vector = scratch("network.n_outputs")
    step: Vector64 = scratch("n_trained")

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.first_weights[:] = values.network.weights.values[self.n_fixed :]

    @kernel
    def project(self, activity: Activity) -> float:
        """Give the covariance H, the outputs' derivative along `direction`, and return H P H'."""
        self.add_gradient(activity, self.direction)
        variance = self.covariance.project(self.gradient[self.n_fixed :])
        fill(self.gradient, 0.0)
        return variance

    @kernel
    def update(self) -> bool:
        weights, step = self.network.weights.values[self.n_fixed :], self.step
        if not dot(step, step) < LARGEST_STEP**2:
            self.restart()
            return False
        add_wide(weights, step)
        return True

    @kernel
    def unlearn(self) -> None:
        """With no noise to temper it, the filter has fitted a few steps with weights far too large."""
        copy(self.network.weights.values[self.n_fixed :], self.first_weights)

    @kernel
    def largest_output_bias(self) -> float:
        return math.inf
