"""Turns annotated functions into machine code.

Every kernel is compiled and cached on its own, and reaches the others through their addresses. So the
time to compile is the sum over the parts in use, not the product.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import register_jitable

from streamrnn.jit.cache import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Division by zero gives infinity or NaN, which the guards look for. There is no fast-math, which hides both.
_OPTIONS = {"error_model": "numpy"}


def inline(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def numba_type(annotation: Any, real: Any) -> Any:
    """What an annotation means in a kernel whose network computes in `real`."""
    if annotation is None:
        return types.none
    return _SCALARS[annotation] if annotation in _SCALARS else annotation.numba_type(real)


def signature_of(function: Any, real: Any, owner: Any = None) -> Any:
    """The signature that a function's annotations give. `owner` is the class of `self`, for a method."""
    annotations = dict(function.__annotations__)
    result = numba_type(annotations.pop("return"), real)
    parameters = [*([owner] if owner else []), *annotations.values()]
    return result(*(numba_type(parameter, real) for parameter in parameters))


def _compile(decorator: Any, function: Any, real: Any, owner: Any, **options: bool) -> Any:
    modules = dict.fromkeys(item.__module__ for item in (function, *(owner.__mro__[:-1] if owner else ())))
    twin = FunctionType(function.__code__, function.__globals__)
    prefix = owner.__name__ + "." if owner else ""
    twin.__qualname__ = f"{prefix}{function.__name__}.{real}_{fingerprint(modules)}"
    signature = signature_of(function, real, owner)
    try:
        return decorator(signature, cache=True, **_OPTIONS, **options)(twin)
    except (RuntimeError, OSError):  # no writable cache, or a full disk
        return decorator(signature, **_OPTIONS, **options)(twin)


def compile_kernel(function: Any, real: Any, owner: Any = None) -> Any:
    """Code for other kernels to call at its `address`. The caller must keep the result alive."""
    return _compile(numba.cfunc, function, real, owner)


def compile_entry(function: Any, nogil: bool = False) -> Callable[..., int]:
    """Code for Python to call. It skips Numba's dispatch, so the arguments must match the annotations."""
    dispatcher = _compile(numba.njit, function, types.float64, None, nogil=nogil)
    (compiled,) = dispatcher.overloads.values()
    return cast(Callable[..., int], compiled.entry_point)


def function_type(context: Any, signature: Any) -> Any:
    """The LLVM type of a kernel."""
    arguments = [context.get_value_type(argument) for argument in signature.args]
    return ir.FunctionType(context.get_value_type(signature.return_type), arguments)
