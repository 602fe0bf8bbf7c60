"""Compiles a plan's kernels again with the plan as a constant, so that sizes fold and calls inline.

Each block gets its own copy of each of its kernels, made from their cached bitcode: there is no second
source, and the arithmetic is the same to the bit. What cannot be known until it runs, such as which member
of a tuple is meant, is still read from a table, in which kernels with no copy keep their general code.
"""

from typing import Any

from llvmlite import binding

from streamrnn.jit import cache, machine, translation
from streamrnn.jit.compiler import Kernel
from streamrnn.jit.fingerprint import digest
from streamrnn.linalg.known_sizes import with_narrow_packs, with_unrolling
from streamrnn.linalg.products import routines
from streamrnn.runtime.plan import Plan
from streamrnn.runtime.root import ModelBlock

MOST_COPIES = 1500  # keeps a model of hundreds of learners to about a minute. The deepest blocks go without
INLINING_THRESHOLD = 3000
_TICK_KERNELS = "tick", "deliver", "settle"
_TIDYING = "always_inliner", "sroa", "instruction_combine", "simplify_cfg", "global_dead_code_eliminate"


class SpecializedPlan:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._table = plan, plan.new_table()
        self.address: int = self._table.ctypes.data
        self._copied = dict(list(plan.calls.items())[:MOST_COPIES])
        self._exported = [
            position
            for position, (block, name, _) in self._copied.items()
            if (name in _TICK_KERNELS if isinstance(block, ModelBlock) else block in plan.listed)
        ]
        self._kernels = {kernel.symbol: kernel for _, _, kernel in self._copied.values()}
        self._routines = {name: it for dtype in plan.dtypes for name, it in routines(dtype).items()}
        text = self._text()
        entry = "specialized_" + digest(text, self._exported, [it.symbol for it in self._routines.values()])
        with translation.lock:
            if (code := cache.read(entry)) is None:
                cache.write(entry, code := self._compile(text))
            binding.add_symbol("streamrnn_plan", self.address)
            self._loader = machine.Loader()
            binding.add_symbol("streamrnn_pow", binding.address_of_symbol("pow"))
            self._loader.load(code)
        self._table[self._exported] = [self._loader.address(f"copy{at}") for at in self._exported]

    def _text(self) -> str:
        """The plan as LLVM may assume it to be, and for each kernel in it a call with its block filled in."""
        plan, lines = self._plan, []

        def run_at(start: int) -> str:
            return f"ptr getelementptr (i64, ptr @streamrnn_plan, i64 {start})"

        words = [f"i64 {number}" for number in plan.numbers]
        for position, start in plan.links.items():
            words[position] = f"i64 ptrtoint ({run_at(start)} to i64)"
        for position, (block, _, kernel) in plan.calls.items():
            words[position] = f"i64 ptrtoint (ptr @copy{position} to i64)"
            kinds = _parameters(kernel)
            given = [f"{kind} %a{index}" for index, kind in enumerate(kinds)]
            passed = ", ".join([*given[:2], run_at(plan.starts[block]), *given[3:]])
            call = f"call i32 @{kernel.symbol}({passed})"
            if position not in self._copied:
                table = f"%kernel = load volatile ptr, {run_at(position)}"
                call = f"{table} %status = call i32 %kernel({passed})"
            else:
                call = f"%status = {call}"
            lines.append(f"define i32 @copy{position}({', '.join(given)}) {{ {call} ret i32 %status }}")
        lines += [f"declare i32 @{it.symbol}({', '.join(_parameters(it))})" for it in self._kernels.values()]
        table = f"[{len(words)} x i64] [{', '.join(words)}]"
        return "\n".join([f"@streamrnn_plan = available_externally constant {table}", *lines])

    def _compile(self, text: str) -> bytes:
        module = machine.parse(text)
        for name, kernel in (self._kernels | self._routines).items():
            part = binding.parse_bitcode(kernel.bitcode())
            part.get_function(kernel.symbol).name = name
            machine.run_passes(part, *_TIDYING)
            module.link_in(part)
        machine.hide_all_but(module, ["streamrnn_plan", *(f"copy{at}" for at in self._exported)])
        _always_inline(module, self._kernels)
        machine.run_passes(module, *_TIDYING)
        _always_inline(module, self._routines)
        # LLVM would turn some powers into products or roots, which round otherwise.
        module = machine.parse(with_unrolling(str(module)).replace("@llvm.pow.f64", "@streamrnn_pow"))
        machine.optimize(module, INLINING_THRESHOLD)
        module = machine.parse(with_narrow_packs(str(module)))
        machine.optimize(module)
        return machine.object_code(module)


def _parameters(kernel: Kernel) -> list[str]:
    kinds = translation.function_type(kernel.signature).args
    return ["ptr" if kind.is_pointer else str(kind) for kind in kinds]


def _always_inline(module: Any, names: Any) -> None:
    for function in module.functions:
        if function.name in names:
            function.add_function_attribute("alwaysinline")
