"""Parts for small Kalman-trained learners whose cell is absent, fixed or trained slowly."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamrnn.rnn.cells.elman import TANH, PlainBlock
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import Cell, CellBlock, Weights
from streamrnn.rnn.network.linear import StatelessAlgorithm
from streamrnn.rnn.network.readout import Network, ReadoutNetwork
from streamrnn.rnn.optimizers.kalman import Kalman


@dataclass(frozen=True)
class NoCell(Cell):
    """No units, which leaves a linear model of the lags."""

    n_hidden: int = 0

    def __post_init__(self) -> None:
        pass

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return PlainBlock(weights, 0, n_inputs, activation=TANH)


@dataclass(frozen=True)
class ReadoutOnly(Algorithm):
    """Leaves the cell's weights as they were drawn."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return StatelessAlgorithm(cell=cell)

    def _gives_jacobian(self) -> bool:
        return True


@dataclass(frozen=True)
class MemberKalman(Kalman):
    """Kalman with the finer settings that make members differ. No `cell_variance` means a fixed cell."""

    _most_joint_work: int = field(default=2**18, kw_only=True, repr=False)
    cell_noise: float = 0.0
    cell_variance: float = 0.0
    overlap_power: float = 1.0  # the measurement noise is multiplied by (max_delay + 1) to this power
    lag_decay: float = 1.0  # the variance and drift of a lag's weight fall as the lag to this power

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("cell_noise", "cell_variance", "overlap_power", "lag_decay"):
            self._check_number(name, zero=True)

    def _cell_prior(self) -> tuple[float, float]:
        return self.cell_variance, self.cell_noise

    def _priors(self, network: Network) -> NDArray[np.float64]:
        priors = super()._priors(network)
        if isinstance(network, ReadoutNetwork):
            earlier = network.weight_indices()["A"][:, network.n_current :]
            priors[:, earlier] /= (2.0 + np.arange(earlier.shape[1]) // network.n_lagged) ** self.lag_decay
        return priors

    def _overlap(self, max_delay: int) -> float:
        return float((max_delay + 1.0) ** self.overlap_power)
