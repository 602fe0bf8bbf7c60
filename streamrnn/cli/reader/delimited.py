"""Rows of CSV and its relatives."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streamrnn.cli.messages import counted, quoted
from streamrnn.cli.reader.bad_lines import BadLine, BadLines
from streamrnn.cli.reader.columns import Columns
from streamrnn.cli.reader.layout import FILLER, Layout, is_blank
from streamrnn.cli.reader.numbers import NumberReader, is_ambiguous, mark_shown_by
from streamrnn.cli.reader.separators import MARKS, SEPARATOR_NAMES, split
from streamrnn.cli.reader.source import Line

_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum", "average", "mean"})

Row = tuple[int, Sequence[str]]  # A line's number and its cells.


class Cells(NamedTuple):
    """A batch of rows, still as text."""

    line_numbers: Sequence[int]
    columns: Sequence[Sequence[str]]

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> "Cells":
        # Rows differ in length only by their trailing separators.
        return cls([number for number, _ in rows], list(zip(*[cells for _, cells in rows], strict=False)))


class DelimitedRows:
    def __init__(
        self, layout: Layout, columns: Columns, readers: list[NumberReader], bad_lines: BadLines
    ) -> None:
        self._layout = layout
        self._readers = readers
        self._bad_lines = bad_lines
        self._positions = [layout.position(name) for name in columns.names]
        self._numeric_positions = self._positions[len(columns.labels) :]
        columns.check_distinct(self._numeric_positions)
        self._starts_with_digit: bool | None = None
        if not layout.header_line and layout.first_data_line > 1:
            bad_lines.warn(f"the lines above line {layout.first_data_line} are taken for titles")

    def read(self, batches: Iterable[list[Line]]) -> Iterator[Cells]:
        """For each batch, the cells of the columns asked for."""
        for batch in batches:
            cells = self._split_if_regular(batch) or Cells.from_rows(list(self._whole_rows(batch)))
            if cells.line_numbers:
                for reader, position in zip(self._readers, self._numeric_positions, strict=True):
                    reader.mark = reader.mark or self._decimal_mark(cells, position)
                yield Cells(cells.line_numbers, [cells.columns[position] for position in self._positions])

    def _split_if_regular(self, batch: list[Line]) -> Cells | None:
        """The usual batch needs none of the care of `_whole_rows`, and one split is several times faster."""
        separator, width = self._layout.separator, self._layout.full_width
        if separator not in MARKS or self._starts_with_digit is None:
            return None
        texts = [text for _, text in batch]
        joined = separator.join(texts)
        if '"' in joined or {text.count(separator) for text in texts} != {width - 1}:
            return None
        cells = joined.split(separator)
        first_cells = {cell.strip(FILLER).casefold() for cell in cells[::width]}
        if first_cells & {"", self._layout.header[0].casefold(), *_TOTALS}:
            return None
        return Cells([number for number, _ in batch], [cells[position::width] for position in range(width)])

    def _whole_rows(self, batch: list[Line]) -> Iterator[Row]:
        layout = self._layout
        for number, text in batch:
            if number <= layout.header_line or (number < layout.first_data_line and not layout.header_line):
                continue
            try:
                cells = split(text, layout.separator)
            except BadLine as cause:
                self._bad_lines.reject(number, cause)
                continue
            first = cells[0].strip()
            if not first and len(cells) > 1 and is_blank(cells):
                continue
            if number < layout.first_data_line:
                self._bad_lines.skip(number, f"{quoted(text)} is below the header but holds no data")
            elif first == layout.header[0] and layout.header_line and self._repeats_header(cells):
                self._bad_lines.skip(number, "it repeats the header")
            elif self._starts_with_digit and first.casefold() in _TOTALS:
                self._bad_lines.skip(number, f"{quoted(text)} is a row of totals")
            elif layout.fits(cells):
                if self._starts_with_digit is None:  # Otherwise "total" may be the name of a sensor.
                    self._starts_with_digit = first.lstrip("-+")[:1].isdigit()
                yield number, cells
            else:
                self._bad_lines.reject(number, self._describe_misfit(text, cells))

    def _repeats_header(self, cells: Sequence[str]) -> bool:
        header = self._layout.header
        return tuple(cell.strip() for cell in cells[: len(header)]) == header

    def _describe_misfit(self, text: str, cells: Sequence[str]) -> str:
        layout = self._layout
        width = len(layout.header)
        name = SEPARATOR_NAMES.get(layout.separator, "space")
        model = f"the header on line {layout.header_line}" if layout.header_line else "the table"
        cause = f"{quoted(text)} has {counted(len(cells), f'{name}-separated cell')}, but {model} has {width}"
        if layout.separator == "," and len(cells) > width:
            return f"{cause}; a cell that holds a comma needs quotes"
        return f"{cause}; --separator and --skip-lines say how the table is laid out"

    def _decimal_mark(self, cells: Cells, position: int) -> str | None:
        """What the column itself shows, or failing that the others. None while it is open."""
        column = zip(cells.line_numbers, cells.columns[position], strict=True)
        marked = [(number, cell) for number, cell in column if "." in cell or "," in cell]
        if mark := mark_shown_by(cell for _, cell in marked):
            return mark
        number, cell = next((row for row in marked if is_ambiguous(row[1])), (0, ""))
        if not cell:
            return None
        settled = (reader.mark for reader in self._readers if reader.mark)
        mark = mark_shown_by(cell for other in cells.columns for cell in other) or next(settled, None)
        if mark or "," in cell:
            return mark
        if self._layout.separator in ";\t":  # What spreadsheets write where a point groups thousands.
            self._bad_lines.warn(
                f"line {number}: {quoted(cell)} is read as having a decimal point. "
                "If the point groups thousands, add --decimal comma"
            )
        return "."
