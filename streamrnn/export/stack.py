"""An upper bound on the stack that a library's calls use, from the frames that its assembly declares."""

import re
from collections.abc import Mapping
from functools import cache

from streamrnn.export.targets import Target

# What is allowed for libm and the compiler's runtime. Reducing a huge angle takes most. Under an operating
# system, the first call of a shared library's function also saves all the registers.
LIBRARY_BYTES, TRIGONOMETRY_BYTES, HOSTED_BYTES = 256, 1024, 4096

_ANGLE_CALL = re.compile(r"(?m)\s(sin|cos|tan|[lt]gamma)f?$")


def _bodies(assembly: str, names: Mapping[str, object], prefix: str) -> dict[str, str]:
    labels = [it for it in re.finditer(rf'(?m)^"?{prefix}([^\s":]+)"?:', assembly) if it[1] in names]
    stops = [label.start() for label in labels[1:]] + [len(assembly)]
    return {label[1]: assembly[label.end() : stop] for label, stop in zip(labels, stops, strict=True)}


def frame_bytes(body: str, target: Target) -> int:
    """With the return address, and any arguments that are pushed for a call."""

    def total(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, body)))

    if target.is_wasm:  # whose engine keeps the rest on a stack of its own
        return total(r"global\.get\s+__stack_pointer\s+i32\.const\s+(\d+)")
    if target.architecture == "thumbv7em":
        lists = re.findall(r"\.(v?)save\s+(.*)", body)
        saved = sum((8 if are_double else 4) * (names.count(",") + 1) for are_double, names in lists)
        return saved + total(r"\.pad\s+#(\d+)") + 64 * (".setfp" in body)  # which may be to align it
    if target.architecture == "x86_64" and re.search(r"\.cfi_def_cfa_register|\.seh_proc", body):
        # A frame that is aligned for vectors declares no size, so count all that lowers the stack pointer.
        sizes = total(r"(?:subq\s+\$|(?:addq|andq)\s+\$-)(\d+), %rsp") + total(r"\.seh_stackalloc\s+(\d+)")
        return sizes + 8 * (1 + body.count("pushq"))
    now = most = 8
    for is_change, amount in re.findall(r"\.cfi_(?:def_cfa_offset|(adjust)_cfa_offset)\s+(-?\d+)", body):
        now = int(amount) + (now if is_change else 0)
        most = max(most, now)
    return most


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
    return own + (TRIGONOMETRY_BYTES if _ANGLE_CALL.search(assembly) else LIBRARY_BYTES)
