"""Signals stop the command between chunks, so the checkpoint and the output agree."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # Windows lacks the third, and only it has the fourth.


class Stopped(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number  # As a shell reports it.


class StopSignals:
    def __init__(self) -> None:
        self.received: int | None = None
        self._holding = False
        self._previous_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
                if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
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
        if self.received is not None:
            raise Stopped(self.received)

    def _receive(self, number: int, _frame: object) -> None:
        # `timeout` and service managers may signal twice, and the second must not cut the saving short.
        if self.received is None:
            self.received = number
            if not self._holding:
                raise Stopped(number)
