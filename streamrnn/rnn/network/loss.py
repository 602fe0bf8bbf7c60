"""What a loss is. With o the network's outputs, y = link(o) is what users see, and d is the target."""

from dataclasses import dataclass
from typing import Any, ClassVar

from streamrnn.linalg import Vector, Vector64, add_scaled, fill
from streamrnn.runtime.block import Block, kernel, scratch, setting
from streamrnn.runtime.settings import Settings


class LossBlock(Block):
    has_link: bool = setting()

    def __init__(self, **own: Any) -> None:
        super().__init__(has_link=type(self).link is not LossBlock.link, **own)

    def has_link_derivative(self) -> bool:
        return not self.has_link or type(self).pull_through_link is not LossBlock.pull_through_link

    @kernel
    def link(self, outputs: Vector, y: Vector64) -> None:
        """The identity, unless a loss supplies another. Its targets are then not scaled."""
        for k in range(len(y)):
            y[k] = outputs[k]

    @kernel
    def pull_through_link(self, y: Vector64, by_y: Vector64, errors: Vector) -> None:
        """errors = by_y' dy/do."""
        for k in range(len(y)):
            errors[k] = by_y[k]

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        """The loss over the outputs that have a target. The others' d is NaN."""
        raise NotImplementedError

    @kernel
    def derivative(self, y: Vector64, d: Vector64, errors: Vector) -> None:
        """errors = dL/do. What is written for an output with no target is ignored."""
        raise NotImplementedError


class LikelihoodBlock(LossBlock):
    """A negative log-likelihood under its natural link, so that dL/do = y - d."""

    @kernel
    def derivative(self, y: Vector64, d: Vector64, errors: Vector) -> None:
        for k in range(len(y)):
            errors[k] = y[k] - d[k]


class LogitBlock(LikelihoodBlock):
    """One whose outputs are probabilities. These fix their own noise, which a second-order method can use."""

    n_outputs: int = setting()
    direction: Vector = scratch("n_outputs")

    @kernel
    def pull_through_link(self, y: Vector64, by_y: Vector64, errors: Vector) -> None:
        """Under the natural link, dy/do is the loss's curvature."""
        fill(errors, 0.0)
        for k in range(len(y)):
            curvature, along = self.curvature(y, k, self.direction), 0.0
            for other in range(len(y)):
                along += self.direction[other] * by_y[other]
            add_scaled(errors, curvature * along, self.direction)

    @kernel
    def curvature(self, y: Vector64, k: int, direction: Vector) -> float:
        """c_k and v_k, such that d2L/do2 = sum c_k v_k v_k' and dL/do = sum (y - d)_k v_k."""
        raise NotImplementedError


@dataclass(frozen=True)
class Loss(Settings):
    """The settings of a loss."""

    # Whether it has no size of its own, such as a threshold, so that it may be given standardised values.
    _is_scale_free: ClassVar[bool] = False
    _clip_room: ClassVar[float] = 1.0  # multiplies the optimiser's `clip`
    _has_one_target: ClassVar[bool] = False  # all the outputs share it, as they do a class label

    def _build(self, n_outputs: int) -> LossBlock:
        raise TypeError(f"{type(self).__name__} must supply _build(self, n_outputs)")
