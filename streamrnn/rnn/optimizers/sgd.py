"""Gradient descent with momentum: v = momentum v + g;  w -= lr v."""

import math
from dataclasses import dataclass
from typing import Any

from streamrnn.linalg import Vector, lanes
from streamrnn.rnn.network.optimizer import Optimizer, OptimizerBlock, clipping_factor
from streamrnn.runtime.block import kernel, setting, state


class SGDBlock(OptimizerBlock):
    lr: float = setting()
    momentum: float = setting()
    clip: float = setting()
    n_velocities: int = setting()
    velocity: Vector = state("n_velocities")

    @kernel
    def update(self) -> bool:
        weights, gradient, velocity = self.network.weights.values, self.gradient, self.velocity
        factor = clipping_factor(gradient, self.clip * self.clip_scale, self.lr)
        if factor == 0:
            return False
        if self.momentum:
            for i in lanes(weights):
                velocity[i] = self.momentum * velocity[i] + factor * gradient[i]
                weights[i] -= self.lr * velocity[i]
                gradient[i] = 0.0
        else:
            for i in lanes(weights):
                weights[i] -= self.lr * factor * gradient[i]
                gradient[i] = 0.0
        return True


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent. `clip` bounds the gradient's norm."""

    lr: float
    momentum: float = 0.0
    clip: float | None = None

    def __post_init__(self) -> None:
        self._check_number("lr", zero=True)
        self._check_number("momentum", zero=True, below=1)
        if self.clip is not None:
            self._check_number("clip")

    def _build(self, max_delay: int, **parts: Any) -> OptimizerBlock:
        n_velocities = parts["network"].weights.size if self.momentum else 0
        rates = {"lr": self.lr, "momentum": self.momentum, "clip": self.clip or math.inf}
        return SGDBlock(**parts, **rates, n_velocities=n_velocities)
