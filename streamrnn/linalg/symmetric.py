"""Symmetric matrices of which only the lower triangle is kept, in whole squares of SQUARE x SQUARE."""

from typing import Any

from numba.core import cgutils

from streamrnn.compiler.kernels import inline
from streamrnn.linalg.packs import broadcast, fused, llvm_pack, load_pack, store_pack
from streamrnn.linalg.panels import Cursor, generated
from streamrnn.linalg.tiles import totals
from streamrnn.linalg.views import Int, Matrix64, Vector64, View

SQUARE = 8
"""The size must be a multiple of this. It is the same on every CPU, as checkpoints hold these matrices."""


def _emit_downdate_and_multiply(p: View, u: View, x: View, y: View) -> None:
    """As many rows at a time as a pack has lanes, so that their sums come out as one pack."""
    builder, pack = p.builder, llvm_pack(p.real)
    with Cursor(builder, p.rows).steps(pack.count) as top:
        rows = [builder.add(top, Int(i)) for i in range(pack.count)]
        us, xs = (
            [broadcast(builder, builder.load(view.address(Int(0), row, Int(1))), pack.count) for row in rows]
            for view in (u, x)
        )
        sums = [cgutils.alloca_once_value(builder, pack(None)) for _ in rows]

        def downdated(column: Any) -> list[Any]:
            u_pack, x_pack = builder.fneg(load_pack(u, Int(0), column)), load_pack(x, Int(0), column)
            entries = []
            for row, u_row, slot in zip(rows, us, sums, strict=True):
                entries.append(entry := fused(builder, u_row, u_pack, load_pack(p, row, column)))
                store_pack(p, row, column, entry)
                builder.store(fused(builder, entry, x_pack, builder.load(slot)), slot)
            return entries

        edge = builder.and_(top, Int(-SQUARE))
        with Cursor(builder, edge).steps(pack.count) as column:
            mirrored = load_pack(y, Int(0), column)  # these numbers also stand for their mirror images
            for entry, x_row in zip(downdated(column), xs, strict=True):
                mirrored = fused(builder, entry, x_row, mirrored)
            store_pack(y, Int(0), column, mirrored)
        for offset in range(0, SQUARE, pack.count):
            downdated(builder.add(edge, Int(offset)))
        store_pack(y, Int(0), top, totals(builder, [builder.load(slot) for slot in sums]))


_downdate_and_multiply = generated(_emit_downdate_and_multiply)


@inline
def downdate_and_multiply(p: Matrix64, u: Vector64, x: Vector64, y: Vector64) -> None:
    """p -= u u', and then y = p x, in one pass over p."""
    _downdate_and_multiply(p, u, x, y)
