"""What a gradient algorithm is."""

from dataclasses import dataclass

from streamrnn.linalg import Vector
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import Block, kernel, setting
from streamrnn.runtime.settings import Settings


class AlgorithmBlock(Block):
    """A tick calls `record` and `advance`, then `credit` if it has a target, then `end_tick`."""

    cell: CellBlock = setting()

    @kernel
    def record(self) -> Vector:
        """Where the cell is to write the coming tick's record."""
        raise NotImplementedError

    @kernel
    def advance(self) -> None:
        """Take in the tick that was recorded."""
        raise NotImplementedError

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        """Add the gradient that follows from dL/dstate at this tick, now or by the time an update is due."""
        raise NotImplementedError

    @kernel
    def end_tick(self, gradient: Vector, ends_sequence: bool) -> bool:
        """Whether an update is due. Called again, with `ends_sequence`, to complete a partial block."""
        return True

    @kernel
    def forget(self) -> None:
        """Drop all history and sensitivities."""
        raise NotImplementedError


@dataclass(frozen=True)
class Algorithm(Settings):
    """The settings of a way to compute gradients."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        """`history` is the longest sequence to make room for, if `_keeps_all_history`."""
        raise NotImplementedError

    def _keeps_all_history(self) -> bool:
        return False

    def _has_random_feedback(self) -> bool:
        """Whether errors reach the state through fixed random weights, in place of the readout's."""
        return False

    def _waits_for_reset(self) -> bool:
        return False

    def _credits_at_once(self) -> bool:
        """Whether `credit` adds the whole of a tick's gradient, and leaves none for the end of a block."""
        return True

    def _gives_jacobian(self) -> bool:
        """Whether `credit` adds at once, and is true enough for a second-order method to lean on."""
        return False
