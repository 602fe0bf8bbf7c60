"""Compiles a model's C calls into a static library."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from llvmlite import binding

from streamrnn.compiler import cache, translation
from streamrnn.compiler.fingerprint import digest
from streamrnn.export import stack, wasm
from streamrnn.export.archive import archive
from streamrnn.export.entry_points import FIRST_STATE, compressed, init
from streamrnn.export.linking import Linker, functions_in
from streamrnn.export.program import Program
from streamrnn.export.state import DeviceState
from streamrnn.export.targets import Target
from streamrnn.runtime.layout import Buffer

_LIBM = (
    "a?(sin|cos|tan)h?|atan2|exp2?|expm1|log(2|10|1p)?|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma|fabs|floor|ceil"
    "|trunc|rint|round|fmod|fmin|fmax|copysign|nextafter|ldexp|frexp"
)
# By LLVM, the compiler's runtime, libm or a later step here.
_SUPPLIED = re.compile(rf"llvm\..*|__aeabi_\w+|__\w+df3|({_LIBM})f?|{FIRST_STATE}")
_SOURCES = [
    hashlib.sha256(file.read_bytes()).hexdigest()
    for file in sorted(files("streamrnn.export").iterdir(), key=str)
    if file.name.endswith((".py", ".pyc"))
]


@dataclass(frozen=True)
class Library:
    archive: bytes
    module: bytes | None  # for WebAssembly, the same code ready to load
    state_bytes: int
    code_bytes: int  # with the read-only data
    stack_bytes: int


def build_library(
    state: DeviceState,
    buffer: Buffer,
    target: Target,
    *,
    name: str,
    calls: Mapping[str, Callable[..., Any]],
    tag: bytes,
) -> Library:
    """It has NAME_init, which gives a state this tag and what is in `buffer`, and NAME_KEY for each call."""
    functions = {f"{name}_{key}": function for key, function in {"init": init, **calls}.items()}
    image, read_only = state.image(buffer, target, tag), state.read_only_data(buffer)
    program = Program(state, read_only, target, functions)
    linker, first_state = Linker(program, target, read_only), compressed(image)
    kernels = {symbol: it.symbol for symbol, it in (program.entry_points | program.routines).items()}
    entry = "exported_" + digest(_SOURCES, target, linker.text, kernels, hashlib.sha256(first_state).digest())
    if (stored := cache.read(entry)) is None:
        program.translate_in_parallel()
        with translation.lock:
            cache.write(entry, stored := _compile(program, linker, target, first_state))
    line, _, code = stored.partition(b"\n")
    figures = json.loads(line)
    symbols = [target.symbol_prefix + symbol for symbol in functions]
    module = wasm.standalone(code, figures["stack_bytes"], len(image)) if target.is_wasm else None
    return Library(archive(code, symbols, target.is_apple), module, len(image), **figures)


def _compile(program: Program, linker: Linker, target: Target, first_state: bytes) -> bytes:
    """A line of figures, and then the object."""
    module, machine = linker.linked(), target.machine()
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not _SUPPLIED.fullmatch(value.name):
            raise ValueError(
                f"a kernel of this model uses {value.name}, which only Python has. "
                "Exported code can call the functions of C's math library, and no others"
            )
    functions, nesting = functions_in(text := str(module)), program.nesting()
    # With tables for unwinding, the assembly says how large each frame is.
    described = binding.parse_assembly(text.replace(" noredzone ", " noredzone uwtable "))
    linker.add_first_state(module, first_state)
    assembly, code = machine.emit_assembly(described), bytes(machine.emit_object(module))
    if target.is_microcontroller:  # GCC's own objects lack this note, and its linker warns of a mixture
        code = code.replace(b".note.GNU-stack\0", b".note.streamrnn\0")
    in_plan = {name: nesting.get(name, 1) for name in linker.callees.values()}
    figures = {
        "code_bytes": _loaded_bytes(code),
        "stack_bytes": stack.stack_bytes(assembly, functions, in_plan, target),
    }
    return json.dumps(figures).encode() + b"\n" + code


def _loaded_bytes(code: bytes) -> int:
    loaded = rb"\.(text|s?rodata|data|rdata|eh_frame|ARM\.exidx)|CODE|DATA|__(text|const|literal|eh_frame)"
    sections = binding.ObjectFileRef.from_data(code).sections()
    return sum(section.size() for section in sections if re.match(loaded, section.name() or b""))
