"""Links a program's kernels into one optimised module, whose only public names are its C calls.

A small model is specialised: each block gets copies of its kernels, in which sizes are constants. A large one
keeps the general kernels, which read the plan as they run, so its code does not grow with its channels.
"""

import re
from collections.abc import Mapping
from typing import Any

from llvmlite import binding
from numpy.typing import NDArray

from streamrnn.compiler import machine
from streamrnn.export.entry_points import FIRST_STATE, wrapper_text
from streamrnn.export.program import Program
from streamrnn.export.read_only import data_text, read_only_text, with_read_only_fields
from streamrnn.export.state import Key
from streamrnn.export.targets import Target
from streamrnn.linalg.emulation import with_doubles_as_integers
from streamrnn.linalg.known_sizes import with_narrow_packs, with_unrolling
from streamrnn.runtime.linking import TIDYING, addresses_in, always_inline, copies_text, table_text
from streamrnn.runtime.reach import mentioned

MOST_COPIES = 200  # kernels of all blocks: a learner has fewer, and the untuned models more

_TABLE = "@streamrnn_plan = dso_local constant"
_FUNCTION = re.compile(r"(?ms)^define [^@]*@\"?([^\"(]+)\"?\(.*?^}$")
_INDIRECT_CALL = re.compile(r"\bcall [^@%\n]*%[^(\n]+\(")
# Helpers that take no block. Where code must be small, LLVM is left to choose whether they are inlined.
_SHAREABLE = re.compile(r"(?m)^(define internal [^@]*@_ZN9streamrnn(?!6linalg|\w*BlockType).*\)) #\d+ \{$")


def functions_in(text: str) -> dict[str, tuple[set[str], bool]]:
    """For each that is defined, the names that it uses, and whether it calls anything through the plan."""
    return {
        found[1]: (
            set(re.findall(r"@\"?([^\s\"(),]+)", found[0].partition("\n")[2])),
            bool(_INDIRECT_CALL.search(found[0])),
        )
        for found in _FUNCTION.finditer(text)
    }


class Linker:
    def __init__(self, program: Program, target: Target, read_only: Mapping[Key, NDArray[Any]]) -> None:
        self._program, self._target, self._machine = program, target, target.machine()
        self._is_specialized = len(program.calls) <= MOST_COPIES
        self._read_only_names = {name for _, name in read_only}
        self.callees = {
            at: f"copy{at}" if self._is_specialized else kernel.symbol
            for at, (*_, kernel) in program.calls.items()
        }
        """The functions that the plan points to, by their places in it."""
        texts = [read_only_text(read_only)]
        if self._is_specialized:
            texts.append(copies_text(program, program.calls))
        else:
            texts += [f"declare i32 @{symbol}(...)" for symbol in program.kernels]
        self.text = "\n".join([*texts, f"{_TABLE} {table_text(program, self.callees)}"])
        """All that the result depends on, beside the kernels and the target."""

    def linked(self) -> Any:
        """All but the first state, which may be long, and which no optimiser needs to see."""
        module = self._joined()
        if self._is_specialized:
            module = self._specialized(module)
        module = self._optimized(self._with_fixed_arithmetic(str(module)))
        if self._is_specialized and not self._target.is_microcontroller:
            module = self._optimized(with_narrow_packs(str(module)))
        if 64 not in self._target.floats:
            module = self._optimized(with_doubles_as_integers(str(module), self._target.architecture))
        # It kept LLVM from making its own vectors. WebAssembly's code generator aborts if it is left.
        return self._with_final_table(str(module).replace("noimplicitfloat", "nounwind"))

    def add_first_state(self, module: Any, data: bytes) -> None:
        module.link_in(self._parse(data_text(FIRST_STATE, data)))
        machine.hide_all_but(module, self._program.entry_points)

    def _joined(self) -> Any:
        program, module = self._program, self._parse(self.text)
        for symbol, kernel in program.entry_points.items():
            module.link_in(self._parse(wrapper_text(kernel, symbol, self._target.architecture)))
        entry_kernels = {kernel.symbol: kernel for kernel in program.entry_points.values()}
        for name, kernel in (program.kernels | program.routines | entry_kernels).items():
            part = binding.parse_bitcode(kernel.bitcode())
            part.get_function(kernel.symbol).name = name
            text = with_read_only_fields(str(part), self._read_only_names)
            part = self._parse(_SHAREABLE.sub(r"\1 {", text) if self._target.is_microcontroller else text)
            self._run(part, *TIDYING, "lower_atomic")
            module.link_in(part)
        machine.hide_all_but(module, ["streamrnn_plan", *program.entry_points])
        return module

    def _optimized(self, text: str) -> Any:
        module = self._parse(self._with_attributes(text))
        self._run(module, "merge_functions")
        machine.optimize(module, self._machine)
        return module

    def _parse(self, text: str) -> Any:
        module = binding.parse_assembly(re.sub(r"(?m)^target (triple|datalayout) .*", "", text))
        module.triple, module.data_layout = self._target.triple, str(self._machine.target_data)
        return module

    def _run(self, module: Any, *passes: str) -> None:
        machine.run_passes(module, *passes, target_machine=self._machine)

    def _specialized(self, module: Any) -> Any:
        """Fold the plan into the copies, and then keep in it only those that may yet be called through it."""
        program = self._program
        arithmetic = [it.name for it in module.functions if it.name.startswith("_ZN5numba")]  # such as x ** 2
        always_inline(module, {*program.kernels, *arithmetic})
        self._run(module, "ipsccp", *TIDYING, "ipsccp", "simplify_cfg")
        always_inline(module, program.routines)
        text = str(module)
        functions, names = functions_in(text), set()
        sources = {f"copy{at}": kernel for at, (*_, kernel) in program.calls.items()}
        sources |= {kernel.symbol: kernel for kernel in program.entry_points.values()}
        reached = list(program.entry_points)
        for name in reached:
            used, calls_through_plan = functions[name]
            if calls_through_plan:  # as in runtime/reach.py, this goes by names
                names |= mentioned(sources[name].function) if name in sources else self._all_names()
                used = used | {f"copy{at}" for at, (_, it, _) in program.calls.items() if it in names}
            reached += sorted((used & functions.keys()).difference(reached))
        self.callees = {at: f"copy{at}" for at, (_, name, _) in program.calls.items() if name in names}
        text = _with_table(text, f"{_TABLE} {table_text(program, self.callees)}")
        return self._parse(text if self._target.is_microcontroller else with_unrolling(text))

    def _all_names(self) -> set[str]:
        return {name for _, name, _ in self._program.calls.values()}

    def _with_attributes(self, text: str) -> str:
        shared = ["nounwind noredzone"]  # so that a function uses no stack beyond its frame
        shared += ["uwtable"] if self._target.is_64_bit else []
        shared += ["optsize noimplicitfloat"] if self._target.is_microcontroller else []

        def marked(found: re.Match[str]) -> str:
            is_public = self._target.is_wasm and found[2] in self._program.entry_points
            return " ".join([found[1], *shared, f'"wasm-export-name"="{found[2]}"' * is_public, "{"])

        return re.sub(r"(?m)^(define [^@]*@([^(]+)\(.*) \{$", marked, text)

    def _with_fixed_arithmetic(self, text: str) -> str:
        for bits in self._target.floats if self._target.is_microcontroller else ():
            text = text.replace(f"@llvm.fmuladd.v1f{bits}", f"@llvm.fma.v1f{bits}")  # half the instructions
        # Once exponents are known, LLVM would turn some powers into roots, which round otherwise.
        text = re.sub(r"(?m)^declare double @pow\(.*", "", text.replace("@llvm.pow.f64", "@pow"))
        return text + "declare double @pow(double, double) nobuiltin nounwind willreturn memory(none)"

    def _with_final_table(self, text: str) -> Any:
        """With addresses of the target's own width, each in the low end of its word."""
        if not any(calls_through_plan for _, calls_through_plan in functions_in(text).values()):
            self.callees = {}
        words = [("i64", f"i64 {number}") for number in self._program.numbers]
        for at, address in addresses_in(self._program, self.callees).items():
            words[at] = ("ptr", address) if self._target.is_64_bit else ("ptr, i32", f"{address}, i32 0")
        kinds, values = (", ".join(column) for column in zip(*words, strict=True))
        table = f"@streamrnn_plan = internal constant <{{{kinds}}}> <{{{values}}}>, align 8"
        if self._target.is_microcontroller:  # so that a linker can drop the calls that a program never makes
            text = re.sub(r"(?m)^define [^@]*@([\w.]+)\(.* #\d+", r'\g<0> section ".text.\1"', text)
        module = self._parse(_with_table(text, table))
        self._run(module, "global_dead_code_eliminate", "strip_dead_prototype")
        return module


def _with_table(text: str, table: str) -> str:
    return re.sub("(?m)^@streamrnn_plan = .*$", lambda _: table, text, count=1)
