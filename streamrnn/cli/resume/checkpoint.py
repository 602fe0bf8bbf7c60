"""The checkpoint's file: when it is saved, and how the unfinished end of a log is taken back."""

import glob
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamrnn import checkpoint
from streamrnn.cli.feed import Feed
from streamrnn.cli.messages import CommandError, say, warn
from streamrnn.cli.paths import beside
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


class Checkpoint:
    def __init__(self, path: str, feed: Feed, max_bytes: int | None) -> None:
        self.path, self._before, self._max_bytes = path, beside(path, "before"), max_bytes
        self.model: Any = None
        self.notes: dict[str, Any] = {}
        self.is_stale = False  # The file lacks something.
        self.took_back = False
        self._saved_at, self._wait = time.monotonic(), FIRST_SAVE_SECONDS
        self._unfinished: dict[str, Any] | None = None
        _remove_drafts(path)
        if os.path.exists(path):
            self._load(path)
            if unfinished := self.notes.get("unfinished"):
                following = feed.written_after(unfinished["ending"])
                if following and (unfinished["what"] == "tick" or following not in b"\r\n"):
                    self._take_back(unfinished["what"])

    @property
    def is_due(self) -> bool:
        return self.is_stale and time.monotonic() - self._saved_at >= min(self._wait, SAVE_EVERY_SECONDS)

    def save(self, notes: dict[str, Any]) -> None:
        checkpoint.save(self.model, self.path, notes=notes | {"unfinished": self._unfinished})
        if not self._unfinished:
            with suppress(FileNotFoundError):
                os.unlink(self._before)
        self.is_stale, self._saved_at = False, time.monotonic()
        self._wait = min(2 * self._wait, SAVE_EVERY_SECONDS)

    def save_before(self, what: str, ending: dict[str, int], notes: dict[str, Any]) -> None:
        """A file's last "line" or "tick" may be whole or half written, and only the next run can tell."""
        if not self._unfinished:
            checkpoint.save(self.model, self._before, notes=notes)
        self._unfinished = {"what": what, "ending": ending}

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
