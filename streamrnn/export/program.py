"""The kernels that a model's C calls can reach, translated for a target, and the plan that joins them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from streamrnn.compiler import cache, translation, workers
from streamrnn.compiler.kernels import Kernel
from streamrnn.export.state import DeviceState, Key, packed
from streamrnn.export.targets import Target
from streamrnn.linalg.hardware import HOST, Hardware, compiling_for
from streamrnn.linalg.products import routines
from streamrnn.runtime.block import Block
from streamrnn.runtime.layout import children
from streamrnn.runtime.plan import Plan
from streamrnn.runtime.reach import mentioned


@dataclass(frozen=True)
class _Translated(Kernel):
    """One that is never loaded here, so only its bitcode is made."""

    hardware: Hardware | None = None  # if it is not the host

    def bitcode(self) -> bytes:
        if (code := cache.read(self.symbol + ".bc")) is None:
            with translation.lock, compiling_for(self.hardware or HOST):
                cache.write(self.symbol + ".bc", code := self._translate().as_bitcode())
        return code

    def _variant(self) -> str:
        return super()._variant() + (f", {self.hardware}" if self.hardware else "")


class Program(Plan):
    """The first word of a read-only field is no offset, but minus its number among them, counted from 1."""

    def __init__(
        self, state: DeviceState, read_only: Collection[Key], target: Target, functions: Mapping[str, Any]
    ) -> None:
        layout, self._functions = state.layout, functions
        self._hardware = None if target.hardware is HOST else target.hardware
        words: dict[Block, dict[str, list[int]]] = {block: {} for block in layout.places}
        for (block, name), place in state.arranged(target)[0].items():
            words[block][name] = place.words()
        for number, (block, name) in enumerate(read_only, 1):
            length = [len(getattr(block, name))] if (block, name) in layout.constants else []
            words[block][name] = packed(layout.places[block][name], -number).words() + length
        super().__init__(state.root, words, layout.dtypes)
        self.root, dtype = state.root, layout.dtypes[state.root]
        self.entry_points = {name: self._for_target(Kernel(it, dtype)) for name, it in functions.items()}
        products = (entry for dtype in self.dtypes for entry in routines(dtype).items())
        self.routines = {name: self._for_target(kernel) for name, kernel in products}

    def _first_names(self, root: Block) -> Iterable[str]:
        return set().union(*map(mentioned, self._functions.values()))

    def _load(self) -> None:
        translated = {kernel: self._for_target(kernel) for *_, kernel in self.calls.values()}
        self.calls = {at: (block, name, translated[it]) for at, (block, name, it) in self.calls.items()}
        self.kernels = {kernel.symbol: kernel for kernel in translated.values()}

    def _for_target(self, kernel: Kernel) -> Kernel:
        return _Translated(kernel.function, kernel.dtype, kernel.owner, self._hardware)

    def translate_in_parallel(self) -> None:
        """Those that another process could import. The rest are translated when they are needed."""
        kernels = [*self.routines.values(), *self.kernels.values()]
        ours = [it for it in kernels if (it.owner or it.function).__module__.startswith("streamrnn.")]
        if absent := [kernel for kernel in ours if cache.read(kernel.symbol + ".bc") is None]:
            workers.run_all([kernel.bitcode for kernel in absent])

    def nesting(self) -> Counter[str]:
        """How many blocks that lie inside each other share each kernel, at most."""
        own: dict[Block, Counter[str]] = {block: Counter() for block in self.starts}
        for block, _, kernel in self.calls.values():
            own[block][kernel.symbol] = 1

        def from_block(block: Block) -> Counter[str]:
            below: Counter[str] = Counter()
            for _, child in children(block):
                below |= from_block(child)
            return own[block] + below

        return from_block(self.root)
