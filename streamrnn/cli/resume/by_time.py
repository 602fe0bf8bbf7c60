"""Resuming with --interval, so that the output is that of one run over all the rows.

One run would sort a later file's rows in among those before it. So a run over a file leaves a snapshot of the
model from before its last rows. The next goes back to that, and learns those rows again beside its new ones.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import Feed
from streamrnn.cli.jobs import Job
from streamrnn.cli.messages import counted, say, warn
from streamrnn.cli.report.counts import Counts
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.history import Comparison, History
from streamrnn.cli.resume.place import Place
from streamrnn.cli.resume.resumption import Resumption
from streamrnn.cli.timing.order import SortedRows

RECENT_ROWS, RECENT_CELLS = 2048, 500_000  # After the snapshot. Each resumed run learns them again.


class ByTime(Resumption):
    def __init__(self, job: Job, feed: Feed, checkpoint: Checkpoint | None, counts: Counts) -> None:
        super().__init__(job, feed, checkpoint, counts)
        self._history = History(job.columns, job.interval, checkpoint.notes if checkpoint else {})
        self._last_line: dict[str, Any] | None = None  # If it has no line end.
        self._is_after_snapshot = False
        self._last_readings: dict[str, float] = {}  # With --known, times by key.
        self._last_blanks: dict[str, float] = {}

    def find_new_rows(self, chunks: Iterator[Chunk], stack: ExitStack, *, freeze: bool) -> None:
        history, checkpoint, counts = self._history, self._checkpoint, self._counts
        if self._feed.live:
            history.forget_values()
            self._chunks = chunks
            return
        is_changed = self._drop_half_written_row()
        comparison = Comparison(history, self._job.columns)
        rows = SortedRows(comparison.plainly_new(self._noting_ends(chunks)), self._feed)
        self._sorted = stack.enter_context(closing(rows))
        matches = comparison.matches()
        self._held_back = matches.new
        counts.passed_over, counts.left_out = matches.passed_over, matches.unproven
        counts.read += matches.passed_over + matches.unproven
        self._has_work = bool(is_changed or rows.count or len(matches.new) or len(history.to_replay))
        self.replays |= bool(matches.passed_over or len(history.to_replay))
        self.tell_of(matches.passed_over)
        if matches.unproven:
            warn(
                f"{counted(matches.unproven, 'row')} left out: rows of those times have been learned, too "
                f"long before the last at {self.last_time()} to tell whether these are the same"
            )
        if checkpoint and self._has_work:
            history.remove(matches.mended)
            if checkpoint.go_to_snapshot(freeze=freeze):
                history.rewind()
                self.place = Place(checkpoint.notes)
                self.replays = checkpoint.output_follows_snapshot
                self.rewound = True
            history.forget_values()

    def rows(self, *, from_first_new: bool) -> Iterator[Chunk | None]:
        to_replay = self._history.to_replay
        if self._feed.live:
            yield to_replay
            yield from self._chunks
            return
        if not self._has_work:
            return
        extra = Chunk.joined([to_replay, self._held_back]).by_time()
        left, plan_start = self._sorted.count + len(extra), self._plan_start(extra)
        most = RECENT_CELLS // len(self._job.columns.names)
        for chunk in _merged(self._sorted, extra):
            if self._checkpoint and not self._is_after_snapshot:
                rows_left, left = left - np.arange(len(chunk)), left - len(chunk)
                is_due = (rows_left <= most) & ((rows_left <= RECENT_ROWS) | (chunk.seconds > plan_start))
                if from_first_new:
                    is_due &= chunk.new_rows.cumsum() > 0
                    from_first_new = not chunk.new_rows.any()
                if is_due.any():
                    yield chunk[~is_due]
                    yield None
                    chunk, self._is_after_snapshot = chunk[is_due], True
            yield chunk
        self._history.is_complete = True

    def note_taken(self, chunk: Chunk) -> None:
        if self._feed.live and self._job.columns.known:  # A file may yet bring the readings of a plan.
            chunk = chunk[chunk.has_reading(self._job.columns) | chunk.is_replayed]
        if self._checkpoint:
            self._history.note(chunk, is_recent=self._is_after_snapshot)

    def notes(self) -> dict[str, Any]:
        return self.place.notes() | {"rows": self._history.saved(), "last_line": self._last_line}

    def _noting_ends(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in filter(len, chunks):
            if self._feed.unfinished:
                self._last_line = {"ending": self._feed.ending, "row": chunk[-1:].saved()}
            self._note_readings(chunk)
            yield chunk

    def _note_readings(self, chunk: Chunk) -> None:
        columns = self._job.columns
        if columns.known and self._checkpoint:
            rows = zip(chunk.keys(columns), chunk.seconds.tolist(), chunk.has_reading(columns), strict=True)
            for key, time, has_reading in rows:
                latest = self._last_readings if has_reading else self._last_blanks
                latest[key] = max(time, latest.get(key, time))

    def _plan_start(self, extra: Chunk) -> float:
        """The snapshot must come before every key's plan, which a later run replaces."""
        self._note_readings(extra)
        ends = [(self._last_readings.get(key, -np.inf), blank) for key, blank in self._last_blanks.items()]
        return min((reading for reading, blank in ends if blank > reading), default=np.inf)

    def _drop_half_written_row(self) -> bool:
        line = self._checkpoint.notes.get("last_line") if self._checkpoint else None
        if not line or self._feed.written_after(line["ending"]) in b"\r\n":
            return False
        say("The previous run's last line was still being written, so it is read again.")
        self._history.remove(Chunk.restored(line["row"], self._job.columns))
        return True


def _merged(chunks: Iterable[Chunk], earlier: Chunk) -> Iterator[Chunk]:
    """Both are in order of time. Where times are equal, the rows of `earlier` come first."""
    for chunk in chunks:
        if count := int(np.searchsorted(earlier.seconds, chunk.seconds[-1], "right")):
            chunk, earlier = Chunk.joined([earlier[:count], chunk]).by_time(), earlier[count:]
        yield chunk
    if len(earlier):
        yield earlier
