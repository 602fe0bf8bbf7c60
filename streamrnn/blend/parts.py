"""Parts that only the blend's members use."""

from dataclasses import dataclass
from typing import ClassVar

from streamrnn.cells.elman import TANH, PlainBlock
from streamrnn.engine.algorithm import Algorithm, AlgorithmBlock
from streamrnn.engine.block import kernel, scratch
from streamrnn.engine.cell import Cell, CellBlock, Weights
from streamrnn.linalg import Vector
from streamrnn.optimizers.kalman import Kalman


@dataclass(frozen=True)
class NoCell(Cell):
    """No units, which leaves a linear model of the lags."""

    n_hidden: int = 0

    def __post_init__(self) -> None:
        pass

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return PlainBlock(weights, 0, n_inputs, activation=TANH)


class ReadoutOnlyBlock(AlgorithmBlock):
    latest: Vector = scratch("cell.record_size")

    @kernel
    def record(self) -> Vector:
        return self.latest

    @kernel
    def advance(self) -> None:
        pass

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        pass

    @kernel
    def forget(self) -> None:
        pass


@dataclass(frozen=True)
class ReadoutOnly(Algorithm):
    """Leaves the cell's weights as they were drawn."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return ReadoutOnlyBlock(cell=cell)

    def _gives_jacobian(self) -> bool:
        return True


@dataclass(frozen=True)
class MemberKalman(Kalman):
    """Kalman with the cell's rates set apart from the readout's."""

    _MOST_JOINT_WORK: ClassVar[int] = 2**18
    cell_noise: float = 0.0
    cell_variance: float = 0.0
    power: float = 1.0
    wild: float = 25.0
    rate: float = 0.002

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("cell_noise", zero=True)
        self._check_number("cell_variance", zero=True)

    def _cell_rates(self) -> tuple[float, float]:
        return self.cell_variance, self.cell_noise
