"""One run of a command: chunks go from the feed, through the model, to the sink and the checkpoint."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import WAIT_SECONDS, Feed
from streamrnn.cli.jobs import Job, Watch
from streamrnn.cli.messages import CommandError, Repeated, quoted, say, warn
from streamrnn.cli.output import Sink
from streamrnn.cli.report import Report
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.place import Place
from streamrnn.cli.signals import Stopped, StopSignals
from streamrnn.cli.table import Table
from streamrnn.cli.timing.order import OrderCheck
from streamrnn.cli.timing.schedule import Schedule

LAST_WAIT_SECONDS = 5.0  # For a sink that has stopped confirming rows, when the run is told to stop.


class Run:
    def __init__(
        self,
        job: Job,
        model: Any,
        feed: Feed,
        table: Table,
        sink: Sink,
        checkpoint: Checkpoint | None,
        notes: dict[str, Any],
        report: Report,
        signals: StopSignals,
    ) -> None:
        """`notes` are those of the checkpoint that do not change as rows come."""
        self._job, self._model, self._feed, self._table, self._sink = job, model, feed, table, sink
        self._checkpoint, self._fixed_notes, self._report, self._signals = checkpoint, notes, report, signals
        saved = checkpoint.notes if checkpoint else {}
        self.place = Place(saved)
        self.schedule = Schedule(job, saved.get("ticks"), live=feed.live)
        self._order = None if job.interval or table.options.is_stamped else OrderCheck(job.columns)
        # Only by the times of arrival can it be known now that a sensor has sent nothing.
        self._notices_silence = isinstance(job, Watch) and bool(job.interval) and table.options.is_stamped
        self._tended_at = 0.0
        self._refused_keys = Repeated()

    def complete(self, chunks: Iterator[Chunk], show_progress: Callable[[], object]) -> None:
        """After a failed write nothing is saved, so that running again produces the rows that were lost."""
        self._feed.on_wait = self._tend
        try:
            try:
                for chunk in chunks:
                    self._take(chunk)
                    show_progress()
            except Stopped:
                if self._feed.live and not (self._checkpoint and not self._job.columns.known):
                    self._answer(self.schedule.rest())  # Nothing else would keep the rows that are waiting.
                raise
            with self._signals.held():
                # Only a file of results can have the row of a half-filled tick replaced.
                if self.schedule.may_be_half_full and self._sink.position():
                    self._prepare_to_take_back("tick")
                self._answer(self.schedule.rest())
        except BrokenPipeError:  # No failure: the reader has all it wants, as with `| head`.
            say("Stopped, because the output was closed.")
        except (Stopped, CommandError):
            if self._report.rows or self._feed.is_service:
                self._finish()
            raise
        self._finish()

    def _take(self, chunk: Chunk) -> None:
        with self._signals.held():
            if self._feed.unfinished and len(chunk):
                self._prepare_to_take_back("line")
            self._report.count(chunk)
            if self._order:
                self._order.check(chunk)
            self._answer(self.schedule.add(chunk, self._feed.waited))
            self._feed.note_learned()
            if self._checkpoint:
                self._checkpoint.is_stale |= self._feed.live
        self._tend()

    def _prepare_to_take_back(self, what: str) -> None:
        if self._checkpoint and self._feed.ending:
            self._checkpoint.save_before(what, self._feed.ending, self._notes())

    def _tend(self) -> None:
        """What must happen even while no rows come."""
        self._sink.check()
        with self._signals.held():
            if self._feed.waited - self._tended_at >= WAIT_SECONDS / 2:
                self._tended_at = self._feed.waited
                self._answer(self.schedule.due(self._feed.waited))
                if self._notices_silence:
                    self._answer(self.schedule.silences())
            if self._checkpoint and self._checkpoint.is_due:
                self._save(WAIT_SECONDS)

    def _answer(self, chunk: Chunk) -> None:
        if self._feed.is_service and len(chunk):
            chunk = self._within_room(chunk)
        if not len(chunk):
            return
        answers = self._job.answer(self._model, chunk)
        self.schedule.note_learned(chunk)
        self._report.add(chunk, answers)
        if self._checkpoint:
            self.place.note_learned(chunk)
            self._checkpoint.is_stale = True
        self._sink.write(answers.columns)

    def _within_room(self, chunk: Chunk) -> Chunk:
        """One topic too many must not stop the service for all the others."""
        fleet, keys = self._model, chunk.keys(self._job.columns)
        room = max(fleet.max_bytes // fleet._template._layout.nbytes - len(fleet), 0)
        refused = set([key for key in dict.fromkeys(keys) if key not in fleet][room:])
        for key in refused:
            self._refused_keys.warn(
                f"a reading of {quoted(key)} is left out", "--max-bytes allows no more models"
            )
        return chunk[np.array([key not in refused for key in keys])] if refused else chunk

    def _notes(self) -> dict[str, Any]:
        return self._fixed_notes | self.place.notes() | {
            "job": self._job.memory(),
            "ticks": self.schedule.saved(),
            "day_first": self._table.times.day_first,
            "input": self._feed.position(),
            "output": self._sink.position(),
        }  # fmt: skip

    def _save(self, seconds: float) -> bool:
        """The results must be safe first, as a restart gives again only those since the last save."""
        is_safe = self._sink.is_safe(seconds)
        if is_safe and self._checkpoint and self._checkpoint.is_stale:
            self._checkpoint.save(self._notes())
            self._feed.note_saved()
        return is_safe

    def _finish(self) -> None:
        with self._signals.held():
            self._sink.finish()
            if not self._save(LAST_WAIT_SECONDS):
                again = ", so the next run will give them again" if self._checkpoint else ""
                warn(f"the broker has not confirmed the last results{again}")
            self._report.finish(self._table.bad_lines, self.schedule.counts())
