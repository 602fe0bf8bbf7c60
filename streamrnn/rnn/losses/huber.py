"""Huber's (1964) loss. With e = y - d, it is e^2 / 2 up to |e| = delta, and goes on in a straight line."""

import math
from dataclasses import dataclass

from streamrnn.linalg import Vector, Vector64
from streamrnn.rnn.network.loss import Loss, LossBlock
from streamrnn.runtime.block import kernel, setting


class HuberBlock(LossBlock):
    delta: float = setting()

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        total = 0.0
        for k in range(len(y)):
            if not math.isnan(d[k]):
                size = abs(y[k] - d[k])
                slope = min(size, self.delta)
                total += slope * (size - 0.5 * slope)
        return total

    @kernel
    def derivative(self, y: Vector64, d: Vector64, errors: Vector) -> None:
        for k in range(len(y)):
            errors[k] = min(max(y[k] - d[k], -self.delta), self.delta)


@dataclass(frozen=True)
class Huber(Loss):
    """Squared loss, except that an error beyond `delta`, in the target's units, pulls no harder for it."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        self._check_number("delta")

    def _build(self, n_outputs: int) -> LossBlock:
        return HuberBlock(delta=self.delta)
