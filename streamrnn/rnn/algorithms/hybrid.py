"""The hybrid of forward propagation and BPTT (Williams and Zipser, 1995).

p is kept as of tick a, the end of the previous block. At the end of this one:

    dw = eps(a)' p(a) + the sum over the block of delta z'     by one backward pass
    p(a) becomes p(t)                                          by matrix products

The new p is not needed until the next block ends, so its products are spread over that block's other ticks.
"""

from dataclasses import dataclass

from streamrnn.linalg import Vector
from streamrnn.rnn.algorithms.dense import exact_sensitivities
from streamrnn.rnn.algorithms.sensitivities import Sensitivities
from streamrnn.rnn.algorithms.tape import TapeBlock
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import kernel, setting


class HybridBlock(TapeBlock):
    sensitivities: Sensitivities = setting()

    @kernel
    def backpropagate(self, gradient: Vector) -> None:
        self.backward_pass(gradient, True)
        self.sensitivities.catch_up(0)
        self.sensitivities.add_gradient(self.eps, gradient)

    @kernel
    def end_tick(self, gradient: Vector, ends_sequence: bool) -> bool:
        if not ends_sequence and self.length < self.capacity:
            self.sensitivities.catch_up(self.capacity - 1 - self.length)
            return False
        if self.has_errors:
            self.backpropagate(gradient)
        if not ends_sequence:
            self.sensitivities.advance_block(self.records)
        self.head = self.length = self.waiting = 0
        return True

    @kernel
    def forget(self) -> None:
        self.head = self.length = self.waiting = 0
        self.sensitivities.forget()


@dataclass(frozen=True)
class FPBPTT(Algorithm):
    """RTRL's exact gradient, once every `h` ticks. With `h` near the number of units it is far cheaper."""

    h: int

    def __post_init__(self) -> None:
        self._check_whole("h", 1)

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        sensitivities = exact_sensitivities(cell, self.h)
        return HybridBlock(cell=cell, capacity=self.h, stride=self.h, sensitivities=sensitivities)

    def _credits_at_once(self) -> bool:
        return False
