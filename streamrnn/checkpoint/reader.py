"""Reads a checkpoint of any version into buffers, one model at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from streamrnn.checkpoint.archive import DIGEST, HEADER, ArchiveReader, Entry
from streamrnn.checkpoint.migrations import VERSION, steps_from
from streamrnn.checkpoint.packing import (
    Fields,
    fields_of,
    packing_of,
    parse_table,
    place_fields,
    row_sizes,
)
from streamrnn.checkpoint.writer import FLEET, FORMAT, TABLE
from streamrnn.runtime.layout import Buffer, Layout
from streamrnn.runtime.settings import Settings, from_json, whole_number


@lru_cache(maxsize=32)
def _design_from(text: str, kinds: object) -> Any:
    """`kinds` keeps a part that a user has defined again from being served from here."""
    return from_json(json.loads(text))


def _setting_from(value: Any) -> Any:
    if isinstance(value, dict):
        kinds: tuple[object, ...] = tuple(Settings._kinds.values())
        return _design_from(json.dumps(value), kinds)
    return from_json(value)


class Reader:
    """`kind`, `settings` and `notes` are the header's, as the present version would have written them."""

    def __init__(self, archive: ArchiveReader, max_bytes: int) -> None:
        header = json.loads(archive.header)
        if header["format"] != FORMAT:
            raise ValueError("it is not a streamrnn checkpoint")
        self._version = whole_number("its format version", header["version"], 1)
        if self._version > VERSION:
            raise ValueError(f"its format version {self._version} is newer than {VERSION}: upgrade streamrnn")
        for step in steps_from(self._version):
            step.header(header)
        self._archive, self.max_bytes = archive, max_bytes
        self._table = archive.text(TABLE) if self._version > 1 else b""
        self.once_verified: list[Callable[[], object]] = []  # work too slow to spend on a damaged file
        self.kind, self.notes = header["model"], header["notes"]
        self.settings = {name: _setting_from(value) for name, value in header["settings"].items()}

    def fill(self, layout: Layout, buffers: Iterable[Buffer], count: int | None = None) -> None:
        """Set the state of the one model or template, or else that of each of a fleet's `count` models."""
        if self._version == VERSION and self._table == (packing := packing_of(layout)).table:
            for entries, buffer in zip(self._rows(packing.sizes, count), buffers, strict=True):
                packing.unpack(entries, buffer)
            return
        for fields, buffer in zip(self._fields(count), buffers, strict=True):
            for step in steps_from(self._version):
                step.fields(fields)
            place_fields(fields, self._version, layout, buffer)

    def _fields(self, count: int | None) -> Iterator[Fields]:
        if self._version == 1:
            return self._separate_arrays(count)
        table = parse_table(self._table)
        return (fields_of(entries, table) for entries in self._rows(row_sizes(table), count))

    def _rows(self, sizes: dict[str, int], count: int | None) -> Iterator[dict[str, Entry]]:
        """For each model, the arrays whose next values are its rows."""
        if count is None:
            yield self._checked({dtype: self._archive.open(dtype) for dtype in sizes}, sizes, ())
            return
        number = 0
        while count:
            entries = {dtype: self._archive.open(f"{FLEET}{number}.{dtype}") for dtype in sizes}
            length = max(min(entries["int64"].shape[0], count), 1)
            yield from [self._checked(entries, sizes, (length,))] * length
            count, number = count - length, number + 1

    def _checked(
        self, entries: dict[str, Entry], sizes: dict[str, int], length: tuple[int, ...]
    ) -> dict[str, Entry]:
        for dtype, entry in entries.items():
            entry.expect((*length, sizes[dtype]), np.dtype(dtype))
        self._check_size(entries)
        return entries

    def _separate_arrays(self, count: int | None) -> Iterator[Fields]:
        """Version 1 has an array for each field, and in a fleet another with the keys as its first axis."""
        names = [name for name in self._archive.names if name not in (HEADER, DIGEST)]
        own = [name for name in names if name.startswith(FLEET) == (count is not None)]
        entries = {name.removeprefix(FLEET): self._archive.open(name) for name in own}
        self._check_size(entries)
        if count is None:
            yield {name: entry.read() for name, entry in entries.items()}
            return
        for entry in entries.values():
            entry.expect((count, *entry.shape[1:]), entry.dtype)
        for _ in range(count):
            yield {name: entry.read(entry.shape[1:]) for name, entry in entries.items()}

    def _check_size(self, entries: dict[str, Entry]) -> None:
        if (nbytes := sum(entry.nbytes for entry in entries.values())) > self.max_bytes:
            raise ValueError(f"its arrays take {nbytes:,} bytes, and max_bytes is {self.max_bytes:,}")
