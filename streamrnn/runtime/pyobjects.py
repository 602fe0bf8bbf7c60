"""Reads Python's numbers, lists and arrays from compiled code, which is several times cheaper than NumPy.

Only exact built-in types and float64 arrays are understood. Anything else is declined, untouched, for Python
to convert. This relies on the C APIs of CPython and NumPy and on NumPy's array struct, and needs the GIL.
"""

import ctypes
import math
from typing import Any, cast

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler.extend import primitive
from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64
from streamrnn.linalg.hardware import call_llvm
from streamrnn.linalg.views import Int, vector_at

_TYPE = object.__basicsize__ - 8
_DATA, _AXES, _SHAPE, _STRIDES, _, _DTYPE, _FLAGS = range(object.__basicsize__, object.__basicsize__ + 56, 8)
_WRITEABLE = 0x400

sequence_size = types.ExternalFunction("PySequence_Size", types.int64(types.int64))
_list_item = types.ExternalFunction("PyList_GetItem", types.int64(types.int64, types.int64))
tuple_item = types.ExternalFunction("PyTuple_GetItem", types.int64(types.int64, types.int64))
_float_value = types.ExternalFunction("PyFloat_AsDouble", types.float64(types.int64))
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


def identity(name: str, value: object) -> Any:
    """Makes a function that gives `id(value)`. It goes by a symbol, as cached code outlives the process."""
    symbol = f"streamrnn_{name}"
    binding.add_symbol(symbol, id(value))

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        variable = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, Int, symbol)
        return builder.ptrtoint(variable, Int)

    return primitive(lambda: types.int64)(codegen)


none = identity("none", None)
_float, _int, _list, _tuple, _array, _float64 = (
    identity(kind.__name__, kind) for kind in (float, int, list, tuple, np.ndarray, np.float64)
)
_float64_dtype = identity("float64_dtype", np.dtype(np.float64))


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_NEW_ARRAY = 93  # PyArray_New's place in the table of NumPy's C API, which no release moves
binding.add_symbol(
    "streamrnn_new_array", _capsule_pointer(cast(Any, np.empty).__self__._ARRAY_API, None)[_NEW_ARRAY]
)
_FLOAT64_NUMBER = np.dtype(np.float64).num


@primitive(lambda kind, size: types.int64)
def _new_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape, small, null = cgutils.alloca_once_value(builder, arguments[1]), cgutils.int32_t, Int(0)
    no_strides_data_or_flags = null, null, small(0), small(0), null
    given = arguments[0], small(1), shape, small(_FLOAT64_NUMBER), *no_strides_data_or_flags
    return call_llvm(builder, "streamrnn_new_array", Int, *given)


@inline
def new_row(size: int) -> int:
    """A new reference to `np.empty(size)`, or zero with the error set."""
    return int(_new_array(_array(), size))


@primitive(lambda address: types.CPointer(types.int64))
def words_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`words_at(address)`: 64-bit integers to index."""
    return builder.inttoptr(arguments[0], Int.as_pointer())


@inline
def array_data(array: int) -> int:
    return int(words_at(array + _DATA)[0])


@inline
def is_array(value: int) -> bool:
    return bool(words_at(value + _TYPE)[0] == _array())


@inline
def _is_row(value: int, size: int) -> bool:
    return bool(
        is_array(value)
        and words_at(value + _DTYPE)[0] == _float64_dtype()
        and words_at(value + _AXES)[0] & 0xFFFFFFFF == 1
        and words_at(words_at(value + _SHAPE)[0])[0] == size
    )


@inline
def is_writable_row(value: int, size: int) -> bool:
    return _is_row(value, size) and words_at(value + _FLAGS)[0] & _WRITEABLE != 0


@inline
def _element(array: int, index: int) -> Vector64:
    element: Vector64 = vector_at(array_data(array) + index * words_at(words_at(array + _STRIDES)[0])[0], 1)
    return element


@inline
def write_row(array: int, row: Vector64) -> None:
    for index in range(len(row)):
        _element(array, index)[0] = row[index]


@inline
def read_row(value: int, row: Vector64) -> bool:
    """Fill `row` from an array, a list, a tuple, or for one number a scalar. None is missing."""
    if _is_row(value, len(row)):
        for index in range(len(row)):
            row[index] = _element(value, index)[0]
        return True
    kind = words_at(value + _TYPE)[0]
    is_sequence = kind == _list() or kind == _tuple()
    if value != none() and len(row) != (sequence_size(value) if is_sequence else 1):
        return False
    for index in range(len(row)):
        entry = value
        if is_sequence:
            entry = _list_item(value, index) if kind == _list() else tuple_item(value, index)
        entry_kind = words_at(entry + _TYPE)[0]
        if entry == none():
            row[index] = math.nan
        elif entry_kind == _float() or entry_kind == _float64() or entry_kind == _int():
            row[index] = _float_value(entry)
            if row[index] == -1 and entry_kind == _int():  # which is also how an overflow is reported
                _clear_error()
                return False
        else:
            return False
    return True
