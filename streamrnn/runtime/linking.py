"""What specialising and exporting share: a plan as a constant of LLVM's, and copies of kernels for it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streamrnn.compiler import translation
from streamrnn.compiler.kernels import Kernel
from streamrnn.runtime.plan import Plan

TIDYING = "always_inliner", "sroa", "instruction_combine", "simplify_cfg", "global_dead_code_eliminate"


def run_at(start: int) -> str:
    return f"ptr getelementptr (i64, ptr @streamrnn_plan, i64 {start})"


def addresses_in(plan: Plan, callees: Mapping[int, str]) -> dict[int, str]:
    """The words that are addresses: the links, and these functions in place of the kernels."""
    links = {position: run_at(start) for position, start in plan.links.items()}
    return links | {position: f"ptr @{name}" for position, name in callees.items()}


def table_text(plan: Plan, callees: Mapping[int, str]) -> str:
    """The type and value of @streamrnn_plan."""
    words = [f"i64 {number}" for number in plan.numbers]
    for position, address in addresses_in(plan, callees).items():
        words[position] = f"i64 ptrtoint ({address} to i64)"
    return f"[{len(words)} x i64] [{', '.join(words)}]"


def copies_text(plan: Plan, positions: Iterable[int]) -> str:
    """For each of these kernels of a block, @copyPOSITION: a call to the general one with that block."""
    lines, used = [], {}
    for position in positions:
        block, _, kernel = plan.calls[position]
        given = [f"{kind} %a{index}" for index, kind in enumerate(parameters_of(kernel))]
        passed = ", ".join([*given[:2], run_at(plan.starts[block]), *given[3:]])
        body = f"%status = call i32 @{kernel.symbol}({passed}) ret i32 %status"
        lines.append(f"define i32 @copy{position}({', '.join(given)}) {{ {body} }}")
        used[kernel] = f"declare i32 @{kernel.symbol}({', '.join(given)})"
    return "\n".join([*lines, *used.values()])


def parameters_of(kernel: Kernel) -> list[str]:
    kinds = translation.function_type(kernel.signature).args
    return ["ptr" if kind.is_pointer else str(kind) for kind in kinds]


def always_inline(module: Any, names: Collection[str]) -> None:
    for function in module.functions:
        if function.name in names:
            function.add_function_attribute("alwaysinline")
