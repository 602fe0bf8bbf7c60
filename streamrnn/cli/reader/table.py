"""The chosen columns of a source, as chunks of labels and numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from streamrnn.cli.messages import CommandError, quoted
from streamrnn.cli.reader.bad_lines import BadLine, BadLines
from streamrnn.cli.reader.columns import Columns
from streamrnn.cli.reader.delimited import Cells, DelimitedRows
from streamrnn.cli.reader.json_lines import JsonRows, looks_like_json
from streamrnn.cli.reader.layout import MAX_HEAD_LINES, Layout, find_header, find_headerless
from streamrnn.cli.reader.numbers import NumberReader
from streamrnn.cli.reader.separators import join_quoted_lines
from streamrnn.cli.reader.source import Line, Source

_USUAL_MISSING_CODES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0)


@dataclass(frozen=True)
class ReadOptions:
    missing: Sequence[str] = ()
    separator: str | None = None
    decimal_mark: str | None = None
    has_header: bool = True
    skip_lines: int = 0
    skip_bad_lines: bool = False


@dataclass(frozen=True)
class Chunk:
    labels: list[list[str]]  # One list for each of `Columns.labels`.
    values: NDArray[np.float64]  # One column for each of `Columns.numeric`; NaN is missing.

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "Chunk":
        return Chunk([column[rows] for column in self.labels], self.values[rows])


class Table:
    """One pass over a source. Making it reads as far as the first row, so a wrong column fails early."""

    def __init__(
        self, source: Source, columns: Columns, options: ReadOptions, *, quiet: bool = False
    ) -> None:
        self._source = source
        self._columns = columns
        self._options = options
        self.bad_lines = BadLines(tolerated=source.live or options.skip_bad_lines, quiet=quiet)
        self._readers = [NumberReader(options.decimal_mark, options.missing) for _ in columns.numeric]
        self._warned_of_code = False
        self._cells = self._open()

    def chunks(self) -> Iterator[Chunk]:
        for cells in self._cells:
            if cells.line_numbers and len(chunk := self._convert(cells)):
                yield chunk

    def _batches(self, bad_lines: BadLines) -> Iterator[list[Line]]:
        for batch in self._source.batches():
            if batch[0][0] <= self._options.skip_lines:
                batch = [line for line in batch if line[0] > self._options.skip_lines]
            if batch := bad_lines.without_undecodable(batch, self._source.encoding):
                yield batch

    def _open(self) -> Iterator[Cells]:
        batches = self._batches(self.bad_lines)
        first = next(batches, None)
        if first is None:
            raise CommandError(f"{self._source.name} has no rows")
        if first[0][1].strip() in ("[", "{") or first[0][1].startswith('[{"'):
            raise CommandError(
                f"{self._source.name} is one JSON document. Write one object to a line, as jq -c '.[]' does"
            )
        batches = chain([first], batches)
        if not self.bad_lines.tolerated and not looks_like_json(first[0][1]):
            batches = join_quoted_lines(batches)
        head: list[Line] = []
        while True:
            batch = next(batches, [])
            head += batch
            # A feed may be joined in the middle of a line, so the second has a say too.
            if any(looks_like_json(text) for _, text in head[:2]):
                return self._open_json(chain([head], batches))
            if layout := self._find_layout(head[:MAX_HEAD_LINES], not batch or len(head) >= MAX_HEAD_LINES):
                rows = DelimitedRows(layout, self._columns, self._readers, self.bad_lines)
                return rows.read(chain([head], batches))

    def _open_json(self, batches: Iterator[list[Line]]) -> Iterator[Cells]:
        self._readers = [NumberReader(".", self._options.missing, thousands=False)] * len(self._readers)
        rows = JsonRows(self._columns, self.bad_lines)
        if not self._source.live:
            rows.check_file(self._batches(BadLines(tolerated=True, quiet=True)))
        return rows.read(batches)

    def _find_layout(self, head: list[Line], complete: bool) -> Layout | None:
        separator = self._options.separator
        if self._options.has_header:
            return find_header(head, self._columns, self._readers[0], separator, complete=complete)
        return find_headerless(head, self._columns, separator, complete=complete)

    def _convert(self, batch: Cells) -> Chunk:
        columns = self._columns
        line_numbers, cells_by_column = batch
        labels = [[cell.strip() for cell in cells] for cells in cells_by_column[: len(columns.labels)]]
        values = np.empty((len(line_numbers), len(columns.numeric)))
        faults: dict[int, object] = {}
        if columns.key is not None and "" in labels[-1]:
            cause = f"the key {quoted(columns.key)} is empty"
            faults = {row: cause for row, key in enumerate(labels[-1]) if not key}
        for column, cells in enumerate(cells_by_column[len(labels) :]):
            if (plain := self._readers[column].read_plain(cells)) is not None:
                values[:, column] = plain
                continue
            for row, cell in enumerate(cells):
                try:
                    values[row, column] = self._readers[column].read(cell, columns.numeric[column])
                except BadLine as fault:
                    values[row, column] = np.nan
                    faults.setdefault(row, fault)
        values[np.isinf(values) | np.isin(values, self._readers[0].missing_codes)] = np.nan
        self._warn_of_missing_code(values, line_numbers)
        if not faults:
            return Chunk(labels, values)
        for row in sorted(faults):
            self.bad_lines.reject(line_numbers[row], faults[row])
        kept = [row for row in range(len(line_numbers)) if row not in faults]
        return Chunk([[column[row] for row in kept] for column in labels], values[kept])

    def _warn_of_missing_code(self, values: NDArray[np.float64], line_numbers: Sequence[int]) -> None:
        if not self._warned_of_code and (is_code := np.isin(values, _USUAL_MISSING_CODES)).any():
            row, column = np.argwhere(is_code)[0]
            code = f"{values[row, column]:g}"
            self.bad_lines.warn(
                f"line {line_numbers[row]}: {code} is taken as a reading. If it is none, add --missing {code}"
            )
            self._warned_of_code = True
