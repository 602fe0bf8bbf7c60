"""Finds the rows of a file that an earlier run has learned, where times are not parsed.

Times alone cannot mark the place: clocks go back, stamps repeat, and a time of day recurs. So the place is
proposed by the last few rows, and verified by a checksum of the rows before them.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.messages import CommandError
from streamrnn.models.revision.axes import Axis

ROWS_REMEMBERED = 8
# A running checksum is kept at this many rows for each doubling of age, and where the latest inputs began.
SUMS_PER_DOUBLING, STARTS_REMEMBERED = 32, 16
_MODULUS = 2**64
_UNKNOWN = "?"
_HAS_DATE = re.compile(
    r"\d{4}([-/. ])\d\d?\1\d|\d([-/ ])\w+\2\d+ |\d/\w+/\d|\d[-.]\w+[-.]\d{4}|^\d{10}"
).search

RowMark = list[str]  # A row's labels, then its values as one text.
Passes = Callable[[], Iterator[Chunk]]


class Place:
    def __init__(self, notes: dict[str, Any]) -> None:
        self.last_rows: list[RowMark] = notes.get("last_rows", [])
        saved = notes.get("history") or {"sums": [[0, 0]], "starts": [], "is_whole": not self.last_rows}
        self._sums: dict[int, int] = dict(saved["sums"])  # By the number of rows learned until then.
        self._starts: list[int] = saved["starts"]
        self._is_whole: bool = saved["is_whole"]  # Format 1 kept no sums.
        self._count = max(self._sums)

    def notes(self) -> dict[str, Any]:
        history = {"sums": list(self._sums.items()), "starts": self._starts, "is_whole": self._is_whole}
        return {"last_rows": self.last_rows, "history": history}

    def note_new_input(self) -> None:
        self._starts = [*self._starts, self._count][-STARTS_REMEMBERED:]

    def note_learned(self, chunk: Chunk) -> None:
        self.last_rows = [*self.last_rows, *_marks(chunk[-ROWS_REMEMBERED:])][-ROWS_REMEMBERED:]
        new_sums = np.cumsum(_checksums(chunk)) + np.uint64(self._sums[self._count])
        rows = np.r_[list(self._sums), self._count + 1 + np.arange(len(chunk))]
        sums = np.r_[np.array(list(self._sums.values()), np.uint64), new_sums]
        self._count += len(chunk)
        spacing = 2 ** np.log2(np.maximum((self._count - rows) / SUMS_PER_DOUBLING, 1)).astype(int)
        kept = (rows % spacing == 0) | np.isin(rows, self._starts)
        self._sums = dict(zip(rows[kept].tolist(), sums[kept].tolist(), strict=True))

    def last_time(self, n_times: int) -> str:
        return " ".join(self.last_rows[-1][:n_times]) if self.last_rows else ""

    def _has_date(self, n_times: int) -> bool:
        return bool(_HAS_DATE(self.last_time(n_times)))

    def count_learned(self, passes: Passes, n_times: int) -> tuple[int, bool]:
        """The rows up to and including the last one learned, or 0, and whether their checksum agrees."""
        if not (proposed := _propose(self.last_rows, passes)):
            return 0, False
        rows = np.array(sorted(self._sums))
        checked = {count: int(rows[np.searchsorted(rows, self._count - count)]) for count in proposed}
        spans = {count: (count - (self._count - row), count) for count, row in checked.items()}
        sums = _sums_at({row for span in spans.values() for row in span}, passes)
        verified = [
            count
            for count, (start, end) in spans.items()
            if (count <= self._count or not self._is_whole)
            and (sums[end] - sums[start] - self._sums[self._count] + self._sums[checked[count]]) % _MODULUS
            == 0
        ]
        # A dated row may be the place even so, as an earlier cell may have been mended.
        return max(verified, default=max(proposed) if self._has_date(n_times) else 0), bool(verified)


def _marks(chunk: Chunk) -> list[RowMark]:
    rows = zip(chunk.labels.tolist(), chunk.values.tolist(), strict=True)
    return [[*labels, repr(values)] for labels, values in rows]


def revised_mark(mark: RowMark, columns: Axis) -> RowMark:
    """For other columns. The value of a new one is not known."""
    return [*mark[:-1], f"[{', '.join(columns.pick(_cells(mark), _UNKNOWN))}]"]


def _cells(mark: RowMark) -> list[str]:
    return mark[-1][1:-1].split(", ")


def _agrees(mark: RowMark, learned: RowMark) -> bool:
    cells = zip_longest(_cells(mark), _cells(learned))
    return mark[:-1] == learned[:-1] and all(then in (now, _UNKNOWN) for now, then in cells)


def _checksums(chunk: Chunk) -> NDArray[np.uint64]:
    texts = map("\0".join, chunk.labels.tolist())
    mixed = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], np.uint64)
    for column in np.nan_to_num(chunk.values, nan=np.inf, posinf=np.inf).T:
        mixed = (mixed ^ np.ascontiguousarray(column).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        mixed ^= mixed >> np.uint64(32)
    return mixed


def readable(passes: Passes) -> Iterator[Chunk]:
    with suppress(CommandError):  # The pass that learns will meet the same bad line, and report it.
        yield from filter(len, passes())


def _propose(learned: list[RowMark], passes: Passes) -> list[int]:
    """Each count of rows that ends as `learned` does, as far back as the input goes.

    If the rows before it match, the last one's values may differ: format 1 learned half-written lines.
    """
    *before, last = learned
    proposed, previous, count = [], list[RowMark](), 0
    for chunk in readable(passes):
        for row in np.flatnonzero(chunk.labels[:, 0] == last[0]).tolist():
            nearby = _marks(chunk[max(row - len(before), 0) : row + 1])
            *context, candidate = (previous + nearby)[-len(learned) :]
            is_last = candidate[:-1] == last[:-1] if context else _agrees(candidate, last)
            if is_last and all(map(_agrees, context, before[len(before) - len(context) :])):
                proposed.append(count + row + 1)
        previous = (previous + _marks(chunk[-ROWS_REMEMBERED:]))[-ROWS_REMEMBERED:]
        count += len(chunk)
    return proposed


def _sums_at(wanted: set[int], passes: Passes) -> dict[int, int]:
    sums, total, count, rows = {0: 0}, np.uint64(0), 0, np.array(sorted(wanted))
    for chunk in readable(passes):
        running = np.cumsum(_checksums(chunk)) + total
        for row in rows[(count < rows) & (rows <= count + len(chunk))].tolist():
            sums[row] = int(running[row - count - 1])
        total, count = running[-1], count + len(chunk)
        if count >= rows[-1]:
            break
    return sums
