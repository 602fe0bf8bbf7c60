"""Each row of results as one message: a JSON object with the columns of the CSV."""

import json
import math
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from streamrnn.cli.feed import WAIT_SECONDS
from streamrnn.cli.mqtt.connection import AT_LEAST_ONCE, Address, Connection
from streamrnn.cli.output import Sink
from streamrnn.tables.results import Named, distinct

MOST_UNCONFIRMED = 20_000  # Kept for a broker that is slow or away. With more, the input has to wait.


class MqttSink(Sink):
    def __init__(self, address: Address, is_stopping: Callable[[], object]) -> None:
        self._connection = Connection(address, f"streamrnn{os.urandom(7).hex()}")
        self._connection.client.on_publish = self._on_confirmed
        self._connection.on_connected = self._on_connected
        self._is_stopping = is_stopping
        self._unconfirmed = 0
        self._change = threading.Condition()
        # While it connects, paho would send a new message ahead of those that it has kept. So new ones are
        # held here until the connection of this number has none of those left to send.
        self._held: deque[str] = deque()
        self._clear_connection: int | None = None
        self._sending = threading.Lock()

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        self._connection.open()

    def close(self) -> None:
        self._connection.close()

    def write(self, columns: Named) -> None:
        table = distinct(columns)
        for row in zip(*(column.tolist() for column in table.values()), strict=True):
            self._wait_for_at_most(MOST_UNCONFIRMED)
            cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
            with self._change:
                self._held.append(json.dumps(dict(zip(table, cells, strict=True))))
                self._unconfirmed += 1
            self._send_held()

    def is_safe(self, seconds: float) -> bool:
        """While confirmations keep coming, it waits for them all."""
        while left := self._unconfirmed:
            if not self._has_at_most(left - 1, seconds):
                return False
        return self._has_at_most(0, 0)

    def finish(self) -> None:
        self._wait_for_at_most(0)

    def _wait_for_at_most(self, count: int) -> None:
        while not (self._is_stopping() or self._has_at_most(count, WAIT_SECONDS)):
            pass

    def _has_at_most(self, count: int, seconds: float) -> bool:
        with self._change:
            result = self._change.wait_for(lambda: self._unconfirmed <= count, seconds)
        self._connection.check()
        return result

    def _send_held(self) -> None:
        """From our thread or paho's. Neither may wait here: paho's holds a lock that `publish` takes."""
        connection = self._connection
        while self._held and self._clear_connection == connection.number and self._sending.acquire(False):
            try:
                if self._held:  # paho keeps it until the broker confirms it, through new connections too
                    connection.client.publish(connection.address.topic, self._held.popleft(), AT_LEAST_ONCE)
            finally:
                self._sending.release()

    def _on_connected(self) -> None:
        with self._change:
            if self._unconfirmed == len(self._held):
                self._clear_connection = self._connection.number
        self._send_held()

    def _on_confirmed(self, client: Any, userdata: Any, mid: int, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._connection.failure = f"the broker refused a result ({reason})"
        with self._change:
            self._unconfirmed -= 1
            self._change.notify()
        self._clear_connection = self._connection.number
        self._send_held()
