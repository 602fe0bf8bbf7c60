"""Rows of JSON Lines: one object to a line, in which an absent field is a missing value."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streamrnn.cli.messages import CommandError, quoted
from streamrnn.cli.reader.bad_lines import BadLine, BadLines
from streamrnn.cli.reader.columns import Columns, describe_absent, positions
from streamrnn.cli.reader.delimited import Cells, Row
from streamrnn.cli.reader.source import Line

# How long a feed may go without any of the readings asked for. It may open with a status message or two.
PATIENCE_RECORDS = 5
_MAX_FIELDS_REMEMBERED = 1000

# Numbers stay as typed, since a time in nanoseconds has more digits than a float.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode


def looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(('{"', '{ "', "{}"))


class JsonRows:
    def __init__(self, columns: Columns, bad_lines: BadLines) -> None:
        self._columns = columns
        self._bad_lines = bad_lines
        self._unseen = list(columns.names)
        self._fields: dict[str, None] = {}  # Those met while a column was still unseen, in order.
        self._spellings = {name: name for name in columns.names}

    def check_file(self, batches: Iterable[list[Line]]) -> None:
        """Refuse a misspelt column before anything is learned. A sparse one may first appear far down."""
        for batch in batches:
            for _, text in batch:
                try:
                    self._note_fields(_record(text))
                except BadLine:
                    continue
                if not self._unseen:
                    return
        self._refuse_unseen()

    def read(self, batches: Iterable[list[Line]]) -> Iterator[Cells]:
        """For each batch, the cells of the columns asked for."""
        rows: list[Row] = []
        names, warned = self._columns.names, False
        for batch in batches:
            for number, text in batch:
                try:
                    record = _record(text)
                    if self._unseen:
                        self._note_fields(record)
                    rows.append((number, [self._cell(record, name) for name in names]))
                except BadLine as cause:
                    self._bad_lines.reject(number, cause)
            if all(name in self._unseen for name in self._columns.numeric):
                if len(rows) >= PATIENCE_RECORDS:
                    self._refuse_unseen()
                continue
            if self._unseen and not warned:
                self._bad_lines.warn(f"so far there is {describe_absent(self._unseen[0], [*self._fields])}")
                warned = True
            yield Cells.from_rows(rows)
            rows = []
        self._refuse_unseen()

    def _note_fields(self, record: dict[str, Any]) -> None:
        fields = list(record)
        self._columns.check_distinct([positions(name, fields) or name for name in self._columns.numeric])
        self._unseen = [name for name in self._unseen if not positions(name, fields)]
        if len(self._fields) < _MAX_FIELDS_REMEMBERED:
            self._fields.update(dict.fromkeys(fields))

    def _refuse_unseen(self) -> None:
        if self._unseen and self._fields:
            raise CommandError(f"there is {describe_absent(self._unseen[0], [*self._fields])}")

    def _cell(self, record: dict[str, Any], name: str) -> str:
        spelling = name if name in record else self._spellings[name]
        if spelling not in record:
            fields = [field for field in record if field not in self._columns.names]
            if not (found := positions(name, fields)):
                return ""
            spelling = self._spellings[name] = fields[found[0]]
        value = record[spelling]
        if isinstance(value, list):
            raise BadLine(f"{quoted(name)} holds a list, not one value")
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _record(text: str) -> dict[str, Any]:
    try:
        record = _decode(text)
        if isinstance(record, dict):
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
