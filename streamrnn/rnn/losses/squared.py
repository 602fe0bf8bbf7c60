"""The squared error, (y - d)^2 / 2."""

import math
from dataclasses import dataclass

from streamrnn.linalg import Vector64
from streamrnn.rnn.network.loss import LikelihoodBlock, Loss, LossBlock
from streamrnn.runtime.block import kernel


class SquaredBlock(LikelihoodBlock):
    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        total = 0.0
        for k in range(len(y)):
            if not math.isnan(d[k]):
                total += min(0.5 * (y[k] - d[k]) ** 2, 1e300)
        return total


@dataclass(frozen=True)
class Squared(Loss):
    _is_scale_free = True

    def _build(self, n_outputs: int) -> LossBlock:
        return SquaredBlock()
