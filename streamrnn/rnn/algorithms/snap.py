"""The sparse one-step approximation to RTRL (Menick et al., 2021)."""

from dataclasses import dataclass

from streamrnn.rnn.algorithms.complex_traces import own_unit_sensitivities
from streamrnn.rnn.algorithms.rtrl import ForwardBlock
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import CellBlock


@dataclass(frozen=True)
class SnAp1(Algorithm):
    """RTRL that follows each weight's effect on its own unit only. Biased, and very cheap."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return ForwardBlock(cell=cell, sensitivities=own_unit_sensitivities(cell))
