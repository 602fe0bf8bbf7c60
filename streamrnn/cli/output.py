"""Where the rows of results go. This is plain CSV, whatever form the input had."""

import errno
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from streamrnn.checkpoint.files import sync, sync_folder
from streamrnn.cli.messages import CommandError, quoted, say
from streamrnn.tables.results import Named

_FORMULA_STARTS = frozenset("=+-@\t\r")
_SIGNED_NUMBER = re.compile(r"[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A spreadsheet in another locale would split an unquoted cell at a semicolon or a tab.
_QUOTED_MARKS = ',;"\t\r\n'
_SIGNS_OF_CARE = [*_QUOTED_MARKS, " \0", *(f"\0{start}" for start in [" ", *_FORMULA_STARTS])]
_TAIL_BYTES = 1 << 21  # More than the longest row.


class Sink:
    went_back = False  # To the `position` that `start` was given, so that the rows since are to be replaced.

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        """`position` is from the last save. If the run `replays`, what was written since will come again."""

    def write(self, columns: Named) -> None:
        raise NotImplementedError

    def position(self) -> Any:
        return None

    def is_safe(self, seconds: float) -> bool:
        """Whether the rows so far would outlive a power cut. Until then, no checkpoint may pass them."""
        return True

    def check(self) -> None:
        """Raises if it has failed since the last write."""

    def finish(self) -> None:
        """No more rows will come."""


class CsvStream(Sink):
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        self.put(header_of(blank))

    def write(self, columns: Named) -> None:
        if len(columns[0][1]):
            self.put(_encoded(csv_lines(columns)))

    def put(self, data: bytes) -> None:
        try:
            with naming(self._name):
                view = memoryview(data)
                while view:  # An unbuffered file may take only a part.
                    view = view[self._stream.write(view) :]
                self._stream.flush()
        except OSError as error:
            self._discard_unwritten()
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # How it reports a closed pipe.
                raise BrokenPipeError from error
            raise

    def _discard_unwritten(self) -> None:
        """Otherwise the unsent bytes fail again, noisily, when the stream is closed."""
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())


class AlignedTable(CsvStream):
    """For a person: the rows of one `write`, rounded and in columns."""

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        pass

    def write(self, columns: Named) -> None:
        if len(columns[0][1]):
            cells = [[_for_a_person(cell) for cell in [name, *column.tolist()]] for name, column in columns]
            widths = [max(map(len, column)) for column in cells]
            self.put(_encoded(["  ".join(map(str.rjust, row, widths)) for row in zip(*cells, strict=True)]))


def _for_a_person(cell: str | float) -> str:
    if isinstance(cell, float):
        return (
            "" if cell != cell else f"{cell:.0f}" if 1000 <= abs(cell) < 1e12 else f"{cell:#.3g}".rstrip(".")
        )
    return str(cell) if str(cell).isprintable() else quoted(str(cell))


class CsvFile(CsvStream):
    """A regular file, unbuffered. Whatever stops a run, the next leaves only whole rows in it."""

    _whole = 0  # Its length up to the last whole row.
    _size = 0  # More, where an earlier run's rows follow. They stay for as long as this run's are the same.

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        header, stream = header_of(blank), self._stream
        size, opening = stream.seek(0, os.SEEK_END), self._read(0, len(header))
        # A resumed run does not produce the earlier rows again, so starting afresh would lose them.
        if adds and opening == header:
            saved_size = (position or {}).get("size", 0)
            self.went_back = replays and self._position_at(saved_size) == position
            self._whole = saved_size if self.went_back else self._end_of_rows(size, saved_size)
            say(f"Adding to {self._name}.")
        elif adds and not header.startswith(opening):
            raise CommandError(
                f"a resumed run adds to --output, but {self._name} has other columns; name another file"
            )
        lacks_line_end = self._whole and self._read(self._whole - 1, 1) != b"\n"
        with naming(self._name):
            self._size = size if self.went_back else stream.truncate(self._whole)
            sync_folder(self._name)
        self.put(b"\n" if lacks_line_end else b"" if self._whole else header)

    def position(self) -> Any:
        return self._position_at(self._whole)

    def is_safe(self, seconds: float) -> bool:
        with naming(self._name):
            sync(self._stream.fileno())
        return True

    def put(self, data: bytes) -> None:
        if self._size > self._whole:  # Whoever follows the file should not get a row again for nothing.
            earlier = self._read(self._whole, len(data))
            same = data.rfind(b"\n", 0, _common_length(earlier, data)) + 1
            self._whole, data = self._whole + same, data[same:]
            if data:
                self.finish()
        self._stream.seek(self._whole)
        super().put(data)
        self._whole += len(data)

    def finish(self) -> None:
        if self._size > self._whole:
            with naming(self._name):
                self._size = self._stream.truncate(self._whole)

    def _discard_unwritten(self) -> None:
        with suppress(OSError):
            self._stream.truncate(self._whole)

    def _end_of_rows(self, size: int, saved_size: int) -> int:
        """A last row with no line end was torn, unless it was saved and an editor has taken the line end."""
        start = max(size - _TAIL_BYTES, 0)
        return (
            size
            if size + 1 == saved_size
            else size - len(self._read(start, size - start).rpartition(b"\n")[2])
        )

    def _position_at(self, size: int) -> dict[str, int]:
        count = min(size, 4096)
        return {"size": size, "crc": zlib.crc32(self._read(size - count, count))}

    def _read(self, offset: int, count: int) -> bytes:
        self._stream.seek(offset)
        return self._stream.read(count)


def _common_length(first: bytes, second: bytes) -> int:
    length = min(len(first), len(second))
    differing = np.frombuffer(first, np.uint8, length) != np.frombuffer(second, np.uint8, length)
    return int(differing.argmax()) if differing.any() else length


def is_regular(path: str) -> bool:
    """Or yet to be made. Not a device, a named pipe, or standard output by another name."""
    with suppress(FileNotFoundError):
        return stat.S_ISREG(os.stat(path).st_mode) and not path.startswith(("/dev/std", "/dev/fd/"))
    return True


@contextmanager
def naming(path: str) -> Iterator[None]:
    """A failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), path) from error


def header_of(columns: Named) -> bytes:
    return _encoded([",".join(_text_cells([name for name, _ in columns]))])


def csv_lines(columns: Named) -> list[str]:
    parts: list[list[str]] = []
    for is_text, group in groupby(
        (column for _, column in columns), key=lambda column: column.dtype == object
    ):
        run = list(group)
        parts += [_text_cells(column.tolist()) for column in run] if is_text else [_number_cells(run)]
    return list(map(",".join, zip(*parts, strict=True)))


def _number_cells(columns: list[NDArray[Any]]) -> list[str]:
    """Each row's, in the fewest digits that read back exactly. One long string beats a call for each cell."""
    row = "".join("%r," if column.dtype.kind == "f" else "%d," for column in columns) + "\n"
    text = row * len(columns[0]) % tuple(np.column_stack(columns).ravel().tolist())
    return text.replace(".0,", ",").replace("nan", "").split(",\n")[:-1]


def _encoded(lines: Sequence[str]) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")


def _text_cells(texts: list[str]) -> list[str]:
    joined = "\0".join(["", *texts, ""])
    if not any(map(joined.__contains__, _SIGNS_OF_CARE)):
        return texts
    cells = [
        f"'{text}" if text[:1] in _FORMULA_STARTS and not _SIGNED_NUMBER.fullmatch(text) else text
        for text in texts
    ]
    return ['"' + cell.replace('"', '""') + '"' if _needs_quotes(cell) else cell for cell in cells]


def _needs_quotes(text: str) -> bool:
    return any(map(text.__contains__, _QUOTED_MARKS)) or text != text.strip(" ")
