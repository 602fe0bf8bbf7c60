"""A batch of rows on its way from the input to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.cli.columns import Columns
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.streams import Indices, fleet_keys, number_streams


@dataclass(frozen=True)
class Chunk:
    labels: NDArray[Any]  # Text: a column for each of `Columns.labels`, then the class if there is one.
    values: Floats  # A column for each of `Columns.numeric`; NaN is missing.
    times: Floats | None = None  # With --interval: Unix seconds, and how far the zone is ahead of UTC.
    future: Floats | None = None  # With --known: those columns at each of the coming ticks.
    gaps: Indices | None = None  # With --interval: ticks since the key's last row, or 0 if this one is late.

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Chunk":
        return Chunk(**{name: table[rows] for name, table in vars(self).items() if table is not None})

    @staticmethod
    def joined(chunks: Sequence["Chunk"]) -> "Chunk":
        names = [name for name, table in vars(chunks[0]).items() if table is not None]
        return Chunk(**{name: np.concatenate([getattr(each, name) for each in chunks]) for name in names})

    @staticmethod
    def empty(columns: Columns, *, timed: bool) -> "Chunk":
        labels = np.empty((0, len(columns.labels) + columns.has_classes), object)
        return Chunk(labels, np.empty((0, len(columns.numeric))), np.empty((0, 2)) if timed else None)

    @property
    def seconds(self) -> Floats:
        assert self.times is not None
        return self.times[:, 0]

    def keys(self, columns: Columns) -> list[str]:
        """Each row's key. Without --key they are all the empty text."""
        if not columns.keys:
            return [""] * len(self)
        return fleet_keys(self.labels[:, len(columns.times) : len(columns.labels)].T.tolist())

    def streams(self, columns: Columns, numbers: dict[str, int]) -> Indices:
        """Each row's key as a number. New keys are added to `numbers`."""
        if not columns.keys:
            return np.full(len(self), numbers.setdefault("", 0), np.intp)
        return number_streams(self.keys(columns), numbers)

    def time_texts(self, columns: Columns) -> list[str]:
        return list(map(" ".join, self.labels[:, : len(columns.times)].tolist()))

    def spread(self, longest_gap: int) -> tuple[Indices, NDArray[np.bool_]]:
        """For each tick that passes, the row that ends its gap, and whether it is that row's own tick."""
        if self.gaps is None:
            return np.arange(len(self)), np.ones(len(self), bool)
        rows = np.repeat(np.arange(len(self)), self.gaps.clip(max=longest_gap))
        return rows, np.diff(rows, append=-1) != 0
