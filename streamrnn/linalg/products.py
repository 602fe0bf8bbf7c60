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
from streamrnn.linalg.views import Factor, Matrix, Vector

PANEL_COLUMNS = TILE_PACKS * pack_width(types.float32)
"""Enough columns for the spare matrix of `transform`."""

_ROUTINES: list[Callable[..., None]] = []


def _symbol(function: Callable[..., None], dtype: object) -> str:
    return f"streamrnn{function.__name__}_{dtype}"


def _routine(function: Function) -> Function:
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_kernel(context, builder, _symbol(function, signature.args[0].real), signature, arguments)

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


_multiply_tiles = tiles.generated(tiles.emit_multiply)
_vector_matrix_tiles = tiles.generated(tiles.emit_vector_matrix)
_matrix_vector_tiles = tiles.generated(tiles.emit_matrix_vector)
_transform_tiles = tiles.generated(tiles.emit_transform)


def _multiply(c: Matrix, a: Factor, b: Matrix, add: bool) -> None:
    """c = a b, or c += a b."""
    _multiply_tiles(c, a, b, add)


def _vector_matrix(y: Vector, x: Vector, b: Matrix, add: bool) -> None:
    """y = x b, or y += x b."""
    _vector_matrix_tiles(y, x, b, add)


def _transform_and_weigh(p: Matrix, a: Matrix, spare: Matrix, x: Vector, y: Vector) -> None:
    """p = a p in place, and y += x p for the new p unless x is empty.

    `spare` has the rows of p and PANEL_COLUMNS columns.
    """
    _transform_tiles(p, a, spare, x, y)


multiply, vector_matrix = _routine(_multiply), _routine(_vector_matrix)
transform_and_weigh = _routine(_transform_and_weigh)


@inline
def transform(p: Matrix, a: Matrix, spare: Matrix) -> None:
    transform_and_weigh(p, a, spare, a[0, :0], a[0, :0])


@inline
def matrix_vector(y: Vector, a: Matrix, x: Vector, add: bool) -> None:
    """y = a x, or y += a x. Inlined, as the backward pass waits on one for each tick."""
    _matrix_vector_tiles(y, a, x, add)
