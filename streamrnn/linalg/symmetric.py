"""Symmetric matrices of which only the lower triangle is kept, in whole squares of SQUARE x SQUARE."""

from typing import Any

from streamrnn.jit.compiler import inline
from streamrnn.linalg.hardware import PACK_BYTES
from streamrnn.linalg.packs import lanes, total, zero_pack
from streamrnn.linalg.views import Matrix64, Vector64

SQUARE = 8
"""The size must be a multiple of this. It is the same on every CPU, as checkpoints hold these matrices."""
_WIDTH = PACK_BYTES // 8


@inline
def _downdated(p: Matrix64, row: int, j: Any, u_row: float, u: Any) -> Any:
    pack = p[row, j] - u_row * u
    p[row, j] = pack
    return pack


@inline
def downdate_and_multiply(p: Matrix64, u: Vector64, x: Vector64, y: Vector64) -> None:
    """p -= u u', and then y = p x, in one pass over p."""
    for r in range(0, p.rows, 4):
        edge = r - r % SQUARE
        u0, u1, u2, u3 = u[r], u[r + 1], u[r + 2], u[r + 3]
        x0, x1, x2, x3 = x[r], x[r + 1], x[r + 2], x[r + 3]
        y0 = y1 = y2 = y3 = zero_pack(y)
        column = 0
        for j in lanes(x[: edge + SQUARE]):
            uj, xj = u[j], x[j]
            p0, p1 = _downdated(p, r, j, u0, uj), _downdated(p, r + 1, j, u1, uj)
            p2, p3 = _downdated(p, r + 2, j, u2, uj), _downdated(p, r + 3, j, u3, uj)
            y0, y1, y2, y3 = y0 + p0 * xj, y1 + p1 * xj, y2 + p2 * xj, y3 + p3 * xj
            if column < edge:  # these numbers also stand for their mirror images
                y[j] += p0 * x0 + p1 * x1 + p2 * x2 + p3 * x3
            column += _WIDTH
        y[r], y[r + 1], y[r + 2], y[r + 3] = total(y0), total(y1), total(y2), total(y3)
