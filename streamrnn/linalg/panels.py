"""What the generators of micro-kernels share: loops that run, columns a few packs wide, and sums."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import CACHE_LINE, call_llvm, current, pack_width
from streamrnn.linalg.packs import load_pack, smaller, store_pack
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
    def steps(self, step: Any, needed: int | None = None, once: bool = False) -> Iterator[Any]:
        """Repeat the body, given the position, while `needed` items are left: a whole step by default.

        If `needed` is given, the step may be one that is known only when it runs.
        """
        builder = self.builder
        test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
        builder.branch(test)
        builder.position_at_end(test)
        position = builder.load(self.slot)
        left = builder.sub(builder.trunc(self.stop, position.type), position)
        builder.cbranch(builder.icmp_signed(">=", left, position.type(needed or step)), body, end)
        builder.position_at_end(body)
        yield builder.zext(position, Int)
        stride = position.type(step) if isinstance(step, int) else builder.trunc(step, position.type)
        builder.store(builder.add(position, stride), self.slot)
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
class Panel:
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

    def within(self, view: View) -> "Panel":
        return Panel(view, self.start, self.packs, self.left)


def panels(view: View, widths: tuple[int, ...]) -> Iterator[Panel]:
    """Emits loops over all columns, the widest panels first. Each yield is the body of one."""
    width, columns = pack_width(view.real), Cursor(view.builder, view.columns)
    for packs in dict.fromkeys(widths):
        with columns.steps(packs * width) as start:
            yield Panel(view, start, packs)
    if width > 1:
        with columns.steps(width, needed=1, once=True) as start:
            yield Panel(view, start, 1, view.builder.sub(view.columns, start))


def store_sums(c: Panel, rows: list[Any], sums: list[list[Any]], add: Any) -> None:
    builder = c.view.builder
    with builder.if_then(add):
        for row, slots in zip(rows, sums, strict=True):
            for slot, old in zip(slots, c.load(row), strict=True):
                builder.store(builder.fadd(old, builder.load(slot)), slot)
    for row, slots in zip(rows, sums, strict=True):
        c.store(row, [builder.load(slot) for slot in slots])


def new_sums(builder: Any, pack: Any, rows: int, packs: int) -> list[list[Any]]:
    """They start at minus zero, which changes nothing that is added to it, so LLVM can drop it."""
    zero = pack([-0.0] * pack.count)
    return [[cgutils.alloca_once_value(builder, zero) for _ in range(packs)] for _ in range(rows)]


def added_up(builder: Any, slots: Sequence[Any]) -> Any:
    """Adds them in pairs, into the first."""
    while half := len(slots) // 2:
        for kept, other in zip(slots[:half], slots[half:], strict=True):
            builder.store(builder.fadd(builder.load(kept), builder.load(other)), kept)
        slots = slots[:half]
    return slots[0]


def pack_of_rows(view: View, panel: Panel) -> list[Any]:
    """A row of the view for each lane of a panel one pack wide. Masked lanes repeat the last."""
    builder = view.builder
    rows = [builder.add(panel.start, Int(i)) for i in range(pack_width(view.real))]
    if panel.left is None:
        return rows
    return [smaller(builder, row, builder.sub(view.rows, Int(1))) for row in rows]
