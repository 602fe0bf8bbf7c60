"""Long short-term memory (Hochreiter and Schmidhuber, 1997), with a forget gate.

i, f, o = logistic of their drives;  g = tanh of its drive
c = f c + i g
h = o tanh(c)
"""

from dataclasses import dataclass

import numpy as np

from streamrnn.linalg import Matrix, lanes, logistic, tanh
from streamrnn.rnn.network.cell import Arrays, Cell, CellBlock, Weights
from streamrnn.runtime.block import kernel

INPUT, FORGET, CANDIDATE, OUTPUT = range(4)
H, C = range(2)


class LSTMBlock(CellBlock):
    PARTS, GATES, RECURRENT_GATES, CARRIES = 2, 4, 4, True

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        drawn = super().draw_weights(rng)
        drawn["b"].reshape(self.GATES, -1)[FORGET] += 1  # start out remembering
        return drawn

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        of_h, of_c = slopes[: self.GATES], slopes[self.GATES :]
        for k in lanes(units[H]):
            i, f, o = logistic(drives[INPUT, k]), logistic(drives[FORGET, k]), logistic(drives[OUTPUT, k])
            g, earlier = tanh(drives[CANDIDATE, k]), units[C, k]
            c = f * earlier + i * g
            shown = tanh(c)
            units[H, k], units[C, k] = o * shown, c

            h_by_c = o * (1 - shown * shown)
            of_c[INPUT, k] = g * i * (1 - i)
            of_c[FORGET, k] = earlier * f * (1 - f)
            of_c[CANDIDATE, k] = i * (1 - g * g)
            of_c[OUTPUT, k] = 0.0
            for gate in range(OUTPUT):
                of_h[gate, k] = h_by_c * of_c[gate, k]
            of_h[OUTPUT, k] = shown * o * (1 - o)
            carries[2 * H + H, k], carries[2 * H + C, k] = 0.0, h_by_c * f
            carries[2 * C + H, k], carries[2 * C + C, k] = 0.0, f


@dataclass(frozen=True)
class LSTM(Cell):
    """Long short-term memory cells and a linear readout. The activity is [h, c]."""

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return LSTMBlock(weights, self.n_hidden, n_inputs)
