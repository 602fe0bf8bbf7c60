"""Makes C functions of kernels. A model's C call is an annotated function that takes its root block first:

    def step(model: SupervisedBlock, inputs: Vector, outputs: Vector) -> Int32: ...

In C the block is a pointer to the state. A Vector is a pointer too, whose length is zero if it is NULL and
otherwise has no limit. `int` is int64_t, and `float` is double.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler import translation
from streamrnn.compiler.extend import primitive
from streamrnn.compiler.kernels import Kernel
from streamrnn.compiler.signatures import annotations_of
from streamrnn.linalg.hardware import emit_float_mode, emit_flush
from streamrnn.linalg.views import Int, Vector
from streamrnn.runtime.block import Block
from streamrnn.runtime.layout import Buffer
from streamrnn.runtime.pyobjects import words_at

if TYPE_CHECKING:
    Int32: TypeAlias = int
    Pointer: TypeAlias = int
else:

    class Int32(int):
        """Annotates C's `int`."""

        @staticmethod
        def numba_type(real: Any) -> Any:
            return types.int64

    class Pointer(Int32):
        """Annotates any pointer, which a kernel gets as an address."""


FIRST_STATE = "streamrnn_first_state"
_UNLIMITED = 2**30
_C_TYPES = {None: ir.VoidType(), int: Int, float: ir.DoubleType(), Int32: cgutils.int32_t}


def wrapper_text(kernel: Kernel, symbol: str, architecture: str) -> str:
    """The C function `symbol`. It calls the kernel with subnormals flushed, as a call from Python does."""
    *kinds, result_kind = annotations_of(kernel.function).values()
    module = ir.Module()
    callee = ir.Function(module, translation.function_type(kernel.signature), kernel.symbol)
    parameters = [_C_TYPES.get(kind, cgutils.voidptr_t) for kind in kinds]
    wrapper = ir.Function(module, ir.FunctionType(_C_TYPES[result_kind], parameters), symbol)
    b = ir.IRBuilder(wrapper.append_basic_block())
    passed = [b.alloca(place.type.pointee) for place in callee.args[:2]]
    for kind, given in zip(kinds, wrapper.args, strict=True):
        if issubclass(kind, Block):
            passed += [ir.GlobalVariable(module, Int, "streamrnn_plan"), given]
        elif issubclass(kind, Vector):
            is_null = b.icmp_unsigned("==", given, given.type(None))
            data = b.bitcast(given, callee.args[len(passed)].type)
            passed += [data, b.select(is_null, Int(0), Int(_UNLIMITED))]
        elif given.type.is_pointer:
            passed.append(b.ptrtoint(given, Int))
        else:
            passed.append(given if kind is float else b.sext(given, Int))
    mode = emit_flush(b, architecture)
    b.call(callee, passed, attrs=("noinline",))  # or arithmetic could move past the change of mode
    emit_float_mode(b, architecture, mode)
    if result_kind is None:
        b.ret_void()
    else:
        result = b.load(passed[0])
        b.ret(result if result_kind is float else b.trunc(result, _C_TYPES[result_kind]))
    return str(module)


@primitive(lambda block: types.int64)
def state_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`state_address(block)`: of the first byte of its model's state."""
    return builder.ptrtoint(builder.extract_value(arguments[0], 1), Int)


@primitive(lambda: types.CPointer(types.int64))
def _first_state(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return ir.GlobalVariable(builder.module, Int, FIRST_STATE)


def init(model: Block) -> None:
    """Expand what `compressed` made."""
    words, runs = words_at(state_address(model)), _first_state()
    written = read = 0
    while runs[read]:
        n_given, length = runs[read] & 0xFFFFFFFF, runs[read] >> 32
        for index in range(length):
            read += index < n_given
            words[written + index] = runs[read]
        written, read = written + length, read + 1


def compressed(image: Buffer) -> bytes:
    """Runs of words. Each has a count of those given and its length, then the words. The last one repeats.

    Most of a young model's state is zeros, or histories full of NaN.
    """
    words = image.view("<u8")
    changes = np.flatnonzero(np.diff(words)) + 1
    starts, stops = np.r_[0, changes], np.r_[changes, len(words)]
    ends_a_run = (stops - starts > 2) | (stops == len(words))
    runs, first = [], 0
    for last, stop in zip(starts[ends_a_run].tolist(), stops[ends_a_run].tolist(), strict=True):
        runs += [
            np.array([last + 1 - first, stop - first], "<u4").tobytes(),
            words[first : last + 1].tobytes(),
        ]
        first = stop
    return b"".join([*runs, bytes(8)])
