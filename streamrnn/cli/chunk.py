"""A batch of rows on its way from the input to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.cli.columns import Columns
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.streams import Indices, fleet_keys, number_streams

NEW, REPLAYED = 0, 1


@dataclass(frozen=True)
class Chunk:
    labels: NDArray[Any]  # Text: a column for each of `Columns.labels`, then the class if there is one.
    values: Floats  # A column for each of `Columns.numeric`; NaN is missing.
    times: Floats | None = None  # With --interval: Unix seconds, and how far the zone is ahead of UTC.
    # With --interval: how many rows went into this one that are new, and that an earlier run has answered.
    origins: Indices | None = None
    future: Floats | None = None  # With --known: those columns at each of the coming ticks.
    gaps: Indices | None = None  # With --interval: ticks since the key's last row, or 0 if this one is late.
    follows_outage: NDArray[np.bool_] | None = None  # The service was not running for some of that gap.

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
        timing = (np.empty((0, 2)), np.empty((0, 2), np.intp)) if timed else (None, None)
        return Chunk(labels, np.empty((0, len(columns.numeric))), *timing)

    def saved(self) -> dict[str, Any] | None:
        """For a checkpoint's notes. The rows must have times."""
        names = ("labels", "values", "times", "origins")
        return {name: getattr(self, name).tolist() for name in names} if len(self) else None

    @staticmethod
    def restored(saved: dict[str, Any] | None, columns: Columns) -> "Chunk":
        if not saved:
            return Chunk.empty(columns, timed=True)
        labels = saved["labels"]
        if (n_times := len(labels[0]) - len(columns.keys) - columns.has_classes) != len(columns.times):
            blanks = [""] * (len(columns.times) - 1)  # This run has other --time columns.
            labels = [[" ".join(row[:n_times]), *blanks, *row[n_times:]] for row in labels]
        values, times = np.array(saved["values"], float), np.array(saved["times"], float)
        return Chunk(np.array(labels, object), values, times, np.array(saved["origins"], np.intp))

    @property
    def seconds(self) -> Floats:
        assert self.times is not None
        return self.times[:, 0]

    @property
    def new_rows(self) -> Indices:
        """For each row, how many that this run has read went into it."""
        return np.ones(len(self), np.intp) if self.origins is None else self.origins[:, NEW]

    @property
    def is_replayed(self) -> NDArray[np.bool_]:
        """Whether an earlier run has answered it, and no row has been added since."""
        if self.origins is None:
            return np.zeros(len(self), bool)
        is_replayed: NDArray[np.bool_] = (self.origins[:, NEW] == 0) & (self.origins[:, REPLAYED] > 0)
        return is_replayed

    @property
    def ends_outage(self) -> NDArray[np.bool_]:
        if self.follows_outage is None or self.gaps is None:
            return np.zeros(len(self), bool)
        return self.follows_outage & (self.gaps > 1)

    def by_time(self) -> "Chunk":
        return self[np.argsort(self.seconds, kind="stable")]

    def has_reading(self, columns: Columns) -> NDArray[np.bool_]:
        return np.isfinite(self.values[:, : len(columns.targets)]).sum(axis=1) > 0  # type: ignore[no-any-return]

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
