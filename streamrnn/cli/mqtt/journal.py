"""The messages since the last checkpoint.

A broker may send as few as twenty messages that have not been acknowledged, and a fleet cannot be saved that
often. So a message is acknowledged once it is safe in this file, and a restart reads the file first.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from streamrnn.cli.output import naming


class Message(NamedTuple):
    number: int
    arrival: float
    topic: str
    payload: str


class Journal:
    """JSON Lines: first the name that the broker knows this deployment by, then the messages."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file, self._path = file, path
        file.seek(0)
        first = file.readline()
        if not first.endswith(b"\n"):
            file.truncate(0)
            self._write(first := json.dumps(os.urandom(8).hex()).encode() + b"\n")
        self.name = first.decode("ascii", "replace").strip('"\n')
        self._start = len(first)

    def messages(self) -> Iterator[Message]:
        """A line that a kill has cut short was never acknowledged, so the broker will send it again."""
        with open(self._path, "rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):
                    if line.startswith(b"["):
                        yield Message(*json.loads(line))

    def add(self, messages: list[Message]) -> None:
        self._write("".join(f"\n{json.dumps(message)}" for message in messages).encode())

    def clear(self) -> None:
        with naming(self._path):
            self._file.truncate(self._start)

    def _write(self, data: bytes) -> None:
        with naming(self._path):
            self._file.seek(0, os.SEEK_END)
            while data:
                data = data[self._file.write(data) :]
            os.fsync(self._file.fileno())
