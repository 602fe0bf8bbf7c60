"""Lists the rows of a run by model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrnn.runtime.streams import stream_entries

Words = NDArray[np.int64]


class Streams(NamedTuple):
    """Stream i has the model in `slots[i]`, and the rows `order[edges[i] : edges[i + 1]]`."""

    slots: Words
    edges: Words
    order: Words


class Grouper:
    """Keeps its memory between runs, as fresh pages cost more than the sorting, while other cores wait."""

    def __init__(self) -> None:
        self._counts, self._order = np.zeros((2, 0), np.int64)

    def streams(self, slots: Words, positions: Words, start: int, stop: int, n_slots: int) -> Streams:
        """Row t is for `slots[positions[t]]`, which is below `n_slots`. Valid until the next call."""
        if len(self._counts) < n_slots:
            self._counts = np.zeros(n_slots, np.int64)
        if len(self._order) < stop - start:
            self._order = np.empty(stop - start, np.int64)
        found, edges = np.empty((2, min(len(slots), stop - start) + 1), np.int64)
        arrays = slots, positions, self._counts, self._order, found, edges
        count = stream_entries().group(start, stop, *(array.ctypes.data for array in arrays))
        return Streams(found[:count], edges[: count + 1], self._order)
