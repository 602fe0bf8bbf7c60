"""One class of several: y = softmax(o);  L = -sum d log y."""

import math
from dataclasses import dataclass

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64
from streamrnn.rnn.network.loss import LogitBlock, Loss, LossBlock
from streamrnn.runtime.block import kernel

LEAST_PROBABILITY = 1e-300


class CrossEntropyBlock(LogitBlock):
    @kernel
    def link(self, outputs: Vector, y: Vector64) -> None:
        largest, total = -math.inf, 0.0
        for k in range(len(y)):
            y[k] = outputs[k]
            largest = max(largest, y[k])
        for k in range(len(y)):
            y[k] = math.exp(y[k] - largest)
            total += y[k]
        for k in range(len(y)):
            y[k] /= total

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        total = 0.0
        for k in range(len(y)):
            total += surprise(y[k], d[k])
        return total

    @kernel
    def curvature(self, y: Vector64, k: int, direction: Vector) -> float:
        for other in range(len(y)):
            direction[other] = (other == k) - y[other]
        return float(y[k])


@inline
def surprise(probability: float, share: float) -> float:
    """-share log(probability), or zero if the share is missing."""
    return -share * math.log(max(probability, LEAST_PROBABILITY)) if share > 0 else 0.0


@dataclass(frozen=True)
class CrossEntropy(Loss):
    _has_one_target = True

    def _build(self, n_outputs: int) -> LossBlock:
        if n_outputs < 2:
            raise ValueError("loss='cross_entropy' needs n_outputs of 2 or more; for one, use loss='binary'")
        return CrossEntropyBlock(n_outputs=n_outputs)
