"""The gated recurrent unit (Cho et al., 2014), with the reset gate applied after W.

r = logistic(W_r h + U_r x + b_r)
u = logistic(W_u h + U_u x + b_u)
g = tanh(U_g x + b_g + r (W_g h + b_hn))
h = (1 - u) g + u h
"""

from dataclasses import dataclass

import numpy as np

from streamrnn.linalg import Matrix, lanes, logistic, tanh
from streamrnn.rnn.network.cell import Arrays, Cell, CellBlock, Weights
from streamrnn.runtime.block import kernel

# The candidate has two drives, as only the one from W is reset.
RECALLED, RESET, UPDATE, FRESH = range(4)


class GRUBlock(CellBlock):
    GATES, RECURRENT_GATES, FIRST_INPUT_GATE, CARRIES = 4, 3, RESET, True

    def weight_indices(self) -> Arrays:
        stored, n = super().weight_indices(), self.n_units
        w = np.roll(stored["W"], -n, axis=0)
        return {"U": stored["U"], "W": w, "b": stored["b"][n:], "b_hn": stored["b"][:n]}

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        for i in lanes(units[0]):
            h, recalled = units[0, i], drives[RECALLED, i]
            r, u = logistic(drives[RESET, i]), logistic(drives[UPDATE, i])
            g = tanh(drives[FRESH, i] + r * recalled)
            units[0, i] = g + u * (h - g)
            by_fresh = (1 - u) * (1 - g * g)
            slopes[FRESH, i] = by_fresh
            slopes[RECALLED, i] = by_fresh * r
            slopes[RESET, i] = by_fresh * recalled * r * (1 - r)
            slopes[UPDATE, i] = (h - g) * u * (1 - u)
            carries[0, i] = u


@dataclass(frozen=True)
class GRU(Cell):
    """Gated recurrent units and a linear readout."""

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return GRUBlock(weights, self.n_hidden, n_inputs)
