"""The functions that Python calls. They serve every model, and take its buffer first.

Those that hold the GIL refuse a claimed buffer. Those that release it need the caller to have claimed it.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from streamrnn.engine.block import opener
from streamrnn.engine.layout import CLAIM, PLAN
from streamrnn.engine.model import CLAIMED, UNREAD_ARGUMENTS, ModelBlock
from streamrnn.engine.pyobjects import (
    PyObject,
    address_of,
    array_data,
    is_writable_row,
    none,
    read_row,
    words_at,
    write_row,
)
from streamrnn.jit.compiler import compile_entry, inline
from streamrnn.linalg.hardware import flush_subnormals, restore_float_mode
from streamrnn.linalg.views import vector_at

# Commands. Any positive one is a token with which to claim the buffer.
RESET, SETTLE = -1, -2

_open = opener(ModelBlock)


@inline
def model_at(buffer: int) -> ModelBlock:
    model: ModelBlock = _open(words_at(buffer)[PLAN], buffer)
    return model


def _step(array: PyObject, first: PyObject, second: PyObject, results: PyObject, checked: bool) -> int:
    buffer = array_data(address_of(array))
    if words_at(buffer)[CLAIM]:
        return CLAIMED
    model = model_at(buffer)
    if (
        (model.second_needs_check and not checked and address_of(second) != none())
        or not read_row(address_of(first), model.first)
        or not read_row(address_of(second), model.second)
        or not is_writable_row(address_of(results), model.n_results)
    ):
        return UNREAD_ARGUMENTS
    mode = flush_subnormals()
    status = model.tick(model.first, model.second, model.results)
    restore_float_mode(mode)
    write_row(address_of(results), model.results)
    return status


def _learn(array: PyObject, targets: PyObject, tick: int, checked: bool) -> int:
    """A negative tick means the latest."""
    buffer = array_data(address_of(array))
    if words_at(buffer)[CLAIM]:
        return CLAIMED
    model = model_at(buffer)
    if (model.second_needs_check and not checked) or not read_row(address_of(targets), model.second):
        return UNREAD_ARGUMENTS
    mode = flush_subnormals()
    status = model.deliver(model.second, tick if tick >= 0 else max(model.ticks - 1, 0))
    restore_float_mode(mode)
    return status


def _command(array: PyObject, command: int, token: int) -> int:
    """`token` is that of the caller's claim, or zero."""
    buffer = array_data(address_of(array))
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
def tick_on_row(model: ModelBlock, row: int, first: int, second: int, resets: int, results: int) -> int:
    """One tick on a row of contiguous float64 tables. The addresses of `second` and `resets` may be zero."""
    status = model.reset() if resets and vector_at(resets + 8 * row, 1)[0] else 0
    if second:
        given = vector_at(second + 8 * row * model.n_second, model.n_second)
    else:
        given = model.second
        for k in range(model.n_second):
            given[k] = math.nan
    inputs = vector_at(first + 8 * row * model.n_first, model.n_first)
    return status | model.tick(inputs, given, vector_at(results + 8 * row * model.n_results, model.n_results))


def _run(buffer: int, start: int, stop: int, first: int, second: int, resets: int, results: int) -> int:
    model, status, mode = model_at(buffer), 0, flush_subnormals()
    for row in range(start, stop):
        status |= tick_on_row(model, row, first, second, resets, results)
    restore_float_mode(mode)
    return status


class Entries(NamedTuple):
    step: Callable[..., int]
    learn: Callable[..., int]
    command: Callable[..., int]
    run: Callable[..., int]


@cache
def entries() -> Entries:
    return Entries(
        compile_entry(_step), compile_entry(_learn), compile_entry(_command), compile_entry(_run, True)
    )
