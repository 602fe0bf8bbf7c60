"""The stages between the rows as they were read and the rows that the model gets."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs import Job
from streamrnn.cli.messages import Repeated, counted, quoted
from streamrnn.cli.timing.parsing import as_time_text
from streamrnn.cli.timing.plan import Lookahead
from streamrnn.cli.timing.ticks import Averager, Latest
from streamrnn.tables.streams import key_cells


class Schedule:
    """With neither --interval nor --known, rows pass straight through."""

    def __init__(self, job: Job, saved: dict[str, Any] | None, *, live: bool) -> None:
        self._columns, self._interval = job.columns, job.interval
        self._averager = Averager(job.columns, job.interval, job.wraps, live=live) if job.interval else None
        self._lookahead = Lookahead(job.columns, job.lead, job.interval) if job.columns.known else None
        self._latest = Latest(job.columns, job.interval, saved and saved["latest"])
        self._marks: dict[str, list[Any]] = {}
        self._late = Repeated()
        self._empty_ticks = 0
        self._zone = 0.0  # The latest row's lead on UTC.
        if self._averager and saved:
            self._averager.resume(saved)

    def saved(self) -> dict[str, Any] | None:
        return self._averager.saved() | {"latest": self._latest.marks} if self._averager else None

    def are_new(self, chunk: Chunk) -> Any:
        assert self._averager
        return np.array(
            self._latest.are_new(chunk.keys(self._columns), self._averager.tick_times(chunk)), bool
        )

    def has_latest(self, chunk: Chunk) -> bool:
        """Whether any row is in its key's latest tick."""
        assert self._averager
        ticks = zip(chunk.keys(self._columns), self._averager.tick_times(chunk).tolist(), strict=True)
        return any(key in self._latest.marks and self._latest.marks[key][0] == time for key, time in ticks)

    @property
    def may_be_half_full(self) -> bool:
        return bool(self._averager and self._averager.may_be_half_full)

    def add(self, chunk: Chunk, waited: float) -> Chunk:
        return self._onward(self._averager.add(chunk, waited) if self._averager else chunk)

    def due(self, waited: float) -> Chunk:
        return self._onward(self._averager.due(waited) if self._averager else self._nothing())

    def rest(self) -> Chunk:
        return self._onward(self._averager.rest() if self._averager else self._nothing(), is_last=True)

    def silences(self) -> Chunk:
        """A row with no reading, one tick ago, for each key that has sent nothing for two ticks."""
        assert self._averager
        then, heard = time.time() - self._interval, self._averager.open_keys()
        marks = self._latest.marks.items()
        quiet = [key for key, mark in marks if mark[0] + self._interval <= then and key not in heard]
        if not quiet:
            return self._nothing()
        labels = [[as_time_text(then), *key_cells(key, len(self._columns.keys))] for key in quiet]
        values = np.full((len(quiet), len(self._columns.numeric)), np.nan)
        rows = Chunk(np.array(labels, object), values, np.tile([then, 0.0], (len(quiet), 1)))
        return self._onward(
            replace(rows, times=np.c_[self._averager.tick_times(rows), [self._zone] * len(quiet)])
        )

    def note_learned(self, chunk: Chunk) -> None:
        if self._averager:  # A full fleet may have left some keys out.
            self._latest.marks.update({key: self._marks[key] for key in chunk.keys(self._columns)})
        self._zone = self._zone if chunk.times is None else chunk.times[-1, 1]
        self._empty_ticks += 0 if chunk.gaps is None else int((chunk.gaps - 1).clip(0).sum())
        for text in [] if chunk.gaps is None else chunk[chunk.gaps == 0].time_texts(self._columns):
            self._late.warn(f"the row at {quoted(text)} is late", "its tick has passed, so it is not learned")

    def counts(self) -> list[str]:
        """For the summary."""
        counts = {
            ("row", "averaged with others"): self._averager.merged_rows if self._averager else 0,
            ("row", "late"): self._late.count,
            ("row", "of plan"): len(self._lookahead.held) if self._lookahead else 0,
            ("tick", "with no row"): self._empty_ticks,
        }
        return [f"{counted(count, unit)} {what}" for (unit, what), count in counts.items() if count]

    def _onward(self, chunk: Chunk, *, is_last: bool = False) -> Chunk:
        if self._lookahead and (len(chunk) or is_last):
            chunk = self._lookahead.add(chunk, is_last=is_last)
        if self._averager and len(chunk):
            chunk, self._marks = self._latest.with_gaps(chunk)
        return chunk

    def _nothing(self) -> Chunk:
        return Chunk.empty(self._columns, timed=bool(self._interval))
