"""Makes a kernel a built-in function of Python's, at half the cost for each call of Numba's own wrapper."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import types

from streamrnn.jit.signatures import annotations_of, signature_of
from streamrnn.jit.translation import function_type

_WORD, _INT, _POINTER = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()
_METH_FASTCALL = 0x80
for _exception in (TypeError, IndexError):  # by symbols, as cached code outlives the process
    binding.add_symbol(f"streamrnn_{_exception.__name__}", id(_exception))


class PyObject(int):
    """Annotates an argument that is an object's address, or a result that is a new reference."""

    @staticmethod
    def numba_type(real: Any) -> Any:
        return types.int64


def wrapper_text(function: Any, kernel: str, symbol: str, nogil: bool) -> str:
    """A module that converts a call's arguments, which may be int, bool or PyObject, and its result."""
    module, (*kinds, returned) = ir.Module(), annotations_of(function).values()
    callee = ir.Function(module, function_type(signature_of(function, types.float64)), kernel)
    wrapper = ir.Function(module, ir.FunctionType(_WORD, [_WORD, _WORD.as_pointer(), _WORD]), symbol)
    b = ir.IRBuilder(wrapper.append_basic_block())

    def call(name: str, result: Any, *arguments: Any) -> Any:
        prototype = ir.FunctionType(result, [argument.type for argument in arguments])
        return b.call(module.globals.get(name) or ir.Function(module, prototype, name), arguments)

    def fail_if(condition: Any, exception: str, message: str) -> None:
        text = ir.Constant(ir.ArrayType(ir.IntType(8), len(message) + 1), bytearray(f"{message}\0".encode()))
        stored = ir.GlobalVariable(module, text.type, module.get_unique_name("message"))
        stored.initializer, stored.global_constant = text, True
        with b.if_then(condition, likely=False):
            kind = ir.GlobalVariable(module, _WORD, f"streamrnn_{exception}")
            call("PyErr_SetString", ir.VoidType(), kind, b.bitcast(stored, _POINTER))
            b.ret(_WORD(0))

    result, exception = (b.alloca(place.type.pointee) for place in callee.args[:2])
    fail_if(b.icmp_signed("!=", wrapper.args[2], _WORD(len(kinds))), "TypeError", "wrong number of arguments")
    arguments = []
    for position, kind in enumerate(kinds):
        value = b.load(b.gep(wrapper.args[1], [_WORD(position)]))
        if kind is bool:
            value = b.trunc(call("PyObject_IsTrue", _INT, value), callee.args[2 + position].type)
        elif kind is int:
            value = call("PyLong_AsLongLong", _WORD, value)
            with b.if_then(b.icmp_signed("!=", call("PyErr_Occurred", _WORD), _WORD(0)), likely=False):
                b.ret(_WORD(0))
        arguments.append(value)
    thread = call("PyEval_SaveThread", _WORD) if nogil else None
    status = b.call(callee, [result, exception, *arguments])
    if thread:
        call("PyEval_RestoreThread", ir.VoidType(), thread)
    fail_if(b.icmp_signed(">", status, _INT(0)), "IndexError", "a kernel reached outside a view")
    value = b.load(result)
    b.ret(value if returned is PyObject else call("PyLong_FromLongLong", _WORD, value))
    return str(module)


class _Definition(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def builtin_at(address: int, name: str) -> Callable[..., Any]:
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        raise RuntimeError("streamrnn needs the GIL to keep threads out of a model: set PYTHON_GIL=1")
    definition = _Definition(name.encode(), address, _METH_FASTCALL, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # CPython reads it while freeing the function
    return cast(Callable[..., Any], _new_function(ctypes.addressof(definition), None, None))
