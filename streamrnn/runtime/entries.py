"""The functions that Python calls. They serve every model, and take its buffer first.

Those that hold the GIL refuse a claimed buffer. Those that release it need the caller to have claimed it.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from streamrnn.jit.builtin import PyObject
from streamrnn.jit.compiler import Entry, inline
from streamrnn.linalg import Vector64, copy, fill
from streamrnn.linalg.hardware import flush_subnormals, restore_float_mode
from streamrnn.linalg.views import vector_at
from streamrnn.runtime.block import opener
from streamrnn.runtime.header import CLAIM, PLAN
from streamrnn.runtime.pyobjects import (
    array_data,
    is_writable_row,
    none,
    read_row,
    words_at,
    write_row,
)
from streamrnn.runtime.root import ModelBlock
from streamrnn.runtime.status import CLAIMED, UNREAD_ARGUMENTS

# Commands. Any positive one is a token with which to claim the buffer.
RESET, SETTLE = -1, -2

_open = opener(ModelBlock)


@inline
def model_at(buffer: int) -> ModelBlock:
    model: ModelBlock = _open(words_at(buffer)[PLAN], buffer)
    return model


def _step(
    array: PyObject, inputs: PyObject, targets: PyObject, context: PyObject, results: PyObject, checked: bool
) -> int:
    buffer = array_data(array)
    if words_at(buffer)[CLAIM]:
        return CLAIMED
    model = model_at(buffer)
    if (
        (model.targets_need_check and not checked and targets != none())
        or not read_row(inputs, model.input_row)
        or not read_row(targets, model.target_row)
        or not read_row(context, model.context_row)
        or not is_writable_row(results, model.n_results)
    ):
        return UNREAD_ARGUMENTS
    mode = flush_subnormals()
    status = model.tick(model.input_row, model.target_row, model.result_row)
    restore_float_mode(mode)
    write_row(results, model.result_row)
    return status


def _learn(array: PyObject, targets: PyObject, tick: int, checked: bool) -> int:
    """A negative tick means the latest."""
    buffer = array_data(array)
    if words_at(buffer)[CLAIM]:
        return CLAIMED
    model = model_at(buffer)
    if (model.targets_need_check and not checked) or not read_row(targets, model.target_row):
        return UNREAD_ARGUMENTS
    mode = flush_subnormals()
    status = model.deliver(model.target_row, tick if tick >= 0 else max(model.ticks - 1, 0))
    restore_float_mode(mode)
    return status


def _command(array: PyObject, command: int, token: int) -> int:
    """`token` is that of the caller's claim, or zero."""
    buffer = array_data(array)
    if words_at(buffer)[CLAIM] != token:
        return CLAIMED
    if command > 0:
        words_at(buffer)[CLAIM] = command
        return 0
    mode = flush_subnormals()
    status = model_at(buffer).reset() if command == RESET else model_at(buffer).settle()
    restore_float_mode(mode)
    return status


@inline
def _row_of(table: int, row: int, spare: Vector64) -> Vector64:
    """A row of a contiguous float64 table. If its address is zero, `spare` with every value missing."""
    if table:
        found: Vector64 = vector_at(table + 8 * row * len(spare), len(spare))
        return found
    fill(spare, math.nan)
    return spare


@inline
def tick_on_row(model: ModelBlock, row: int, tables: int) -> int:
    """`tables` is the address of five others: of the inputs, targets, context, resets and results."""
    at = words_at(tables)
    status = model.reset() if at[3] and vector_at(at[3] + 8 * row, 1)[0] else 0
    copy(model.context_row, _row_of(at[2], row, model.context_row))
    inputs, targets = _row_of(at[0], row, model.input_row), _row_of(at[1], row, model.target_row)
    return status | model.tick(inputs, targets, _row_of(at[4], row, model.result_row))


def _run(buffer: int, start: int, stop: int, tables: int) -> int:
    model, status, mode = model_at(buffer), 0, flush_subnormals()
    for row in range(start, stop):
        status |= tick_on_row(model, row, tables)
    restore_float_mode(mode)
    return status


class Entries(NamedTuple):
    step: Callable[..., int]
    learn: Callable[..., int]
    command: Callable[..., int]
    run: Callable[..., int]


ENTRIES = Entry(_step), Entry(_learn), Entry(_command), Entry(_run, nogil=True)


@cache
def entries() -> Entries:
    return Entries(*(entry.callable() for entry in ENTRIES))
