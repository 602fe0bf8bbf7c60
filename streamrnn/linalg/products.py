"""Matrix products of any size. Each is compiled once for a dtype, and kernels call it by its symbol."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

from streamrnn.compiler.extend import primitive
from streamrnn.compiler.kernels import Function, Kernel, called_by_symbol, inline
from streamrnn.compiler.signatures import signature_of
from streamrnn.compiler.translation import call_kernel
from streamrnn.linalg import tiles
from streamrnn.linalg.hardware import L1_NUMBERS, panel_columns
from streamrnn.linalg.panels import generated
from streamrnn.linalg.views import Factor, Matrix, Vector

PANEL_COLUMNS = panel_columns()
"""On this CPU."""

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
def offer_products(dtype: str) -> None:
    """Must come before any kernel of this dtype is loaded."""
    called_by_symbol.update(routines(dtype))


_multiply_tiles = generated(tiles.emit_multiply)
_vector_matrix_tiles = generated(tiles.emit_vector_matrix)
_matrix_vector_tiles = generated(tiles.emit_matrix_vector)
_transform_tiles = generated(tiles.emit_transform)
_scaled_transpose_tiles = generated(tiles.emit_scaled_transpose)


def _multiply(c: Matrix, a: Factor, b: Matrix, add: bool) -> None:
    """c = a b, or c += a b."""
    _multiply_tiles(c, a, b, add)


def _vector_matrix(y: Vector, x: Vector, b: Matrix, add: bool) -> None:
    """y = x b, or y += x b."""
    _vector_matrix_tiles(y, x, b, add)


def _transform(p: Matrix, a: Matrix, spare: Matrix) -> None:
    """p = a p, in place. `spare` has the rows of p and `panel_columns()` columns."""
    _transform_tiles(p, a, spare)


def _scaled_transpose(c: Matrix, scales: Vector, a: Matrix, add: bool) -> None:
    """c = diag(scales) a', or c += that."""
    _scaled_transpose_tiles(c, scales, a, add)


multiply, vector_matrix = _routine(_multiply), _routine(_vector_matrix)
transform, scaled_transpose = _routine(_transform), _routine(_scaled_transpose)


@inline
def matrix_vector(y: Vector, a: Matrix, x: Vector, add: bool, turn: int = 0) -> None:
    """y = a x, or y += a x. Inlined, as the backward pass waits on one for each tick.

    On odd turns a large matrix is read from its end, which the turn before has left in the L1 cache.
    """
    _matrix_vector_tiles(y, a, x, add, turn & 1 == 1 and a.rows * a.columns > L1_NUMBERS)
