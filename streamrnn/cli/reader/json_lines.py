"""Rows of JSON Lines: one object to a line, in which an absent field is a missing value."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from streamrnn.cli.bad_lines import BadLine, BadLines
from streamrnn.cli.columns import Columns, describe_absent, positions
from streamrnn.cli.feed import Cells
from streamrnn.cli.messages import CommandError, quoted
from streamrnn.cli.reader.lines import Line

# How long a feed may go without any of the readings asked for. It may open with a status message or two.
MOST_RECORDS_WITHOUT_READING = 5
_MAX_FIELDS_REMEMBERED = 1000

# Numbers stay as typed, since a time in nanoseconds has more digits than a float.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode


class JsonRows:
    def __init__(self, columns: Columns) -> None:
        self._columns, self._names = columns, columns.names
        self.fields: list[str] = []  # Those met so far, in order.
        self._met: set[str] = set()
        self._spellings: dict[str, list[str]] = {name: [name] for name in columns.names}
        self._unseen = columns.required

    def check_file(self, batches: Iterable[list[Line]]) -> None:
        """Refuse a misspelt column before anything is learned. A sparse one may first appear far down."""
        for _, text in chain.from_iterable(batches):
            with suppress(BadLine):
                self.row(as_record(text))
            if self._met >= set(self._columns.required):
                return
        self._refuse_unseen()

    def read(self, batches: Iterable[list[Line]], bad_lines: BadLines) -> Iterator[Cells]:
        rows: dict[int, list[str]] = {}
        warned = False
        for batch in batches:
            for number, text in batch:
                try:
                    rows[number] = self.row(as_record(text))
                except BadLine as cause:
                    bad_lines.reject(number, cause)
            if all(name in self._unseen for name in self._columns.numeric):
                if len(rows) >= MOST_RECORDS_WITHOUT_READING:
                    self._refuse_unseen()
            elif rows:
                if not warned:
                    self._columns.check_distinct(self.fields)
                if self._unseen and not warned:
                    bad_lines.warn(f"so far there is {describe_absent(self._unseen[0], self.fields)}")
                yield Cells(list(rows), list(zip(*rows.values(), strict=True)))
                rows, warned = {}, True
        self._refuse_unseen()

    def row(self, record: dict[str, Any]) -> list[str]:
        if not self._met.issuperset(record):
            self._note_fields([field for field in record if field not in self._met])
        cells: list[Any] = list(map(record.get, self._names))
        return cells if set(map(type, cells)) == {str} else self._odd_row(record)

    def _odd_row(self, record: dict[str, Any]) -> list[str]:
        cells = []
        for name in self._columns.names:
            value = None
            for spelling in self._spellings[name]:
                value = record.get(spelling, value)
            cells.append(as_cell(name, value))
        return cells

    def _note_fields(self, new: list[str]) -> None:
        """Once a name has been met as it was typed, no other spelling stands for it: `T` is not `t`."""
        names = self._columns.names
        if len(self.fields) >= _MAX_FIELDS_REMEMBERED:
            new = [field for field in new if field in names]
        self.fields += new
        self._met.update(new)
        for name in names if new else ():
            matches = [self.fields[index] for index in positions(name, self.fields)]
            self._spellings[name] = [field for field in matches if field == name or field not in names]
        self._unseen = [name for name in self._unseen if not positions(name, new)]

    def _refuse_unseen(self) -> None:
        if self._unseen and self.fields:
            raise CommandError(f"there is {describe_absent(self._unseen[0], self.fields)}")


def as_cell(name: str, value: Any) -> str:
    if isinstance(value, list):
        raise BadLine(f"{quoted(name)} holds a list, not one value")
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def as_record(text: str) -> dict[str, Any]:
    try:
        record, end = _decode(text := text.strip())
        if isinstance(record, dict) and end == len(text):
            return dict(_flattened(record)) if text.count("{") > 1 else record
    except (ValueError, RecursionError):
        pass
    raise BadLine(f"{quoted(text)} is not a whole JSON object")


def _flattened(record: dict[str, Any], path: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    for field, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*path, field))
        else:
            yield ".".join((*path, field)), value
