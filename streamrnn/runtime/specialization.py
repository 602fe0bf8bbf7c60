"""Compiles a plan's kernels again with the plan as a constant, so that sizes fold and calls inline.

Each block gets its own copy of each of its kernels, made from their cached bitcode: there is no second
source, and the arithmetic is the same to the bit. What cannot be known until it runs, such as which member
of a tuple is meant, is still read from a table, in which kernels with no copy keep their general code.
"""

import re
from typing import Any

from llvmlite import binding

from streamrnn.compiler import cache, machine, translation
from streamrnn.compiler.fingerprint import digest
from streamrnn.linalg.known_sizes import with_narrow_packs, with_unrolling, with_wide_fills
from streamrnn.linalg.products import routines
from streamrnn.runtime.block import Block
from streamrnn.runtime.linking import TIDYING, always_inline, copies_text, table_text
from streamrnn.runtime.plan import Plan
from streamrnn.runtime.root import ModelBlock

MOST_COPIES = 1500  # bounds the time to compile a model of many learners. The deepest blocks go without
MOST_FLATTENED = 2**15  # bytes of state. In a larger model, calls take no time beside the work
_TABLE = "@streamrnn_plan = available_externally constant"
_TICK_KERNELS = "tick", "deliver", "settle"


class SpecializedCode:
    """Making one only names it, which is quick. It must outlive every table that points to its code."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._copied = list(plan.calls)[:MOST_COPIES]
        self._exported = [at for at in self._copied if self._is_entry_point(*plan.calls[at][:2])]
        self._kernels = {kernel.symbol: kernel for _, _, kernel in plan.calls.values()}
        self._routines = {name: it for dtype in plan.dtypes for name, it in routines(dtype).items()}
        self._loaders: list[machine.Loader] = []  # after Ctrl-C, a table may still point into an earlier one
        self._entry = "specialized_" + digest(self._sources())

    def _sources(self) -> object:
        """All that the code is made from, which includes no address."""
        plan = self._plan
        numbers, calls = list(plan.numbers), []
        for at, (block, _, kernel) in plan.calls.items():
            numbers[at] = 0
            calls.append((at, plan.starts[block], kernel.symbol))
        products = [kernel.symbol for kernel in self._routines.values()]
        return numbers, plan.links, calls, len(self._copied), self._exported, products

    def cached(self) -> bytes | None:
        return cache.read(self._entry)

    def compile(self) -> bytes:
        with translation.lock:
            if (code := self.cached()) is None:
                tables = self._constant_table(self._copied), self._constant_table(self._exported)
                cache.write(
                    self._entry, code := self._compile(*tables, copies_text(self._plan, self._copied))
                )
        return code

    def load(self, code: bytes, table: int) -> dict[int, int]:
        """Gives the words to replace in a table. The code reads what it must from that at address `table`."""
        with translation.lock:
            self._loaders.append(loader := machine.Loader())
            symbols = {f"general_{symbol}": kernel.address() for symbol, kernel in self._kernels.items()}
            symbols |= {"streamrnn_plan": table, "streamrnn_pow": binding.address_of_symbol("pow")}
            for symbol, address in symbols.items():
                binding.add_symbol(symbol, address)
            loader.load(code)
            return {at: loader.address(f"copy{at}") for at in self._exported}

    def _is_entry_point(self, block: Block, name: str) -> bool:
        """Whether it is called by Python, or by a kernel that chooses the block as it runs."""
        if name == "run_rows":
            return self._plan.starts[block] == 0
        return name in _TICK_KERNELS if isinstance(block, ModelBlock) else block in self._plan.listed

    def _constant_table(self, copied: list[int]) -> str:
        """The plan as LLVM may assume it to be. What it does not fold, it reads from the real table."""
        callees = {at: f"general_{kernel.symbol}" for at, (*_, kernel) in self._plan.calls.items()}
        table = table_text(self._plan, callees | {at: f"copy{at}" for at in copied})
        return "\n".join([f"{_TABLE} {table}", *(f"declare i32 @general_{it}(...)" for it in self._kernels)])

    def _compile(self, first_table: str, second_table: str, copies: str) -> bytes:
        module = machine.parse(f"{first_table}\n{copies}")
        for name, kernel in (self._kernels | self._routines).items():
            if name in self._routines and all(function.name != name for function in module.functions):
                continue
            part = binding.parse_bitcode(kernel.bitcode())
            part.get_function(kernel.symbol).name = name
            machine.run_passes(part, *TIDYING)
            module.link_in(part)
        # Once exponents are known, LLVM would turn some powers into roots, which round otherwise.
        for function in module.functions:
            if function.name == "llvm.pow.f64":
                function.name = "streamrnn_pow"
        machine.hide_all_but(module, ["streamrnn_plan", *(f"copy{at}" for at in self._exported)])
        always_inline(module, self._kernels)
        machine.run_passes(module, *TIDYING)
        always_inline(module, self._routines)
        # The calls are direct by now. Out of the table, a copy is known to have no other callers.
        text = re.sub(f"(?m)^({_TABLE}|declare i32 @general_).*$", "", str(module)) + second_table
        module = machine.parse(with_unrolling(text).replace("{ noinline", "{ cold noinline"))
        for at in self._exported if self._plan.last_offset < MOST_FLATTENED else ():
            if self._plan.calls[at][1] == "run_rows":
                module = _flattened(module, f"copy{at}")
        machine.optimize(module)
        module = machine.parse(with_narrow_packs(str(module)))
        machine.optimize(module)
        return machine.object_code(machine.parse(with_wide_fills(str(module))))


def _flattened(module: Any, name: str) -> Any:
    """Inline into one function all that it calls, unless `rarely`, so that values stay in registers.

    LLVM works from the leaves up, and so could only do that for every caller at once.
    """
    while True:
        before, start, rest = str(module).partition(f"@{name}(ptr %a0,")
        body, end, after = rest.partition("\n}\n")
        body, count = re.subn(r"(?m)call i32 @copy\d+\(.*\)(?=$|, !)", r"\g<0> alwaysinline", body)
        if not count:
            return module
        module = machine.parse(before + start + body + end + after)
        machine.run_passes(module, "always_inliner")
