"""Operations on matrices so small that waiting for each result sets the pace, and not the arithmetic."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import pack_width
from streamrnn.linalg.packs import broadcast, fused, llvm_pack, shuffle
from streamrnn.linalg.panels import (
    Cursor,
    Panel,
    added_up,
    generated,
    new_sums,
    pack_of_rows,
    panels,
    store_sums,
)
from streamrnn.linalg.views import Int, View, make_view

SIDE = 2  # the most packs across a small matrix. Beyond that, `matrix_vector` is as fast
LEAST_USES = 4  # of a copy by diagonals, to repay making it


def _swapped(builder: Any, pack: Any, bits: int) -> Any:
    """Lane i takes lane i ^ bits."""
    return shuffle(builder, pack, pack, [lane ^ bits for lane in range(pack.type.count)])


@primitive(lambda a, uses: a)
def by_diagonals(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`by_diagonals(a, uses)`: a copy for `diagonal_product`, on the stack, or no rows if it would not pay.

    It is made of squares one pack wide, in each of which lane i of row r has a[i, i ^ r].
    """
    kind = signature.return_type
    a, width = View(context, builder, kind, arguments[0]), pack_width(kind.real)
    side = Int(SIDE * width)
    pays = builder.and_(*(builder.icmp_signed("<=", size, side) for size in (a.rows, a.columns)))
    pays = builder.and_(pays, builder.icmp_signed(">=", arguments[1], Int(LEAST_USES)))
    room = cgutils.alloca_once(builder, ir.ArrayType(llvm_pack(a.real), SIDE * SIDE * width))
    result = make_view(context, builder, kind, room, builder.select(pays, side, Int(0)), side, side)
    with builder.if_then(pays):
        for columns in panels(a, (1,)):
            with Cursor(builder, a.rows).steps(width, needed=1) as top:
                square = [columns.load(row)[0] for row in pack_of_rows(a, Panel(a, top, 1, left=a.rows))]
                for bit in (1 << shift for shift in range(width.bit_length() - 1)):
                    order = [lane + width * bool(lane & bit) for lane in range(width)]
                    square = [shuffle(builder, square[r], square[r ^ bit], order) for r in range(width)]
                target = Panel(View(context, builder, kind, result), top, 1)
                for r, diagonal in enumerate(square):
                    target.store(builder.add(columns.start, Int(r)), [_swapped(builder, diagonal, r)])
    return result


@generated
def diagonal_product(y: View, diagonals: View, x: View, add: Any) -> None:
    """y = a x, or y += a x. One shuffle brings x to each diagonal, and no sum has to cross lanes."""
    builder, pack = y.builder, llvm_pack(y.real)
    half = pack.count // 2
    is_wide = builder.or_(*(builder.icmp_signed(">", it.columns, Int(half)) for it in (x, y)))
    for result in panels(y, (1,)):
        (sums,), rows = new_sums(builder, pack, 1, min(4, pack.count)), Panel(diagonals, result.start, 1)
        for part in panels(x, (1,)):
            (numbers,) = part.load(Int(0))
            for some, is_needed in (range(half), cgutils.true_bit), (range(half, pack.count), is_wide):
                with builder.if_then(is_needed):
                    for r in some:
                        (diagonal,), slot = rows.load(builder.add(part.start, Int(r))), sums[r % 4]
                        swapped = _swapped(builder, numbers, r)
                        builder.store(fused(builder, diagonal, swapped, builder.load(slot)), slot)
        store_sums(result, [Int(0)], [[added_up(builder, sums)]], add)


@generated
def add_to_diagonals(p: View, values: View) -> None:
    """p[j % p.rows, j] += values[j], where p is some squares side by side.

    It writes whole packs, as a load must wait long for stores that are narrower than itself.
    """
    builder, pack = p.builder, llvm_pack(p.real)
    if pack.count == 1:
        with (
            Cursor(builder, p.rows).steps(1) as row,
            Cursor(builder, p.columns).steps(p.rows, needed=1) as start,
        ):
            column = Panel(p, builder.add(start, row), 1)
            column.store(row, [builder.fadd(*column.load(row), *column.within(values).load(Int(0)))])
        return

    def in_all_lanes(number: Any) -> Any:
        return broadcast(builder, builder.trunc(number, cgutils.int32_t), pack.count)

    def wrapped(numbers: Any, multiple: int) -> Any:
        limit = in_all_lanes(builder.mul(p.rows, Int(multiple)))
        return builder.select(builder.icmp_signed("<", numbers, limit), numbers, builder.sub(numbers, limit))

    first_rows = in_all_lanes(p.rows).type(list(range(pack.count)))
    for bit in reversed(range(pack.count.bit_length() - 1)):  # the remainders, with no slow division
        first_rows = wrapped(first_rows, 1 << bit)
    for panel in panels(p, (1,)):
        (added,) = panel.within(values).load(Int(0))
        own_rows = wrapped(builder.add(first_rows, in_all_lanes(builder.urem(panel.start, p.rows))), 1)
        with Cursor(builder, p.rows).steps(1) as row:
            is_own = builder.icmp_unsigned("==", own_rows, in_all_lanes(row))
            own = builder.select(is_own, added, pack([-0.0] * pack.count))
            panel.store(row, [builder.fadd(*panel.load(row), own)])
