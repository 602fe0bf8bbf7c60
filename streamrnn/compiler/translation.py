"""From Python functions to LLVM's modules. Numba's pipeline and calling convention are private, and are
used only here, in `pipeline.py` and in `lowering.py`.

Numba would optimise each helper on its own and make machine code of it, which takes longer than all the
rest. So it stops at unoptimised modules.
"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba import types
from numba.core import cgutils, codegen, compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target

CHECKED = bool(numba.config.BOUNDSCHECK)
lock = global_compiler_lock
"""Held for all compiling and loading."""
if hasattr(os, "register_at_fork"):  # or a child would wait for ever on a thread that it does not have
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


@contextmanager
def lock_if_free() -> Iterator[bool]:
    """For work that is not worth waiting for. Gives whether it has the lock."""
    is_held = False
    try:
        yield (is_held := lock._lock.acquire(blocking=False))
    finally:
        if is_held:
            lock._lock.release()


class _Unoptimized(codegen.CPUCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def target_context() -> Any:
    return cpu_target.target_context


def translate(function: Any, arguments: tuple[Any, ...], result: Any = None, inlined: bool = False) -> Any:
    """Numba's record of a function for these types. The result's type is inferred if it is not given."""
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    # Division by zero gives infinity or NaN, which the guards look for. Fast-math would hide both.
    flags.error_model, flags.fastmath = "numpy", FastMathOptions(False)
    flags.forceinline, flags.nrt, flags.no_rewrites = inlined, False, True
    library = _Unoptimized(target_context().codegen(), function.__name__)
    from streamrnn.compiler.pipeline import Pipeline, contexts  # which a warm cache never needs

    with lock, _garbage_left():
        made = compiler.compile_extra(*contexts(), function, arguments, result, flags, {}, library, Pipeline)
        made.fndesc.calltypes = made.fndesc.typemap = None  # which would keep all of Numba's work alive
    return made


@contextmanager
def _garbage_left() -> Iterator[None]:
    """Translating makes so many objects that collecting as it goes would take a sixth of its time."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def module_of(translated: Any, symbol: str) -> Any:
    """A module in which the function has this name, with all the helpers that it calls."""
    translated.library.finalize()
    translated.library.get_function(translated.fndesc.llvm_func_name).name = symbol
    return translated.library._final_module


def call_helper(context: Any, builder: Any, translated: Any, arguments: Any) -> Any:
    context.add_linking_libs([translated.library])
    if isinstance(translated.signature.return_type, types.Optional) or hasattr(builder, "_in_try_block"):
        return context.call_internal(builder, translated.fndesc, translated.signature, arguments)
    callee = context.declare_function(builder.module, translated.fndesc)
    return _call(context, builder, callee, translated.signature, arguments, may_raise=True)


def _call(
    context: Any, builder: Any, callee: Any, signature: Any, arguments: Any, may_raise: bool, **options: Any
) -> Any:
    """Numba's own call decodes the status in two dozen instructions. An exception need only pass through."""
    result = cgutils.alloca_once(builder, callee.function_type.args[0].pointee)
    spread = context.get_arg_packer(signature.args).as_arguments(builder, arguments)
    exception = context.call_conv._get_excinfo_argument(builder.function)
    status = builder.call(callee, [result, exception, *spread], **options)
    if may_raise:
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status, status.type(0))):
            builder.ret(status)
    return context.get_returned_value(builder, signature.return_type, builder.load(result))


def function_type(signature: Any) -> Any:
    """A kernel returns a status. It takes places for its result and an exception, and then its arguments,
    with each view or block spread out."""
    return target_context().call_conv.get_function_type(signature.return_type, signature.args)


def call_kernel(
    context: Any, builder: Any, callee: Any, signature: Any, arguments: Any, may_inline: bool = True
) -> Any:
    """Emit a call to a kernel, at an address that is known when it runs or by the name of a symbol.

    The public `cfunc` would put a wrapper before each, which costs a fifth of a small network's tick.
    """
    kind = function_type(signature)
    if isinstance(callee, str):
        callee = cgutils.get_or_insert_function(builder.module, kind, callee)
    else:
        callee = builder.inttoptr(callee, kind.as_pointer())
    attributes = () if may_inline else ("noinline",)
    may_raise = CHECKED  # as nothing else does
    return _call(context, builder, callee, signature, arguments, may_raise, attrs=attributes)
