"""Generates the matrix products: loops over tiles whose sums stay in vector registers.

Python loops here unroll into straight code; `Cursor` emits the loops that run. Wide, tall tiles do most of
the work, and a ladder of smaller ones covers the edges, so that any size works.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import CACHE_LINE, NEAR_BYTES, call_llvm, current, pack_width
from streamrnn.linalg.packs import broadcast, fused, llvm_pack, load_pack, shuffle, smaller, store_pack
from streamrnn.linalg.views import Int, View, ViewType


def generated(emit: Callable[..., None]) -> Any:
    """A primitive whose code `emit` writes, given its views and numbers."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        emit(*(View(context, builder, kind, it) if isinstance(kind, ViewType) else it for kind, it in pairs))
        return context.get_dummy_value()

    return primitive(lambda *kinds: types.none)(codegen)


class Cursor:
    """A position that successive loops move from zero to `stop`, each by its own step."""

    def __init__(self, builder: Any, stop: Any) -> None:
        self.builder, self.stop = builder, stop
        self.slot = cgutils.alloca_once_value(builder, ir.IntType(current().counter_bits)(0))

    @contextmanager
    def steps(self, step: int, needed: int | None = None, once: bool = False) -> Iterator[Any]:
        """Repeat the body, given the position, while `needed` items are left: a whole step by default."""
        builder = self.builder
        test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
        builder.branch(test)
        builder.position_at_end(test)
        position = builder.load(self.slot)
        left = builder.sub(builder.trunc(self.stop, position.type), position)
        builder.cbranch(builder.icmp_signed(">=", left, position.type(needed or step)), body, end)
        builder.position_at_end(body)
        yield builder.zext(position, Int)
        builder.store(builder.add(position, position.type(step)), self.slot)
        _keep_rolled(builder, builder.branch(end if once else test))
        builder.position_at_end(end)


def _keep_rolled(builder: Any, branch: Any) -> None:
    """The loops are unrolled by hand already. More only costs compile time and set-up per call."""
    module = builder.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = module.add_metadata([ir.MetaDataString(module, f"loop {len(module.metadata)}")])
    loop.operands = (loop, hint)  # LLVM knows a loop's node by its reference to itself
    branch.set_metadata("llvm.loop", loop)


@dataclass
class _Panel:
    """Some columns of a view, a few packs wide. `left` masks a last, partial pack."""

    view: View
    start: Any
    packs: int
    left: Any = None

    def column(self, pack: int) -> Any:
        return self.view.builder.add(self.start, Int(pack * pack_width(self.view.real)))

    def load(self, row: Any) -> list[Any]:
        return [load_pack(self.view, row, self.column(j), self.left) for j in range(self.packs)]

    def store(self, row: Any, values: list[Any]) -> None:
        for j, value in enumerate(values):
            store_pack(self.view, row, self.column(j), value, self.left)

    def prefetch_next(self, row: Any) -> None:
        builder = self.view.builder
        for j in range(self.packs, 2 * self.packs, CACHE_LINE // current().pack_bytes):
            pointer = builder.bitcast(self.view.pointer(row, self.column(j)), cgutils.voidptr_t)
            for_reading_data_into_l2 = map(cgutils.int32_t, (0, 2, 1))
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *for_reading_data_into_l2)

    def within(self, view: View) -> "_Panel":
        return _Panel(view, self.start, self.packs, self.left)


def _panels(view: View, widths: tuple[int, ...]) -> Iterator[_Panel]:
    """Emits loops over all columns, the widest panels first. Each yield is the body of one."""
    width, columns = pack_width(view.real), Cursor(view.builder, view.columns)
    for packs in dict.fromkeys(widths):
        with columns.steps(packs * width) as start:
            yield _Panel(view, start, packs)
    if width > 1:
        with columns.steps(width, needed=1, once=True) as start:
            yield _Panel(view, start, 1, view.builder.sub(view.columns, start))


def _store_sums(c: _Panel, rows: list[Any], sums: list[list[Any]], add: Any) -> None:
    builder = c.view.builder
    with builder.if_then(add):
        for row, slots in zip(rows, sums, strict=True):
            for slot, old in zip(slots, c.load(row), strict=True):
                builder.store(builder.fadd(old, builder.load(slot)), slot)
    for row, slots in zip(rows, sums, strict=True):
        c.store(row, [builder.load(slot) for slot in slots])


def _new_sums(builder: Any, pack: Any, rows: int, packs: int) -> list[list[Any]]:
    """They start at minus zero, which changes nothing that is added to it, so LLVM can drop it."""
    zero = pack([-0.0] * pack.count)
    return [[cgutils.alloca_once_value(builder, zero) for _ in range(packs)] for _ in range(rows)]


def _accumulate(slots: list[Any], a: View, row: Any, k: Any, right: list[Any]) -> None:
    """slots += a[row, k] right."""
    builder = a.builder
    left = broadcast(builder, builder.load(a.address(row, k, Int(1))), pack_width(a.real))
    for slot, value in zip(slots, right, strict=True):
        builder.store(fused(builder, left, value, builder.load(slot)), slot)


def _tile(c: _Panel, a: View, b: _Panel, top: Any, height: int, add: Any, keep: _Panel | None = None) -> None:
    """`height` rows of c = a b, or c += a b if `add` is true when it runs.

    If c has more rows, b is copied to `keep` on the way.
    """
    builder = a.builder
    rows = [builder.add(top, Int(i)) for i in range(height)]
    sums = _new_sums(builder, llvm_pack(a.real), height, c.packs)
    with Cursor(builder, a.columns).steps(1) as k:
        right = b.load(k)
        if keep:
            with builder.if_then(builder.icmp_signed(">", c.view.rows, Int(height))):
                keep.store(k, right)
        for row, slots in zip(rows, sums, strict=True):
            _accumulate(slots, a, row, k, right)
    _store_sums(c, rows, sums, add)


def emit_multiply(c: View, a: View, b: View, add: Any) -> None:
    tile_rows, tile_packs = current().tile_rows, current().tile_packs
    for panel in _panels(c, (tile_packs, 2, 1)):
        rows = Cursor(c.builder, c.rows)
        for height in (tile_rows, 1) if panel.packs > 1 else (2 * tile_rows, tile_rows, 1):
            with rows.steps(height) as top:
                _tile(panel, a, panel.within(b), top, height, add)


def emit_vector_matrix(y: View, x: View, b: View, add: Any) -> None:
    """Even and odd rows have sums of their own, as a narrow product would otherwise wait on each in turn."""
    builder, pack = y.builder, llvm_pack(y.real)
    for panel in _panels(y, (4, 2, 1)):
        sums, rows = _new_sums(builder, pack, 2, panel.packs), Cursor(builder, x.columns)
        for height in (2, 1):
            with rows.steps(height, once=height == 1) as top:
                for i in range(height):
                    k = builder.add(top, Int(i))
                    _accumulate(sums[i], x, Int(0), k, panel.within(b).load(k))
        for even, odd in zip(*sums, strict=True):
            builder.store(builder.fadd(builder.load(even), builder.load(odd)), even)
        _store_sums(panel, [Int(0)], sums[:1], add)


def emit_transform(p: View, a: View, spare: View) -> None:
    """p = a p. Columns are independent, so each panel goes through `spare`, which stays in the L1 cache."""
    builder, replace = p.builder, cgutils.false_bit
    tile_rows, tile_packs = current().tile_rows, current().tile_packs
    spare.row_stride = Int(tile_packs * pack_width(p.real))  # with no gaps, so that it uses every cache set
    is_far = builder.icmp_signed(
        ">", builder.mul(p.rows, p.row_stride), Int(NEAR_BYTES * 8 // p.real.bitwidth)
    )
    for panel in _panels(p, (tile_packs, 1)):
        kept, rows = _Panel(spare, Int(0), panel.packs), Cursor(builder, p.rows)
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


def _pack_of_rows(view: View, panel: _Panel) -> list[Any]:
    """A row of the view for each lane of a panel one pack wide. Masked lanes repeat the last."""
    builder = view.builder
    rows = [builder.add(panel.start, Int(i)) for i in range(pack_width(view.real))]
    if panel.left is None:
        return rows
    return [smaller(builder, row, builder.sub(view.rows, Int(1))) for row in rows]


def emit_scaled_transpose(c: View, scales: View, a: View, add: Any) -> None:
    """c = diag(scales) a', a square of packs at a time."""
    builder, width = c.builder, pack_width(c.real)
    for source in _panels(a, (1,)):
        (scale,) = source.within(scales).load(Int(0))
        for target in _panels(c, (1,)):
            square = [builder.fmul(source.load(row)[0], scale) for row in _pack_of_rows(a, target)]
            for run in (1 << bit for bit in range(width.bit_length() - 1)):
                for i in (i for i in range(width) if not i & run):
                    square[i], square[i + run] = _interleave(builder, square[i], square[i + run], run)
            for i, values in enumerate(square):
                row = builder.add(source.start, Int(i))
                with builder.if_then(builder.icmp_signed("<", row, c.rows)):
                    _store_sums(target, [row], [[cgutils.alloca_once_value(builder, values)]], add)


def emit_matrix_vector(y: View, a: View, x: View, add: Any, upwards: Any) -> None:
    """y = a x, a pack of dot products at a time, so that they share the work of adding up their lanes."""
    builder, pack = y.builder, llvm_pack(y.real)
    last_whole = builder.sub(builder.and_(y.columns, Int(-pack.count)), Int(pack.count))
    for result in _panels(y, (1,)):
        if result.left is None:
            result.start = builder.select(upwards, builder.sub(last_whole, result.start), result.start)
        rows, (sums,) = _pack_of_rows(a, result), _new_sums(builder, pack, 1, pack.count)
        for panel in _panels(x, (1,)):
            (right,) = panel.load(Int(0))
            for row, slot in zip(rows, sums, strict=True):
                builder.store(fused(builder, panel.within(a).load(row)[0], right, builder.load(slot)), slot)
        slot = cgutils.alloca_once_value(builder, totals(builder, [builder.load(slot) for slot in sums]))
        _store_sums(result, [Int(0)], [[slot]], add)
