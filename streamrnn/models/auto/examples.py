"""What the members share: the features of the tick at hand and, if it is an example, its targets."""

from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.features import InputHistory
from streamrnn.stream.scale import ExampleScale


class Example(Block):
    history: InputHistory = setting()
    scale: ExampleScale = setting()  # of the trends
    target_scale: ExampleScale = setting()
    warmup: float = setting()  # examples
    count: int = state()  # of the examples so far
    is_scored: bool = scratch()  # whether this tick's held-out predictions are wanted
    slot: int = scratch()
    age: int = scratch()  # in ticks
    gap: int = scratch()  # since the example before
    weight: float = scratch()  # in a running mean
    standard: Vector64 = scratch("scale.size")  # the trends
    targets: Vector64 = scratch("target_scale.size")  # NaN where there is none
    estimates: Vector64 = scratch("target_scale.size")  # that were given for its tick
    completed: Vector64 = scratch("target_scale.size")  # with the estimate in place of a NaN

    @kernel
    def turn_to(self, slot: int) -> None:
        self.slot = slot
        self.scale.standardize(self.history.rows[slot], self.standard, 0.0)
