"""--interval: one row for each tick that has any, and how many ticks lie between them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.models.base.arguments import Floats
from streamrnn.stream.clock import DOUBTFUL_JUMP, REPLAY_ROWS

PATIENCE_SECONDS = 0.5  # For a second row in a live tick, from a sensor that is not known to send several.
CROWDED_TICKS = 16  # How long a sensor is then known to.
HUGE_JUMP = 1000  # Ticks. A file's rows from before such a jump, just after it, show that it was false.


class Averager:
    """Averages the rows of a key that follow each other within one tick."""

    def __init__(
        self, columns: Columns, interval: float, wraps: Sequence[float | None], *, live: bool
    ) -> None:
        self._columns, self._interval, self._live = columns, interval, live
        self._turns = np.array([*wraps, *[None] * (len(columns.numeric) - len(wraps))], float)
        # Each open tick as one row: its means so far, under the labels and time of the row nearest to it.
        self._open = Chunk.empty(columns, timed=True)
        self._counts = np.empty((0, len(columns.numeric) + 1))  # Of each column's values, and of rows.
        self._opened = np.empty(0)  # By `Feed.waited`.
        self._phases: dict[str, float] = {}
        self._crowded: dict[str, int] = {}
        self._closed: dict[str, float] = {}
        self.merged_rows = 0
        self._has_averaged = False  # In this run or an earlier one.

    def tick_times(self, chunk: Chunk) -> Floats:
        """Ticks lie on round times, or half-way between for a key that starts there, as at half past."""
        keys, phases, position = chunk.keys(self._columns), self._phases, chunk.seconds / self._interval
        if not phases.keys() >= set(keys):
            for key, start in zip(keys, position.tolist(), strict=True):
                phases.setdefault(key, 0.5 * (abs(start % 1 - 0.5) < 1 / 6))
        phase = np.array([phases[key] for key in keys]) if self._columns.keys else phases.get("", 0.0)
        return (np.floor(position - phase + 0.5) + phase) * self._interval

    def add(self, chunk: Chunk, now: float) -> Chunk:
        """The ticks that these rows close."""
        if not len(chunk):
            return chunk
        rows = Chunk.joined([self._open, chunk])
        counts = np.vstack([self._counts, np.c_[~np.isnan(chunk.values), np.ones(len(chunk))]])
        opened = np.r_[self._opened, np.full(len(chunk), now)]
        ticks, streams = self.tick_times(rows), rows.streams(self._columns, {})
        order = np.argsort(streams, kind="stable")
        is_new_stream = np.diff(streams[order], prepend=-1) != 0
        is_start = is_new_stream | (np.diff(ticks[order], prepend=np.nan) != 0)
        starts, group = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        first = order[starts]
        self.merged_rows += len(rows) - len(starts)
        self._has_averaged |= len(rows) > len(starts)

        distance = np.abs(rows.seconds - ticks)
        if self._columns.has_classes:  # Labels have no mean, so the tick takes the nearest that there is.
            distance += self._interval * np.isnan(rows.values[:, 0])
        nearest = order[np.lexsort([distance[order], group])[starts]]
        means = self._means(rows.values[order], counts[order, :-1], starts, group)
        merged, counts = replace(rows[nearest], values=means), np.add.reduceat(counts[order], starts)
        is_open = np.r_[is_new_stream[starts][1:], True]
        if not self._live:  # A file is in order of time, so any key's later row closes a tick.
            is_open &= ticks[first] + self._interval / 2 >= chunk.seconds[-1]
        by_age = np.argsort(first)
        self._open, self._counts, self._opened = merged[by_age], counts[by_age], opened[first][by_age]
        return self._close(~is_open[by_age])

    def due(self, now: float) -> Chunk:
        """The open ticks of a live feed that have waited long enough."""
        age = now - self._opened
        is_due = age >= self._interval
        if len(waiting := np.flatnonzero(~is_due & (age >= PATIENCE_SECONDS) & (self._counts[:, -1] == 1))):
            rows = self._open[waiting]
            ticks = zip(rows.keys(self._columns), self.tick_times(rows).tolist(), strict=True)
            is_due[waiting] = [key not in self._crowded and self._closed.get(key) != t for key, t in ticks]
        return self._close(is_due)

    def rest(self) -> Chunk:
        return self._close(np.ones(len(self._open), bool))

    @property
    def may_be_half_full(self) -> bool:
        return self._has_averaged and len(self._open) > 0

    def open_keys(self) -> set[str]:
        return set(self._open.keys(self._columns))

    def _close(self, chosen: Any) -> Chunk:
        closed, sizes = self._open[chosen], self._counts[chosen, -1]
        self._open, self._counts, self._opened = (
            self._open[~chosen],
            self._counts[~chosen],
            self._opened[~chosen],
        )
        assert closed.times is not None
        closed.times[:, 0] = self.tick_times(closed)
        if self._live:
            for key, time, size in zip(
                closed.keys(self._columns), closed.seconds.tolist(), sizes, strict=True
            ):
                left = (
                    CROWDED_TICKS
                    if size > 1 or self._closed.get(key) == time
                    else self._crowded.pop(key, 0) - 1
                )
                self._closed[key] = time
                if left > 0:
                    self._crowded[key] = left
        return closed

    def _means(self, values: Floats, counts: Floats, starts: Any, group: Any) -> Floats:
        """Measured from each group's greatest, so that one value stays exact and angles go the short way."""
        if len(starts) == len(values):
            return values
        origin = np.fmax.reduceat(values, starts)
        with np.errstate(all="ignore"):
            apart = values - origin[group]
            wraps = ~np.isnan(self._turns)
            apart = np.where(wraps, (apart + self._turns / 2) % self._turns - self._turns / 2, apart)
            sums = np.add.reduceat(np.where(counts > 0, apart * counts, 0), starts)
            means: Floats = origin + sums / np.add.reduceat(counts, starts)
            return np.where(wraps & (sums != 0), means % self._turns, means)

    def saved(self) -> dict[str, Any]:
        """A file's open ticks are read again, but a live feed's would be lost."""
        tables = [self._open.labels, self._open.values, self._open.times, self._counts]
        held = [np.asarray(table).tolist() for table in tables] if self._live and len(self._open) else None
        return {
            "phases": self._phases,
            "crowded": self._crowded,
            "open": held,
            "averages": self._has_averaged,
        }

    def resume(self, saved: dict[str, Any]) -> None:
        self._phases, self._crowded, self._has_averaged = saved["phases"], saved["crowded"], saved["averages"]
        if saved["open"] and len(saved["open"][0][0]) == self._open.labels.shape[1]:
            labels, values, times, counts = saved["open"]
            self._open = Chunk(np.array(labels, object), np.array(values, float), np.array(times))
            self._counts, self._opened = np.array(counts), np.zeros(len(counts))


class Latest:
    """Each key's latest tick. Like a model's clock, it lets no impossible time make the later ones late."""

    def __init__(self, columns: Columns, interval: float, saved: dict[str, list[Any]] | None = None) -> None:
        self._columns, self._interval = columns, interval
        # The latest tick's time, that before its last jump, rows since the jump, and late rows in a run.
        self.marks = saved or {}

    def with_gaps(self, chunk: Chunk) -> tuple[Chunk, dict[str, list[Any]]]:
        """Also the marks as they will be once these rows are learned."""
        gaps, marks, interval = [], dict[str, list[Any]](), self._interval
        if not self._columns.keys and (last := self.marks.get("")):  # The usual case needs no loop.
            steps = np.round(np.diff(chunk.seconds, prepend=last[0]) / interval)
            if 1 <= steps.min() <= steps.max() <= DOUBTFUL_JUMP:
                marks[""] = [chunk.seconds.item(-1), last[1], last[2] + len(chunk), 0]
                return replace(chunk, gaps=steps.astype(np.intp)), marks
        for key, time in zip(chunk.keys(self._columns), chunk.seconds.tolist(), strict=True):
            if (mark := marks.get(key)) is None:
                mark = marks[key] = list(self.marks.get(key) or [time - interval, None, 0, 0])
            gap = round((time - mark[0]) / interval)
            if gap > DOUBTFUL_JUMP:
                mark[1:3] = mark[0], 0
            elif gap < 0 and self._undoes_jump(mark, time):
                gap, mark[1] = round((time - mark[1]) / interval), None
            elif gap < -REPLAY_ROWS and mark[3] >= REPLAY_ROWS:  # The clock has been set back for good.
                gap, mark[1] = 1, None
            if gap > 0:
                mark[0], mark[2], mark[3] = time, mark[2] + 1, 0
            else:
                mark[3] += 1
            gaps.append(gap)
        return replace(chunk, gaps=np.array(gaps, np.intp).clip(0)), marks

    def are_new(self, keys: Sequence[str], times: Floats) -> list[bool]:
        """Which rows of a file no earlier run has learned."""
        unknown = [-math.inf, None, 0, 0]
        return [
            time > (mark := self.marks.get(key, unknown))[0] or self._undoes_jump(mark, time, HUGE_JUMP)
            for key, time in zip(keys, times.tolist(), strict=True)
        ]

    def _undoes_jump(self, mark: list[Any], time: float, least: float = 0) -> bool:
        latest, before, rows_since, _ = mark
        if before is None or rows_since > DOUBTFUL_JUMP:
            return False
        return bool(before < time < (before + latest) / 2 and latest - before > least * self._interval)
