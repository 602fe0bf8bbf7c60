"""Turns annotated functions into machine code.

Every kernel is compiled and cached on its own, and reaches the others through their addresses. So the
time to compile is the sum over the parts in use, not the product.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import register_jitable

from streamrnn.jit.cache import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

CHECKED = bool(numba.config.BOUNDSCHECK)
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Division by zero gives infinity or NaN, which the guards look for. There is no fast-math, which hides both.
_OPTIONS = {"error_model": "numpy"}


def inline(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it. Call it by a global name."""
    function.is_inline = True  # type: ignore[attr-defined]
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def memoized(function: Function) -> Function:
    """`functools.cache`, keeping the signature for type checkers."""
    return cast(Function, cache(function))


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


def _compile(function: Any, real: Any, owner: Any, **options: bool) -> Any:
    modules = dict.fromkeys(item.__module__ for item in (function, *(owner.__mro__[:-1] if owner else ())))
    twin = FunctionType(function.__code__, function.__globals__)
    prefix = owner.__name__ + "." if owner else ""
    twin.__qualname__ = f"{prefix}{function.__name__}.{real}_{fingerprint(modules)}"
    signature = signature_of(function, real, owner)
    options |= {"no_cfunc_wrapper": True}
    try:
        return numba.njit(signature, cache=True, **_OPTIONS, **options)(twin)
    except (RuntimeError, OSError):  # no writable cache, or a full disk
        return numba.njit(signature, **_OPTIONS, **options)(twin)


class Kernel(NamedTuple):
    address: int
    dispatcher: Any  # which keeps the code alive


def compile_kernel(function: Any, real: Any, owner: Any = None) -> Kernel:
    """Code for other kernels to call. The caller must keep the result alive.

    This takes the function itself, in Numba's private calling convention. The public `cfunc` puts a wrapper
    before each, which is never inlined and costs a fifth of a small network's tick.
    """
    dispatcher = _compile(function, real, owner, no_cpython_wrapper=True)
    (compiled,) = dispatcher.overloads.values()
    return Kernel(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), dispatcher)


def call_kernel(context: Any, builder: Any, callee: Any, signature: Any, arguments: Any) -> Any:
    """Emit a call to a kernel, at an address that is known when it runs or by the name of a symbol."""
    kind = context.call_conv.get_function_type(signature.return_type, signature.args)
    if isinstance(callee, str):
        callee = cgutils.get_or_insert_function(builder.module, kind, callee)
    else:
        callee = builder.inttoptr(callee, kind.as_pointer())
        callee.args = [ir.Argument(builder.function, argument) for argument in kind.args]
    status, result = context.call_conv.call_function(
        builder, callee, signature.return_type, signature.args, arguments
    )
    if CHECKED:  # nothing else raises
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
    return result


def compile_entry(function: Any, nogil: bool = False) -> Callable[..., int]:
    """Code for Python to call. It skips Numba's dispatch, so the arguments must match the annotations."""
    (compiled,) = _compile(function, types.float64, None, nogil=nogil).overloads.values()
    return cast(Callable[..., int], compiled.entry_point)
