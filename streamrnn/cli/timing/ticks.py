"""--interval: one row for each tick that has any."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.timing.grid import Grid
from streamrnn.models.base.arguments import Floats

SECOND_ROW_WAIT_SECONDS = (
    0.5  # For a second row in a live tick, from a sensor that is not known to send several.
)
MULTI_ROW_TICKS = 16  # How long a sensor is then known to.
_TIE = 1e-9  # Of a tick. Between rows as near as each other, that with a reading gives the labels.


@dataclass(frozen=True)
class OpenTicks:
    """Running sums, added to in the rows' order, so that a mean is the same wherever a chunk ends."""

    rows: Chunk  # The labels of the nearest row, each column's first value, and the tick's time.
    sums: Floats  # Of the differences from those values, so that one stays exact and angles go the short way.
    counts: Floats  # Of each column's values, and then of rows.
    distances: Floats  # Of the nearest row.
    opened: Floats  # By `Feed.waited`.

    def __getitem__(self, chosen: Any) -> "OpenTicks":
        return OpenTicks(*(table[chosen] for table in vars(self).values()))

    def followed_by(self, other: "OpenTicks") -> "OpenTicks":
        rows, *tables = zip(vars(self).values(), vars(other).values(), strict=True)
        return OpenTicks(Chunk.joined(rows), *map(np.concatenate, tables))


class Averager:
    """Averages a key's rows within one tick. On a live feed, only those that follow each other.

    A target that `holds` takes its last value in place of the mean, as that is what the next ticks repeat.
    """

    def __init__(
        self, columns: Columns, interval: float, wraps: Sequence[float | None], *, live: bool, holds: bool
    ) -> None:
        self._columns, self._interval, self._live = columns, interval, live
        self._turns = np.array([*wraps, *[None] * (len(columns.numeric) - len(wraps))], float)
        self._n_held = len(columns.targets) * holds
        self.grid = Grid(columns, interval)
        self._open = self._each_alone(Chunk.empty(columns, timed=True), np.empty(0), 0.0)
        self._multi_row: dict[str, int] = {}
        self._closed: dict[str, float] = {}

    @property
    def waiting(self) -> Chunk:
        return self._open.rows

    def add(self, chunk: Chunk, now: float) -> Chunk:
        """The ticks that these rows close."""
        if not len(chunk):
            return chunk
        every = self._open.followed_by(self._each_alone(chunk, self.grid.assign(chunk), now))
        ticks, streams = every.rows.seconds, every.rows.streams(self._columns, {})
        order = np.lexsort([streams] if self._live else [ticks, streams])
        is_new_stream = np.diff(streams[order], prepend=-1) != 0
        is_start = is_new_stream | (np.diff(ticks[order], prepend=np.nan) != 0)
        merged, first = self._merged(every[order], is_start), order[is_start]
        if self._live:
            is_open, by_age = np.r_[is_new_stream[is_start][1:], True], np.argsort(first)
        else:  # A file is in order of time, so any key's later row closes a tick.
            is_open = ticks[first] + self._interval / 2 >= chunk.seconds[-1]
            by_age = np.lexsort([first, ticks[first]])
        self._open = merged[by_age]
        return self._close(~is_open[by_age])

    def due(self, now: float) -> Chunk:
        """The open ticks of a live feed that have waited long enough."""
        age = now - self._open.opened
        is_due, is_single = age >= self._interval, self._open.counts[:, -1] == 1
        if len(waiting := np.flatnonzero(~is_due & (age >= SECOND_ROW_WAIT_SECONDS) & is_single)):
            rows = self._open.rows[waiting]
            ticks = zip(rows.keys(self._columns), rows.seconds.tolist(), strict=True)
            is_due[waiting] = [key not in self._multi_row and self._closed.get(key) != t for key, t in ticks]
        return self._close(is_due)

    def rest(self) -> Chunk:
        return self._close(np.ones(len(self.waiting), bool))

    def saved(self, change: Callable[[Chunk], Chunk]) -> dict[str, Any]:
        """`change` is applied to the rows of the open ticks."""
        kept = self._open
        tables = [table.tolist() for table in (kept.sums, kept.counts, kept.distances)]
        held = [change(kept.rows).saved(), *tables] if len(kept.rows) else None
        return self.grid.saved() | {"crowded": self._multi_row, "sums": held}

    def resume(self, saved: dict[str, Any]) -> None:
        self.grid.resume(saved)
        self._multi_row = saved["crowded"]
        if saved.get("sums"):
            rows, sums, counts, distances = saved["sums"]
            tables = np.array(sums), np.array(counts), np.array(distances), np.zeros(len(sums))
            self._open = OpenTicks(Chunk.restored(rows, self._columns), *tables)
        elif saved.get("open"):  # Formats 2 and 3 kept the means so far.
            labels, means, times, counts = saved["open"]
            named = {"labels": labels, "values": means, "times": times, "origins": [[1, 0]] * len(means)}
            rows = Chunk.restored(named, self._columns)
            ticks = self.grid.ticks_at(rows.keys(self._columns), rows.seconds)
            self._open = replace(self._each_alone(rows, ticks, 0.0), counts=np.array(counts))

    def _each_alone(self, chunk: Chunk, ticks: Floats, now: float) -> OpenTicks:
        assert chunk.times is not None
        # Classes have no mean, so the tick takes the nearest that there is.
        penalty = self._interval * (1.0 if self._columns.has_classes else _TIE)
        distances = np.abs(chunk.seconds - ticks) + penalty * ~chunk.has_reading(self._columns)
        counts = np.column_stack([~np.isnan(chunk.values), np.ones(len(chunk))])
        rows = replace(chunk, times=np.column_stack([ticks, chunk.times[:, 1]]))
        return OpenTicks(rows, np.zeros(chunk.values.shape), counts, distances, np.full(len(chunk), now))

    def _merged(self, ticks: OpenTicks, is_start: Any) -> OpenTicks:
        if is_start.all():
            return ticks
        starts, group = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        values, has_value = ticks.rows.values, ticks.counts[:, :-1] > 0
        row_numbers = np.where(has_value, np.arange(len(values))[:, None], len(values) - 1)
        firsts = np.take_along_axis(values, np.minimum.reduceat(row_numbers, starts), 0)
        with np.errstate(all="ignore"):
            apart = values - firsts[group]
            short_way = (apart + self._turns / 2) % self._turns - self._turns / 2
            apart = np.where(np.isnan(self._turns) | (apart == 0), apart, short_way)
            terms = np.where(has_value, apart + ticks.sums, 0)
        if self._n_held:
            held = slice(self._n_held)
            lasts = np.maximum.reduceat(np.where(has_value, row_numbers, 0), starts)
            firsts[:, held], terms[:, held] = np.take_along_axis(values, lasts, 0)[:, held], 0
        sums = np.column_stack([np.bincount(group, column) for column in terms.T]).astype(float)
        nearest = np.lexsort([ticks.distances, group])[starts]
        counts = np.add.reduceat(ticks.counts, starts)
        assert ticks.rows.origins is not None
        rows = replace(
            ticks.rows[nearest],
            values=np.where(counts[:, :-1] > 0, firsts, np.nan),
            origins=np.add.reduceat(ticks.rows.origins, starts),
        )
        return OpenTicks(rows, sums, counts, ticks.distances[nearest], ticks.opened[starts])

    def _close(self, chosen: Any) -> Chunk:
        closed, self._open = self._open[chosen], self._open[~chosen]
        rows = closed.rows
        if self._live:
            sizes = closed.counts[:, -1].tolist()
            for key, time, size in zip(rows.keys(self._columns), rows.seconds.tolist(), sizes, strict=True):
                has_several = size > 1 or self._closed.get(key) == time
                if (left := MULTI_ROW_TICKS if has_several else self._multi_row.pop(key, 0) - 1) > 0:
                    self._multi_row[key] = left
                self._closed[key] = time
        with np.errstate(all="ignore"):
            means = rows.values + closed.sums / closed.counts[:, :-1]
            means = np.where(np.isnan(self._turns), means, means % self._turns)
        return replace(rows, values=np.where(closed.sums == 0, rows.values, means))
