"""Writes a checkpoint in the present format, which docs/checkpoints.md describes."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count, islice
from typing import IO, Any

import numpy as np

from streamrnn.checkpoint.archive import ArchiveWriter
from streamrnn.checkpoint.migrations import VERSION
from streamrnn.checkpoint.packing import packing_of
from streamrnn.runtime.layout import Buffer, Layout
from streamrnn.runtime.settings import Settings, to_json

FORMAT, TABLE, FLEET = "streamrnn checkpoint", "fields", "models."

# A fleet goes in batches, each a small share of it, so that neither saving nor loading needs much memory.
_FEWEST_BATCHES, _LARGEST_BATCH = 100, 2**21

_design_as_json = lru_cache(maxsize=32)(to_json)


class Writer:
    def __init__(self, file: IO[bytes], kind: str, notes: dict[str, Any]) -> None:
        self._file, self._kind, self._notes = file, kind, notes

    def write(
        self,
        settings: dict[str, Any],
        layout: Layout,
        state: Buffer,
        fleet: Iterable[Buffer] = (),
        size: int = 0,
    ) -> None:
        """`state` is the model's buffer or the template's. `fleet` gives `size` more, as they are needed."""
        packing = packing_of(layout)
        with self._archive(settings) as archive:
            archive.add(TABLE, np.frombuffer(packing.table, np.uint8))
            for dtype, row in packing.pack(state).items():
                archive.add(dtype, row)
            length, buffers = (
                max(min(size // _FEWEST_BATCHES, _LARGEST_BATCH // layout.nbytes), 1),
                iter(fleet),
            )
            for number in count():
                if not (batch := list(map(packing.pack, islice(buffers, length)))):
                    break
                for dtype in packing.sizes:
                    archive.add(f"{FLEET}{number}.{dtype}", np.stack([rows[dtype] for rows in batch]))
                del batch

    @contextmanager
    def _archive(self, settings: dict[str, Any]) -> Iterator[ArchiveWriter]:
        plain = {
            name: _design_as_json(value) if isinstance(value, Settings) else to_json(value)
            for name, value in settings.items()
        }
        header = {"format": FORMAT, "version": VERSION, "model": self._kind, "settings": plain}
        with zipfile.ZipFile(self._file, "w") as zipped:
            archive = ArchiveWriter(zipped, json.dumps(header | {"notes": self._notes}).encode())
            yield archive
            archive.finish()
