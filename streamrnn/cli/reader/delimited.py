"""Rows of CSV and its relatives."""

from collections.abc import Iterable, Iterator, Sequence

from streamrnn.cli.messages import counted, quoted
from streamrnn.cli.reader.bad_lines import BadLine, BadLines
from streamrnn.cli.reader.columns import Columns
from streamrnn.cli.reader.layout import Layout, is_blank
from streamrnn.cli.reader.numbers import NumberReader, is_ambiguous, mark_shown_by
from streamrnn.cli.reader.separators import SEPARATOR_NAMES, split
from streamrnn.cli.reader.source import Line

_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum", "average", "mean"})

Row = tuple[int, Sequence[str]]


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

    def read(self, batches: Iterable[list[Line]]) -> Iterator[list[Row]]:
        """For each batch, the cells of the columns asked for."""
        for batch in batches:
            rows = list(self._whole_rows(batch))
            for reader, position in zip(self._readers, self._numeric_positions, strict=True):
                reader.mark = reader.mark or self._decimal_mark(rows, position)
            yield [(number, [cells[position] for position in self._positions]) for number, cells in rows]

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

    def _decimal_mark(self, rows: list[Row], position: int) -> str | None:
        """What the column itself shows, or failing that the others. None while it is open."""
        marked = [(number, cell) for number, cells in rows if "." in (cell := cells[position]) or "," in cell]
        if mark := mark_shown_by(cell for _, cell in marked):
            return mark
        number, cell = next((row for row in marked if is_ambiguous(row[1])), (0, ""))
        if not cell:
            return None
        settled = (reader.mark for reader in self._readers if reader.mark)
        mark = mark_shown_by(cell for _, cells in rows for cell in cells) or next(settled, None)
        if mark or "," in cell:
            return mark
        if self._layout.separator in ";\t":  # What spreadsheets write where a point groups thousands.
            self._bad_lines.warn(
                f"line {number}: {quoted(cell)} is read as having a decimal point. "
                "If the point groups thousands, add --decimal comma"
            )
        return "."
