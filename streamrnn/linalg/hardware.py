"""What the CPU that is compiled for can do: this one, unless a model is being exported."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler import machine
from streamrnn.compiler.extend import primitive

ARCHITECTURE = binding.get_process_triple().split("-")[0]
_FEATURES = numba.config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = ",".join("+" + name for name, has in binding.get_host_cpu_features().items() if has)


@dataclass(frozen=True)
class Hardware:
    """All that the translation of a kernel knows of a CPU.

    A tile of a matrix product keeps `tile_rows` x `tile_packs` sums in registers, with room for its factors.
    """

    pack_bytes: int  # or zero, with no vector registers: then a pack is one number
    tile_rows: int
    tile_packs: int
    counter_bits: int = 64  # of the loops over packs and tiles


if "+avx512f" in _FEATURES.split(","):
    HOST = Hardware(64, 4, 4)
elif "+avx" in _FEATURES.split(","):
    HOST = Hardware(32, 4, 3)
elif ARCHITECTURE in ("aarch64", "arm64"):
    HOST = Hardware(16, 4, 4)
else:
    HOST = Hardware(16, 4, 2)
ANY_VECTORS = Hardware(16, 4, 2)
MICROCONTROLLER = Hardware(0, 4, 4, counter_bits=32)

CACHE_LINE = 64
CACHE_WAY = 4096  # addresses this far apart share a set of the L1 cache
L1_NUMBERS = 2**11  # a matrix of more than this many may not stay in the L1 cache
NEAR_BYTES = 2**19  # a matrix up to this size stays in the L2 cache, where prefetching gains nothing


def current() -> Hardware:
    """Code generators ask as they run, and not as they are imported."""
    return machine.foreign.get() or HOST


@contextmanager
def compiling_for(hardware: Hardware) -> Iterator[None]:
    token = machine.foreign.set(None if hardware is HOST else hardware)
    try:
        yield
    finally:
        machine.foreign.reset(token)


def pack_width(real: Any) -> int:
    """How many numbers of a Numba float type fill a vector register."""
    return max(int(current().pack_bytes * 8 // real.bitwidth), 1)


def panel_columns() -> int:
    """Enough columns for the spare matrix of `transform`."""
    return current().tile_packs * pack_width(types.float32)


def row_bytes(used: int) -> int:
    """The room that a matrix row gets. Rows start on cache lines, and long ones do not share cache sets."""
    if used < CACHE_LINE // 2:
        return used
    lines = -(-used // CACHE_LINE)
    return CACHE_LINE * (lines | 17 if lines > 512 else lines | 1 if lines > 16 else lines)


def start_of_array(nbytes: int, earliest: int) -> int:
    """No pack straddles two cache lines, and a gap moves a long array to other cache sets than the last's.

    At round sizes, the arrays of one loop would otherwise evict each other.
    """
    earliest += 9 * CACHE_LINE if nbytes >= 2 * CACHE_WAY else 0
    return earliest + -earliest % min(CACHE_LINE, 1 << max(3, (nbytes - 1).bit_length()))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic or an external symbol."""
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


def emit_float_mode(builder: Any, architecture: str, mode: Any) -> None:
    if architecture == "x86_64":
        slot = cgutils.alloca_once_value(builder, builder.trunc(mode, cgutils.int32_t))
        call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
    elif architecture in ("aarch64", "arm64"):
        call_llvm(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)
    elif architecture == "thumbv7em":
        call_llvm(builder, "llvm.arm.set.fpscr", ir.VoidType(), builder.trunc(mode, cgutils.int32_t))


def emit_flush(builder: Any, architecture: str) -> Any:
    """RISC-V and WebAssembly have no such mode."""
    mode, flags = cgutils.intp_t(0), 0
    if architecture == "x86_64":
        slot = cgutils.alloca_once(builder, cgutils.int32_t)
        call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        mode, flags = builder.zext(builder.load(slot), cgutils.intp_t), 0x8040
    elif architecture in ("aarch64", "arm64"):
        mode, flags = call_llvm(builder, "llvm.aarch64.get.fpcr", cgutils.intp_t), 1 << 24
    elif architecture == "thumbv7em":
        status = call_llvm(builder, "llvm.arm.get.fpscr", cgutils.int32_t)
        mode, flags = builder.zext(status, cgutils.intp_t), 1 << 24
    emit_float_mode(builder, architecture, builder.or_(mode, mode.type(flags)))
    return mode


@primitive(lambda: types.int64)
def flush_subnormals(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Round results too small to be normal to zero, as they stall many CPUs. Returns the mode to restore."""
    return emit_flush(builder, ARCHITECTURE)


@primitive(lambda mode: types.none)
def restore_float_mode(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    emit_float_mode(builder, ARCHITECTURE, arguments[0])
    return context.get_dummy_value()
