"""Rows out of order: with --interval a file is sorted, and without it the user is told."""

import marshal
import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Feed
from streamrnn.cli.messages import CommandError, quoted, say, warn
from streamrnn.cli.timing.parsing import DAY, TimeParser

SORTED_ROWS = 2048  # In each chunk.
MOST_UNREADABLE = 20  # Times that cannot be read before the check gives up.


def oldest_first(chunks: Iterable[Chunk], feed: Feed) -> Iterator[Chunk]:
    """All of a file goes to a temporary one, as only its end shows whether it is in order."""
    latest, n_chunks, n_rows, is_in_order, last_line = -np.inf, 0, 0, True, None
    with tempfile.TemporaryFile() as spool:
        for chunk in filter(len, chunks):
            follows = (np.diff(chunk.seconds, prepend=latest) >= 0).all()
            if feed.unfinished and follows:
                last_line = chunk  # It must come last and alone, to be taken back if it was cut short.
                continue
            is_in_order, latest = is_in_order and bool(follows), max(latest, chunk.seconds.max())
            try:
                pickle.dump(chunk, spool)
                spool.flush()
            except OSError as error:
                raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error
            n_chunks, n_rows = n_chunks + 1, n_rows + len(chunk)
        unfinished, feed.unfinished, feed.share_read = feed.unfinished, None, 0.0
        spool.seek(0)
        spooled = (pickle.load(spool) for _ in range(n_chunks))
        if not is_in_order:
            say(f"The times of {feed.name} go backwards, so its rows are sorted and learned oldest first.")
        for chunk in spooled if is_in_order else _sorted(spooled):
            feed.share_read += len(chunk) / n_rows
            yield chunk
    if last_line is not None:
        feed.unfinished = unfinished
        yield last_line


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
                labels, values, times = zip(*(marshal.loads(row) for (row,) in batch), strict=True)
                yield Chunk(np.array(labels, object), np.array(values), np.array(times))
    except sqlite3.OperationalError as error:
        raise CommandError(f"cannot sort the rows in the folder for temporary files: {error}") from error


class OrderCheck:
    """Warns once. Only a time that does not follow its key's last as text is parsed, which few do."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._latest: dict[str, str] = {}
        self._parsers = [TimeParser(order, has_zone=True) for order in ("dmy", "mdy")]
        self._patience = MOST_UNREADABLE if columns.times else 0

    def check(self, chunk: Chunk) -> None:
        if not self._patience:
            return
        latest, texts = (
            self._latest,
            self._parsers[0].joined(chunk.labels[:, : len(self._columns.times)].T.tolist()),
        )
        for key, text in zip(chunk.keys(self._columns), texts, strict=True):
            last, latest[key] = latest.get(key, ""), text
            if text <= last and text and self._patience and (text == last or self._goes_back(last, text)):
                self._patience = 0
                what = (
                    f"repeats at {quoted(text)}"
                    if text == last
                    else f"goes back from {quoted(last)} to {quoted(text)}"
                )
                hint = ". If the rows are of several sensors, add --key" * (
                    text == last and not self._columns.keys
                )
                warn(
                    f"the time {what}, but each row is taken as the next tick. With --interval, times that "
                    f"repeat are averaged and a file that runs backwards is learned oldest first{hint}"
                )

    def _goes_back(self, last: str, text: str) -> bool:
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
        self._patience -= 1
        return False
