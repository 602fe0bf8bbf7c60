"""Packs: as many numbers as a vector register holds, with arithmetic on all of them at once.

    for i in lanes(y):
        y[i] += a * x[i]

The last pack of a vector is masked, so any length works and nothing is padded. Masked lanes read as zero.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from streamrnn.compiler.extend import extend_operator, primitive
from streamrnn.linalg.hardware import call_llvm, current, pack_width
from streamrnn.linalg.views import Int, View


class PackType(types.Type):  # type: ignore[misc]
    def __init__(self, real: Any) -> None:
        self.real = real
        super().__init__(f"Pack({real} x {pack_width(real)})")


class LanesType(types.Type):  # type: ignore[misc]
    """An index for one pack: where it starts, and how many numbers are left from there on."""

    def __init__(self, real: Any) -> None:
        self.real = real
        super().__init__(f"Lanes({real})")


class _LanesIterator(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, real: Any) -> None:
        self.counter = types.Integer.from_bitwidth(current().counter_bits)
        super().__init__(f"LanesIterator({real}, {self.counter})", LanesType(real))


def llvm_pack(real: Any) -> Any:
    return ir.VectorType(ir.DoubleType() if real.bitwidth == 64 else ir.FloatType(), pack_width(real))


register_model(PackType)(lambda manager, pack: models.PrimitiveModel(manager, pack, llvm_pack(pack.real)))
register_model(LanesType)(
    lambda manager, kind: models.StructModel(manager, kind, [("start", types.int64), ("left", types.int64)])
)
register_model(_LanesIterator)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("next", types.EphemeralPointer(kind.counter)), ("stop", types.int64)]
    )
)


def suffix(pack: Any) -> str:
    """How the names of LLVM's intrinsics spell a pack's type."""
    return f"v{pack.count}{pack.element.intrinsic_name}"


def shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(order))(order))


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, cgutils.int32_t(0))
    return shuffle(builder, first, first, [0] * width)


def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return call_llvm(builder, f"llvm.fmuladd.{suffix(a.type)}", a.type, a, b, c)


def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _locate(view: View, row: Any, column: Any, left: Any) -> tuple[Any, Any, Any]:
    """A pack's type, pointer and mask. `left` is None for a pack known to be whole."""
    builder, pack = view.builder, llvm_pack(view.real)
    count = Int(pack.count) if left is None else smaller(builder, left, Int(pack.count))
    pointer = builder.bitcast(view.address(row, column, count), pack.as_pointer())
    if left is None:
        return pack, pointer, None
    index = ir.IntType(view.real.bitwidth)
    limit = broadcast(builder, count if index == Int else builder.trunc(count, index), pack.count)
    return pack, pointer, builder.icmp_signed("<", limit.type(list(range(pack.count))), limit)


def load_pack(view: View, row: Any, column: Any, left: Any = None) -> Any:
    pack, pointer, mask = _locate(view, row, column, left)
    if mask is None:
        return view.builder.load(pointer, align=view.real.bitwidth // 8)
    name = f"llvm.masked.load.{suffix(pack)}.p0"
    return call_llvm(view.builder, name, pack, pointer, mask, pack(None))


def store_pack(view: View, row: Any, column: Any, value: Any, left: Any = None) -> None:
    pack, pointer, mask = _locate(view, row, column, left)
    if mask is None:
        view.builder.store(value, pointer, align=view.real.bitwidth // 8)
    else:
        name = f"llvm.masked.store.{suffix(pack)}.p0"
        call_llvm(view.builder, name, ir.VoidType(), value, pointer, mask)


def as_pack(context: Any, builder: Any, value: Any, kind: Any, real: Any) -> Any:
    """A pack as it is, or a number in every lane."""
    if isinstance(kind, PackType):
        return value
    return broadcast(builder, context.cast(builder, value, kind, real), pack_width(real))


@primitive(lambda vector: _LanesIterator(vector.real))
def lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`lanes(vector)`: the indices of a vector's packs. Adding an integer shifts one."""
    position = cgutils.alloca_once_value(builder, context.get_constant(signature.return_type.counter, 0))
    return cgutils.make_anonymous_struct(builder, [position, builder.extract_value(arguments[0], 1)])


def _next_lanes(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    position, stop = (builder.extract_value(arguments[0], member) for member in (0, 1))
    counter = builder.load(position)
    start, width = builder.zext(counter, Int), pack_width(signature.args[0].yield_type.real)
    result.set_valid(builder.icmp_signed("<", counter, builder.trunc(stop, counter.type)))
    result.yield_(cgutils.make_anonymous_struct(builder, [start, builder.sub(stop, start)]))
    builder.store(builder.add(counter, counter.type(width)), position)


def _shift_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index, shift = arguments
    return builder.insert_value(index, builder.add(builder.extract_value(index, 0), shift), 0)


lower_builtin("iternext", _LanesIterator)(iternext_impl(RefType.UNTRACKED)(_next_lanes))
extend_operator(
    operator.add,
    lambda index, shift: index(index, types.int64) if isinstance(index, LanesType) else None,
    _shift_lanes,
    (LanesType, types.Integer),
)


def pack_among(*kinds: Any) -> Any:
    """The result of an operation on packs of one dtype and numbers, or None."""
    others = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return others.pop() if len(others) == 1 and all(isinstance(kind, PackType) for kind in others) else None


def packs_of(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    real = pack_among(*signature.args).real
    return [as_pack(context, builder, *pair, real) for pair in zip(arguments, signature.args, strict=True)]


def _is_product(value: Any) -> bool:
    return getattr(value, "opname", None) == "fmul"


def _arithmetic(instruction: str) -> Callable[..., Any]:
    """A product fuses with the sum that it is written in. Left to LLVM, the choice, and so the rounding,
    would depend on what is inlined, and specialised code would give other bits."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = packs_of(context, builder, signature, arguments)
        if instruction in ("fadd", "fsub"):
            (left, right), signed = operands, builder.fneg if instruction == "fsub" else lambda pack: pack
            if _is_product(right):
                return fused(builder, signed(right.operands[0]), right.operands[1], left)
            if _is_product(left):
                return fused(builder, left.operands[0], left.operands[1], signed(right))
        return getattr(builder, instruction)(*operands)

    return codegen


_OPERANDS = (PackType, PackType), (PackType, types.Number), (types.Number, PackType)
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, "i" + _name)):
        extend_operator(_operator, pack_among, _arithmetic(_instruction), *_OPERANDS)
extend_operator(operator.neg, pack_among, _arithmetic("fneg"), (PackType,))


@primitive(lambda view: PackType(view.real))
def zero_pack(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`zero_pack(view)`: zeros of the view's dtype, to start a sum from."""
    return llvm_pack(signature.return_type.real)(None)


@primitive(lambda pack, count: types.float64)
def total_of_first(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`total_of_first(pack, count)`: `total`, where only `count` lanes are not zero. It may skip a step."""
    return _total(context, builder, signature, *arguments)


@primitive(lambda pack: types.float64)
def total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`total(pack)`: the sum of the lanes."""
    return _total(context, builder, signature, *arguments)


def _total(context: Any, builder: Any, signature: Any, pack: Any, count: Any = None) -> Any:
    while (half := pack.type.count // 2) >= 1:
        low, high = (shuffle(builder, pack, pack, list(range(at, at + half))) for at in (0, half))
        pack = builder.fadd(low, high)
        if count is not None and half > 1:
            pack, count = builder.select(builder.icmp_signed(">", count, Int(half)), pack, low), None
    value = builder.extract_element(pack, cgutils.int32_t(0))
    return context.cast(builder, value, signature.args[0].real, types.float64)
