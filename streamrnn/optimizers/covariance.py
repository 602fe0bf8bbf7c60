"""The uncertainty of some weights, for a Kalman filter that takes one measurement at a time."""

import math

from streamrnn.engine.block import Block, kernel, scratch, setting, state
from streamrnn.linalg import Matrix64, Vector, Vector64, dot, fill, lanes
from streamrnn.linalg.symmetric import SQUARE, downdate_and_multiply


class Covariance(Block):
    """P = lower - owed owed'. The subtraction waits for the next product, so that both share a pass.

    The cell's weights come first, then the readout's, each with a first variance and a rate of drift.
    """

    n_cell: int = setting()
    size: int = setting()
    padded: int = setting()
    cell_variance: float = setting()
    cell_drift: float = setting()
    readout_variance: float = setting()
    readout_drift: float = setting()
    is_started: bool = state()
    lower: Matrix64 = state("padded", "padded")
    owed: Vector64 = state("padded")
    jacobian: Vector64 = scratch("padded")
    gain: Vector64 = scratch("padded")

    def __init__(self, n_cell: int, n_readout: int, **rates: float) -> None:
        size = n_cell + n_readout
        super().__init__(n_cell=n_cell, size=size, padded=size + -size % SQUARE, **rates)

    @kernel
    def project(self, jacobian: Vector) -> float:
        """Set gain = P H' for this row H, and return H P H'."""
        for i in range(self.size):
            self.jacobian[i] = jacobian[i]
        fill(self.jacobian[self.size :], 0.0)
        if not self.is_started:
            fill(self.owed, 0.0)
            for i in range(self.padded):
                fill(self.lower[i], 0.0)
                self.lower[i, i] = self.cell_variance if i < self.n_cell else self.readout_variance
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
        """Add process noise, except to variances that are back at their first value: so P stays bounded."""
        for i in range(self.size):
            variance = self.lower[i, i] - self.owed[i] ** 2
            in_cell = i < self.n_cell
            room = (self.cell_variance if in_cell else self.readout_variance) - variance
            self.lower[i, i] += max(
                min((self.cell_drift if in_cell else self.readout_drift) * noise, room), 0.0
            )
            if not variance >= 0:  # rounding has cost P its positivity
                self.is_started = False
