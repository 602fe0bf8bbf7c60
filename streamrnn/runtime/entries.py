"""The functions that Python calls. They serve every model, and take its buffer first.

Those that hold the GIL refuse a claimed buffer. Those that release it need the caller to have claimed it.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from streamrnn.compiler.builtin import PyObject
from streamrnn.compiler.kernels import Entry, inline
from streamrnn.linalg.hardware import flush_subnormals, restore_float_mode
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
    return tick_with(array, inputs, targets, context, results, checked)


@inline
def tick_with(array: int, inputs: int, targets: int, context: int, results: int, checked: bool) -> int:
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


def _run(buffer: int, start: int, stop: int, tables: int) -> int:
    mode = flush_subnormals()
    status = model_at(buffer).run_rows(start, stop, 0, tables)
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
