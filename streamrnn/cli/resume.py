"""--checkpoint: the model, the settings that it belongs to, and its place in the input."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from streamrnn import checkpoint
from streamrnn.cli.job import Job
from streamrnn.cli.messages import CommandError, counted, quoted, say, warn
from streamrnn.cli.reader import Chunk, ReadOptions, Source, Table
from streamrnn.cli.reader.columns import fold

SAVE_EVERY_SECONDS = 60.0

# Times alone cannot mark the place: clocks go back, stamps repeat, and a time of day recurs.
ROWS_REMEMBERED = 8

RowMark = list[str]  # A row's labels, then its values as one text.


class Checkpoint:
    def __init__(self, path: str, job: Job) -> None:
        self._path = path
        self._job = job
        self._last_rows: list[RowMark] = []
        self._has_unsaved_rows = False
        self._saved_at = time.monotonic()
        self.resumed = os.path.exists(path)
        self.model = self._load() if self.resumed else job.new_model()

    def note_learned(self, chunk: Chunk) -> None:
        self._last_rows = [*self._last_rows, *_marks(chunk[-ROWS_REMEMBERED:])][-ROWS_REMEMBERED:]
        self._has_unsaved_rows = True

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        if self._has_unsaved_rows:
            notes = {"settings": self._job.settings(), "last_rows": self._last_rows}
            checkpoint.save(self.model, self._path, notes=notes)
            self._has_unsaved_rows, self._saved_at = False, time.monotonic()

    def count_rows_learned(self, source: Source, options: ReadOptions) -> int:
        """How many rows at the start of this input an earlier run has learned."""
        if not self.resumed:
            return 0
        columns, resuming = self._job.columns, f"resuming from {self._path}"
        risk = "so any rows that it has learned before will be learned again"
        if not columns.times:
            warn(f"{resuming} without --time, {risk}")
            return 0
        if len(self._last_rows[-1]) != len(columns.labels) + 1:
            warn(f"{resuming}, which was saved with other --time columns or none, {risk}")
            return 0
        last_time = quoted(" ".join(self._last_rows[-1][: len(columns.times)]))
        if source.live:
            warn(f"{resuming}, last at {last_time}. A pipe cannot be searched for that row, {risk}")
            return 0
        count = _count_through(self._last_rows, Table(source, columns, options, quiet=True).chunks())
        if count:
            say(f"Resuming after {counted(count, 'row')} already learned, up to {last_time}.")
        else:
            warn(f"{resuming}. Its last row, at {last_time}, is not here, so every row is new")
        return count

    def _load(self) -> Any:
        left_alone = "It is left as it is; to start afresh, name another file"
        try:
            model, notes = checkpoint.read(self._path)
        except ValueError as error:
            raise CommandError(f"{error}. {left_alone}") from error
        if not (isinstance(notes.get("settings"), dict) and notes.get("last_rows")):
            raise CommandError(f"{self._path} was not saved by this command. {left_alone}")
        saved, asked = notes["settings"], self._job.settings()
        differing = [flag for flag in saved | asked if fold(_typed(flag, saved)) != fold(_typed(flag, asked))]
        if differing:
            then, now = (", ".join(_typed(flag, side) for flag in differing) for side in (saved, asked))
            raise CommandError(f"{self._path} was made with {then}, but this run has {now}. {left_alone}")
        self._last_rows = notes["last_rows"]
        return model


def without_first(count: int, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:]
        count = max(count - len(chunk), 0)


def _typed(flag: str, settings: dict[str, Any]) -> str:
    if flag not in settings:
        return f"no {flag}"
    values = settings[flag] if isinstance(settings[flag], list | tuple) else [settings[flag]]
    return " ".join(f"{flag} {value}" for value in values)


def _marks(chunk: Chunk) -> list[RowMark]:
    return [list(row) for row in zip(*chunk.labels, map(repr, chunk.values.tolist()), strict=True)]


def _count_through(learned: list[RowMark], chunks: Iterable[Chunk]) -> int:
    """The number of rows up to and including the last of `learned`, or 0 if it is not there.

    The rows before it must match too, as far back as the input goes. If they do, its own values may differ,
    because it may have been read while the logger was still writing it.
    """
    *before, last = learned
    best = (0, 0)  # The longest match wins, then the latest.
    previous: list[RowMark] = []
    count = 0
    with suppress(CommandError):  # The pass that learns will meet the same bad line, and report it.
        for chunk in chunks:
            for row in (row for row, label in enumerate(chunk.labels[0]) if label == last[0]):
                nearby = _marks(chunk[max(row - len(before), 0) : row + 1])
                *context, candidate = (previous + nearby)[-len(learned) :]
                is_last = candidate[:-1] == last[:-1] if context else candidate == last
                if is_last and context == before[len(before) - len(context) :]:
                    best = max(best, (len(context), count + row + 1))
            previous = (previous + _marks(chunk[-ROWS_REMEMBERED:]))[-ROWS_REMEMBERED:]
            count += len(chunk)
    return best[1]
