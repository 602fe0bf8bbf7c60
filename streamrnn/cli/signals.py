"""SIGINT and SIGTERM stop the command between chunks, so the checkpoint and the output agree."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class Stopped(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number  # As a shell reports it.


class StopSignals:
    def __init__(self) -> None:
        self._received: int | None = None
        self._holding = False
        self._previous_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous_handlers[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        """A signal takes effect only when this block has ended."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._received is not None:
            raise Stopped(self._received)

    def _receive(self, number: int, _frame: object) -> None:
        # `timeout` and service managers may signal twice, and the second must not cut the saving short.
        if self._received is None:
            self._received = number
            if not self._holding:
                raise Stopped(number)
