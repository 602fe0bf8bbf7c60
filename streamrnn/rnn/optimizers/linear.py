"""A linear regression whose weights a Kalman filter learns, one example at a time."""

import math

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, add_scaled, clear, dot
from streamrnn.rnn.optimizers.covariance import Covariance
from streamrnn.runtime.block import Block, kernel, setting, state


class Regression(Block):
    """Each row of weights has its own target. All see the same features, so they share one covariance."""

    covariance: Covariance = setting()
    n_rows: int = setting()
    weights: Matrix64 = state("n_rows", "covariance.size")

    def __init__(self, priors: list[tuple[float, float]], n_rows: int = 1) -> None:
        """`priors` has each weight's first variance and its drift."""
        super().__init__(covariance=Covariance(0, len(priors), lambda: np.array(priors).T), n_rows=n_rows)

    @kernel
    def predict(self, row: int, features: Vector64) -> float:
        return dot(self.weights[row], features)

    @kernel
    def observe(self, features: Vector64, noise: float, pace: float) -> float:
        """Take a measurement with this variance, and `pace` ticks' drift. Returns its errors' weight."""
        covariance = self.covariance
        of_weights = covariance.project(features)
        if not 0 <= of_weights < math.inf:  # rounding has cost the covariance its positivity
            covariance.is_started = False
            return 0.0
        if not of_weights + noise > 1e-200:
            return 0.0
        covariance.shrink(of_weights + noise)
        covariance.drift(pace)
        return 1 / (of_weights + noise)

    @kernel
    def correct(self, row: int, weighted_error: float) -> None:
        if 0 < abs(weighted_error) < math.inf:
            add_scaled(self.weights[row], weighted_error, self.covariance.gain)

    @kernel
    def restart(self) -> None:
        clear(self.weights)
        self.covariance.is_started = False


@inline
def ratio(part: float, whole: float, otherwise: float) -> float:
    return part / whole if whole > 1e-200 else otherwise
