"""Refuses parts that are declared wrongly, which would corrupt their records or fail far from the cause."""

import dis
from typing import Any, TypeVar

from streamrnn.compiler.kernels import memoized

Built = TypeVar("Built")


def built(part: Any, kind: type[Built], *arguments: Any) -> Built:
    """The block that a part's `_build` makes."""
    if not isinstance(block := part._build(*arguments), kind):
        raise TypeError(f"{type(part).__name__}._build must return a {kind.__name__}, not {block!r}")
    return block


@memoized
def check_declarations(block: Any) -> None:
    name, gates = block.__name__, block.GATES
    if block.PARTS not in (1, 2):
        raise TypeError(f"{name}.PARTS must be 1 or 2, not {block.PARTS!r}")
    if not 0 <= block.RECURRENT_GATES <= gates:
        raise TypeError(f"{name}.RECURRENT_GATES must be from 0 to GATES, which is {gates}")
    if not 0 <= block.FIRST_INPUT_GATE < gates - block.UNDRIVEN_GATES <= gates:
        raise TypeError(f"{name}.FIRST_INPUT_GATE and UNDRIVEN_GATES leave no gate for the inputs to drive")
    code = block.activate.__code__
    if code.co_argcount == 5 and _is_left_unset(block, "CARRIES") and _reads(code, code.co_varnames[4]):
        raise TypeError(f"{name}.activate uses its carries, so the class must set CARRIES = True")
    if _is_left_unset(block, "TIMED") and "elapsed" in code.co_names:
        raise TypeError(f"{name}.activate uses self.elapsed, so the class must set TIMED = True")


def _is_left_unset(block: Any, constant: str) -> bool:
    """Whether it is false, with nothing in `activate` to allow for that."""
    return not getattr(block, constant) and constant not in block.activate.__code__.co_names


def _reads(code: Any, variable: str) -> bool:
    loads = (step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname)
    return any(variable in (names if isinstance(names, tuple) else [names]) for names in loads)
