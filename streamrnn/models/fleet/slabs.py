"""Numbered buffers of one layout, packed in slabs that never move."""

import numpy as np

from streamrnn.runtime.layout import Buffer, Layout, aligned_zeros

SLAB_BYTES = 2**24


class Slabs:
    def __init__(self, layout: Layout) -> None:
        self.nbytes = layout.nbytes
        self._per_slab = max(SLAB_BYTES // layout.nbytes, 1)
        self._slabs: list[Buffer] = []
        self._free: list[int] = []
        self._count = 0
        self.addresses = np.empty(0, np.int64)

    def buffer(self, slot: int) -> Buffer:
        buffer: Buffer = self._slabs[slot // self._per_slab][slot % self._per_slab]
        return buffer

    def add(self, template: Buffer) -> int:
        """The number of a new copy of the template. Ctrl-C can at worst leave a place unused."""
        if self._free:
            slot = self._free.pop()
        else:
            if self._count == len(self.addresses):
                slab = aligned_zeros(self._per_slab * self.nbytes).reshape(self._per_slab, -1)
                added = slab.ctypes.data + self.nbytes * np.arange(self._per_slab)
                self._slabs, self.addresses = [*self._slabs, slab], np.concatenate([self.addresses, added])
            slot, self._count = self._count, self._count + 1
        self.buffer(slot)[:] = template
        return slot

    def remove(self, slot: int) -> None:
        self._free.append(slot)
