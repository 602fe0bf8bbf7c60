"""Words that threads share. Each operation also orders the reads and writes around it."""

from typing import Any

from llvmlite import ir
from numba import types

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import ARCHITECTURE, HOST, call_llvm, current
from streamrnn.linalg.views import Int, View


def _word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view = View(context, builder, signature.args[0], arguments[0])
    return builder.bitcast(view.address(Int(0), arguments[1], Int(1)), Int.as_pointer())


@primitive(lambda words, index: types.int64)
def read_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`read_word(words, index)`: an entry of a Vector64, as an integer."""
    return builder.load_atomic(_word(context, builder, signature, arguments), "acquire", 8)


def _change(operation: str) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw(
            operation, _word(context, builder, signature, arguments), arguments[2], "acq_rel"
        )

    return primitive(lambda words, index, operand: types.int64)(codegen)


# `add_to_word(words, index, amount)` and `mask_word(words, index, mask)` return what the word held before.
add_to_word, mask_word = _change("add"), _change("and")


@primitive(lambda: types.none)
def pause(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Tells the core that this loop only waits."""
    if current() is HOST and ARCHITECTURE == "x86_64":
        call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return context.get_dummy_value()
