"""The root of a model's tree of blocks, which is all that Python calls, and the design that builds it."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, copy, fill
from streamrnn.linalg.views import vector_at
from streamrnn.runtime.block import Block, kernel, rarely, scratch, setting, state
from streamrnn.runtime.pyobjects import words_at
from streamrnn.runtime.settings import Settings
from streamrnn.runtime.status import IN_THE_FUTURE


class ModelBlock(Block):
    """Each tick takes a row of inputs and a row of targets, and gives a row of results.

    Targets are what the model predicts: for a forecaster, its readings. Whatever else comes with a tick, such
    as its time, is put in `context_row` before `tick` is called. In all three, what was not given is NaN.
    """

    n_inputs: int = setting()
    n_targets: int = setting()
    n_context: int = setting()
    n_results: int = setting()
    targets_need_check: bool = setting()  # by Python, as class labels do
    ticks: int = state()
    is_frozen: bool = state(since=2)  # time advances and outputs come, but nothing is learned
    input_row: Vector64 = scratch("n_inputs")
    target_row: Vector64 = scratch("n_targets")
    context_row: Vector64 = scratch("n_context")
    result_row: Vector64 = scratch("n_results")

    def __init__(self, *, n_context: int = 0, targets_need_check: bool = False, **own: Any) -> None:
        super().__init__(n_context=n_context, targets_need_check=targets_need_check, **own)

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        raise NotImplementedError

    @kernel
    def run_rows(self, start: int, stop: int, order: int, tables: int) -> int:
        """Tick on the rows from `start` up to `stop` or, given the address of `order`, on those it has there.

        `tables` is the address of five others: of the inputs, targets, context, resets and results.
        """
        at, status = words_at(tables), 0
        inputs, targets, context, resets, results = at[0], at[1], at[2], at[3], at[4]
        fill(self.context_row, math.nan)
        for position in range(start, stop):
            row = words_at(order)[position] if order else position
            if resets and vector_at(resets + 8 * row, 1)[0]:
                status |= rarely(self).reset()
            if context:
                copy(self.context_row, _row_of(context, row, self.context_row))
            given = _row_of(inputs, row, self.input_row), _row_of(targets, row, self.target_row)
            status |= self.tick(given[0], given[1], _row_of(results, row, self.result_row))
        return status

    @kernel
    def deliver(self, targets: Vector64, tick: int) -> int:
        """Take the targets of an earlier tick."""
        return IN_THE_FUTURE

    @kernel
    def settle(self) -> int:
        """Do the learning that would wait for the next tick."""
        return 0

    @kernel
    def reset(self) -> int:
        raise NotImplementedError


@inline
def _row_of(table: int, row: int, spare: Vector64) -> Vector64:
    """A row of a contiguous float64 table. If its address is zero, `spare` with every value missing."""
    if table:
        found: Vector64 = vector_at(table + 8 * row * len(spare), len(spare))
        return found
    fill(spare, math.nan)
    return spare


@dataclass(frozen=True)
class Design(Settings):
    """All the settings of a model, resolved."""

    SUPERSEDED: ClassVar[bool] = False
    """Whether new models have a later design. Such a class is in `legacy/`, and defines `upgrade`."""

    def build(self) -> ModelBlock:
        raise NotImplementedError

    def upgrade(self, model: Any) -> Any:
        """A model of today's design that has learned from all that `model`, which has this one, remembers."""
        raise NotImplementedError

    def keeps_all_history(self) -> bool:
        return False

    def cheaper_choice(self) -> str:
        """What to try if the model needs too much memory."""
        return "fewer channels or a shorter delay"
