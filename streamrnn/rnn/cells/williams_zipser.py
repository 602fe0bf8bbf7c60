"""The plain recurrent layer with no readout (Williams and Zipser, 1989)."""

from dataclasses import dataclass

from streamrnn.rnn.cells.elman import ACTIVATIONS, PlainBlock
from streamrnn.rnn.network.cell import Cell, CellBlock, Weights


@dataclass(frozen=True)
class WilliamsZipser(Cell):
    """A fully recurrent layer whose first units are the outputs.

    With `teacher_forcing`, a unit that has a target feeds back the target in place of its own activity.
    """

    activation: str = "logistic"
    teacher_forcing: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("activation", ACTIVATIONS)
        self._check_flag("teacher_forcing")

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        n_forced, activation = n_outputs if self.teacher_forcing else 0, ACTIVATIONS.index(self.activation)
        return PlainBlock(weights, self.n_hidden, n_inputs, n_forced, activation=activation)

    def _output_range(self) -> tuple[float, float]:
        return {"tanh": (-1.0, 1.0), "logistic": (0.0, 1.0), "relu": (0.0, 1e15)}[self.activation]
