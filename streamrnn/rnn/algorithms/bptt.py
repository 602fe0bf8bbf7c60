"""Backpropagation through time, from the newest ticks over a window of stored ones.

eps(t)   = injected(t) + W' delta(t+1)
delta(t) = f'(s(t)) eps(t)
dw       = the sum over the window of delta(t) z(t)'
"""

from dataclasses import dataclass

from streamrnn.rnn.algorithms.tape import TapeBlock
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import CellBlock


@dataclass(frozen=True)
class BPTT(Algorithm):
    """Every `stride` ticks, backpropagate their errors over the last `h` ticks.

    With `h=None` the window is everything since the last reset, and may grow to the learner's `max_bytes`.
    """

    h: int | None
    stride: int = 1

    def __post_init__(self) -> None:
        self._check_whole("stride", 1)
        if self.h is not None:
            self._check_whole("h", 1)
            if self.stride > self.h:
                raise ValueError(f"stride must be at most h, which is {self.h}, or some errors would be lost")

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return TapeBlock(cell=cell, capacity=self.h or history, stride=self.stride)

    def _keeps_all_history(self) -> bool:
        return self.h is None

    def _credits_at_once(self) -> bool:
        return self.stride == 1

    def _gives_jacobian(self) -> bool:
        return self.stride == 1


@dataclass(frozen=True)
class EpochwiseBPTT(Algorithm):
    """At each reset, backpropagate all the errors of the sequence that it ends."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        return TapeBlock(cell=cell, capacity=history, stride=0)

    def _keeps_all_history(self) -> bool:
        return True

    def _waits_for_reset(self) -> bool:
        return True

    def _credits_at_once(self) -> bool:
        return False
