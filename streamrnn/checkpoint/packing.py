"""Moves a model's state between its buffer and one row for each dtype, which has no padding or scratch."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrnn.checkpoint.archive import Entry
from streamrnn.runtime.layout import Buffer, Layout, Place
from streamrnn.runtime.settings import whole_number

_WINDOW = (
    2**14
)  # words that are loaded at a time, as fresh memory for a whole row costs more than the copying

Rows = Mapping[str, NDArray[Any]]
"""By the name of a dtype: the values of all the fields that have it, one after another."""
Fields = dict[str, NDArray[Any]]
"""One model's state, by the names of its fields."""


class StoredField(NamedTuple):
    """A line of a file's table of fields, with which any later release can take its rows apart."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    square: int  # if not zero, only the squares of this size on or below the diagonal are stored

    @property
    def size(self) -> int:
        return self.shape[0] * (self.shape[0] + self.square) // 2 if self.square else math.prod(self.shape)

    def is_stored(self) -> NDArray[np.bool_]:
        if not self.square:
            return np.ones(self.shape, bool)
        squares = np.arange(self.shape[0]) // self.square
        return squares[:, None] >= squares


def parse_table(text: bytes) -> list[StoredField]:
    return [
        StoredField(
            name, dtype, tuple(whole_number(name, size, 0) for size in shape), whole_number(name, square, 0)
        )
        for name, dtype, shape, square in json.loads(text)
    ]


def row_sizes(table: Sequence[StoredField]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for field in table:
        sizes[field.dtype] = sizes.get(field.dtype, 0) + field.size
    return sizes


def fields_of(entries: Mapping[str, Entry], table: Sequence[StoredField]) -> Fields:
    """Read the next model's fields."""
    fields = {field.name: np.zeros(field.shape, field.dtype) for field in table}
    for field in table:
        fields[field.name][field.is_stored()] = entries[field.dtype].read((field.size,))
    return fields


class Packing:
    """All that depends on the layout alone, so that a model takes no loop over its fields."""

    def __init__(self, layout: Layout) -> None:
        places = sorted(layout.saved.values(), key=lambda place: place.offset)
        table = [StoredField(at.name, at.dtype.name, at.shape, at.field.square) for at in places]
        self.table, self.sizes = json.dumps(table, separators=(",", ":")).encode(), row_sizes(table)
        # Which words of a buffer are stored, when it is viewed as each dtype.
        self._masks = {
            dtype: np.zeros(layout.nbytes // np.dtype(dtype).itemsize, bool) for dtype in self.sizes
        }
        for place, field in zip(places, table, strict=True):
            offset, *strides = (step // place.dtype.itemsize for step in (place.offset, *place.strides))
            if field.size:
                np.ndarray(place.shape, bool, self._masks[field.dtype], offset, strides)[...] = (
                    field.is_stored()
                )
        self._windows = [
            (dtype, window, count)
            for dtype, mask in self._masks.items()
            for start in range(0, len(mask), _WINDOW)
            if (count := int(np.count_nonzero(mask[window := slice(start, start + _WINDOW)])))
        ]
        self._integers = [place for place in places if place.dtype.kind == "i"]
        self._most = np.repeat(
            [at.most for at in self._integers], [math.prod(at.shape) for at in self._integers]
        )

    def pack(self, buffer: Buffer) -> Rows:
        return {dtype: buffer.view(dtype)[mask] for dtype, mask in self._masks.items()}

    def unpack(self, entries: Mapping[str, Entry], buffer: Buffer) -> None:
        """Read the next model's state into this buffer."""
        for dtype, window, count in self._windows:
            buffer.view(dtype)[window][self._masks[dtype][window]] = entries[dtype].read((count,))
        integers = buffer.view(np.int64)[self._masks["int64"]]
        if ((integers < 0) | (integers > self._most)).any():
            for place in self._integers:
                place.checked(place.view(buffer))


packing_of = lru_cache(maxsize=32)(Packing)


def place_fields(fields: Fields, version: int, layout: Layout, buffer: Buffer) -> None:
    """The way in for an older file, whose fields are not laid out as today's."""
    if extra := fields.keys() - layout.saved.keys():
        raise ValueError(f"it has the field {min(extra)!r}, which its settings do not call for")
    for name, place in layout.saved.items():
        if name in fields:
            place.view(buffer)[...] = _checked(place, fields[name])
        elif version < place.field.since:
            place.view(buffer)[...] = place.field.initial
        else:
            raise ValueError(f"it lacks the field {name!r}")


def _checked(place: Place, values: NDArray[Any]) -> NDArray[Any]:
    if (values.shape, values.dtype) != (place.shape, place.dtype):
        raise ValueError(
            f"{place.name} is {values.dtype} with shape {values.shape}, which its settings do not give"
        )
    return place.checked(values)
