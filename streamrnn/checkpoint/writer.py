"""Writes a checkpoint in the present format, which docs/checkpoints.md describes."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import IO, Any

import numpy as np

from streamrnn.checkpoint.archive import ArchiveWriter
from streamrnn.checkpoint.migrations import VERSION
from streamrnn.checkpoint.packing import Rows, packing_of
from streamrnn.runtime.layout import Buffer, Layout
from streamrnn.runtime.settings import Settings, to_json

FORMAT, TABLE, FLEET = "streamrnn checkpoint", "fields", "models."

# A fleet goes in batches, each a small share of it, so that saving needs little memory.
_FEWEST_BATCHES, _LARGEST_BATCH = 100, 2**21

_design_as_json = lru_cache(maxsize=32)(to_json)


def _add_batch(archive: ArchiveWriter, prefix: str, batch: list[Rows]) -> None:
    for dtype in batch[0]:
        archive.add(prefix + dtype, np.stack([rows[dtype] for rows in batch]))


class Writer:
    def __init__(self, file: IO[bytes], kind: str, notes: dict[str, Any]) -> None:
        self._file, self._kind, self._notes = file, kind, notes

    def write(
        self, settings: dict[str, Any], layout: Layout, states: Iterator[Buffer], n_keys: int = 0
    ) -> None:
        """`states` gives the model's, or a template's and then each key's. None is held once it is packed."""
        packing = packing_of(layout)
        models = map(packing.pack, states)
        with self._archive(settings) as archive:
            archive.add(TABLE, np.frombuffer(packing.table, np.uint8))
            for dtype, row in next(models).items():
                archive.add(dtype, row)
            length = max(min(n_keys // _FEWEST_BATCHES, _LARGEST_BATCH // layout.nbytes), 1)
            for number in range(-(-n_keys // length)):
                _add_batch(archive, f"{FLEET}{number}.", list(islice(models, length)))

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
