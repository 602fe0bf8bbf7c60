"""The uncertainty of some weights, for a Kalman filter that takes one measurement at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.linalg import Matrix64, Vector, Vector64, dot, fill, lanes
from streamrnn.linalg.symmetric import SQUARE, downdate_and_multiply
from streamrnn.linalg.vectors import widen
from streamrnn.runtime.block import Block, kernel, scratch, setting, state


class Covariance(Block):
    """P = lower - owed owed'. The subtraction waits for the next product, so that both share a pass."""

    size: int = setting()
    padded: int = setting()
    is_started: bool = state()
    first_variances: Vector64 = state("size")
    drifts: Vector64 = state("size")  # process noise, as a multiple of the measurement noise
    lower: Matrix64 = state("padded", "padded", square=SQUARE)
    owed: Vector64 = state("padded")
    jacobian: Vector64 = scratch("padded")
    gain: Vector64 = scratch("padded")

    def __init__(self, start: int, size: int, priors: Callable[[], NDArray[np.float64]]) -> None:
        """`priors()` has a row of first variances and one of drifts. This covers `size` from `start` on."""
        super().__init__(size=size, padded=size + -size % SQUARE)
        self._start, self._priors = start, priors

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.first_variances[:], values.drifts[:] = self._priors()[:, self._start : self._start + self.size]

    @kernel
    def project(self, jacobian: Vector) -> float:
        """Set gain = P H' for this row H, and return H P H'."""
        widen(self.jacobian[: self.size], jacobian[: self.size])
        fill(self.jacobian[self.size :], 0.0)
        if not self.is_started:
            fill(self.owed, 0.0)
            for i in range(self.padded):
                fill(self.lower[i], 0.0)
            for i in range(self.size):
                self.lower[i, i] = self.first_variances[i]
            self.is_started = True
        downdate_and_multiply(self.lower, self.owed, self.jacobian, self.gain)
        fill(self.owed, 0.0)
        return dot(self.gain, self.jacobian)

    @kernel
    def shrink(self, innovation_variance: float) -> None:
        """P -= gain gain' / innovation_variance."""
        factor = 1 / math.sqrt(innovation_variance)
        for i in lanes(self.owed):
            self.owed[i] = factor * self.gain[i]

    @kernel
    def drift(self, noise: float) -> None:
        """Add process noise, but take no variance past its first value: so P stays bounded."""
        is_positive = True  # unless rounding has cost P that
        for i in range(self.size):
            variance = self.lower[i, i] - self.owed[i] ** 2
            self.lower[i, i] += max(min(self.drifts[i] * noise, self.first_variances[i] - variance), 0.0)
            is_positive &= variance >= 0
        self.is_started &= is_positive
