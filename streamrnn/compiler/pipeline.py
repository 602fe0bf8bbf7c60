"""Numba's pipeline, less the work that kernels do not need, which is half of its time.

Nothing here changes what a kernel computes, or how Numba compiles a user's own functions.
"""

import copy
import operator
from collections import Counter
from functools import cache
from types import CodeType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import (
    cgutils,
    compiler,
    compiler_machinery,
    errors,
    lowering,
    typed_passes,
    typing,
    untyped_passes,
)
from numba.core.ir import Assign
from numba.core.registry import cpu_target
from numba.cpython.builtins import do_minmax
from numba.cpython.slicing import get_defaults
from numba.extending import lower_builtin, models, register_model

_STANDARD_MODULES = "builtins", "_operator", "math"


# Numba writes these three in Python, and compiles each to machine code for every mixture of types.
def _least(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return do_minmax(context, builder, signature.args, arguments, operator.lt)


def _greatest(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return do_minmax(context, builder, signature.args, arguments, operator.gt)


def _whole(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.cast(builder, arguments[0], signature.args[0], signature.return_type)


def _bounds(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A slice with no step."""
    start, _, stop, _, step = map(cgutils.intp_t, get_defaults(context))
    ends = zip(arguments, signature.args, (start, stop), strict=True)
    given = [absent if kind == types.none else value for value, kind, absent in ends]
    return cgutils.make_anonymous_struct(builder, [*given, step])


_IN_PLACE = {min: _least, max: _greatest, int: _whole}
for _codegen in (*_IN_PLACE.values(), _bounds):
    lower_builtin(_codegen, types.VarArg(types.Any))(_codegen)


class _StandardFunction(types.Function):  # type: ignore[misc]
    """An operator or built-in, typed once. Numba would try all its overloads at each use, several times."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return super().get_call_type(context, args, kws) if kws else _call_type(self, context, tuple(args))


register_model(_StandardFunction)(models.OpaqueModel)


@cache
def _call_type(function: _StandardFunction, context: Any, arguments: tuple[Any, ...]) -> Any:
    codegen, given = _IN_PLACE.get(function.typing_key), tuple(map(types.unliteral, arguments))
    is_usual = len(given) == 1 if codegen is _whole else len(given) > 1
    if not (codegen and is_usual and all(isinstance(kind, types.Integer | types.Float) for kind in given)):
        signature = types.Function.get_call_type(function, context, arguments, {})
        if function.typing_key is slice and len(given) == 2:
            function._impl_keys[signature.args] = _bounds
        return signature
    function._impl_keys[given] = codegen
    result = context.unify_types(*given)
    return (types.intp if codegen is _whole and isinstance(result, types.Float) else result)(*given)


class _Typing(typing.Context):  # type: ignore[misc]
    def resolve_value_type(self, val: Any) -> Any:
        kind = super().resolve_value_type(val)
        is_standard = type(kind) is types.Function and getattr(val, "__module__", "") in _STANDARD_MODULES
        return _StandardFunction(kind.templates) if is_standard else kind


@cache
def contexts() -> tuple[Any, Any]:
    """For typing and for the target. They share their tables with Numba's own, so they see all extensions."""
    for_typing, for_target = copy.copy(cpu_target.typing_context), cpu_target.target_context
    for_typing.__class__ = _Typing
    return for_typing, for_target.subtarget(typing_context=for_typing)


def _is_constant(value: Any, number: int) -> bool:
    return isinstance(value, ir.Constant) and isinstance(value.type, ir.IntType) and value.constant == number


class _Builder(ir.IRBuilder):  # type: ignore[misc]
    """Folds the arithmetic of addresses, as an instruction costs far more to write than to leave out.

    Floats are left alone: whether a product fuses with a sum depends on how it gets there.
    """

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


class _Lower(lowering.Lower):  # type: ignore[misc]
    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.builder.__class__ = _Builder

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


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "streamrnn_lowering", _Lower


# The first marks where each variable dies, and a kernel's variables own nothing.
_UNNEEDED = typed_passes.IRLegalization, typed_passes.AnnotateTypes, typed_passes.DumpParforDiagnostics
_FOR_INNER_FUNCTIONS = untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        has_inner = any(isinstance(constant, CodeType) for constant in self.state.func_id.code.co_consts)
        left_out = _UNNEEDED if has_inner else _UNNEEDED + _FOR_INNER_FUNCTIONS
        passes = compiler_machinery.PassManager("nopython")
        for step, description in compiler.DefaultPassBuilder.define_nopython_pipeline(self.state).passes:
            if step not in left_out:
                passes.add_pass(_Lowering if step is typed_passes.NativeLowering else step, description)
        passes.finalize()
        return [passes]
