"""Rows out of order: with --interval a file is sorted, and without it the user is told."""

import marshal
import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import compress
from operator import le

import numpy as np

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Feed
from streamrnn.cli.messages import CommandError, quoted, say, warn
from streamrnn.cli.output import naming
from streamrnn.cli.timing.parsing import DAY, TimeParser

SORTED_ROWS = 2048  # In each chunk.
MOST_UNREADABLE = 20  # Times that cannot be read before the check gives up.


class SortedRows:
    """All of a file goes to a temporary one, as only its end shows whether it is in order."""

    def __init__(self, chunks: Iterable[Chunk], feed: Feed) -> None:
        self._feed, self._spool, self._offsets = feed, tempfile.TemporaryFile(), list[int]()  # noqa: SIM115
        self.count, self._rises, self._falls = 0, True, True
        earliest, latest = np.inf, -np.inf
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for chunk in filter(len, chunks):
                times = chunk.seconds
                self._rises &= bool((np.diff(times, prepend=latest) >= 0).all())
                self._falls &= bool((np.diff(times, prepend=earliest) <= 0).all())
                earliest, latest = min(earliest, times.min()), max(latest, times.max())
                self._offsets.append(self._spool.tell())
                self.count += len(chunk)
                with naming(tempfile.gettempdir()):
                    pickle.dump(chunk, self._spool)
                    self._spool.flush()
            on_failure.pop_all()
        if not self._rises:
            say(f"The times of {feed.name} go backwards, so its rows are sorted and learned oldest first.")

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._spooled(-1 if self._falls and not self._rises else 1)
        self._feed.share_read = 0.0
        for chunk in chunks if self._rises or self._falls else _sorted(chunks):
            self._feed.share_read += len(chunk) / self.count
            yield chunk

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported already.
            self._spool.close()

    def _spooled(self, step: int) -> Iterator[Chunk]:
        for offset in self._offsets[::step]:
            self._spool.seek(offset)
            yield pickle.load(self._spool)[::step]


def _sorted(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """In constant memory: SQLite keeps a database with no name on disk, and sorts there."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("create table rows (time real, row blob)")
            for chunk in chunks:
                rows = zip(
                    *(table.tolist() for table in vars(chunk).values() if table is not None), strict=True
                )
                database.executemany(
                    "insert into rows values (?, ?)", [(r[2][0], marshal.dumps(r)) for r in rows]
                )
            cursor = database.execute("select row from rows order by time, rowid")
            while batch := cursor.fetchmany(SORTED_ROWS):
                labels, *tables = zip(*(marshal.loads(row) for (row,) in batch), strict=True)
                yield Chunk(np.array(labels, object), *map(np.array, tables))
    except sqlite3.OperationalError as error:
        raise CommandError(f"cannot sort the rows in the folder for temporary files: {error}") from error


class OrderCheck:
    """Warns once. Only a time that does not follow its key's last as text is parsed, which few do."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._latest: dict[str, str] = {}
        self._parsers = [TimeParser(order, warn=lambda _: None) for order in ("dmy", "mdy")]
        self._tries_left = MOST_UNREADABLE if columns.times else 0

    def check(self, chunk: Chunk) -> None:
        if not (self._tries_left and len(chunk)):
            return
        texts = self._parsers[0].joined(chunk.labels[:, : len(self._columns.times)].T.tolist())
        if self._columns.keys:
            latest, before = self._latest, []
            for key, text in zip(chunk.keys(self._columns), texts, strict=True):
                before.append(latest.get(key, ""))
                latest[key] = text
        else:
            before, self._latest[""] = [self._latest.get("", ""), *texts[:-1]], texts[-1]
        for row in compress(range(len(texts)), map(le, texts, before)):
            if (
                self._tries_left
                and texts[row]
                and (before[row] == texts[row] or self.goes_back(before[row], texts[row]))
            ):
                self._warn(before[row], texts[row])

    def _warn(self, last: str, text: str) -> None:
        self._tries_left = 0
        what = "repeats at" if text == last else f"goes back from {quoted(last)} to"
        hint = ". If the rows are of several sensors, add --key" * (not self._columns.keys)
        warn(
            f"the time {what} {quoted(text)}, but each row is taken as the next tick. With --interval, times "
            f"that repeat are averaged and a file that runs backwards is learned oldest first{hint}"
        )

    def goes_back(self, last: str, text: str) -> bool:
        """However day and month are read. A time of day that passes midnight does not."""
        steps = []
        for date in ("", "2000-01-01 "):
            for parser in self._parsers:
                try:
                    (then, then_lead), (now, lead) = parser.read(date + last), parser.read(date + text)
                    steps.append(now - then - np.nan_to_num(lead - then_lead))
                except BadLine:
                    pass
            if steps:
                return max(steps) < 0 and not (date and max(steps) <= -DAY / 3)
        self._tries_left -= 1
        return False
