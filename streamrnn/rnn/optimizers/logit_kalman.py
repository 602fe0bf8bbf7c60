"""The Kalman filter for probabilities, which is Newton's method taken one target at a time.

The loss gives its slope g and its curvature c along a direction of the logits. With H their derivative by
the weights along it:

    S = 1 + c H P H';   w -= P H' g / S;   P -= c P H' H P / S

So the noise is 1 / c, and needs no estimate.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, add_scaled, dot, fill
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.loss import LogitBlock
from streamrnn.rnn.optimizers.covariance import Covariance
from streamrnn.rnn.optimizers.filter import FilterBlock
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting, state

EVEN_ODDS_NOISE = 4.0  # 1 / c at a probability of a half, which is the unit of the process noise
# Far from its target the loss is nearly flat, and Newton's step would overshoot without bound.
LONGEST_MOVE = 4.0  # of a logit, for one target


class LogitKalmanBlock(FilterBlock):
    """One covariance over all the weights that are trained."""

    likelihood: LogitBlock = setting()
    y: Vector64 = scratch("network.n_outputs")

    @kernel
    def observe(self, activity: Activity, errors: Vector, targets: Vector64) -> None:
        covariance, step = self.covariance, self.step
        fill(step, 0.0)
        self.likelihood.link(activity.outputs, self.y)
        for k in range(len(errors)):
            if not math.isnan(targets[k]):
                curvature = self.importances[k] * self.likelihood.curvature(self.y, k, self.direction)
                variance = self.project(activity)
                slope = errors[k] + curvature * dot(step, covariance.jacobian)  # after the earlier outputs
                correct(covariance, step, slope / self.overlap, curvature / self.overlap, variance, variance)
        covariance.drift(EVEN_ODDS_NOISE)

    @kernel
    def restart(self) -> None:
        self.covariance.is_started = False


class SplitLogitKalmanBlock(LogitKalmanBlock):
    """For many outputs. Each row of the readout has its own covariance, as a rare class stays uncertain.

    `covariance` covers only the cell's weights, which learn from one output on each tick, in turn.
    """

    rows: Blocks[Covariance] = setting()
    turn: int = state()

    @kernel
    def observe(self, activity: Activity, errors: Vector, targets: Vector64) -> None:
        n_cell, chosen = self.covariance.size, self.turn % len(errors)
        fill(self.step, 0.0)
        self.likelihood.link(activity.outputs, self.y)
        for k in range(len(errors)):
            if math.isnan(targets[k]):
                continue
            row, slope = item(self.rows, k), errors[k] / self.overlap
            curvature = self.likelihood.curvature(self.y, k, self.direction) * self.direction[k]
            curvature *= self.importances[k] / self.overlap
            variance = total = row.project(activity.features)
            if k == chosen and n_cell:
                of_cell = self.project(activity)
                total += of_cell
                correct(self.covariance, self.step[:n_cell], slope, curvature, of_cell, total)
                self.covariance.drift(EVEN_ODDS_NOISE)
            step = self.step[n_cell + k * row.size : n_cell + (k + 1) * row.size]
            correct(row, step, slope, curvature, variance, total)
            row.drift(EVEN_ODDS_NOISE)
        self.turn += 1

    @kernel
    def restart(self) -> None:
        self.covariance.is_started = False
        for k in range(len(self.y)):
            item(self.rows, k).is_started = False


@inline
def correct(covariance: Covariance, step: Vector64, g: float, c: float, own: float, total: float) -> None:
    """`own` is H P H' for these weights, and `total` for all that move. If P is not positive, step is NaN."""
    c = max(c, abs(g) / LONGEST_MOVE - 1 / total)
    innovation = 1 + c * total if own >= 0 else math.nan
    covariance.shrink(innovation / c)
    add_scaled(step, -g / innovation, covariance.gain)
