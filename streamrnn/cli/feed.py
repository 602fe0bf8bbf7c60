"""What every kind of input has in common: text, Parquet or a broker's messages."""

import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, BinaryIO, NamedTuple

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.columns import Columns

WAIT_SECONDS = 0.25  # The longest that a live feed goes without calling `on_wait`.


def describe_file(stream: BinaryIO, name: str) -> dict[str, Any] | None:
    """For `Feed.file`."""
    with suppress(OSError):
        status = os.fstat(stream.fileno())
        if stat.S_ISREG(status.st_mode):
            return {"name": name, "inode": status.st_ino, "changed": status.st_mtime_ns}
    return None


@dataclass(frozen=True)
class ReadOptions:
    missing: Sequence[str] = ()
    separator: str | None = None
    decimal_mark: str | None = None
    has_header: bool = True
    skip_lines: int = 0
    skip_bad_lines: bool = False
    may_grow: bool = False  # A later run will read on from where this one ends.
    trims_keys: bool = False  # As format 1 checkpoints did, whose keys must stay what they were.
    is_stamped: bool = False  # A message's time is when it arrived.
    splits_fields: bool = False  # Each number in a message's JSON is a key of its own.
    parses_times: bool = False
    counts_months: bool = False  # So a time may be a month, a quarter or a year.
    time_format: str | None = None
    timezone: tzinfo | None = None
    earlier: Mapping[str, Any] = field(default_factory=dict)  # The checkpoint's notes, with `Table.notes`.


class Cells(NamedTuple):
    """A batch of rows. Each of `Columns.names` has a column of text, or an array if it came as numbers."""

    numbers: Sequence[int]  # Of the lines, for messages.
    columns: Sequence[Any]
    separator: str | None = None  # None where a number can be written in one way only, as in JSON.
    neighbours: Sequence[Sequence[str]] = ()  # All the input's columns, which may show its decimal mark.


class Feed:
    name: str
    unit = "line"
    live = False  # Otherwise it is a file, which can be read again.
    is_service = False  # No message, however wrong, may stop it.
    header: Sequence[str] = ()  # The names met so far.
    size = 0  # Of a file, in bytes.
    file: dict[str, Any] | None = None  # Its name, inode and time of last change.
    time_format: str | None = None  # Where the input itself says it.
    share_read = 0.0
    ending: dict[str, int] | None = None  # Once a text file has been read: what it can be known again by.
    unfinished = False  # Its last line is being read, and no line end follows it.
    waited = 0.0  # Seconds in all with nothing to read. Time spent learning does not count.
    on_wait: Callable[[], None] = staticmethod(lambda: None)

    def cells(self, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> Iterator[Cells]:
        """One pass over the rows."""
        raise NotImplementedError

    def wait_until(self, has_come: Callable[[float], object]) -> None:
        """`has_come` waits for input for at most so many seconds. Other work is done between its calls."""
        while True:
            since, came = time.monotonic(), has_come(WAIT_SECONDS)
            self.waited += time.monotonic() - since
            if came:
                return
            self.on_wait()

    @contextmanager
    def looked_ahead(self) -> Iterator[None]:
        """Around a second pass over a file, so that it does not disturb the first."""
        before = self.ending, self.unfinished, self.share_read, self.header
        try:
            yield
        finally:
            self.ending, self.unfinished, self.share_read, self.header = before

    def open(self) -> None:
        """Called once the run is sure to go ahead."""

    def written_after(self, ending: dict[str, int]) -> bytes:
        """The next byte, if this is the file that ended so and it has grown."""
        return b""

    def resume(self, position: Any) -> None:
        """Takes what `position` gave when the checkpoint was saved."""

    def note_learned(self) -> None:
        """The latest batch has been dealt with."""

    def position(self) -> Any:
        return None

    def note_saved(self) -> None:
        """Everything dealt with is now in the checkpoint."""
