"""The plain recurrent layer, h(t) = f(W h(t-1) + U x(t) + b), with a linear readout."""

from dataclasses import dataclass

from streamrnn.linalg import Matrix, at_least, is_positive, lanes, logistic, tanh
from streamrnn.rnn.network.cell import Cell, CellBlock, Weights
from streamrnn.runtime.block import kernel, setting

ACTIVATIONS = "tanh", "logistic", "relu"
TANH, LOGISTIC, RELU = range(3)


class PlainBlock(CellBlock):
    activation: int = setting()

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        for i in lanes(units[0]):
            if self.activation == TANH:
                h = tanh(drives[0, i])
                slope = 1 - h * h
            elif self.activation == LOGISTIC:
                h = logistic(drives[0, i])
                slope = h * (1 - h)
            else:
                h = at_least(drives[0, i], 0.0)
                slope = is_positive(h)
            units[0, i], slopes[0, i] = h, slope


@dataclass(frozen=True)
class Elman(Cell):
    """A fully recurrent layer and a linear readout. `activation` is "tanh", "logistic" or "relu"."""

    activation: str = "tanh"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("activation", ACTIVATIONS)

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return PlainBlock(weights, self.n_hidden, n_inputs, activation=ACTIVATIONS.index(self.activation))
