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

from streamrnn.jit.extend import primitive
from streamrnn.linalg.hardware import (
    CACHE_LINE,
    NEAR_BYTES,
    PACK_BYTES,
    TILE_PACKS,
    TILE_ROWS,
    call_llvm,
    pack_width,
)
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
        self.slot = cgutils.alloca_once_value(builder, Int(0))

    @contextmanager
    def steps(self, step: int, needed: int | None = None, once: bool = False) -> Iterator[Any]:
        """Repeat the body, given the position, while `needed` items are left: a whole step by default."""
        builder = self.builder
        test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
        builder.branch(test)
        builder.position_at_end(test)
        position = builder.load(self.slot)
        left = builder.sub(self.stop, position)
        builder.cbranch(builder.icmp_signed(">=", left, Int(needed or step)), body, end)
        builder.position_at_end(body)
        yield position
        builder.store(builder.add(position, Int(step)), self.slot)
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
        for j in range(self.packs, 2 * self.packs, CACHE_LINE // PACK_BYTES):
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


def _tile(
    c: _Panel, a: View, b: _Panel, top: Any, height: int, add: Any, keep: _Panel | None = None
) -> list[list[Any]]:
    """`height` rows of c = a b, or c += a b if `add` is true when it runs. Copies b to `keep` on the way."""
    builder, pack = a.builder, llvm_pack(a.real)
    rows = [builder.add(top, Int(i)) for i in range(height)]
    sums = [[cgutils.alloca_once_value(builder, pack(None)) for _ in range(c.packs)] for _ in rows]
    with Cursor(builder, a.columns).steps(1) as k:
        right = b.load(k)
        if keep:
            keep.store(k, right)
        for row, slots in zip(rows, sums, strict=True):
            left = broadcast(builder, builder.load(a.address(row, k, Int(1))), pack.count)
            for slot, value in zip(slots, right, strict=True):
                builder.store(fused(builder, left, value, builder.load(slot)), slot)
    _store_sums(c, rows, sums, add)
    return sums


def emit_multiply(c: View, a: View, b: View, add: Any) -> None:
    for panel in _panels(c, (TILE_PACKS, 2, 1)):
        rows = Cursor(c.builder, c.rows)
        for height in (TILE_ROWS, 1) if panel.packs > 1 else (2 * TILE_ROWS, TILE_ROWS, 1):
            with rows.steps(height) as top:
                _tile(panel, a, panel.within(b), top, height, add)


def emit_vector_matrix(y: View, x: View, b: View, add: Any) -> None:
    for panel in _panels(y, (8, 4, 2, 1)):
        _tile(panel, x, panel.within(b), Int(0), 1, add)


def _weigh(y: _Panel, x: View, top: Any, sums: list[list[Any]]) -> None:
    """y += x[top:] sums, unless x is empty. Row by row, so that the tiles' heights change no bit."""
    builder = x.builder
    with builder.if_then(builder.icmp_signed(">", x.columns, Int(0))):
        weighed = y.load(Int(0))
        for i, slots in enumerate(sums):
            weight = builder.load(x.address(Int(0), builder.add(top, Int(i)), Int(1)))
            weights = broadcast(builder, weight, pack_width(x.real))
            weighed = [
                fused(builder, weights, builder.load(s), t) for s, t in zip(slots, weighed, strict=True)
            ]
        y.store(Int(0), weighed)


def emit_transform(p: View, a: View, spare: View, x: View, y: View) -> None:
    """p = a p. Columns are independent, so each panel goes through `spare`, which stays in the L1 cache."""
    builder, replace = p.builder, cgutils.false_bit
    spare.row_stride = Int(TILE_PACKS * pack_width(p.real))  # with no gaps, so that it uses every cache set
    is_far = builder.icmp_signed(
        ">", builder.mul(p.rows, p.row_stride), Int(NEAR_BYTES * 8 // p.real.bitwidth)
    )
    for panel in _panels(p, (TILE_PACKS, 1)):
        kept, rows = _Panel(spare, Int(0), panel.packs), Cursor(builder, p.rows)
        # The first tile makes the copy, in cycles that its multiplications leave idle.
        with builder.if_else(builder.icmp_signed(">=", p.rows, Int(TILE_ROWS))) as (tall, short):
            with tall, rows.steps(TILE_ROWS, once=True) as top:
                _weigh(panel.within(y), x, top, _tile(panel, a, panel, top, TILE_ROWS, replace, keep=kept))
            with short, Cursor(builder, p.rows).steps(1) as row:
                kept.store(row, panel.load(row))
        for height in (TILE_ROWS, 1):
            with rows.steps(height) as top:
                with builder.if_then(is_far):
                    for i in range(height if panel.packs > 1 else 0):
                        panel.prefetch_next(builder.add(top, Int(i)))
                _weigh(panel.within(y), x, top, _tile(panel, a, kept, top, height, replace))


def totals(builder: Any, sums: list[Any]) -> Any:
    """A pack whose lane i is the total of sums[i]."""
    width, run = len(sums), 1
    while len(sums) > 1:
        low = [i if i & run == 0 else width + i - run for i in range(width)]
        high = [i + run for i in low]
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums = [builder.fadd(shuffle(builder, a, b, low), shuffle(builder, a, b, high)) for a, b in pairs]
        run *= 2
    return sums[0]


def emit_matrix_vector(y: View, a: View, x: View, add: Any) -> None:
    """y = a x, a pack of dot products at a time, so that they share the work of adding up their lanes."""
    builder, pack = y.builder, llvm_pack(y.real)
    last = builder.sub(a.rows, Int(1))
    for result in _panels(y, (1,)):
        rows = [builder.add(result.start, Int(i)) for i in range(pack.count)]
        if result.left is not None:
            rows = [smaller(builder, row, last) for row in rows]
        sums = [cgutils.alloca_once_value(builder, pack(None)) for _ in rows]
        for panel in _panels(x, (1,)):
            (right,) = panel.load(Int(0))
            for row, slot in zip(rows, sums, strict=True):
                builder.store(fused(builder, panel.within(a).load(row)[0], right, builder.load(slot)), slot)
        slot = cgutils.alloca_once_value(builder, totals(builder, [builder.load(slot) for slot in sums]))
        _store_sums(result, [Int(0)], [[slot]], add)
