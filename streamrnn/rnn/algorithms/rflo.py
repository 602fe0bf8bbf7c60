"""Random-feedback local online learning (Murray, 2019).

A weight keeps a trace of its effect on its own unit, which only the unit's leak carries forward. Errors reach
the units through fixed random weights B, in place of the readout's. For a unit with a time constant tau:

    p_ab(t) = (1 - 1 / tau) p_ab(t-1) + f'(u_a(t)) z_b(t) / tau
    dL/dw_ab = (B (y - d))_a p_ab(t)
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.linalg import Matrix, Vector
from streamrnn.rnn.algorithms.rtrl import ForwardBlock
from streamrnn.rnn.algorithms.sensitivities import OwnUnit
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import Activity, CellBlock
from streamrnn.rnn.network.readout import ReadoutNetwork, pull_through
from streamrnn.runtime.block import kernel, state


class RandomFeedbackNetwork(ReadoutNetwork):
    feedback: Matrix = state("n_outputs", "n_read")  # B'

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        super().initialize(values, rng)
        values.feedback[...] = rng.normal(size=(self.n_outputs, self.n_read)) / np.sqrt(self.n_read)

    @kernel
    def pull(self, activity: Activity, errors: Vector, state_error: Vector, gradient: Vector) -> None:
        pull_through(self, self.feedback, activity, errors, state_error, gradient)


@dataclass(frozen=True)
class RFLO(Algorithm):
    """A rule that a synapse could follow. Without `random_feedback`, errors go back through the readout."""

    random_feedback: bool = True

    def __post_init__(self) -> None:
        self._check_flag("random_feedback")

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return ForwardBlock(cell=cell, sensitivities=OwnUnit(cell, through_weights=False))

    def _has_random_feedback(self) -> bool:
        return self.random_feedback
