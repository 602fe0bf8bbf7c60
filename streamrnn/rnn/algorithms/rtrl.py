"""Real-time recurrent learning (Williams and Zipser, 1989).

p(t)  = f'(s(t)) (W p(t-1) + the direct effect of the weights, z(t))
dL/dw = e(t)' p(t)
"""

from dataclasses import dataclass

from streamrnn.linalg import Vector
from streamrnn.rnn.algorithms.dense import exact_sensitivities
from streamrnn.rnn.algorithms.sensitivities import Sensitivities
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import kernel, rarely, setting, state


class LazyBlock(AlgorithmBlock):
    """The sensitivities advance when they are first needed, so that one pass can also give the gradient."""

    latest: Vector = state("cell.record_size")
    is_behind: bool = state()

    @kernel
    def record(self) -> Vector:
        return self.latest

    @kernel
    def advance(self) -> None:
        self.is_behind = True


class ForwardBlock(LazyBlock):
    sensitivities: Sensitivities = setting()

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        if self.is_behind:
            self.sensitivities.advance_and_add_gradient(self.latest, error, gradient)
        else:
            rarely(self.sensitivities).add_gradient(error, gradient)
        self.is_behind = False

    @kernel
    def end_tick(self, gradient: Vector, ends_sequence: bool) -> bool:
        if self.is_behind:
            rarely(self.sensitivities).advance(self.latest)
        self.is_behind = False
        return True

    @kernel
    def forget(self) -> None:
        self.sensitivities.forget()


@dataclass(frozen=True)
class RTRL(Algorithm):
    """The exact gradient on every tick, in memory that does not grow with time."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return ForwardBlock(cell=cell, sensitivities=exact_sensitivities(cell))

    def _gives_jacobian(self) -> bool:
        return True
