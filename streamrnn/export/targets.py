"""The processors that a model can be exported for."""

from dataclasses import dataclass
from typing import Any

from llvmlite import binding

from streamrnn.compiler import machine
from streamrnn.linalg.hardware import ANY_VECTORS, HOST, MICROCONTROLLER, Hardware


@dataclass(frozen=True)
class Target:
    hardware: Hardware
    triple: str
    cpu: str
    features: str = ""
    abi: str = ""
    floats: tuple[int, ...] = (32, 64)  # the widths that it need not emulate

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def is_microcontroller(self) -> bool:
        return self.hardware is MICROCONTROLLER

    @property
    def is_wasm(self) -> bool:
        return self.architecture == "wasm32"

    @property
    def is_64_bit(self) -> bool:
        return not (self.is_microcontroller or self.is_wasm)

    @property
    def is_apple(self) -> bool:
        return "-apple-" in self.triple

    @property
    def symbol_prefix(self) -> str:
        return "_" if self.is_apple else ""

    def machine(self) -> Any:
        """Code for an operating system is position-independent, so that it links into a shared library."""
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        relocation, code_model = "pic" if self.is_64_bit else "static", "default"
        if self.architecture == "riscv32":
            code_model = "medium"  # which GCC calls medany: the program may be at any address
        return binding.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, opt=3, reloc=relocation, codemodel=code_model, abiname=self.abi
        )


_WASM_2 = "+simd128,+bulk-memory,+sign-ext,+nontrapping-fptoint"

TARGETS = {
    "native": Target(HOST, *machine.target()),
    "x86-64": Target(ANY_VECTORS, "x86_64-unknown-linux-gnu", "x86-64-v2"),
    "aarch64": Target(ANY_VECTORS, "aarch64-unknown-linux-gnu", "generic"),
    "cortex-m4": Target(MICROCONTROLLER, "thumbv7em-unknown-none-eabihf", "cortex-m4", floats=(32,)),
    "cortex-m7": Target(MICROCONTROLLER, "thumbv7em-unknown-none-eabihf", "cortex-m7"),
    "riscv32": Target(
        MICROCONTROLLER, "riscv32-unknown-none-elf", "generic-rv32", "+m,+c", "ilp32", floats=()
    ),
    "wasm": Target(ANY_VECTORS, "wasm32-unknown-unknown", "mvp", _WASM_2),
}
