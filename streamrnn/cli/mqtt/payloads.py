"""A message to rows. Its topic is the key, and its payload a number or a JSON object."""

from typing import Any

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.columns import Columns, fold
from streamrnn.cli.messages import quoted
from streamrnn.cli.mqtt.journal import Message
from streamrnn.cli.reader.json_lines import JsonRows, as_record
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS
from streamrnn.cli.reader.numbers import read_number
from streamrnn.cli.timing.parsing import as_time_text

TOPIC, VALUE, ARRIVAL = "topic", "value", "time"
_TIME_FIELDS = frozenset({"time", "timestamp", "ts", "date", "datetime", "epoch", "last seen"})


class Payloads:
    """With no --time, rows are stamped as they arrive. With no --target, an object is split into fields."""

    def __init__(self, columns: Columns, *, is_stamped: bool, splits_fields: bool) -> None:
        self._columns, self._is_stamped, self._splits_fields = columns, is_stamped, splits_fields
        self._rows = JsonRows(columns)

    def rows(self, message: Message) -> list[list[str]]:
        columns, text = self._columns, message.payload.strip()
        if len(text) > MAX_LINE_CHARACTERS:
            raise BadLine(f"it is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        if text.startswith("{"):
            record = as_record(text)
        elif len(columns.targets) == 1:
            record = {columns.targets[0]: text.strip('"')}
        else:
            raise BadLine(f"{quoted(text)} is not a JSON object with the fields asked for")
        record[TOPIC] = message.topic
        if self._is_stamped:
            record[ARRIVAL] = as_time_text(message.arrival)
        row = self._rows.row(record)
        if any(spelling in record for name in columns.numeric for spelling in self._rows.spellings[name]):
            return [row]
        rows = [
            self._rows.row(record | {TOPIC: f"{message.topic}/{field}", VALUE: value})
            for field, value in record.items()
            if self._splits_fields and self._is_reading(field, value)
        ]
        if not rows:
            raise BadLine(f"{quoted(text)} has no field {quoted(columns.targets[0])}")
        return rows

    def _is_reading(self, field: str, value: Any) -> bool:
        if fold(field) in _TIME_FIELDS or field in self._columns.labels or not isinstance(value, str):
            return False
        return read_number(value, ".", thousands=False) is not None
