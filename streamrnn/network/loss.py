"""The losses, and the link from a network's outputs to what users see. For each, dL/do = y - d."""

import math

from streamrnn.linalg import Vector, Vector64
from streamrnn.runtime.block import Block, kernel, setting

LOSSES = "squared", "cross_entropy", "binary"
SQUARED, CROSS_ENTROPY, BINARY = range(3)
LEAST_PROBABILITY = 1e-300


class Loss(Block):
    kind: int = setting()

    @kernel
    def link(self, outputs: Vector, y: Vector64) -> None:
        """The identity, softmax or the logistic."""
        for k in range(len(y)):
            y[k] = outputs[k]
        if self.kind == BINARY:
            for k in range(len(y)):
                y[k] = 1 / (1 + math.exp(-y[k]))
        elif self.kind == CROSS_ENTROPY:
            largest, total = y[0], 0.0
            for k in range(len(y)):
                largest = max(largest, y[k])
            for k in range(len(y)):
                y[k] = math.exp(y[k] - largest)
                total += y[k]
            for k in range(len(y)):
                y[k] /= total

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        """The loss over the outputs that have a target."""
        total = 0.0
        for k in range(len(y)):
            if math.isnan(d[k]):
                continue
            if self.kind == SQUARED:
                total += min(0.5 * (y[k] - d[k]) ** 2, 1e300)
                continue
            if d[k] > 0:
                total -= d[k] * math.log(max(y[k], LEAST_PROBABILITY))
            if self.kind == BINARY and d[k] < 1:
                total -= (1 - d[k]) * math.log(max(1 - y[k], LEAST_PROBABILITY))
        return total
