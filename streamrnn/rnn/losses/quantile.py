"""The pinball loss (Koenker and Bassett, 1978): q (d - y) below the target, and (1 - q) (y - d) above it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.linalg import Vector, Vector64
from streamrnn.rnn.network.loss import Loss, LossBlock
from streamrnn.runtime.block import kernel, setting, state


class QuantileBlock(LossBlock):
    n_outputs: int = setting()
    levels: Vector64 = state("n_outputs")

    def __init__(self, n_outputs: int, levels: Any) -> None:
        super().__init__(n_outputs=n_outputs)
        self._levels = levels

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.levels[:] = self._levels

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        total = 0.0
        for k in range(len(y)):
            if not math.isnan(d[k]):
                total += ((y[k] > d[k]) - self.levels[k]) * (y[k] - d[k])
        return total

    @kernel
    def derivative(self, y: Vector64, d: Vector64, errors: Vector) -> None:
        for k in range(len(y)):
            errors[k] = (y[k] > d[k]) - self.levels[k]


@dataclass(frozen=True)
class Quantile(Loss):
    """Predict the value that a share `q` of targets fall below. `q` may have an entry for each output."""

    _is_scale_free = True
    _clip_room = 30.0  # clipping would even out the two slopes, and pull every quantile towards the median
    q: Any

    def __post_init__(self) -> None:
        q = np.asarray(self.q)
        if q.dtype.kind != "f" or q.ndim > 1 or not q.size or not ((q > 0) & (q < 1)).all():
            raise ValueError(f"q must be a number between 0 and 1, or one for each output, not {self.q!r}")
        self._keep("q", tuple(q.tolist()) if q.ndim else float(q))

    def _build(self, n_outputs: int) -> LossBlock:
        if isinstance(self.q, tuple) and len(self.q) != n_outputs:
            raise ValueError(
                f"q has {len(self.q)} entries, one for each output, but n_outputs is {n_outputs}"
            )
        return QuantileBlock(n_outputs, self.q)
