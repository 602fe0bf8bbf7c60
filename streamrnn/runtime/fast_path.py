"""Takes the usual calls of a method straight to compiled code. A Python frame costs a third of a small tick.

`step(x)` and `step(x, d)`, with or without `out=`, go this way. Any other call, and any that the tick refuses
untouched, goes to the method as it is written in Python, which remains the definition.
"""

import sys
from collections.abc import Callable
from typing import Any, cast

from numba import types

from streamrnn.compiler.builtin import Redirected
from streamrnn.compiler.kernels import Entry, Function, inline
from streamrnn.runtime.entries import model_at, tick_with
from streamrnn.runtime.pyobjects import (
    array_data,
    identity,
    is_array,
    new_row,
    none,
    sequence_size,
    tuple_item,
    words_at,
)
from streamrnn.runtime.status import UNREAD_ARGUMENTS, WARNINGS

_word = types.int64
_attribute = types.ExternalFunction("PyObject_GetAttr", _word(_word, _word))
_call = types.ExternalFunction("PyObject_Vectorcall", _word(_word, _word, _word, _word))
_call_with = types.ExternalFunction("PyObject_CallOneArg", _word(_word, _word))
_new_integer = types.ExternalFunction("PyLong_FromLongLong", _word(_word))
_hold = types.ExternalFunction("Py_IncRef", types.void(_word))
_release = types.ExternalFunction("Py_DecRef", types.void(_word))  # which passes over zero

_NAMES = tuple(map(sys.intern, ("_buffer", "_report", "out")))
_buffer_name, _report_name, _out_name = (identity(f"name_{name}", name) for name in _NAMES)


class FastPath:
    """Decorates one method, of a class that has `_buffer`. `function` takes CPython's vectorcall."""

    def __init__(self, function: Callable[[int, int, int, int], int]) -> None:
        self._entry = Entry(function, direct=True)

    def __call__(self, method: Function) -> Function:
        self._redirected = Redirected(method)
        return cast(Function, self._redirected.method)

    def enable(self) -> None:
        """Compiles. Until then, every call goes to Python."""
        self._redirected.redirect_to(self._entry.address())


def for_step() -> FastPath:
    """For `step(self, x, d=None, ..., out=None)`, in a class that also has `_report(status)`."""
    return FastPath(_step)


def for_one_argument(attempt: Any) -> FastPath:
    """For `method(self, value) -> None`. `attempt(array, value)` is inlined, and takes the buffer's array.

    If it returns any flag, it must have changed nothing.
    """

    def method(written: int, arguments: int, count: int, keywords: int) -> int:
        if count == 2 and not keywords:
            array = _attribute(words_at(arguments)[0], _buffer_name())
            if not array:
                return 0
            is_done = is_array(array) and not attempt(array, words_at(arguments)[1])
            _release(array)
            if is_done:
                _hold(none())
                return int(none())
        return int(_call(written, arguments, count, keywords))

    return FastPath(method)


def _step(written: int, arguments: int, count: int, keywords: int) -> int:
    """Takes CPython's vectorcall as it comes. Zero, here and from its API, means that an error is set."""
    given, has_out, is_usual = words_at(arguments), keywords != 0, 2 <= count <= 3
    if has_out:
        is_usual &= sequence_size(keywords) == 1 and tuple_item(keywords, 0) == _out_name()
    if not is_usual:
        return int(_call(written, arguments, count, keywords))
    array = _attribute(given[0], _buffer_name())
    if not array:
        return 0
    status, results = UNREAD_ARGUMENTS, 0
    if is_array(array):
        targets = given[2] if count == 3 else none()
        if has_out:
            results = given[count]
            _hold(results)
        else:
            results = new_row(model_at(array_data(array)).n_results)
        status = tick_with(array, given[1], targets, none(), results, False) if results else 0
    _release(array)
    if status & ~WARNINGS:
        _release(results)
        return int(_call(written, arguments, count, keywords))
    if status and not _reported(given[0], status):
        _release(results)
        return 0
    return int(results)


@inline
def _reported(model: int, status: int) -> bool:
    """False if the warning was raised as an error."""
    report, flags = _attribute(model, _report_name()), _new_integer(status)
    returned = _call_with(report, flags) if report and flags else 0
    for reference in (report, flags, returned):
        _release(reference)
    return bool(returned)
