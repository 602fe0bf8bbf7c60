"""Numba's pipeline, less the work that kernels do not need, which is half of its time.

Nothing here changes what a kernel computes, or how Numba compiles a user's own functions.
"""

import copy
from functools import cache
from types import BuiltinFunctionType, CodeType
from typing import Any

from numba import types
from numba.core import (
    compiler,
    compiler_machinery,
    ir_utils,
    typed_passes,
    typing,
    untyped_passes,
)
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from streamrnn.compiler.lowering import Lower, in_place

_STANDARD_MODULES = "builtins", "_operator", "math"
_attributes: dict[tuple[Any, str], Any] = {}


class _StandardFunction(types.Function):  # type: ignore[misc]
    """An operator or built-in, typed once. Numba would try all its overloads at each use, several times."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return super().get_call_type(context, args, kws) if kws else _call_type(self, context, tuple(args))


register_model(_StandardFunction)(models.OpaqueModel)
_standard = cache(_StandardFunction)


@cache
def _call_type(function: _StandardFunction, context: Any, arguments: tuple[Any, ...]) -> Any:
    if found := in_place(context, function.typing_key, tuple(map(types.unliteral, arguments))):
        signature, function._impl_keys[found[0].args] = found
        return signature
    return types.Function.get_call_type(function, context, arguments, {})


class _Typing(typing.Context):  # type: ignore[misc]
    def resolve_value_type(self, val: Any) -> Any:
        is_standard = isinstance(val, BuiltinFunctionType | type) and val.__module__ in _STANDARD_MODULES
        if is_standard and type(kind := self._get_global_type(val)) is types.Function:
            return _standard(kind.templates)
        return super().resolve_value_type(val)

    def find_matching_getattr_template(self, typ: Any, attr: str) -> Any:
        if not (found := _attributes.get((typ, attr))):  # one that is absent may yet be defined
            found = _attributes[typ, attr] = super().find_matching_getattr_template(typ, attr)
        return found


@cache
def contexts() -> tuple[Any, Any]:
    """For typing and for the target. They share their tables with Numba's own, so they see all extensions."""
    for_typing, for_target = copy.copy(cpu_target.typing_context), cpu_target.target_context
    for_typing.__class__ = _Typing
    return for_typing, for_target.subtarget(typing_context=for_typing)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "streamrnn_lowering", Lower


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _StripPhis(typed_passes.PreLowerStripPhis):  # type: ignore[misc]
    _name = "streamrnn_strip_phis"

    def run_pass(self, state: Any) -> bool:
        """Without working out lifetimes again."""
        state.func_ir = self._strip_phi_nodes(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


_REPLACED = {typed_passes.NativeLowering: _Lowering, typed_passes.PreLowerStripPhis: _StripPhis}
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
                passes.add_pass(_REPLACED.get(step, step), description)
        passes.finalize()
        return [passes]
