"""One run of a command: chunks go from the feed, through the model, to the sink and the checkpoint."""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.feed import WAIT_SECONDS, Feed
from streamrnn.cli.jobs import Job, Watch
from streamrnn.cli.messages import CommandError, Repeated, quoted, say, warn
from streamrnn.cli.output import Sink
from streamrnn.cli.report import Report
from streamrnn.cli.resume.checkpoint import Checkpoint
from streamrnn.cli.resume.resumption import Resumption
from streamrnn.cli.serving import Service
from streamrnn.cli.signals import Stopped, StopSignals
from streamrnn.cli.table import Table
from streamrnn.cli.timing.order import OrderCheck
from streamrnn.cli.timing.outage import outage_cuts
from streamrnn.cli.timing.schedule import Schedule, TimedSchedule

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
        resumption: Resumption,
        notes: dict[str, Any],
        report: Report,
        signals: StopSignals,
        service: Service | None,
    ) -> None:
        """`notes` are those of the checkpoint that do not change as rows come."""
        self._job, self._model, self._feed, self._table, self._sink = job, model, feed, table, sink
        self._checkpoint, self._fixed_notes, self._report, self._signals = checkpoint, notes, report, signals
        self._resumption, self._schedule = resumption, Schedule(job, report.counts)
        self._service, self._model_lock = service, service.board.model_lock if service else nullcontext()
        if job.interval:
            ticks = checkpoint.notes.get("ticks") if checkpoint else None
            # Only by the times of arrival can it be known now that a sensor has sent nothing.
            silence = isinstance(job, Watch) and table.options.is_stamped
            self._schedule = TimedSchedule(job, report.counts, ticks, live=feed.live, notices_silence=silence)
        self._order = None if job.interval or table.options.is_stamped else OrderCheck(job.columns)
        self._keys = {*model, *self._schedule.waiting_keys()} if job.columns.keys else set()
        self._has_taken_rows = False
        self._polled_at = 0.0
        self._refused_keys = Repeated()

    def complete(self, show_progress: Callable[[], object]) -> None:
        """After a failed write nothing is saved, so that running again produces the rows that were lost."""
        self._feed.on_wait, is_complete = self._poll, False
        try:
            try:
                # A later run must not write into this output the rows that an earlier one wrote elsewhere.
                is_new_file = bool(self._sink.position()) and not self._sink.went_back
                for chunk in self._resumption.rows(from_first_new=is_new_file):
                    self._save_snapshot() if chunk is None else self._take(chunk)
                    show_progress()
            except Stopped:
                if self._feed.live and not (self._checkpoint and not self._job.columns.known):
                    self._answer(self._schedule.rest())  # Nothing else would keep the rows that are waiting.
                raise
            with self._signals.held():
                self._answer(self._schedule.rest())
                if last := self._job.last_columns():
                    self._sink.write(last)
                is_complete = True
        except BrokenPipeError:  # No failure: the reader has all it wants, as with `| head`.
            say("Stopped, because the output was closed.")
        except (Stopped, CommandError):
            if self._has_taken_rows or self._feed.is_service:
                self._finish()
            raise
        self._finish(is_complete=is_complete)

    def _take(self, chunk: Chunk) -> None:
        with self._signals.held():
            read, chunk, feed = chunk, self._within_room(chunk), self._feed
            if self._checkpoint and feed.ending and feed.unfinished and len(chunk) and not self._job.interval:
                self._checkpoint.save_before_last_line(feed.ending, self._notes())
            self._report.count(read[~read.is_replayed] if read.is_replayed.any() else read)
            self._has_taken_rows |= len(chunk) > 0
            self._resumption.note_taken(chunk)
            if self._service:
                self._service.note_rows(read)
            if self._order:
                self._order.check(chunk)
            self._answer(self._schedule.add(chunk, self._feed.waited))
            self._feed.note_learned()
            if self._checkpoint:
                self._checkpoint.is_stale |= self._feed.live or len(chunk) > 0
        self._poll()

    def _save_snapshot(self) -> None:
        assert self._checkpoint
        with self._signals.held():
            ticks = self._schedule.saved(as_replayed=True)
            self._checkpoint.save_snapshot(self._notes() | {"ticks": ticks, "rows": None})

    def _poll(self) -> None:
        """What must happen even while no rows come."""
        self._sink.check()
        with self._signals.held():
            if self._feed.waited - self._polled_at >= WAIT_SECONDS / 2:
                self._polled_at = self._feed.waited
                self._answer(self._schedule.due(self._feed.waited))
            if self._service:
                self._serve(self._service)
            if self._checkpoint and self._checkpoint.is_due:
                self._save(WAIT_SECONDS)

    def _serve(self, service: Service) -> None:
        service.note_counts(self._report.counts, self._table.bad_lines.skipped.count)
        if self._checkpoint and self._checkpoint.is_stale:
            service.vitals.note_unsaved()
        # A verdict is applied only when it can be saved at once.
        if service.has_verdicts() and (not self._checkpoint or self._sink.is_safe(WAIT_SECONDS)):
            service.take_verdicts(self._save_verdicts)

    def _save_verdicts(self) -> None:
        if self._checkpoint:
            self._checkpoint.note_verdict()
            self._write_checkpoint()

    def _answer(self, chunk: Chunk) -> None:
        if not len(chunk):
            return
        is_replayed, results = chunk.is_replayed, []
        cuts = {*np.flatnonzero(np.diff(is_replayed)) + 1, *outage_cuts(chunk, self._job.columns)}
        for start, stop in pairwise([0, *sorted(cuts), len(chunk)]):
            is_written = self._sink.went_back or not is_replayed[start]
            job = self._job if is_written else self._job.for_learning_alone()
            with self._model_lock:
                answers = job.answer(self._model, part := chunk[start:stop])
            if not is_replayed[start]:
                outcomes = self._report.add(part, answers)
                if self._service:
                    self._service.note_ticks(part, answers, outcomes, self._report.stream_numbers)
            if self._service:
                self._service.note_incidents(answers)
            if is_written:
                results.append(answers.columns)
            elif self._checkpoint:
                self._checkpoint.output_follows_snapshot = False
        if self._checkpoint:
            self._resumption.place.note_learned(chunk)
            self._checkpoint.is_stale = True
        for columns in results:
            self._sink.write(columns)

    def _within_room(self, chunk: Chunk) -> Chunk:
        """Before any row is taken. One topic too many must not stop a service for all the others."""
        if not self._job.columns.keys or self._keys.issuperset(keys := chunk.keys(self._job.columns)):
            return chunk
        most = self._model.max_bytes // self._model._template._layout.nbytes
        new = [key for key in dict.fromkeys(keys) if key not in self._keys]
        room = max(most - len(self._keys), 0)
        if new[room:] and not self._feed.is_service:
            raise CommandError(
                f"no room for the new key {quoted(new[room])}: "
                f"--max-bytes {self._model.max_bytes} holds {most:,} models. Raise --max-bytes"
            )
        self._keys.update(new[:room])
        for key in new[room:]:
            self._refused_keys.warn(
                f"a reading of {quoted(key)} is left out", "--max-bytes allows no more models"
            )
        admitted = chunk[np.array([key in self._keys for key in keys])]
        self._report.counts.left_out += len(chunk) - len(admitted)
        return admitted

    def _notes(self) -> dict[str, Any]:
        return self._fixed_notes | self._resumption.notes() | self._table.notes() | {
            "job": self._job.saved(),
            "ticks": self._schedule.saved(),
            "input": self._feed.position(),
            "output": self._sink.position(),
        }  # fmt: skip

    def _save(self, seconds: float, *, is_complete: bool = False) -> bool:
        """The results must be safe first, as a restart gives again only those since the last save."""
        is_safe = self._sink.is_safe(seconds)
        if is_safe:
            self._write_checkpoint(is_complete=is_complete)
        return is_safe

    def _write_checkpoint(self, *, is_complete: bool = False) -> None:
        if self._checkpoint and self._checkpoint.is_stale:
            self._checkpoint.save(self._notes(), is_complete=is_complete)
            self._feed.note_saved()
            if self._service:
                self._service.vitals.note_saved()

    def _finish(self, *, is_complete: bool = False) -> None:
        with self._signals.held():
            self._sink.finish()
            if self._checkpoint and is_complete:
                self._checkpoint.is_stale |= self._checkpoint.has_new_snapshot or self._resumption.rewound
            if not self._save(LAST_WAIT_SECONDS, is_complete=is_complete):
                again = ", so the next run will give them again" if self._checkpoint else ""
                warn(f"the broker has not confirmed the last results{again}")
            self._schedule.count_waiting()
            self._report.finish(self._table.bad_lines, self._model)
