"""Finds where a delimited table starts and what separates its cells, from its first lines."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from streamrnn.cli.columns import Columns, positions
from streamrnn.cli.feed import ReadOptions
from streamrnn.cli.messages import CommandError, counted, quoted
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS, Line
from streamrnn.cli.reader.numbers import NumberReader, is_number
from streamrnn.cli.reader.units import has_unit

MAX_HEAD_LINES = 100

MARKS = ("\t", ";", "|", ",")  # The comma is last because it also turns up inside the cells of the others.
SPACES, WIDE_SPACES = " ", "  "  # The second is for aligned columns whose names or times hold one space.
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACES: "space"}
FILLER = ",; \t"
_DATE_OR_TIME = re.compile(r"\s*\d+[-/.: ]\w+[-/.: ]\d|\s*\d+:\d").match

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


@dataclass(frozen=True)
class Layout:
    separator: str
    header: tuple[str, ...]  # Without the unnamed cells that trailing separators leave.
    width: int  # With them, or that of the rows if they lack the header's last cell.
    header_line: int  # 0 where there is no header.
    first_data_line: int
    trims_keys: bool  # Spaces beside a cell are padding, as they are in the header.

    def fits(self, cells: Sequence[str]) -> bool:
        named = len(self.header)
        return len(cells) == self.width or (len(cells) >= named and is_blank(cells[named:]))

    def names(self, wanted: Sequence[str]) -> bool:
        return all(positions(name, self.header) for name in wanted)


def split(text: str, separator: str) -> list[str]:
    """No cells if the quotes are wrong. One row at a time, so that a stray quote cannot swallow the next."""
    if separator == WIDE_SPACES:
        return re.split(r"\s{2,}", text.strip())
    if '"' not in text:
        return text.split(None if separator == SPACES else separator)
    with suppress(csv.Error):
        return next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))
    return []


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(FILLER)


def find_layout(head: list[Line], columns: Columns, options: ReadOptions, *, complete: bool) -> Layout | None:
    """Returns None if more lines are needed, which `complete` rules out."""
    return (_find_header if options.has_header else _find_headerless)(head, columns, options, complete)


def _find_header(head: list[Line], columns: Columns, options: ReadOptions, complete: bool) -> Layout | None:
    """The header is a line that names every column asked for and has a row of data below it."""
    lines = [layout for line in head for layout in _as_header(line, options)]
    candidates = [layout for layout in lines if layout.names(columns.required)]
    # A title or an export's details may mention a column too, but in prose or in fewer cells.
    candidates.sort(key=lambda layout: (layout.separator not in MARKS, -len(layout.header)))
    numbers = NumberReader(None, options.missing)
    for layout in candidates:
        end = min((c.header_line for c in candidates if c.header_line > layout.header_line), default=math.inf)
        below = {n: split(text, layout.separator) for n, text in head if layout.header_line < n < end}
        # A damaged first row is still data, to be refused like any other rather than passed over.
        with_units = _rows_with_units(below)
        data = {n: cells for n, cells in below.items() if n in with_units or is_data(cells, numbers)}
        short, widths = len(layout.header) - 1, [len(cells) for cells in data.values()]
        # Loggers leave out an empty last cell, such as a comment. One short row is more likely damaged.
        is_usual = 2 * widths.count(short) > max(len(widths), 2) or layout.header[-1] == "Comment"
        is_usual &= layout.separator in MARKS  # Between spaces, a name may be two words.
        if is_usual and short in widths and replace(layout, header=layout.header[:-1]).names(columns.names):
            layout = replace(layout, width=short)
        if any(map(layout.fits, data.values())):
            return replace(layout, first_data_line=min(data))

    # The line that a person would take for the header: the widest with words, just above numbers.
    wordy = [line for line in lines if not any(map(is_number, line.header))]
    likely = [line for line in wordy if _tops_numbers(line, head) or (complete and len(head) == 1)]
    apparent = max(likely, key=lambda layout: len(layout.header), default=None)
    if candidates and not complete:
        return None
    if candidates and (apparent is None or apparent.header_line in [c.header_line for c in candidates]):
        return candidates[0]  # Its rows will say what is wrong with them.
    if apparent is not None:
        columns.locate(apparent.header, f"line {apparent.header_line}")
    numeric = {line.header_line for line in lines if any(map(is_number, line.header))}
    if complete or (len(head) > 1 and {number for number, _ in head[-2:]} <= numeric):
        raise CommandError(
            f"found no header that names {', '.join(map(quoted, columns.required))}; line {head[0][0]} is "
            f"{quoted(head[0][1])}. If there is no header, add --no-header and choose columns by number, "
            "from 1. If the table starts far down, add --skip-lines N"
        )
    return None


def _find_headerless(
    head: list[Line], columns: Columns, options: ReadOptions, complete: bool
) -> Layout | None:
    """Without a header, the table is the commonest shape among the lines that hold numbers."""
    shapes = {}
    for number, text in head:
        marks = [*(mark for mark in MARKS if mark in text), SPACES, WIDE_SPACES]
        splits = {mark: split(text, mark) for mark in ([options.separator] if options.separator else marks)}
        best = max(splits, key=lambda mark: _share_of_numbers(splits[mark]))
        if _share_of_numbers(splits[best]):
            shapes[number] = (best, len(splits[best]))
    if not shapes and complete:
        raise CommandError(
            f"found no row of numbers; line {head[0][0]} is {quoted(head[0][1])}. "
            "Name the separator with --separator, or the lines above the table with --skip-lines"
        )
    if not shapes:
        return None
    separator, width = Counter(shapes.values()).most_common(1)[0][0]
    rows = {number: cells for number, text in head if len(cells := split(text, separator)) == width}
    first = next(number for number in rows if number in shapes or any(map(_DATE_OR_TIME, rows[number])))
    layout = Layout(separator, ("",) * width, width, 0, first, trims_keys=True)
    if absent := [name for name in columns.required if not layout.names([name])]:
        raise CommandError(
            f"no column {quoted(absent[0])}: with --no-header, columns are numbered from 1, "
            f"and line {first} has {counted(width, 'column')}"
        )
    return layout


def _as_header(line: Line, options: ReadOptions) -> list[Layout]:
    """For each separator worth trying. Beside a mark, spaces are part of a name."""
    number, text = line[0], line[1].removeprefix("# ")  # As numpy.savetxt and gnuplot write it.
    marks = [mark for mark in MARKS if mark in text] or [SPACES, WIDE_SPACES]
    layouts = []
    for separator in [options.separator] if options.separator else marks:
        cells = split(text, separator)
        names = [cell.strip() for cell in cells]
        is_padded = names != cells
        while names and is_blank(names[-1:]):
            names.pop()
        if names:
            layouts.append(Layout(separator, tuple(names), len(cells), number, number + 1, is_padded))
    return layouts


def is_data(cells: Sequence[str], numbers: NumberReader) -> bool:
    """Tells a row of data, even one with no readings yet, from a row of units or a rule."""
    if any(is_number(cell) or _DATE_OR_TIME(cell) for cell in cells):
        return True
    return cells == [""] or any(numbers.is_missing(cell) and cell.strip("- ") for cell in cells)


def _rows_with_units(rows: dict[int, list[str]]) -> set[int]:
    """Only where a column has several such cells: one alone, such as "2 m", may be part of the header."""
    found = [
        (number, at) for number, cells in rows.items() for at, cell in enumerate(cells) if has_unit(cell)
    ]
    counts = Counter(at for _, at in found)
    return {number for number, at in found if counts[at] > 1}


def _tops_numbers(layout: Layout, head: list[Line]) -> bool:
    below = [text for number, text in head if number > layout.header_line][:3]
    return any(
        layout.fits(row := split(text, layout.separator)) and any(map(is_number, row)) for text in below
    )


def _share_of_numbers(cells: Sequence[str]) -> float:
    filled = [cell for cell in cells if cell.strip()]
    return sum(map(is_number, filled)) / max(len(filled), 1)
