"""Places a tree of blocks in one buffer, and gives Python its fields as NumPy views."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamrnn.linalg.hardware import CACHE_LINE, row_bytes, start_of_array
from streamrnn.runtime.block import Block, Field, Size, fields
from streamrnn.runtime.choice import CodeChoice
from streamrnn.runtime.header import HEADER_BYTES, PLAN
from streamrnn.runtime.plan import Plan

Buffer = NDArray[np.uint8]
Value = TypeVar("Value")


@dataclass(frozen=True)
class Place:
    """Where one field is."""

    name: str
    field: Field
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    most: int

    def view(self, buffer: Buffer) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype, buffer, self.offset, self.strides)

    def words(self) -> list[int]:
        """As a plan gives it to kernels."""
        return [self.offset, *self.shape, *(step // self.dtype.itemsize for step in self.strides[:-1])]

    def checked(self, values: NDArray[Any]) -> NDArray[Any]:
        """Kernels index with integers and trust them, so those from a file are held to their range."""
        if self.dtype.kind == "i" and not ((values >= 0) & (values <= self.most)).all():
            raise ValueError(f"{self.name} is outside its range of 0 to {self.most}")
        return values


def aligned_zeros(nbytes: int) -> Buffer:
    memory = np.zeros(nbytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + nbytes]


def shared_vector(values: NDArray[Any]) -> NDArray[Any]:
    """For a `constant()`. Equal values get one address for good, as buffers are copied between layouts."""
    return _interned(values.tobytes(), values.dtype)


@cache
def _interned(data: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    vector = aligned_zeros(len(data)).view(dtype)
    vector[:] = np.frombuffer(data, dtype)
    vector.flags.writeable = False
    return vector


def header(buffer: Buffer) -> NDArray[np.int64]:
    return buffer[:HEADER_BYTES].view(np.int64)


def children(block: Block) -> Iterator[tuple[str, Block]]:
    for name in fields(type(block)):
        value = getattr(block, name)
        if isinstance(value, Block):
            yield name, value
        elif isinstance(value, tuple):
            yield from ((f"{name}.{index}", child) for index, child in enumerate(value))


class Layout:
    """Making one is arithmetic only, so `nbytes` can refuse a model before anything is allocated."""

    def __init__(self, root: Block) -> None:
        self.root = root
        self.nbytes = HEADER_BYTES
        self.places: dict[Block, dict[str, Place]] = {}
        self.dtypes: dict[Block, str] = {}
        # Breadth first, so that a block which several others share takes its shortest path as its name.
        waiting = [(root, "", "float64")]
        for block, path, dtype in waiting:
            if block not in self.places:
                self.dtypes[block] = dtype = block.own_dtype() or dtype
                self.places[block] = dict(self._place_fields(block, path, dtype))
                waiting += [(child, f"{path}{name}.", dtype) for name, child in children(block)]
        self.nbytes += -self.nbytes % CACHE_LINE

    def _place_fields(self, block: Block, path: str, network_dtype: str) -> Iterator[tuple[str, Place]]:
        def resolve(size: Size) -> int:
            return int(attrgetter(size)(block) if isinstance(size, str) else size)

        declared = [
            (name, *entry) for name, entry in fields(type(block)).items() if entry[1].role != "setting"
        ]
        for name, annotation, field in sorted(declared, key=lambda entry: len(entry[2].shape)):
            shape = tuple(map(resolve, field.shape))
            if shape:
                dtype = np.dtype(str(annotation.real or network_dtype))
                used = shape[-1] * dtype.itemsize
                strides = (row_bytes(used), dtype.itemsize)[-len(shape) :]
                nbytes = shape[0] * strides[0]
                self.nbytes = start_of_array(nbytes, self.nbytes)
            else:
                dtype, strides, nbytes = np.dtype("float64" if annotation is float else "int64"), (), 8
                self.nbytes += -self.nbytes % 8
            most = 1 if annotation is bool else 2**62 if field.most is None else resolve(field.most)
            yield name, Place(path + name, field, self.nbytes, dtype, shape, strides, most)
            self.nbytes += nbytes

    @cached_property
    def saved(self) -> dict[str, Place]:
        """The fields that a checkpoint holds, by name."""
        places = (place for block in self.places.values() for place in block.values())
        return {place.name: place for place in places if place.field.role == "state"}

    @cached_property
    def constants(self) -> dict[tuple[Block, str], Place]:
        """Where a buffer holds the address of each block's constant vectors."""
        places = ((block, *entry) for block, own in self.places.items() for entry in own.items())
        return {(block, name): place for block, name, place in places if place.field.role == "constant"}

    @cached_property
    def plan(self) -> Plan:
        """Compiles what it must. It must outlive every buffer that points to it."""
        offsets = {
            block: {name: place.words() for name, place in places.items()}
            for block, places in self.places.items()
        }
        for block, name in self.constants:
            offsets[block][name].append(len(getattr(block, name)))
        return self._first("plan", Plan(self.root, offsets, self.dtypes))

    @cached_property
    def code(self) -> CodeChoice:
        """Any buffer of this layout may point to one of its tables."""
        return self._first("code", CodeChoice(self.plan))

    def _first(self, name: str, value: Value) -> Value:
        """Two threads may make a cached property at once, and no buffer may point to the loser."""
        first: Value = vars(self).setdefault(name, value)
        return first

    def blank_buffer(self) -> Buffer:
        buffer = aligned_zeros(self.nbytes)
        header(buffer)[PLAN] = self.plan.address
        for (block, name), place in self.constants.items():
            place.view(buffer)[...] = getattr(block, name).ctypes.data
        return buffer

    def new_buffer(self, seed: int) -> Buffer:
        buffer, rng = self.blank_buffer(), np.random.default_rng(seed)
        for block, places in self.places.items():
            for place in places.values():
                if place.field.initial:
                    place.view(buffer)[...] = place.field.initial
            block.initialize(Values(self, buffer, block), rng)
        return buffer

    def values(self, buffer: Buffer) -> Any:
        return Values(self, buffer, self.root)


class Values:
    """A block's fields in one buffer. Numbers come as arrays with no axes, so that they can be set."""

    def __init__(self, layout: Layout, buffer: Buffer, block: Block) -> None:
        self._layout, self._buffer, self.block = layout, buffer, block

    def __getattr__(self, name: str) -> Any:
        if place := self._layout.places[self.block].get(name):
            return place.view(self._buffer)
        value = getattr(self.block, name)
        if isinstance(value, tuple):
            return [Values(self._layout, self._buffer, child) for child in value]
        return Values(self._layout, self._buffer, value) if isinstance(value, Block) else value

    def at(self, name: str) -> NDArray[Any]:
        """A saved field, by its name in a checkpoint."""
        return self._layout.saved[name].view(self._buffer)
