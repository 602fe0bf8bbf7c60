"""A probability for each output: y = logistic(o);  L = -d log y - (1 - d) log(1 - y)."""

import math
from dataclasses import dataclass

from streamrnn.linalg import Vector, Vector64, fill
from streamrnn.rnn.losses.cross_entropy import surprise
from streamrnn.rnn.network.loss import LogitBlock, Loss, LossBlock
from streamrnn.runtime.block import kernel


class BinaryBlock(LogitBlock):
    @kernel
    def link(self, outputs: Vector, y: Vector64) -> None:
        for k in range(len(y)):
            y[k] = outputs[k]  # so that the rest is in float64
            y[k] = 1 / (1 + math.exp(-y[k]))

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        total = 0.0
        for k in range(len(y)):
            total += surprise(y[k], d[k])
            total += surprise(1 - y[k], 1 - d[k])
        return total

    @kernel
    def curvature(self, y: Vector64, k: int, direction: Vector) -> float:
        fill(direction, 0.0)
        direction[k] = 1.0
        return float(y[k] * (1 - y[k]))


@dataclass(frozen=True)
class Binary(Loss):
    def _build(self, n_outputs: int) -> LossBlock:
        return BinaryBlock(n_outputs=n_outputs)
