"""Asks for memory ahead of its use. That is only a hint, so any address will do."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import call_llvm


def _prefetch(to_write: bool, nearness: int) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, is_data = builder.inttoptr(arguments[0], cgutils.voidptr_t), 1
        hints = map(cgutils.int32_t, (int(to_write), nearness, is_data))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)
        return context.get_dummy_value()

    return primitive(lambda address: types.none)(codegen)


# Each takes an address. The last leaves the L1 cache to the work in hand.
prefetch, prefetch_to_write, prefetch_for_later = _prefetch(False, 3), _prefetch(True, 3), _prefetch(False, 2)
