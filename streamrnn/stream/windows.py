"""A bounded memory of the stretches of a stream that lead up to a target."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, fill
from streamrnn.linalg.views import Matrix32
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.scale import restate

GOLDEN = (math.sqrt(5) - 1) / 2


class Windows(Block):
    """A ring of ticks, in which windows that overlap share theirs. Ticks that no window needs are left out.

    A tick has its inputs, its targets, a flag for having any, and a flag for not following the one before.
    """

    n_inputs: int = setting()
    n_columns: int = setting()
    target_column: int = setting()
    start_column: int = setting()
    window: int = setting()
    capacity: int = setting()
    n_recent: int = setting()
    ticks: int = state()
    n_kept: int = state()  # ever
    # The ticks from `first_whole` up to `next_tick` are the last ones kept, each with its whole window.
    first_whole: int = state()
    next_tick: int = state()
    draws: int = state()
    is_starting: bool = state(initial=1)
    recent: Matrix32 = state("n_columns", "n_recent")
    kept: Matrix32 = state("n_columns", "capacity")

    def __init__(self, n_inputs: int, n_targets: int, window: int, capacity: int, max_delay: int) -> None:
        size = n_inputs + n_targets
        columns = {"n_columns": size + 2, "target_column": size, "start_column": size + 1}
        sizes = {"window": window, "capacity": max(capacity, window), "n_recent": window + max_delay}
        super().__init__(n_inputs=n_inputs, **columns, **sizes)

    @kernel
    def add_tick(self, inputs: Vector64) -> None:
        at = self.ticks % self.n_recent
        for j in range(self.n_inputs):
            self.recent[j, at] = inputs[j]
        self.recent[self.start_column, at], self.is_starting = self.is_starting, False
        self.ticks += 1

    @kernel
    def add_targets(self, targets: Vector64, age: int) -> None:
        """Of the tick `age` before the latest. They may come in any order, and NaN is none."""
        tick, kept = self.ticks - 1 - age, self.kept
        earliest = max(self.first_whole, self.next_tick - self.capacity)
        is_new_run = self.n_kept == 0 or not earliest <= tick < self.next_tick + self.window
        if is_new_run:
            self.first_whole, self.next_tick = tick, max(tick + 1 - self.window, 0)
        for each in range(self.next_tick, tick + 1):
            at, source = self.n_kept % self.capacity, each % self.n_recent
            for j in range(self.n_inputs):
                kept[j, at] = self.recent[j, source]
            for j in range(self.n_inputs, self.target_column):
                kept[j, at] = math.nan
            kept[self.target_column, at] = 0.0
            kept[self.start_column, at] = 1.0 if is_new_run else self.recent[self.start_column, source]
            self.n_kept, self.next_tick, is_new_run = self.n_kept + 1, each + 1, False
        at = (self.n_kept - self.next_tick + tick) % self.capacity
        kept[self.target_column, at] = 1.0
        for k in range(len(targets)):
            if not math.isnan(targets[k]):
                kept[self.n_inputs + k, at] = targets[k]

    @kernel
    def draw(self) -> int:
        """Where a window starts, modulo `capacity`. Successive draws cover the memory evenly."""
        count, end = min(self.n_kept, self.capacity - self.window + 1), 0
        for _ in range(self.window):
            self.draws += 1
            end = self.n_kept - 1 - int(scatter(self.draws) * count)
            if self.kept[self.target_column, end % self.capacity]:
                break
        return (end + 1 - self.window) % self.capacity

    @kernel
    def rescale(self, column: int, gain: float, shift: float) -> None:
        restate(self.recent[column], gain, shift)
        restate(self.kept[column, : min(self.n_kept, self.capacity)], gain, shift)

    @kernel
    def forget(self) -> None:
        self.n_kept = 0
        fill(self.kept[self.target_column], 0.0)


@inline
def scatter(number: float) -> float:
    """Spreads whole numbers evenly from 0 to 1, with no period."""
    turns = number * GOLDEN
    return turns - math.floor(turns)
