"""Each row of results as one message: a JSON object with the columns of the CSV."""

import json
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from streamrnn.cli.feed import WAIT_SECONDS
from streamrnn.cli.messages import Repeated, quoted, warn
from streamrnn.cli.mqtt import reasons
from streamrnn.cli.mqtt.address import CLIENT_ID, Address
from streamrnn.cli.mqtt.connection import LONGEST_WAIT_SECONDS, Connection
from streamrnn.cli.mqtt.link import MQTT_5, Link
from streamrnn.cli.output import Sink
from streamrnn.tables.results import Named, distinct

MOST_UNCONFIRMED = 20_000  # Kept for a broker that is slow or away. With more, the input has to wait.
MOST_IN_FLIGHT = 20  # Whatever the broker allows, as a lost connection can repeat so many.
FIRST_PAUSE_SECONDS = 0.01  # After a result that was over a quota. It doubles until one is taken.


class MqttSink(Sink):
    def __init__(self, address: Address, is_stopping: Callable[[], object], source: object = None) -> None:
        """`source` is the run's. If that is a broker too, the run is a service, with two connections."""
        self._address, self._is_stopping, self._is_service = address, is_stopping, isinstance(source, Address)
        client_id = os.environ.get(CLIENT_ID)
        if client_id and isinstance(source, Address):  # One broker has many names, so do not compare them.
            client_id += "out"
        self.connection = Connection(
            address, client_id or f"streamrnn{os.urandom(7).hex()}", self._on_accepted, self._send
        )
        self._unconfirmed = 0
        self._change = threading.Condition()
        self._waiting: deque[str] = deque()
        # The rest belong to the connection's thread.
        self._in_flight: dict[int, str] = {}  # By packet identifier, oldest first.
        self._refused: list[str] = []
        self._link: Link | None = None
        self._is_throttled = False  # Then results go one at a time, so that a refusal keeps their order.
        self._pause = self._paused_until = 0.0
        self._too_large, self._over_quota = Repeated(), Repeated()

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        self.connection.open()

    def check(self) -> None:
        self.connection.check()

    def close(self) -> None:
        self.connection.close()

    def write(self, columns: Named) -> None:
        table = distinct(columns)
        for row in zip(*(column.tolist() for column in table.values()), strict=True):
            if self._unconfirmed > MOST_UNCONFIRMED:
                self.connection.wake()
                self._wait_for_at_most(MOST_UNCONFIRMED)
            cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
            with self._change:
                self._waiting.append(json.dumps(dict(zip(table, cells, strict=True))))
                self._unconfirmed += 1
        self.connection.wake()
        self.check()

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
        self.check()
        return result

    def _on_accepted(self, link: Link) -> None:
        """There is no session to resume, so what was not confirmed is sent as new, within the new limits."""
        last, self._link = self._link, link
        if not link.qos and (last is None or last.qos):
            warn(f"{self._address}: the broker allows only QoS 0, so results may be lost")
        if last and last.ending and last.ending.reason in reasons.TOO_FAST:
            self._is_throttled = True
        self._put_back()
        link.client.on_publish = partial(self._on_answer, link)

    def _put_back(self) -> None:
        self._waiting.extendleft(reversed([*self._refused, *self._in_flight.values()]))
        self._refused, self._in_flight = [], {}

    def _send(self, link: Link) -> float:
        if self._refused and self._in_flight:
            return math.inf
        if self._refused:
            self._put_back()
            self._pause = min(max(2 * self._pause, FIRST_PAUSE_SECONDS), LONGEST_WAIT_SECONDS)
            self._paused_until = time.monotonic() + self._pause
        if (pause := self._paused_until - time.monotonic()) > 0:
            return pause
        self._is_throttled &= bool(self._unconfirmed)
        most = 1 if self._is_throttled else min(link.receive_maximum, MOST_IN_FLIGHT)
        while self._waiting and len(self._in_flight) < most and not link.ending:
            self._publish(link, self._waiting.popleft())
        return math.inf

    def _publish(self, link: Link, result: str) -> None:
        topic = self._address.topic
        if (size := _packet_bytes(link, topic, result)) <= link.packet_bytes:
            self._in_flight[link.client.publish(topic, result, link.qos).mid] = result
            link.is_answered = bool(link.is_answered)
            return
        cause = f"it needs {size:,} bytes, and the broker's maximum packet size is {link.packet_bytes:,}"
        if self._is_service:  # One sensor with a long name must not stop all the others.
            self._too_large.warn(f"{self._address}: the result {quoted(result)} is left out", cause)
            self._note_done()
        else:
            link.end(reasons.Ending(f"a result is too large: {cause}", is_final=True))

    def _on_answer(self, link: Link, _: Any, __: Any, mid: int, reason: Any, properties: Any) -> None:
        """With QoS 0, paho calls this once the message is written."""
        link.is_answered = True
        result = self._in_flight.pop(mid)
        if not reason.is_failure:
            self._pause = 0.0
            self._note_done()
        elif (refusal := reasons.refusal("a result", reason, properties)).is_final:
            link.end(refusal)
        else:
            if not self._is_throttled:
                self._over_quota.warn(f"{self._address}: results are sent again, more slowly", refusal.cause)
            self._refused.append(result)
            self._is_throttled = True

    def _note_done(self) -> None:
        with self._change:
            self._unconfirmed -= 1
            self._change.notify()


def _packet_bytes(link: Link, topic: str, result: str) -> int:
    """Of a whole PUBLISH packet with no properties, as in MQTT 5, section 3.3. A result is ASCII."""
    rest = 2 + len(topic.encode()) + 2 * link.qos + (link.version == MQTT_5) + len(result)
    return 1 + math.ceil(rest.bit_length() / 7) + rest
