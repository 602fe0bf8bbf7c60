"""A subscription as a feed."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from streamrnn.cli.bad_lines import BadLine, BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, Feed, ReadOptions
from streamrnn.cli.messages import quoted, say, warn
from streamrnn.cli.mqtt.connection import AT_LEAST_ONCE, Address, Connection
from streamrnn.cli.mqtt.journal import Journal, Message
from streamrnn.cli.mqtt.payloads import Payloads
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS

BATCH_MESSAGES = 2048
# How long the broker keeps readings for us. With no checkpoint, that is only to bridge a broken connection.
KEPT_SECONDS, KEPT_BRIEFLY_SECONDS = 30 * 86_400, 600
# A broker drops what overflows its queue, by default 1,000 messages, so a burst is better kept here.
MOST_UNACKNOWLEDGED = 65_535


class MqttFeed(Feed):
    unit, live, is_service = "message", True, True

    def __init__(self, address: Address, journal: Journal | None, own_topic: str | None) -> None:
        self.name, self._journal, self._own_topic = str(address), journal, own_topic
        # The same at each restart, and different for each deployment: a broker allows a name one connection.
        seed = f"{journal.name} {address.topic}".encode() if journal else os.urandom(16)
        self._connection = Connection(address, f"streamrnn{hashlib.sha256(seed).hexdigest()[:14]}")
        self._inbox: SimpleQueue[tuple[int, float, Any]] = SimpleQueue()
        self._received: list[tuple[int, float, Any]] = []
        self._latest = self._given = self._learned = 0  # Numbers of messages.
        self._has_replayed = False

    def open(self) -> None:
        connection, client = self._connection, self._connection.client
        # A retained message is an old reading, which the broker would repeat at each subscription.
        options = connection.paho.SubscribeOptions(AT_LEAST_ONCE, retainHandling=2)
        connection.on_connected = lambda: client.subscribe(connection.address.topic, options=options)
        client.on_subscribe = self._on_subscribe
        client.on_message = lambda _, __, message: self._inbox.put((connection.number, time.time(), message))
        kept = KEPT_SECONDS if self._journal else KEPT_BRIEFLY_SECONDS
        connection.open(SessionExpiryInterval=kept, ReceiveMaximum=MOST_UNACKNOWLEDGED)

    def close(self) -> None:
        self._connection.close()

    def cells(self, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> Iterator[Cells]:
        payloads = Payloads(columns, is_stamped=options.is_stamped, splits_fields=options.splits_fields)
        for messages in self._batches():
            numbers: list[int] = []
            rows: list[list[str]] = []
            for message in messages:
                try:
                    rows += payloads.rows(message)
                    numbers += [message.number] * (len(rows) - len(numbers))
                except BadLine as cause:
                    bad_lines.skip(message.number, f"on {quoted(message.topic)}, {cause}")
            self._given = messages[-1].number
            yield Cells(numbers, list(zip(*rows, strict=True)) or [()] * len(columns.names))

    def resume(self, position: Any) -> None:
        if self._journal and position and position["journal"] == self._journal.name:
            self._latest = self._given = self._learned = position["learned"]

    def note_learned(self) -> None:
        self._learned = self._given

    def position(self) -> Any:
        return self._journal and {"journal": self._journal.name, "learned": self._learned}

    def note_saved(self) -> None:
        if self._journal and self._has_replayed and self._learned == self._latest:
            self._journal.clear()

    def _batches(self) -> Iterator[list[Message]]:
        if self._journal:
            learned = self._learned
            unsaved = (message for message in self._journal.messages() if message.number > learned)
            while batch := list(islice(unsaved, BATCH_MESSAGES)):
                self._latest = batch[-1].number
                yield batch
        self._has_replayed = True
        while True:
            self.on_wait()
            self.wait_until(self._receive)
            received, self._received = self._received, []
            wanted = [(arrival, message) for _, arrival, message in received if self._is_reading(message)]
            batch = [
                Message(number, arrival, message.topic, _as_text(message.payload))
                for number, (arrival, message) in enumerate(wanted, self._latest + 1)
            ]
            self._latest += len(batch)
            if batch and self._journal:
                self._journal.add(batch)
            for number, _, message in received:
                if number == self._connection.number:
                    self._connection.client.ack(message.mid, message.qos)
            if batch:
                yield batch

    def _receive(self, seconds: float) -> bool:
        self._connection.check()
        with suppress(Empty):
            self._received.append(self._inbox.get(timeout=seconds))
            while len(self._received) < BATCH_MESSAGES:
                self._received.append(self._inbox.get_nowait())
        return bool(self._received)

    def _is_reading(self, message: Any) -> bool:
        """An empty payload only clears a retained message."""
        return bool(message.payload.strip()) and not message.retain and message.topic != self._own_topic

    def _on_subscribe(self, client: Any, userdata: Any, mid: int, reasons: Any, properties: Any) -> None:
        if reasons[0].is_failure:
            self._connection.failure = f"the broker refused the subscription ({reasons[0]})"
            return
        if reasons[0].value < AT_LEAST_ONCE:
            warn(f"{self.name}: the broker grants only QoS 0, so readings may be lost")
        say(f"Subscribed to {self.name}.")


def _as_text(payload: bytes) -> str:
    return payload[: 4 * MAX_LINE_CHARACTERS + 1].decode("utf-8-sig", "replace")
