"""Writes half as many of LLVM's instructions as Numba does, for the same machine code.

Each is made, printed and freed in Python, which costs far more than LLVM takes to optimise it away. Floats
are left alone throughout: whether a product fuses with a sum depends on how it gets there.
"""

import operator
from collections import Counter
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, errors, lowering
from numba.core.ir import Assign
from numba.cpython.builtins import do_minmax
from numba.cpython.slicing import get_defaults
from numba.extending import lower_builtin

_Int = cgutils.intp_t


def _least(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return do_minmax(context, builder, signature.args, arguments, operator.lt)


def _greatest(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return do_minmax(context, builder, signature.args, arguments, operator.gt)


def _whole(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.cast(builder, arguments[0], signature.args[0], signature.return_type)


def _bounds(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A slice or a range, with no step."""
    start, _, stop, _, step = map(_Int, get_defaults(context))
    given = [None if kind == types.none else it for it, kind in zip(arguments, signature.args, strict=True)]
    *_, first, last = None, *given
    return cgutils.make_anonymous_struct(builder, [first or start, last or stop, step])


for _codegen in (_least, _greatest, _whole, _bounds):
    lower_builtin(_codegen, types.VarArg(types.Any))(_codegen)


def in_place(context: Any, function: Any, given: tuple[Any, ...]) -> tuple[Any, Any] | None:
    """The signature and code generator of a built-in's usual call. Numba compiles some apart, from Python."""
    if given and all(isinstance(kind, types.Integer | types.Float) for kind in given):
        common = context.unify_types(*given)
        if function in (min, max) and len(given) > 1:
            return common(*given), _least if function is min else _greatest
        if function is int and len(given) == 1:
            return (types.intp if isinstance(common, types.Float) else common)(*given), _whole
    if function is range and given in ((types.intp,), (types.intp, types.intp)):
        return types.range_state64_type(*given), _bounds
    if function is slice and len(given) == 2 and {*given} <= {types.intp, types.none}:
        return types.slice2_type(*given), _bounds
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, ir.Constant) and isinstance(value.type, ir.IntType)


def _is_constant(value: Any, number: int) -> bool:
    return _is_number(value) and value.constant == number


class _Builder(ir.IRBuilder):  # type: ignore[misc]
    """Folds the arithmetic of addresses, and does not repeat it within a block."""

    def __init__(self, block: Any) -> None:
        super().__init__(block)
        self._made: dict[Any, Any] = {}

    def _key(self, *parts: Any) -> Any:
        is_at_end = self._anchor == len(self._block.instructions)
        return (self._block, *parts) if is_at_end else object()

    def _once(self, key: Any, emit: Any, *arguments: Any) -> Any:
        if (made := self._made.get(key)) is None:
            made = self._made[key] = emit(*arguments)
        return made

    def gep(
        self, ptr: Any, indices: Any, inbounds: bool = False, name: str = "", source_etype: Any = None
    ) -> Any:
        key = self._key("gep", ptr, *indices, inbounds, name, source_etype)
        return self._once(key, super().gep, ptr, indices, inbounds, name, source_etype)

    def bitcast(self, val: Any, typ: Any, name: str = "") -> Any:
        return self._once(self._key("bitcast", val, str(typ)), super().bitcast, val, typ, name)

    def inttoptr(self, val: Any, typ: Any, name: str = "") -> Any:
        return self._once(self._key("inttoptr", val, str(typ)), super().inttoptr, val, typ, name)

    def insert_value(self, agg: Any, value: Any, idx: Any, name: str = "") -> Any:
        key = self._key("insert", agg, value, str(idx))
        return self._once(key, super().insert_value, agg, value, idx, name)

    def load(self, ptr: Any, *arguments: Any, **options: Any) -> Any:
        earlier = self._made.get(key := self._key("load", ptr))
        if earlier is None or "invariant.load" not in earlier.metadata:
            self._made[key] = super().load(ptr, *arguments, **options)
        return self._made[key]

    def extract_value(self, agg: Any, idx: Any, name: str = "") -> Any:
        whole = agg
        while isinstance(whole, ir.InsertValue) and isinstance(idx, int) and len(whole.indices) == 1:
            if whole.indices[0] == idx:
                if isinstance(whole.value.type, ir.IntType | ir.PointerType):
                    return whole.value
                break
            whole = whole.aggregate
        return super().extract_value(agg, idx, name)

    def add(self, lhs: Any, rhs: Any, name: str = "", flags: Any = ()) -> Any:
        if _is_constant(lhs, 0) or _is_constant(rhs, 0):
            return rhs if _is_constant(lhs, 0) else lhs
        return super().add(lhs, rhs, name, flags)

    def mul(self, lhs: Any, rhs: Any, name: str = "", flags: Any = ()) -> Any:
        if _is_constant(lhs, 0) or _is_constant(rhs, 1):
            return lhs
        return super().mul(lhs, rhs, name, flags)


class Lower(lowering.Lower):  # type: ignore[misc]
    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.builder = _Builder(self.entry_block)

    def _find_singly_assigned_variable(self) -> None:
        """Those need no place in memory. Numba finds the ones that a single block uses."""
        super()._find_singly_assigned_variable()
        counts = Counter(it.target.name for block in self.blocks.values() for it in block.find_insts(Assign))
        first = (it.target.name for it in self.blocks[self.firstblk].find_insts(Assign))
        for name in first:  # which every other block comes after
            kind = self.context.get_value_type(self.typeof(name))
            if counts[name] == 1 and isinstance(kind, ir.IntType | ir.PointerType | ir.LiteralStructType):
                self._singly_assigned_vars.add(name)

    def lower_block(self, block: Any) -> None:
        self.pre_block(block)
        try:
            for instruction in block.body:
                self.loc = instruction.loc
                self.lower_inst(instruction)
        except errors.NumbaError as error:
            error.add_context(f"lowering {instruction} at {self.loc}")
            raise
        self.post_block(block)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """A square becomes a product at once, and not through Numba's loop for any whole power."""
        is_square = op is operator.pow and self.typeof(expr.rhs.name) == types.literal(2)
        if is_square and self.typeof(expr.lhs.name) == resty == types.float64:
            base = self.loadvar(expr.lhs.name)
            return self.builder.fmul(base, base)
        return super().lower_binop(resty, expr, op)

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        return cgutils.alloca_once(self.builder, lltype, name=name)

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        """There is no old value to release."""
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        """The steps of a `for` loop, which Numba takes through structures in memory."""
        if expr.op in ("getiter", "iternext", "pair_first", "pair_second"):
            kind, b = self.typeof(expr.value.name), self.builder
            if expr.op == "getiter" and kind == types.range_state64_type:
                start, stop, step = cgutils.unpack_tuple(b, self.loadvar(expr.value.name))
                if _is_constant(step, 1):
                    length = b.sub(stop, start)
                    count = b.select(b.icmp_signed(">", length, _Int(0)), length, _Int(0))
                    value, left = (cgutils.alloca_once_value(b, it) for it in (start, count))
                    return cgutils.make_anonymous_struct(b, [value, stop, step, left])
            elif expr.op == "iternext" and kind == types.range_iter64_type:
                value, _, step, left = cgutils.unpack_tuple(b, self.loadvar(expr.value.name))
                current, count = b.load(value), b.load(left)
                b.store(b.add(current, step), value)
                b.store(b.sub(count, _Int(1), flags=["nsw"]), left)
                return cgutils.make_anonymous_struct(b, [current, b.icmp_signed(">", count, _Int(0))])
            elif expr.op.startswith("pair"):
                return b.extract_value(self.loadvar(expr.value.name), int(expr.op == "pair_second"))
        return super().lower_expr(resty, expr)
