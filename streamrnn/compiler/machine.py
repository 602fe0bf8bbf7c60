"""From LLVM's modules to machine code in this process."""

from collections.abc import Collection
from contextvars import ContextVar
from functools import cache
from typing import Any

from llvmlite import binding

from streamrnn.compiler import translation

foreign: ContextVar[Any] = ContextVar("foreign", default=None)
"""While kernels are translated for another CPU than this, what `linalg/` is to know of it."""


def target() -> tuple[str, str, str]:
    """The triple, CPU and features that Numba compiles for, which `NUMBA_CPU_NAME` can change."""
    return tuple(translation.target_context().codegen().magic_tuple())


def _new_target_machine() -> Any:
    triple, cpu, features = target()
    relocation = "static" if triple.startswith("x86") else "default"
    return binding.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )


_target_machine = cache(_new_target_machine)


def parse(text: str) -> Any:
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = target()[0], str(_target_machine().target_data)
    return module


def hide_all_but(module: Any, exported: Collection[str]) -> None:
    """So that unused code is dropped, and no name can clash with another module's."""
    for value in (*module.functions, *module.global_variables):
        if not (value.is_declaration or value.name in exported):
            value.linkage = "internal"


def run_passes(module: Any, *names: str, target_machine: Any = None) -> None:
    passes = binding.create_new_module_pass_manager()
    for name in names:
        getattr(passes, f"add_{name}_pass")()
    options = binding.PipelineTuningOptions()
    passes.run(module, binding.create_pass_builder(target_machine or _target_machine(), options))


def optimize(module: Any, target_machine: Any = None) -> None:
    """No pass here changes a result: there is no fast-math, and every fused operation is spelt out."""
    options = binding.PipelineTuningOptions(3)
    options.slp_vectorization = False
    builder = binding.create_pass_builder(target_machine or _target_machine(), options)
    builder.getModulePassManager().run(module, builder)


def object_code(module: Any) -> bytes:
    return bytes(_target_machine().emit_object(module))


class Loader:
    """Holds machine code, which is freed with it."""

    def __init__(self) -> None:
        self._engine = binding.create_mcjit_compiler(parse(""), _new_target_machine())

    def load(self, code: bytes) -> None:
        """The symbols that it uses must be defined by now."""
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))
