"""Which kernels a model can call, so that no time goes to compiling or loading the others.

It goes by name alone, so it may keep a kernel too many, but never one too few.
"""

from collections.abc import Collection
from types import FunctionType

from streamrnn.jit.compiler import memoized
from streamrnn.runtime.block import Block, fields, slots


def reachable_names(root: type[Block], classes: Collection[type[Block]]) -> set[str]:
    """The root's kernels, and every name that they mention, however indirectly."""
    waiting, reached = list(_kernels(root)), set()
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            for cls in classes:
                waiting += _mentioned(getattr(cls, name)) if name in _kernels(cls) else ()
    return reached


@memoized
def _kernels(cls: type[Block]) -> set[str]:
    return slots(cls).keys() - fields(cls).keys()


@memoized
def _mentioned(function: FunctionType) -> set[str]:
    """The names in a function's code, and in that of the helpers that it inlines."""
    names = function.__code__.co_names
    helpers = [found for name in names if hasattr(found := function.__globals__.get(name, 0), "is_inline")]
    return set(names).union(*map(_mentioned, helpers))
