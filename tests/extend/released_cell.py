"""The cell that the first release's docs showed, word for word. It must keep working: never edit it."""

from dataclasses import dataclass

from streamrnn.engine.block import kernel, setting
from streamrnn.engine.cell import Cell, CellBlock, Weights

from streamrnn.linalg import Matrix, lanes, tanh


class LeakyBlock(CellBlock):
    CARRIES = True
    leak: float = setting()

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        for i in lanes(units[0]):
            fresh = tanh(drives[0, i])
            units[0, i] += self.leak * (fresh - units[0, i])
            slopes[0, i] = self.leak * (1 - fresh * fresh)
            carries[0, i] = 1 - self.leak


@dataclass(frozen=True)
class Leaky(Cell):
    leak: float = 0.5

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return LeakyBlock(weights, self.n_hidden, n_inputs, leak=self.leak)
