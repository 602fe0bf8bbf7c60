"""Adam (Kingma and Ba, 2015): w -= lr m / (sqrt(v) + epsilon), with m and v corrected for their start."""

import math
from dataclasses import dataclass
from typing import Any

from streamrnn.linalg import Vector, lanes, sqrt
from streamrnn.rnn.network.optimizer import Optimizer, OptimizerBlock, clipping_factor
from streamrnn.runtime.block import kernel, setting, state

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8


class AdamBlock(OptimizerBlock):
    lr: float = setting()
    clip: float = setting()
    mean_weight: float = state()  # 1 - decay ** updates
    square_weight: float = state()
    mean: Vector = state("network.weights.size")
    square: Vector = state("network.weights.size")

    @kernel
    def update(self) -> bool:
        weights, gradient, mean, square = self.network.weights.values, self.gradient, self.mean, self.square
        factor = clipping_factor(gradient, self.clip * self.clip_scale, self.lr)
        if factor == 0:
            return False
        self.mean_weight = MEAN_DECAY * self.mean_weight + (1 - MEAN_DECAY)
        self.square_weight = SQUARE_DECAY * self.square_weight + (1 - SQUARE_DECAY)
        correction = math.sqrt(self.square_weight)
        rate, epsilon = self.lr * correction / self.mean_weight, EPSILON * correction
        for i in lanes(weights):
            g = factor * gradient[i]
            m = MEAN_DECAY * mean[i] + (1 - MEAN_DECAY) * g
            v = SQUARE_DECAY * square[i] + (1 - SQUARE_DECAY) * g * g
            weights[i] -= rate * m / (sqrt(v) + epsilon)
            mean[i], square[i], gradient[i] = m, v, 0.0
        return True


@dataclass(frozen=True)
class Adam(Optimizer):
    """Gradient descent with a step size for each weight. `clip` bounds the gradient's norm."""

    lr: float = 0.001
    clip: float | None = 1.0

    def __post_init__(self) -> None:
        self._check_number("lr", zero=True)
        if self.clip is not None:
            self._check_number("clip")

    def _build(self, max_delay: int, **parts: Any) -> OptimizerBlock:
        return AdamBlock(**parts, lr=self.lr, clip=self.clip or math.inf)
