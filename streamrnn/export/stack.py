"""An upper bound on the stack that a library's calls use, from the frames that its assembly declares."""

import re
from collections.abc import Mapping
from functools import cache

from streamrnn.export.targets import Target

# What is allowed for libm and the compiler's runtime. Reducing a huge angle takes most. Under an operating
# system, the first call of a shared library's function also saves all the registers.
LIBRARY_BYTES, TRIGONOMETRY_BYTES, HOSTED_BYTES = 256, 1024, 4096

_CALL = re.compile(
    r"(?m)^\s+(?:bl?(?:\w\w)?(?:\.w)?|callq?|j\w+|tail)\s+([A-Za-z_]\w*)(?:@PLT)?\s*(?:[#@/;].*)?$"
)


def _bodies(assembly: str, names: Mapping[str, object], prefix: str) -> dict[str, str]:
    labels = [it for it in re.finditer(rf'(?m)^"?{prefix}([^\s":]+)"?:', assembly) if it[1] in names]
    stops = [label.start() for label in labels[1:]] + [len(assembly)]
    return {label[1]: assembly[label.end() : stop] for label, stop in zip(labels, stops, strict=True)}


def frame_bytes(body: str, target: Target) -> int:
    """With the return address, and any arguments that are pushed for a call."""
    if target.is_wasm:  # whose engine keeps the rest on a stack of its own
        return sum(map(int, re.findall(r"global\.get\s+__stack_pointer\s+i32\.const\s+(\d+)", body)))
    if target.architecture == "thumbv7em":
        saved = sum(
            (4 + 4 * len(v)) * (it.count(",") + 1) for v, it in re.findall(r"\.(v?)save\s+(.*)", body)
        )
        return saved + sum(map(int, re.findall(r"\.pad\s+#(\d+)", body)))
    if ".seh_proc" in body:  # Windows
        return 8 * body.count(".seh_pushreg") + sum(map(int, re.findall(r"stackalloc\s+(\d+)", body))) + 8
    if re.search(r"\.cfi_def_cfa(_register)?\s+(%rbp|w29|s0)", body):
        raise RuntimeError("a function's frame has no fixed size, so the stack cannot be bounded")
    now = most = 8
    for is_change, amount in re.findall(r"\.cfi_(?:def_cfa_offset|(adjust)_cfa_offset)\s+(-?\d+)", body):
        now = int(amount) + (now if is_change else 0)
        most = max(most, now)
    return most


def called_symbols(assembly: str, target: Target) -> set[str]:
    return {name.removeprefix(target.symbol_prefix) for name in _CALL.findall(assembly)}


def stack_bytes(
    assembly: str, functions: Mapping[str, tuple[set[str], bool]], in_plan: Mapping[str, int], target: Target
) -> int:
    """`functions` is what `functions_in` gives. `in_plan` has those that may be called through the plan, each
    with the number of times that it can be on the stack at once."""
    bodies, path = _bodies(assembly, functions, target.symbol_prefix), []

    @cache
    def direct(name: str) -> tuple[int, bool]:
        """The stack of its deepest chain of direct calls, and whether any chain calls through the plan."""
        if name in path:
            raise ValueError("a kernel that calls itself cannot be exported, as its stack has no bound")
        path.append(name)
        used, calls_through_plan = functions[name]
        below = [(0, calls_through_plan), *(direct(callee) for callee in used if callee in functions)]
        path.pop()
        return frame_bytes(bodies[name], target) + max(below)[0], any(flag for _, flag in below)

    # A chain through the plan may pass every function that calls through it, and then end in any.
    listed = [(*direct(name), times) for name, times in in_plan.items()]
    through_plan = sum(size * times for size, goes_on, times in listed if goes_on) + max([(0,), *listed])[0]
    own = max(size + through_plan * goes_on for size, goes_on in map(direct, functions))
    if target.is_64_bit:
        return own + HOSTED_BYTES
    has_angles = any(re.fullmatch("(sin|cos|tan|[lt]gamma)f?", it) for it in called_symbols(assembly, target))
    return own + (TRIGONOMETRY_BYTES if has_angles else LIBRARY_BYTES)
