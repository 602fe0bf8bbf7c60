"""Matrix products of any size. Each is compiled once for a dtype, and kernels call it by its symbol."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

from llvmlite import binding
from numba import types

from streamrnn.jit.compiler import Function, Kernel, inline
from streamrnn.jit.extend import primitive
from streamrnn.jit.signatures import signature_of
from streamrnn.jit.translation import call_kernel
from streamrnn.linalg import tiles
from streamrnn.linalg.hardware import TILE_PACKS, pack_width
from streamrnn.linalg.views import Factor, Matrix, Vector, View, ViewType

PANEL_COLUMNS = TILE_PACKS * pack_width(types.float32)
"""Enough columns for the spare matrix of `transform`."""

_ROUTINES: list[Callable[..., None]] = []


def _symbol(function: Callable[..., None], dtype: object) -> str:
    return f"streamrnn_{function.__name__}_{dtype}"


def _routine(function: Function) -> Function:
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_kernel(context, builder, _symbol(function, signature.args[0].real), signature, arguments)

    # The name goes to the caller's side, so another process finds the function under a second one.
    function.__qualname__ = "_body_of_" + function.__name__
    globals()[function.__qualname__] = function
    _ROUTINES.append(function)
    return cast(Function, primitive(lambda first, *others: signature_of(function, first.real))(call))


@cache
def routines(dtype: str) -> dict[str, Kernel]:
    """By the symbols that kernels call them by."""
    return {_symbol(function, dtype): Kernel(function, dtype) for function in _ROUTINES}


@cache
def load_products(dtype: str) -> None:
    """Must come before any kernel of this dtype is loaded."""
    for symbol, kernel in routines(dtype).items():
        binding.add_symbol(symbol, kernel.address())


def _generated(emit: Callable[..., None]) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        emit(*(View(context, builder, kind, it) if isinstance(kind, ViewType) else it for kind, it in pairs))
        return context.get_dummy_value()

    return primitive(lambda *kinds: types.none)(codegen)


_multiply = _generated(tiles.emit_multiply)
_vector_matrix = _generated(tiles.emit_vector_matrix)
_matrix_vector = _generated(tiles.emit_matrix_vector)
_transform = _generated(tiles.emit_transform)


@_routine
def multiply(c: Matrix, a: Factor, b: Matrix, add: bool) -> None:
    """c = a b, or c += a b."""
    _multiply(c, a, b, add)


@_routine
def vector_matrix(y: Vector, x: Vector, b: Matrix, add: bool) -> None:
    """y = x b, or y += x b."""
    _vector_matrix(y, x, b, add)


@inline
def matrix_vector(y: Vector, a: Matrix, x: Vector, add: bool) -> None:
    """y = a x, or y += a x. Inlined, as the backward pass waits on one for each tick."""
    _matrix_vector(y, a, x, add)


@_routine
def transform(p: Matrix, a: Matrix, spare: Matrix) -> None:
    """p = a p, in place. `spare` has the rows of p and PANEL_COLUMNS columns."""
    _transform(p, a, spare)
