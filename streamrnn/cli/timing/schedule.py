"""The stages between the rows as they were read and the rows that the model gets."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import NEW, REPLAYED, Chunk
from streamrnn.cli.jobs import Job, Watch
from streamrnn.cli.messages import Repeated, quoted
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.timing.clocks import Clocks
from streamrnn.cli.timing.outage import with_outage
from streamrnn.cli.timing.plan import Lookahead, is_plan
from streamrnn.cli.timing.silence import Silences
from streamrnn.cli.timing.ticks import Averager


class Schedule:
    """Without --interval each row is a tick, and only --known holds any back."""

    def __init__(self, job: Job, counts: Counts) -> None:
        self._columns, self._interval, self._counts = job.columns, job.interval, counts
        self._lookahead = Lookahead(job.columns, job.lead, job.interval) if job.columns.known else None

    def add(self, chunk: Chunk, waited: float) -> Chunk:
        return self._onward(chunk)

    def due(self, waited: float) -> Chunk:
        """What a live feed has waited long enough for."""
        return Chunk.empty(self._columns, timed=False)

    def rest(self) -> Chunk:
        return self._onward(Chunk.empty(self._columns, timed=False), is_last=True)

    def saved(self, *, as_replayed: bool = False) -> dict[str, Any] | None:
        """`as_replayed` is for a snapshot, whose waiting rows will have been answered when it is used."""
        return None

    def waiting_keys(self) -> list[str]:
        """Those of the rows that came with the checkpoint, which may have no model yet."""
        return []

    def count_waiting(self) -> None:
        """When the run ends."""
        self._counts.plan = len(self._lookahead.held) if self._lookahead else 0

    def _onward(self, chunk: Chunk, *, is_last: bool = False) -> Chunk:
        if self._lookahead and (len(chunk) or is_last):
            chunk = self._lookahead.add(chunk, is_last=is_last)
        return self._counted(chunk) if len(chunk) else chunk

    def _counted(self, chunk: Chunk) -> Chunk:
        self._counts.learned += len(chunk)
        return chunk


class TimedSchedule(Schedule):
    def __init__(
        self, job: Job, counts: Counts, saved: dict[str, Any] | None, *, live: bool, notices_silence: bool
    ) -> None:
        super().__init__(job, counts)
        self._averager = Averager(
            job.columns, job.interval, job.wraps, live=live, holds="--hold" in job.settings
        )
        self._clocks = Clocks(job.columns, job.interval)
        self._silences = Silences(job.columns, job.interval, saved or {}) if notices_silence else None
        self._late, self._saves_held_rows = Repeated(), not live
        self._outage: dict[str, float] = saved.get("outage", {}) if saved else {}
        if saved:
            self._averager.resume(saved)
            self._clocks.resume(saved)
            if self._lookahead and saved.get("held"):
                self._lookahead.held = Chunk.restored(saved["held"], job.columns)
            counts.read += int(self._waiting().new_rows.sum())
            if saved.get("is_daily_copy") and isinstance(job, Watch) and not counts.passed_over:
                waiting = zip(self.waiting_keys(), self._waiting().seconds.tolist(), strict=True)
                self._outage = {} if self._silences else self._clocks.latest() | dict(waiting)

    def add(self, chunk: Chunk, waited: float) -> Chunk:
        return self._onward(self._averager.add(chunk, waited))

    def due(self, waited: float) -> Chunk:
        ticks = self._onward(self._averager.due(waited))
        if not self._silences:
            return ticks
        empty = self._silences.rows(self._clocks.latest(), self._averager.waiting, self._averager.grid)
        parts = [part for part in (ticks, self._onward(empty)) if len(part)]
        return Chunk.joined(parts) if parts else ticks

    def rest(self) -> Chunk:
        self._saves_held_rows = False  # Only a plan will be left, and a later run may have another.
        return self._onward(self._averager.rest(), is_last=True)

    def saved(self, *, as_replayed: bool = False) -> dict[str, Any] | None:
        def carried_over(ticks: Chunk) -> Chunk:
            """The next run counts a tick as one row."""
            is_new = (ticks.new_rows > 0) & (not as_replayed)
            return replace(ticks, origins=np.column_stack([is_new, ~is_new]).astype(np.intp))

        saved = self._averager.saved(carried_over) | {"clocks": self._clocks.saved(), "outage": self._outage}
        if self._lookahead and self._saves_held_rows:
            saved["held"] = carried_over(self._lookahead.held).saved()
        return saved | ({"pauses": self._silences.pauses} if self._silences else {})

    def waiting_keys(self) -> list[str]:
        return self._waiting().keys(self._columns)

    def count_waiting(self) -> None:
        waiting = self._waiting()
        in_plan = is_plan(waiting, self._columns) if self._lookahead else np.zeros(len(waiting), bool)
        self._counts.plan = int(waiting.new_rows[in_plan].sum())
        self._counts.waiting = int(waiting.new_rows[~in_plan].sum())

    def _waiting(self) -> Chunk:
        return Chunk.joined([*([self._lookahead.held] if self._lookahead else []), self._averager.waiting])

    def _counted(self, chunk: Chunk) -> Chunk:
        """Of a tick's rows the first is learned or late, and the others are merged with it."""
        chunk, counts = self._clocks.with_gaps(chunk), self._counts
        assert chunk.gaps is not None and chunk.origins is not None
        is_first = (chunk.origins[:, NEW] > 0) & (chunk.origins[:, REPLAYED] == 0)
        late = chunk[is_first & (chunk.gaps == 0)]
        counts.merged += int(chunk.new_rows.sum() - is_first.sum())
        counts.learned += int(is_first.sum()) - len(late)
        counts.late += len(late)
        counts.empty_ticks += int((chunk.gaps[is_first] - 1).clip(0).sum())
        for text in late.time_texts(self._columns):
            self._late.warn(f"the row at {quoted(text)} is late", "its tick has passed, so it is not learned")
        if self._outage:
            chunk = with_outage(chunk, self._columns, self._outage)
        return self._silences.with_outages(chunk) if self._silences else chunk
