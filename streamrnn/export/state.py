"""A model's state on a device: plain bytes, which hold no address.

    a tag of 8 bytes | the whole length | the fields, packed | matrices of scratch

Only the last part depends on the target. What never changes is not here, but in read-only data.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.fingerprint import digest
from streamrnn.export.targets import TARGETS, Target
from streamrnn.linalg.hardware import compiling_for
from streamrnn.runtime.block import Block
from streamrnn.runtime.layout import Buffer, Layout, Place
from streamrnn.runtime.thread_pool import ParallelBlock

Key = tuple[Block, str]
"""A field of a block."""

HEADER_BYTES = 16


class DeviceState:
    """Of models with this layout. `root` may stand in for the layout's own, if it saves no other fields.

    `read_only` has the fields that no exported call can change: with a value, or None for the model's own.
    """

    def __init__(
        self, layout: Layout, root: Block | None = None, read_only: Mapping[Key, float | None] | None = None
    ) -> None:
        self._source, self.root = layout, root or layout.root
        self.layout = Layout(self.root)
        self._read_only = dict(read_only or {})
        for block in self.layout.places:
            if isinstance(block, ParallelBlock):  # a device has one thread
                self._read_only |= {(block, "n_workers"): 0, (block, "counters"): 0}

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where the saved fields are in the bytes, by their names in a checkpoint."""
        places = self.arranged(TARGETS["native"])[0].values()
        return {place.name: place for place in places if place.field.role == "state"}

    @cached_property
    def fixed(self) -> dict[str, Place]:
        """Where the model's buffer has the saved fields that become read-only data."""
        own = (self._place(key) for key, value in self._read_only.items() if value is None)
        return {place.name: self._source.saved[place.name] for place in own}

    @cached_property
    def signature(self) -> str:
        return digest([(name, it.offset, it.shape, it.dtype.str) for name, it in self.places.items()])

    def nbytes(self, target: Target) -> int:
        return self.arranged(target)[1]

    def arranged(self, target: Target) -> tuple[dict[Key, Place], int]:
        """The places of all that is in the bytes, and their length."""
        with compiling_for(target.hardware):
            found = dict(_fields_of(Layout(self.root)))
        places, end = {}, HEADER_BYTES
        for key, place in sorted(found.items(), key=lambda entry: _rank(entry[1])):
            if key not in self._read_only and place.field.role != "constant":
                places[key] = packed(place, end)
                end += -(-math.prod(place.shape) * place.dtype.itemsize // 8) * 8
        return places, end

    def read_only_data(self, buffer: Buffer) -> dict[Key, NDArray[Any]]:
        data = {(block, name): getattr(block, name) for block, name in self.layout.constants}
        for key, value in self._read_only.items():
            place = self._place(key)
            values = self._source.saved[place.name].view(buffer) if value is None else value
            data[key] = np.full(place.shape, values, place.dtype)
        return data

    def image(self, buffer: Buffer, target: Target, tag: bytes) -> Buffer:
        """The bytes for a model that has this buffer."""
        data = np.zeros(self.nbytes(target), np.uint8)
        data[:HEADER_BYTES] = list(tag + len(data).to_bytes(8, "little"))
        for name, place in self.places.items():
            place.view(data)[...] = self._source.saved[name].view(buffer)
        return data

    def read_into(self, buffer: Buffer, data: bytes) -> None:
        """Give a model's buffer what a device has saved."""
        stored = np.frombuffer(data, np.uint8)
        for name, place in self.places.items():
            self._source.saved[name].view(buffer)[...] = place.checked(place.view(stored))

    def _place(self, key: Key) -> Place:
        return self.layout.places[key[0]][key[1]]


def _fields_of(layout: Layout) -> Iterator[tuple[Key, Place]]:
    return (((block, name), place) for block, own in layout.places.items() for name, place in own.items())


def _rank(place: Place) -> tuple[bool, int]:
    """Short fields go first, where short instructions reach them. A matrix of scratch may vary in width."""
    return place.field.role == "scratch" and len(place.shape) == 2, math.prod(place.shape)


def packed(place: Place, offset: int) -> Place:
    """With no room between its rows."""
    strides = (place.shape[-1] * place.dtype.itemsize,) if len(place.shape) == 2 else ()
    return replace(place, offset=offset, strides=strides + place.strides[-1:])
