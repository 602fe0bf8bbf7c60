"""Which kernels a model can call, so that no time goes to compiling or loading the others.

It goes by name alone, so it may keep a kernel too many, but never one too few.
"""

from collections.abc import Collection, Iterable
from types import FunctionType

from streamrnn.compiler.fingerprint import globals_of, names_in
from streamrnn.compiler.kernels import memoized
from streamrnn.runtime.block import Block, kernels


def reachable_names(first: Iterable[str], classes: Collection[type[Block]]) -> set[str]:
    """These names, and every name that their kernels mention, however indirectly."""
    waiting, reached = list(first), set()
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            for cls in classes:
                waiting += mentioned(kernels(cls)[name]) if name in kernels(cls) else ()
    return reached


@memoized
def mentioned(function: FunctionType) -> set[str]:
    """The names in a function's code, and in that of the helpers that it calls."""
    found = [function]
    for each in found:
        for _, value in globals_of(each):
            helper = getattr(value, "py_func", value)
            if isinstance(helper, FunctionType) and not hasattr(helper, "typer") and helper not in found:
                found.append(helper)
    return set().union(*(names_in(each.__code__) for each in found))
