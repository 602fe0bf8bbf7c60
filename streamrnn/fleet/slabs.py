"""Numbered buffers of one layout, packed in slabs that never move."""

import numpy as np
from numpy.typing import NDArray

from streamrnn.runtime.layout import Buffer, Layout, Place, aligned_zeros

SLAB_BYTES = 2**24


class Slabs:
    def __init__(self, layout: Layout) -> None:
        self._nbytes = layout.nbytes
        self._per_slab = max(SLAB_BYTES // layout.nbytes, 1)
        self._slabs: list[Buffer] = []
        self._free: list[int] = []
        self._count = 0
        self.addresses = np.empty(0, np.int64)

    def buffer(self, slot: int) -> Buffer:
        buffer: Buffer = self._slabs[slot // self._per_slab][slot % self._per_slab]
        return buffer

    def add(self, template: Buffer) -> int:
        """The number of a new copy of the template."""
        if not self._free:
            if self._count == len(self.addresses):
                slab = aligned_zeros(self._per_slab * self._nbytes).reshape(self._per_slab, -1)
                added = slab.ctypes.data + self._nbytes * np.arange(self._per_slab)
                self._slabs.append(slab)
                self.addresses = np.concatenate([self.addresses, added])
            self._free.append(self._count)
            self._count += 1
        self.buffer(self._free[-1])[:] = template
        return self._free.pop()

    def remove(self, slot: int) -> None:
        self._free.append(slot)

    def _stacks(self, place: Place) -> list[NDArray[np.generic]]:
        shape, strides = (self._per_slab, *place.shape), (self._nbytes, *place.strides)
        return [np.ndarray(shape, place.dtype, slab, place.offset, strides) for slab in self._slabs]

    def gather(self, place: Place, slots: NDArray[np.int64]) -> NDArray[np.generic]:
        """One field of these buffers, along a new first axis."""
        gathered = np.empty((len(slots), *place.shape), place.dtype)
        numbers, rows = np.divmod(slots, self._per_slab)
        for number, stack in enumerate(self._stacks(place)):
            gathered[numbers == number] = stack[rows[numbers == number]]
        return gathered

    def scatter(self, place: Place, values: NDArray[np.generic]) -> None:
        """Set one field of the first buffers."""
        for number, stack in enumerate(self._stacks(place)):
            part = values[number * self._per_slab : (number + 1) * self._per_slab]
            stack[: len(part)] = part
