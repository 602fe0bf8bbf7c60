"""Rows of CSV and its relatives."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells
from streamrnn.cli.messages import counted, quoted
from streamrnn.cli.reader.layout import FILLER, MARKS, SEPARATOR_NAMES, Layout, is_blank, is_data, split
from streamrnn.cli.reader.lines import Line
from streamrnn.cli.reader.numbers import NumberReader

_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum", "average", "mean"})
_NUMBERS = NumberReader(None, ())
_ANNOTATIONS = frozenset({"#group", "#datatype", "#default"})  # InfluxDB repeats them for each table.

Table = tuple[Sequence[Line], Sequence[Sequence[str]]]  # The lines that are rows, and all their columns.


def _starts_with_digit(cell: str) -> bool:
    return cell.lstrip("-+ ")[:1].isdigit()


class DelimitedRows:
    def __init__(self, layout: Layout, columns: Columns, bad_lines: BadLines) -> None:
        self._layout, self._bad_lines = layout, bad_lines
        self._positions = columns.locate(layout.header, f"line {layout.header_line}")
        self._keys = range(len(columns.times), len(columns.labels))
        self._starts_with_digit: bool | None = None
        self._next_line = 0  # After the latest row. Blank lines have been left out.
        self._first_note: Line | None = None  # Since that row.
        if not layout.header_line and layout.first_data_line > 1:
            bad_lines.warn(f"the lines above line {layout.first_data_line} are taken for titles")

    def read(self, batches: Iterable[list[Line]]) -> Iterator[Cells]:
        unpad = str.strip if self._layout.trims_keys else str.lstrip
        for batch in batches:
            lines, table = self._split_if_regular(batch) or self._split_with_care(batch)
            if lines:
                self._next_line = lines[-1][0] + 1
                chosen = [[""] * len(lines) if at is None else table[at] for at in self._positions]
                for key in self._keys:  # What stands within quotes is never padding.
                    if any(cell != unpad(cell) for cell in set(chosen[key])):
                        rows = zip(chosen[key], lines, strict=True)
                        chosen[key] = [cell if f'"{cell}"' in line[1] else unpad(cell) for cell, line in rows]
                yield Cells([number for number, _ in lines], chosen, self._layout.separator, table)

    def _split_if_regular(self, batch: list[Line]) -> Table | None:
        """The usual batch needs no care, and one split is several times faster."""
        separator, width = self._layout.separator, self._layout.width
        if separator not in MARKS or self._starts_with_digit is None or self._first_note:
            return None
        texts = [text for _, text in batch]
        joined = separator.join(texts)
        if '"' in joined or set(map(str.count, texts, repeat(separator))) != {width - 1}:
            return None
        cells, name = joined.split(separator), self._layout.header[0]
        first_cells = {cell.strip(FILLER).casefold() for cell in cells[::width] if not "0" <= cell < ":"}
        if first_cells & {"", name.casefold(), *_TOTALS, *_ANNOTATIONS} or (name and name in cells[::width]):
            return None
        if self._starts_with_digit and first_cells and not cells[-1] and " " in cells[-width]:
            return None  # A spreadsheet pads the notes under a table with separators.
        return batch, [cells[position::width] for position in range(width)]

    def _split_with_care(self, batch: list[Line]) -> Table:
        layout, lines, rows = self._layout, [], []
        header, start = (
            layout.header,
            layout.header_line + 1 if layout.header_line else layout.first_data_line,
        )
        for number, text in batch:
            cells = split(text, layout.separator)
            first = cells[0].strip() if cells else None
            if number < start or first in _ANNOTATIONS or (not first and len(cells) > 1 and is_blank(cells)):
                continue
            if first is None:
                self._bad_lines.reject(number, f"a quoted cell of {quoted(text)} cannot be read")
            elif number < layout.first_data_line:
                self._bad_lines.skip(number, f"{quoted(text)} is below the header but holds no data")
            elif first == header[0] and tuple(cell.strip() for cell in cells[: len(header)]) == header:
                self._bad_lines.skip(number, "it repeats the header")
            elif self._starts_with_digit and first.casefold() in _TOTALS:
                self._bad_lines.skip(number, f"{quoted(text)} is a row of totals")
            elif self._is_note(number, cells):
                self._first_note = self._first_note or (number, text)
                self._bad_lines.skip(number, f"{quoted(text)} is taken for a note under the table")
            elif layout.fits(cells):
                self._refuse_note_among_rows()
                self._next_line = number + 1
                if self._starts_with_digit is None:  # Otherwise "total" may be the name of a sensor.
                    self._starts_with_digit = _starts_with_digit(first)
                lines.append((number, text))
                rows.append(cells)
            else:
                self._bad_lines.reject(number, self._describe_misfit(text, len(cells)))
        return lines, list(zip(*rows, strict=False))  # Rows differ in length only by cells that are not used.

    def _is_note(self, number: int, cells: Sequence[str]) -> bool:
        """Prose below the rows. A line that starts as they do is a damaged row."""
        if self._starts_with_digit is None or _starts_with_digit(cells[0]):
            return False
        fits, is_apart = self._layout.fits(cells), number > self._next_line
        if self._bad_lines.tolerated and not (fits or is_apart or self._first_note):
            return False  # It is skipped in any case, and noise on a pipe is likelier.
        if not self._starts_with_digit:
            return is_apart and not fits and (bool(self._first_note) or not is_data(cells, _NUMBERS))
        is_padded = len(cells) > 1 and " " in cells[0].strip() and is_blank(cells[1:])
        is_prose = is_apart and len(cells) > 1 and not is_data(cells, _NUMBERS)
        return not fits or is_padded or is_prose or bool(self._first_note and " " in cells[0].strip())

    def _refuse_note_among_rows(self) -> None:
        note, self._first_note = self._first_note, None
        if note and not self._bad_lines.tolerated:
            cells = split(note[1], self._layout.separator)
            cause = f"{quoted(note[1])} is no row of data, but rows follow it"
            self._bad_lines.reject(
                note[0], cause if self._layout.fits(cells) else self._describe_misfit(note[1], len(cells))
            )

    def _describe_misfit(self, text: str, count: int) -> str:
        layout, width = self._layout, len(self._layout.header)
        name = SEPARATOR_NAMES.get(layout.separator, "space")
        model = f"the header on line {layout.header_line}" if layout.header_line else "the table"
        cause = f"{quoted(text)} has {counted(count, f'{name}-separated cell')}, but {model} has {width}"
        if layout.separator == "," and count > width:
            return f"{cause}; a cell that holds a comma needs quotes"
        return f"{cause}; --separator and --skip-lines say how the table is laid out"
