"""Makes a kernel a built-in function of Python's, at half the cost for each call of Numba's own wrapper."""

import ctypes
from collections.abc import Callable
from functools import lru_cache, update_wrapper
from typing import Any, cast

from llvmlite import binding, ir
from numba import types

from streamrnn.compiler.signatures import annotations_of, signature_of
from streamrnn.compiler.translation import function_type

_WORD, _INT, _POINTER = ir.IntType(64), ir.IntType(32), ir.IntType(8).as_pointer()
_METH_FASTCALL, _METH_KEYWORDS = 0x80, 0x2
for _exception in (TypeError, IndexError):  # by symbols, as cached code outlives the process
    binding.add_symbol(f"streamrnn_{_exception.__name__}", id(_exception))


class PyObject(int):
    """Annotates an argument that reaches compiled code as the object's address."""

    @staticmethod
    def numba_type(real: Any) -> Any:
        return types.int64


def wrapper_text(function: Any, kernel: str, symbol: str, nogil: bool, direct: bool) -> str:
    """A module that converts a call's arguments, which may be int, bool or PyObject, and its int result."""
    module, kinds = ir.Module(), list(annotations_of(function).values())[:-1]
    callee = ir.Function(module, function_type(signature_of(function, types.float64)), kernel)
    parameters = [_WORD] * len(kinds) if direct else [_WORD, _WORD.as_pointer(), _WORD]
    wrapper = ir.Function(module, ir.FunctionType(_WORD, parameters), symbol)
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

    def converted(position: int) -> Any:
        value = b.load(b.gep(wrapper.args[1], [_WORD(position)]))
        if kinds[position] is bool:
            return b.trunc(call("PyObject_IsTrue", _INT, value), callee.args[2 + position].type)
        if kinds[position] is int:
            value = call("PyLong_AsLongLong", _WORD, value)
            with b.if_then(b.icmp_signed("!=", call("PyErr_Occurred", _WORD), _WORD(0)), likely=False):
                b.ret(_WORD(0))
        return value

    result, exception = (b.alloca(place.type.pointee) for place in callee.args[:2])
    if not direct:
        is_wrong = b.icmp_signed("!=", wrapper.args[2], _WORD(len(kinds)))
        fail_if(is_wrong, "TypeError", "wrong number of arguments")
    arguments = wrapper.args if direct else list(map(converted, range(len(kinds))))
    thread = call("PyEval_SaveThread", _WORD) if nogil else None
    status = b.call(callee, [result, exception, *arguments])
    if thread:
        call("PyEval_RestoreThread", ir.VoidType(), thread)
    fail_if(b.icmp_signed(">", status, _INT(0)), "IndexError", "a kernel reached outside a view")
    b.ret(b.load(result) if direct else call("PyLong_FromLongLong", _WORD, b.load(result)))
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


def _function_of(definition: _Definition, own: Any = None) -> Any:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # CPython reads it while freeing the function
    return _new_function(ctypes.addressof(definition), own, None)


def builtin_at(address: int, name: str) -> Callable[..., int]:
    return cast(Callable[..., int], _function_of(_Definition(name.encode(), address, _METH_FASTCALL, None)))


class Redirected:
    """`method` stands in for `written`, and calls a C function with `written` and the call's arguments.

    That function is at first CPython's own vectorcall, which only passes them on.
    """

    def __init__(self, written: Any) -> None:
        passing_on = ctypes.cast(ctypes.pythonapi.PyObject_Vectorcall, ctypes.c_void_p)
        flags = _METH_FASTCALL | _METH_KEYWORDS
        self._definition = _Definition(written.__name__.encode(), passing_on, flags, None)
        # This keeps nothing. It is the one wrapper in C that binds, pickles and inspects as functions do.
        binding_wrapper = lru_cache(maxsize=0)(_function_of(self._definition, written))
        self.method = update_wrapper(binding_wrapper, written)

    def redirect_to(self, address: int) -> None:
        self._definition.address = address
