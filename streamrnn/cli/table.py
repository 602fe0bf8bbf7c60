"""The chosen columns of any feed, as chunks of labels, numbers and times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.bad_lines import BadLine, BadLines, Faults
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns, fold
from streamrnn.cli.feed import Cells, Feed, ReadOptions
from streamrnn.cli.messages import quoted
from streamrnn.cli.reader.numbers import USUAL_MISSING_CODES, NumberReader, read_number
from streamrnn.cli.reader.units import Units
from streamrnn.cli.timing.column import TimeColumn
from streamrnn.models.base.arguments import Floats

_NO_CLASS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})  # "none" may well be a class.


class Table:
    """One pass over a feed. Making it reads as far as the first row, so a wrong column fails early."""

    def __init__(self, feed: Feed, columns: Columns, options: ReadOptions, *, quiet: bool = False) -> None:
        self._feed, self._columns, self.options = feed, columns, options
        self.bad_lines = BadLines(feed.unit, tolerated=feed.live or options.skip_bad_lines, quiet=quiet)
        self._times = TimeColumn(feed, columns, options, self.bad_lines)
        self._readers = [NumberReader(options.decimal_mark, options.missing) for _ in columns.numeric]
        units = options.earlier.get("units", {})
        self._units = [
            Units(name, units.get(fold(name), {}), reader.is_missing)
            for name, reader in zip(columns.numeric, self._readers, strict=True)
        ]
        self._warned_of_code = False
        self._cells = feed.cells(columns, options, self.bad_lines)

    def notes(self) -> dict[str, Any]:
        """What this input has shown, for a later one that leaves it open or must agree with it."""
        units = zip(map(fold, self._columns.numeric), map(Units.saved, self._units), strict=True)
        return self._times.notes() | {"units": {name: by_key for name, by_key in units if by_key}}

    def chunks(self) -> Iterator[Chunk]:
        """A chunk is empty if all of a batch was left out."""
        for batch in self._cells:
            faults: Faults = {}
            chunk = Chunk(self._labels(batch, faults), np.empty((len(batch.numbers), 0)))
            chunk = replace(chunk, values=self._values(batch, chunk.keys(self._columns), faults))
            if self._columns.has_classes:  # The classes get their numbers once the rows are in order.
                chunk.values[:, 0] = np.where(chunk.labels[:, -1] == "", np.nan, 0)
            if self.options.parses_times:
                origins = np.tile([1, 0], (len(chunk), 1))
                chunk = replace(chunk, times=self._times.read(chunk, faults), origins=origins)
            for row in sorted(faults):
                self.bad_lines.reject(batch.numbers[row], faults[row])
            yield chunk[np.delete(np.arange(len(chunk)), list(faults))] if faults else chunk

    def _labels(self, batch: Cells, faults: Faults) -> Any:
        columns = self._columns
        labels = np.empty((len(batch.numbers), len(columns.labels) + columns.has_classes), object)
        for index, name in enumerate(columns.labels):
            cells, is_key = batch.columns[index], index >= len(columns.times)
            stripped = list(map(str.strip, cells))
            labels[:, index] = cells if is_key and not self.options.trims_keys else stripped
            if is_key and "" in stripped:
                cause = f"the key {quoted(name)} is empty"
                faults.update({row: cause for row, key in enumerate(stripped) if not key})
        if columns.has_classes:
            cells = batch.columns[len(columns.labels)]
            classes = {cell: as_class(cell, self.options.missing) for cell in set(cells)}
            labels[:, -1] = [classes[cell] for cell in cells]
        return labels

    def _values(self, batch: Cells, keys: list[str], faults: Faults) -> Floats:
        columns = self._columns
        values = np.full((len(batch.numbers), len(columns.numeric)), np.nan)
        texts = {}
        for index, cells in list(enumerate(batch.columns[len(columns.labels) :]))[columns.has_classes :]:
            if isinstance(cells, np.ndarray):
                values[:, index] = cells
            else:
                texts[index] = self._units[index].removed(cells, keys, faults)
                self._readers[index].settle_by_column(batch, texts[index])
        peers = next((reader.mark for reader in self._readers if reader.mark), None)
        for index, cells in texts.items():
            reader = self._readers[index]
            reader.settle_by_others(batch, cells, peers, self.bad_lines.warn)
            if (plain := reader.read_plain(cells)) is not None:
                values[:, index] = plain
                continue
            for row, cell in enumerate(cells):
                try:
                    values[row, index] = reader.read(cell, columns.numeric[index])
                except BadLine as fault:
                    faults.setdefault(row, fault)
        values[np.isinf(values) | np.isin(values, self._readers[0].missing_codes)] = np.nan
        if not self._warned_of_code and (is_code := np.isin(values, USUAL_MISSING_CODES)).any():
            number, code = batch.numbers[np.argwhere(is_code).item(0)], f"{values[is_code][0]:g}"
            advice = f"{code} is taken as a reading. If it is none, add --missing {code}"
            self.bad_lines.warn(f"{self._feed.unit} {number}: {advice}")
            self._warned_of_code = True
        return values


def as_class(cell: str, missing: Sequence[str] = ()) -> str:
    """The empty text for no label. 1.0 is 1, as pandas writes whole numbers so when some are missing."""
    label = cell.strip()
    if label.casefold() in _NO_CLASS or label in missing:
        return ""
    return label[:-2] if label.endswith((".0", ",0")) and read_number(label[:-2], ".") is not None else label
