"""Finds where a delimited table starts and what separates its cells, from its first lines."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from streamrnn.cli.messages import CommandError, counted, quoted
from streamrnn.cli.reader.bad_lines import BadLine
from streamrnn.cli.reader.columns import Columns, describe_absent, positions
from streamrnn.cli.reader.numbers import NumberReader, is_number
from streamrnn.cli.reader.separators import MARKS, SPACES, WIDE_SPACES, split
from streamrnn.cli.reader.source import Line

MAX_HEAD_LINES = 100

FILLER = ",; \t"
_DATE_OR_TIME = re.compile(r"\s*\d+[-/.: ]\w+[-/.: ]\d|\s*\d+:\d")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: tuple[str, ...]  # Without the unnamed cells that trailing separators leave.
    full_width: int  # With them.
    header_line: int  # 0 where there is no header.
    first_data_line: int

    def fits(self, cells: Sequence[str]) -> bool:
        width = len(self.header)
        return len(cells) == self.full_width or (len(cells) >= width and is_blank(cells[width:]))

    def position(self, name: str) -> int:
        found = positions(name, self.header)
        if len(found) > 1:
            raise CommandError(
                f"line {self.header_line}: columns {found[0] + 1} and {found[1] + 1} are both called "
                f"{quoted(name)}. Rename one, or add --no-header and choose the columns by number"
            )
        return found[0]


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(FILLER)


def find_header(
    head: Sequence[Line], columns: Columns, numbers: NumberReader, separator: str | None, *, complete: bool
) -> Layout | None:
    """The header is a line that names every column asked for and has a row of data below it.

    Returns None if more lines are needed, which `complete` rules out.
    """
    candidates = [
        layout
        for line in head
        for layout in _as_header(line, separator)
        if all(positions(name, layout.header) for name in columns.names)
    ]
    # A title or an export's details may mention a column too, but in prose or in fewer cells.
    candidates.sort(key=lambda layout: (layout.separator not in MARKS, -len(layout.header)))
    for layout in candidates:
        later = [other.header_line for other in candidates if other.header_line > layout.header_line]
        below = [line for line in head if layout.header_line < line[0] < min(later, default=math.inf)]
        if first := _first_data_line(below, layout, numbers):
            return replace(layout, first_data_line=first)

    apparent = _apparent_header(head, separator)
    if candidates:
        if not complete:
            return None
        if apparent is None or any(layout.header_line == apparent.header_line for layout in candidates):
            return candidates[0]  # Its rows will say what is wrong with them.
    if apparent is None and complete and len(head) == 1 and not _holds_number(head[0][1], separator):
        apparent = next(_as_header(head[0], separator), None)
    if apparent is not None:
        absent = next(name for name in columns.names if not positions(name, apparent.header))
        raise CommandError(f"line {apparent.header_line} has {describe_absent(absent, apparent.header)}")
    last_two_hold_numbers = len(head) > 1 and all(_holds_number(text, separator) for _, text in head[-2:])
    if complete or last_two_hold_numbers:
        raise CommandError(
            f"found no header that names {', '.join(map(quoted, columns.names))}; line {head[0][0]} is "
            f"{quoted(head[0][1])}. If there is no header, add --no-header and choose columns by number, "
            "from 1. If the table starts far down, add --skip-lines N"
        )
    return None


def find_headerless(
    head: Sequence[Line], columns: Columns, separator: str | None, *, complete: bool
) -> Layout | None:
    """Without a header, the table is the commonest shape among the lines that hold numbers."""
    shapes = {}
    for number, text in head:
        splits = {
            candidate: _cells(text, candidate) for candidate in _separators(text, separator, with_spaces=True)
        }
        best = max(splits, key=lambda candidate: _share_of_numbers(splits[candidate]))
        if _share_of_numbers(splits[best]):
            shapes[number] = (best, len(splits[best]))
    if not shapes:
        if complete:
            raise CommandError(
                f"found no row of numbers; line {head[0][0]} is {quoted(head[0][1])}. "
                "Name the separator with --separator, or the lines above the table with --skip-lines"
            )
        return None
    separator, width = Counter(shapes.values()).most_common(1)[0][0]
    first = next(
        number
        for number, text in head
        if len(cells := _cells(text, separator)) == width
        and (number in shapes or any(map(_DATE_OR_TIME.match, cells)))
    )
    header = tuple(str(position) for position in range(1, width + 1))
    for name in columns.names:
        if name not in header:
            raise CommandError(
                f"no column {quoted(name)}: with --no-header, columns are numbered from 1, "
                f"and line {first} has {counted(width, 'column')}"
            )
    return Layout(separator, header, width, header_line=0, first_data_line=first)


def _separators(text: str, chosen: str | None, *, with_spaces: bool = False) -> list[str]:
    """Those worth trying. Beside a mark, spaces are part of a name, but may part numbers like 1,5 2,5."""
    if chosen is not None:
        return [chosen]
    marks = [mark for mark in MARKS if mark in text]
    return [*marks, SPACES, WIDE_SPACES] if with_spaces or not marks else marks


def _cells(text: str, separator: str) -> list[str]:
    try:
        return split(text, separator)
    except BadLine:
        return []


def _as_header(line: Line, chosen: str | None) -> Iterator[Layout]:
    number, text = line
    text = text.removeprefix("# ")  # As numpy.savetxt and gnuplot write it.
    for separator in _separators(text, chosen):
        cells = [cell.strip() for cell in _cells(text, separator)]
        full_width = len(cells)
        while cells and is_blank(cells[-1:]):
            cells.pop()
        if cells:
            yield Layout(separator, tuple(cells), full_width, number, number + 1)


def _first_data_line(below: Sequence[Line], layout: Layout, numbers: NumberReader) -> int | None:
    """The line where data starts, provided that some row fits the header."""
    first = None
    for number, text in below:
        cells = _cells(text, layout.separator)
        if _is_data(cells, numbers):
            # A damaged first row is still data, to be refused like any other rather than passed over.
            first = first or number
            if layout.fits(cells):
                return first
    return None


def _is_data(cells: Sequence[str], numbers: NumberReader) -> bool:
    """Tells a row of data, even one with no readings yet, from a row of units or a rule."""
    if any(is_number(cell) or _DATE_OR_TIME.match(cell) for cell in cells):
        return True
    return cells == [""] or any(numbers.is_missing(cell) and cell.strip("- ") for cell in cells)


def _apparent_header(head: Sequence[Line], separator: str | None) -> Layout | None:
    """The line that a person would take for the header: the widest with words, just above numbers."""
    found = [
        layout
        for index, line in enumerate(head)
        for layout in _as_header(line, separator)
        if not any(map(is_number, layout.header))
        and any(
            layout.fits(cells := _cells(text, layout.separator)) and any(map(is_number, cells))
            for _, text in head[index + 1 : index + 4]
        )
    ]
    return max(found, key=lambda layout: len(layout.header), default=None)


def _holds_number(text: str, separator: str | None) -> bool:
    return any(is_number(cell) for mark in _separators(text, separator) for cell in _cells(text, mark))


def _share_of_numbers(cells: Sequence[str]) -> float:
    filled = [cell for cell in cells if cell.strip()]
    return sum(map(is_number, filled)) / max(len(filled), 1)
