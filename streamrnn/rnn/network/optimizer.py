"""What an optimiser is."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, dot, fill
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.loss import Loss, LossBlock
from streamrnn.rnn.network.readout import Network
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.runtime.settings import Settings

LARGEST_STEP = 1e15
"""No feasible number of steps below this can overflow a weight, even in float32."""


class OptimizerBlock(Block):
    network: Network = setting()
    algorithm: AlgorithmBlock = setting()
    loss: LossBlock = setting()
    gradient: Vector = state("network.weights.size")
    clip_scale: float = state(initial=1, since=2)
    state_error: Vector = scratch("network.cell.n_state")
    importances: Vector64 = scratch("network.n_outputs")  # the weights of the targets in `observe`

    @kernel
    def add_gradient(self, activity: Activity, errors: Vector) -> None:
        """Add the gradient that follows from this derivative by the outputs."""
        pull_and_credit(self, activity, errors)

    @kernel
    def observe(self, activity: Activity, errors: Vector, targets: Vector64) -> None:
        """Take in a tick's errors, each times its importance. Where a target is NaN, the error is zero."""
        pull_and_credit(self, activity, errors)

    @kernel
    def update(self) -> bool:
        """Move the weights and zero the gradient. False if the step was not finite, and was not taken."""
        raise NotImplementedError

    @kernel
    def restart(self) -> None:
        """The data's scale has changed abruptly, so what was gathered about it no longer holds."""

    @kernel
    def unlearn(self) -> None:
        """All that was learned so far was of a plant that idled. Gradient descent just carries on."""

    @kernel
    def largest_output_bias(self) -> float:
        """That a move of scale may cause. Gradient descent would offset more with saturated units."""
        return 8.0


@inline
def pull_and_credit(optimizer: OptimizerBlock, activity: Activity, errors: Vector) -> None:
    optimizer.network.pull(activity, errors, optimizer.state_error, optimizer.gradient)
    optimizer.algorithm.credit(optimizer.state_error, optimizer.gradient)


@inline
def scale_clip(optimizer: OptimizerBlock, size: float, ticks: int) -> None:
    """Clipping makes all large gradients equal, which would undo the weights of targets. So the bound is
    multiplied by their mean size over the ticks of an update.
    """
    if size != optimizer.clip_scale:
        optimizer.clip_scale = (optimizer.clip_scale * (ticks - 1) + size) / ticks


@inline
def clipping_factor(gradient: Vector, clip: float, rate: float) -> float:
    """What bounds the gradient's norm by `clip`. Zero, with the gradient dropped, if the step is unsafe."""
    square = dot(gradient, gradient)
    if square < min(clip, LARGEST_STEP / max(rate, 1.0)) ** 2:
        return 1.0  # the usual case, in which the step need not wait for a root
    norm = math.sqrt(square)
    factor = min(clip / norm, 1.0)
    if max(rate, 1.0) * factor * norm < LARGEST_STEP:
        return factor
    fill(gradient, 0.0)
    return 0.0


@dataclass(frozen=True)
class Optimizer(Settings):
    """The settings of a way to move the weights."""

    _needs_targets: ClassVar[bool] = False  # as a gradient alone does not tell it how far to move

    def _build(self, max_delay: int, **parts: Any) -> OptimizerBlock:
        """`parts` are the settings of every OptimizerBlock."""
        raise NotImplementedError

    def _check_pairing(self, algorithm: Algorithm, loss: str | Loss) -> None:
        """Raise ValueError if this optimiser cannot serve them."""
