"""The messages since the last checkpoint.

A broker may send as few as twenty messages that have not been acknowledged, and a fleet cannot be saved that
often. So a message is acknowledged once it is safe in this file, and a restart reads the file first.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from streamrnn.checkpoint.files import sync, sync_folder
from streamrnn.cli.output import naming


class Message(NamedTuple):
    number: int
    arrival: float
    topic: str
    payload: str


class Journal:
    """JSON Lines: this deployment's name, then a list for each message and an object for its subscription."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file, self._path = file, path
        file.seek(0)
        first = file.readline()
        if not first.endswith(b"\n"):
            file.truncate(0)
            self._write(first := json.dumps(os.urandom(8).hex()).encode() + b"\n")
            sync_folder(path)
        self.name = first.decode("ascii", "replace").strip('"\n')
        self._start = len(first)
        self.subscription: dict[str, str] | None = None  # The last that a broker granted.
        for record in self._records(b"{"):
            self.subscription = record

    def messages(self) -> Iterator[Message]:
        for record in self._records(b"["):
            with suppress(TypeError):
                yield Message(*record)

    def add(self, messages: list[Message]) -> None:
        self._write("".join(f"\n{json.dumps(message)}" for message in messages).encode())

    def note_subscription(self, subscription: dict[str, str]) -> None:
        self.subscription = subscription
        self._write(f"\n{json.dumps(subscription)}".encode())

    def clear(self) -> None:
        with naming(self._path):
            self._file.truncate(self._start)
        if self.subscription:
            self.note_subscription(self.subscription)

    def _records(self, start: bytes) -> Iterator[Any]:
        """A line that a kill has cut short was never acknowledged, so the broker will send it again."""
        with open(self._path, "rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    if line.startswith(start):
                        yield json.loads(line)

    def _write(self, data: bytes) -> None:
        with naming(self._path):
            self._file.seek(0, os.SEEK_END)
            while data:
                data = data[self._file.write(data) :]
            sync(self._file.fileno())
