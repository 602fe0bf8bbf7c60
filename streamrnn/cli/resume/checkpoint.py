"""The checkpoint's file: when it is saved, and the earlier model beside it that a run can go back to."""

import glob
import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamrnn import Fleet, checkpoint
from streamrnn.checkpoint.files import sync_folder
from streamrnn.cli.feed import Feed
from streamrnn.cli.messages import CommandError, say, warn
from streamrnn.cli.paths import beside
from streamrnn.cli.resume import daily
from streamrnn.cli.resume.settings import LEFT_ALONE

# The wait doubles from the first to the second, so a short run loses little and a long one spares its disk.
FIRST_SAVE_SECONDS, SAVE_EVERY_SECONDS = 2.0, 60.0
NO_LIMIT = 2**62  # A fleet keeps the limit that it was saved with.


def read(path: str, max_bytes: int | None = None) -> tuple[Any, dict[str, Any]]:
    try:
        return checkpoint.read(path, max_bytes or NO_LIMIT)
    except ValueError as error:
        raise CommandError(str(error).replace("max_bytes", "--max-bytes")) from error


def _remove_drafts(path: str) -> None:
    """A kill in mid-save leaves one, as large as the models. We hold the lock, so none is being written."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 12}.tmp"):
        with suppress(OSError):
            draft.unlink()


def _checksum(notes: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(notes).encode())


def _design(model: Any) -> Any:
    return (model._template if isinstance(model, Fleet) else model)._design


class Checkpoint:
    def __init__(self, path: str, feed: Feed, max_bytes: int | None, n_days: int | None) -> None:
        self.path, self._before, self._max_bytes = path, beside(path, "before"), max_bytes
        self._n_days = n_days
        self.model: Any = None
        self.notes: dict[str, Any] = {}
        self.is_stale = False  # The file lacks something.
        self.took_back = False
        self._saved_at, self._wait = time.monotonic(), FIRST_SAVE_SECONDS
        self._unfinished: dict[str, Any] | None = None
        self._snapshot: dict[str, Any] | None = None  # What the notes will say of it.
        self._new_snapshot = beside(path, "before.new")
        self.output_follows_snapshot = False  # It has the row of every tick since.
        for each in (path, self._before, self._new_snapshot, beside(path, daily.DRAFT)):
            _remove_drafts(each)
        if os.path.exists(path):
            self._load(path)
            if unfinished := self.notes.get("unfinished"):
                following = feed.written_after(unfinished["ending"])
                # Formats 2 and 3 also took back a "tick" in this way.
                if following and (unfinished["what"] == "tick" or following not in b"\r\n"):
                    self._take_back(unfinished["what"])

    @property
    def is_due(self) -> bool:
        return self.is_stale and time.monotonic() - self._saved_at >= min(self._wait, SAVE_EVERY_SECONDS)

    @property
    def has_new_snapshot(self) -> bool:
        return self._snapshot is not None

    def save(self, notes: dict[str, Any], *, is_complete: bool = False) -> None:
        """Only a run that `is_complete` has answered all the rows since its snapshot."""
        snapshot = self._snapshot if is_complete else None
        if snapshot:
            snapshot |= {"output_follows": self.output_follows_snapshot}
        notes = notes | {"unfinished": self._unfinished, "snapshot": snapshot}
        checkpoint.save(self.model, self.path, notes=notes)
        if snapshot:  # Not before, as the earlier checkpoint needed its own.
            os.replace(self._new_snapshot, self._before)
            sync_folder(self._before)
        elif not self._unfinished:
            with suppress(FileNotFoundError):
                os.unlink(self._before)
        if self._n_days:
            daily.keep_daily(self.path, self.model, notes, self._n_days)
        self.is_stale, self._saved_at = False, time.monotonic()
        self._wait = min(2 * self._wait, SAVE_EVERY_SECONDS)

    def note_verdict(self) -> None:
        """No row would bring it again, so no later run may go back to a model from before it."""
        self._snapshot, self._unfinished, self.is_stale = None, None, True

    def close(self) -> None:
        with suppress(OSError):
            os.unlink(self._new_snapshot)

    def save_before_last_line(self, ending: dict[str, int], notes: dict[str, Any]) -> None:
        """With no line end it may be whole or half written, and only the next run can tell."""
        if not self._unfinished:
            checkpoint.save(self.model, self._before, notes=notes)
        self._unfinished = {"what": "line", "ending": ending}

    def save_snapshot(self, notes: dict[str, Any]) -> None:
        checkpoint.save(self.model, self._new_snapshot, notes=notes)
        self._snapshot, self.output_follows_snapshot = {"checksum": _checksum(notes)}, True

    def go_to_snapshot(self, *, freeze: bool) -> bool:
        """Unless it is gone, or the rows since would not bring its model to this one."""
        snapshot = self.notes.get("snapshot")
        if not snapshot or self.model.frozen != freeze or not os.path.exists(self._before):
            return False
        design, self.model = _design(self.model), None  # So that two are never in memory.
        with suppress(CommandError):
            self._load(self._before)
            if _checksum(self.notes) == snapshot["checksum"] and _design(self.model) == design:
                self.output_follows_snapshot = snapshot["output_follows"]
                return True
        self.model = None
        self._load(self.path)
        return False

    def _take_back(self, what: str) -> None:
        if os.path.exists(self._before):
            self.model = None  # So that two are never in memory.
            self._load(self._before)
            self.is_stale = self.took_back = True
            say(f"The previous run's last {what} was still being written, so it is read again.")
        else:
            warn(f"the previous run's last {what} was half written, but {self._before} is gone")

    def _load(self, path: str) -> None:
        try:
            self.model, self.notes = read(path, self._max_bytes)
        except CommandError as error:
            raise CommandError(f"{error}. {LEFT_ALONE}") from error
        if not (isinstance(self.notes.get("settings"), dict) and "last_rows" in self.notes):
            raise CommandError(f"{path} was not saved by this command. {LEFT_ALONE}")
