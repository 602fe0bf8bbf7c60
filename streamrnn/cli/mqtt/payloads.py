"""A message to rows. Its topic is the key, and its payload a number or a JSON object."""

import re
from typing import Any

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.columns import Columns, fold
from streamrnn.cli.messages import quoted
from streamrnn.cli.mqtt.journal import Message
from streamrnn.cli.reader.json_lines import as_cell, as_record
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS
from streamrnn.cli.reader.numbers import read_number
from streamrnn.cli.timing.parsing import as_time_text

TOPIC, VALUE, ARRIVAL = "topic", "value", "time"
_TIME_FIELDS = frozenset({"time", "timestamp", "ts", "date", "datetime", "epoch", "last seen"})
# In a longer name these mark a time only beside a large value: response_time is a reading.
_TIME_WORD = re.compile(r"(?i:time|epoch|date|seen|(?<![a-z])(?:ts|at|t)(?![a-z]))|(?:At|Ts)$").search
_EARLIEST_UNIX_TIME = 1e9


class Payloads:
    """With no --time, rows are stamped as they arrive. With no --target, an object is split into fields.

    What one topic has sent has no bearing on another.
    """

    def __init__(self, columns: Columns, *, is_stamped: bool, splits_fields: bool) -> None:
        self._columns, self._is_stamped, self._splits_fields = columns, is_stamped, splits_fields
        self._met_as_typed: set[tuple[str, str]] = set()  # Topics and names.

    def rows(self, message: Message) -> list[list[str]]:
        columns, text = self._columns, message.payload.strip()
        if len(text) > MAX_LINE_CHARACTERS:
            raise BadLine(f"it is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        if text.startswith("{"):
            record = as_record(text)
            named = self._named_fields(message.topic, record)
        elif len(columns.targets) == 1:
            record = named = {columns.targets[0]: text.strip('"')}
        else:
            raise BadLine(f"{quoted(text)} is not a JSON object with the fields asked for")
        named = named | {TOPIC: message.topic}
        if self._is_stamped:
            named[ARRIVAL] = as_time_text(message.arrival)
        if any(name in named for name in columns.numeric):
            return [self._row(named)]
        labels = set(map(fold, columns.labels))
        rows = [
            self._row(named | {TOPIC: f"{message.topic}/{field}", VALUE: value})
            for field, value in record.items()
            if self._splits_fields and fold(field) not in labels and _is_reading(field, value)
        ]
        if not rows:
            raise BadLine(f"{quoted(text)} has no field {quoted(columns.targets[0])}")
        return rows

    def _named_fields(self, topic: str, record: dict[str, Any]) -> dict[str, Any]:
        """Once a topic has sent a name as it was typed, no other spelling stands for it: `T` is not `t`."""
        names, named = self._columns.names, {}
        is_supplied = {TOPIC, ARRIVAL} if self._is_stamped else {TOPIC}
        for name in names:
            if name in record:
                named[name] = record[name]
                self._met_as_typed.add((topic, name))
            elif name not in is_supplied and (topic, name) not in self._met_as_typed:
                folded = fold(name)
                for field in record:
                    if field not in names and fold(field) == folded:
                        named[name] = record[field]
        return named

    def _row(self, named: dict[str, Any]) -> list[str]:
        return [as_cell(name, named.get(name)) for name in self._columns.names]


def _is_reading(field: str, value: Any) -> bool:
    """Whether it is a number but no timestamp, at any depth."""
    number = read_number(value, ".", thousands=False) if isinstance(value, str) else None
    if number is None or any(fold(part) in _TIME_FIELDS for part in field.split(".")):
        return False
    return not (number >= _EARLIEST_UNIX_TIME and _TIME_WORD(field.rpartition(".")[2]))
