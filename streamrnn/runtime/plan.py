"""The table in which kernels find their settings, their fields, and each other."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import Kernel, compile_in_parallel, memoized
from streamrnn.compiler.signatures import annotations_of
from streamrnn.linalg.products import offer_products, routines
from streamrnn.runtime.block import PLAN_WORDS, Block, fields, kernels, slots
from streamrnn.runtime.entries import ENTRIES
from streamrnn.runtime.reach import mentioned, reachable_names


class Plan:
    """Each block has a run of words, in the order of its `slots`, and each tuple of blocks a run of links."""

    def __init__(
        self, root: Block, places: Mapping[Block, Mapping[str, list[int]]], dtypes: Mapping[Block, str]
    ) -> None:
        self.starts: dict[Block, int] = {}
        self.numbers: list[int] = []
        self.links: dict[int, int] = {}  # from a word to the word whose address it holds
        self.calls: dict[int, tuple[Block, str, Kernel]] = {}
        self.listed: set[Block] = set()  # those in tuples, which kernels choose among as they run
        self.dtypes = sorted(set(dtypes.values()))
        self.last_offset = max((words[0] for own in places.values() for words in own.values()), default=0)
        for block in places:
            self.starts[block] = self._extend(max(slots(type(block)).values(), default=0) + PLAN_WORDS[-1])
        called = reachable_names(self._first_names(root), set(map(type, places)))
        for block, start in self.starts.items():
            for name, slot in slots(type(block)).items():
                if words := places[block].get(name):
                    self.numbers[start + slot : start + slot + len(words)] = words
                elif name in fields(type(block)):
                    self._set(start + slot, getattr(block, name), fields(type(block))[name][0])
                elif name in called:
                    self.calls[start + slot] = block, name, _kernel(type(block), name, dtypes[block])
        self._load()

    def _first_names(self, root: Block) -> Iterable[str]:
        """Of the kernels that are called from outside."""
        return kernels(type(root))

    def _extend(self, count: int) -> int:
        self.numbers += [0] * count
        return len(self.numbers) - count

    def _set(self, position: int, value: object, annotation: type) -> None:
        if isinstance(value, Block):
            self.links[position] = self.starts[value]
        elif isinstance(value, tuple):
            self.listed.update(value)
            self.links[position] = start = self._extend(len(value))
            self.links |= {start + index: self.starts[child] for index, child in enumerate(value)}
        else:
            word = np.array(value, np.float64 if annotation is float else np.int64)
            self.numbers[position] = int(word.view(np.int64))

    def _load(self) -> None:
        used = dict.fromkeys(kernel for _, _, kernel in self.calls.values())
        compile_in_parallel([*_likely_products(used), *used, *ENTRIES])
        for dtype in self.dtypes:
            offer_products(dtype)
        addresses = {kernel: kernel.address() for kernel in used}
        for position, (_, _, kernel) in self.calls.items():
            self.numbers[position] = addresses[kernel]
        self.table = self.new_table()
        self.address: int = self.table.ctypes.data  # which is that of the root's run

    def new_table(self) -> NDArray[np.int64]:
        table = np.array(self.numbers, np.int64)
        table[list(self.links)] = table.ctypes.data + 8 * np.array(list(self.links.values()), np.int64)
        return table


def _likely_products(used: Iterable[Kernel]) -> list[Kernel]:
    """Those that these kernels name. One that this misses is compiled when its caller is loaded."""
    return [
        product
        for kernel in used
        for product in routines(kernel.dtype).values()
        if product.function.__name__.lstrip("_") in mentioned(kernel.function)
    ]


@memoized
def _kernel(cls: type[Block], name: str, dtype: str) -> Kernel:
    """Callers trust the first declaration of a kernel, so whatever replaces it must keep to that."""
    function, definers = kernels(cls)[name], [base for base in cls.__mro__ if name in vars(base)]
    if function.__code__.co_names == ("NotImplementedError",):
        raise TypeError(f"{cls.__name__} does not supply the kernel {name}(): is its name misspelt?")
    owner = cls if cls.SPECIALIZED else definers[0]
    kernel, first = _interned(Kernel(function, dtype, owner)), vars(definers[-1])[name]
    if kernel.signature != Kernel(first, dtype, owner).signature:
        raise TypeError(
            f"{cls.__name__}.{name} must take and return what {first.__qualname__} does: "
            f"{annotations_of(first)}"
        )
    return kernel


@memoized
def _interned(kernel: Kernel) -> Kernel:
    """So that a kernel which classes inherit is fingerprinted once."""
    return kernel
