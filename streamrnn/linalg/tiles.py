"""Generates the matrix products: loops over tiles whose sums stay in vector registers.

Python loops here unroll into straight code; `Cursor` emits the loops that run. Wide, tall tiles do most of
the work, and a ladder of smaller ones covers the edges, so that any size works.
"""

from contextlib import nullcontext
from typing import Any

from numba.core import cgutils

from streamrnn.linalg.hardware import NEAR_BYTES, current, pack_width
from streamrnn.linalg.packs import broadcast, fused, llvm_pack, shuffle
from streamrnn.linalg.panels import Cursor, Panel, added_up, new_sums, pack_of_rows, panels, store_sums
from streamrnn.linalg.views import Int, View

LEAST_REORDERED = 8


def _accumulate(slots: list[Any], a: View, row: Any, k: Any, right: list[Any]) -> None:
    """slots += a[row, k] right."""
    builder = a.builder
    left = broadcast(builder, builder.load(a.address(row, k, Int(1))), pack_width(a.real))
    for slot, value in zip(slots, right, strict=True):
        builder.store(fused(builder, left, value, builder.load(slot)), slot)


def _tile(
    c: Panel,
    a: View,
    b: Panel,
    top: Any,
    height: int,
    add: Any,
    ways: int = 1,
    least_terms: int = 0,
    keep: Panel | None = None,
) -> None:
    """`height` rows of c = a b, or c += a b if `add` is true when it runs.

    From `least_terms` on, the rows of b take turns at `ways` sets of sums, as a small tile would otherwise
    wait for each addition.
    If c has more rows, b is copied to `keep` on the way.
    """
    builder, pack = a.builder, llvm_pack(a.real)
    rows, ways = [builder.add(top, Int(i)) for i in range(height)], min(ways, pack.count)
    sets, terms = [new_sums(builder, pack, height, c.packs) for _ in range(ways)], Cursor(builder, a.columns)
    for count in dict.fromkeys((ways, 1)):
        is_gated = count > 1 and least_terms
        gate = (
            builder.if_then(builder.icmp_signed(">=", a.columns, Int(least_terms)))
            if is_gated
            else nullcontext()
        )
        with gate, terms.steps(count) as first:
            for turn, sums in enumerate(sets[:count]):
                right = b.load(k := builder.add(first, Int(turn)))
                if keep:
                    with builder.if_then(builder.icmp_signed(">", c.view.rows, Int(height))):
                        keep.store(k, right)
                for row, slots in zip(rows, sums, strict=True):
                    _accumulate(slots, a, row, k, right)
    whole = [
        [added_up(builder, [sums[i][j] for sums in sets]) for j in range(c.packs)] for i in range(height)
    ]
    store_sums(c, rows, whole, add)


def emit_multiply(c: View, a: View, b: View, add: Any) -> None:
    """Below LEAST_REORDERED terms, all tiles add in the same order, so threads may split c in any way."""
    tile_rows, tile_packs = current().tile_rows, current().tile_packs
    # In float32, another order would move a stored forecaster's outputs by up to 2e-5.
    narrow = zip(
        (2 * tile_rows, tile_rows, 1), (1, 2, 4) if c.real.bitwidth == 64 else (1, 1, 1), strict=True
    )
    shapes = {True: list(narrow), False: [(tile_rows, 1), (1, 1)]}
    for panel in panels(c, (tile_packs, 2, 1)):
        rows = Cursor(c.builder, c.rows)
        for height, ways in shapes[panel.packs == 1]:
            with rows.steps(height) as top:
                _tile(panel, a, panel.within(b), top, height, add, ways, least_terms=LEAST_REORDERED)


def emit_vector_matrix(y: View, x: View, b: View, add: Any) -> None:
    """Every panel adds in the same order, so threads may split y in any way."""
    for panel in panels(y, (4, 2, 1) if pack_width(y.real) > 1 else (8, 4, 2, 1)):
        _tile(panel, x, panel.within(b), Int(0), 1, add, ways=2)


def emit_transform(p: View, a: View, spare: View) -> None:
    """p = a p. Columns are independent, so each panel goes through `spare`, which stays in the L1 cache."""
    builder, replace = p.builder, cgutils.false_bit
    tile_rows, tile_packs = current().tile_rows, current().tile_packs
    spare.row_stride = Int(tile_packs * pack_width(p.real))  # with no gaps, so that it uses every cache set
    is_far = builder.icmp_signed(
        ">", builder.mul(p.rows, p.row_stride), Int(NEAR_BYTES * 8 // p.real.bitwidth)
    )
    for panel in panels(p, (tile_packs, 1)):
        kept, rows = Panel(spare, Int(0), panel.packs), Cursor(builder, p.rows)
        # The first tile makes the copy, in cycles that its multiplications leave idle.
        with builder.if_else(builder.icmp_signed(">=", p.rows, Int(tile_rows))) as (tall, short):
            with tall, rows.steps(tile_rows, once=True) as top:
                _tile(panel, a, panel, top, tile_rows, replace, keep=kept)
            with short, Cursor(builder, p.rows).steps(1) as row:
                kept.store(row, panel.load(row))
        for height in (tile_rows, 1):
            with rows.steps(height) as top:
                with builder.if_then(is_far):
                    for i in range(height if panel.packs > 1 and current().pack_bytes else 0):
                        panel.prefetch_next(builder.add(top, Int(i)))
                _tile(panel, a, kept, top, height, replace)


def _interleave(builder: Any, a: Any, b: Any, run: int) -> tuple[Any, Any]:
    """The even runs of lanes of a and b, taken in turn, and the odd ones."""
    width = a.type.count
    low = [i if i & run == 0 else width + i - run for i in range(width)]
    return shuffle(builder, a, b, low), shuffle(builder, a, b, [i + run for i in low])


def totals(builder: Any, sums: list[Any]) -> Any:
    """A pack whose lane i is the total of sums[i]."""
    run = 1
    while len(sums) > 1:
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums, run = [builder.fadd(*_interleave(builder, a, b, run)) for a, b in pairs], 2 * run
    return sums[0]


def emit_scaled_transpose(c: View, scales: View, a: View, add: Any) -> None:
    """c = diag(scales) a', a square of packs at a time."""
    builder, width = c.builder, pack_width(c.real)
    for source in panels(a, (1,)):
        (scale,) = source.within(scales).load(Int(0))
        for target in panels(c, (1,)):
            square = [builder.fmul(source.load(row)[0], scale) for row in pack_of_rows(a, target)]
            for run in (1 << bit for bit in range(width.bit_length() - 1)):
                for i in (i for i in range(width) if not i & run):
                    square[i], square[i + run] = _interleave(builder, square[i], square[i + run], run)
            for i, values in enumerate(square):
                row = builder.add(source.start, Int(i))
                with builder.if_then(builder.icmp_signed("<", row, c.rows)):
                    store_sums(target, [row], [[cgutils.alloca_once_value(builder, values)]], add)


def emit_matrix_vector(y: View, a: View, x: View, add: Any, upwards: Any) -> None:
    """y = a x, a pack of dot products at a time, so that they share the work of adding up their lanes."""
    builder, pack = y.builder, llvm_pack(y.real)
    last_whole = builder.sub(builder.and_(y.columns, Int(-pack.count)), Int(pack.count))
    for result in panels(y, (1,)):
        if result.left is None:
            result.start = builder.select(upwards, builder.sub(last_whole, result.start), result.start)
        rows, (sums,) = pack_of_rows(a, result), new_sums(builder, pack, 1, pack.count)
        for panel in panels(x, (1,)):
            (right,) = panel.load(Int(0))
            for row, slot in zip(rows, sums, strict=True):
                builder.store(fused(builder, panel.within(a).load(row)[0], right, builder.load(slot)), slot)
        slot = cgutils.alloca_once_value(builder, totals(builder, [builder.load(slot) for slot in sums]))
        store_sums(result, [Int(0)], [[slot]], add)
