"""A subscription as a feed."""

import hashlib
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from streamrnn.cli.bad_lines import BadLine, BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, Feed, ReadOptions
from streamrnn.cli.messages import quoted, say, warn
from streamrnn.cli.mqtt import reasons
from streamrnn.cli.mqtt.address import CLIENT_ID, Address
from streamrnn.cli.mqtt.connection import Connection
from streamrnn.cli.mqtt.journal import Journal, Message
from streamrnn.cli.mqtt.link import AT_LEAST_ONCE, MQTT_5, Link
from streamrnn.cli.mqtt.payloads import Payloads
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS

BATCH_MESSAGES = 2048
# How long the broker is asked to keep readings. With no checkpoint, that is only to bridge a lost connection.
KEPT_SECONDS, KEPT_BRIEFLY_SECONDS = 30 * 86_400, 600


class MqttFeed(Feed):
    unit, live, is_service = "message", True, True

    def __init__(self, address: Address, journal: Journal | None, own_topic: str | None) -> None:
        self.name, self._journal, self._own_topic = str(address), journal, own_topic
        # The same at each restart, and different for each deployment: a broker allows a name one connection.
        seed = f"{journal.name} {address.topic}".encode() if journal else os.urandom(16)
        client_id = os.environ.get(CLIENT_ID) or f"streamrnn{hashlib.sha256(seed).hexdigest()[:14]}"
        kept = self._kept_seconds = KEPT_SECONDS if journal else KEPT_BRIEFLY_SECONDS
        self._connection = Connection(
            address, client_id, self._on_accepted, self._acknowledge, kept_seconds=kept, lasts=bool(journal)
        )
        self._subscription = {"client": client_id, "topic": address.topic}
        self._granted = journal.subscription if journal else None  # What the broker's session should hold.
        self._inbox: SimpleQueue[tuple[Link, float, Any]] = SimpleQueue()
        self._received: list[tuple[Link, float, Any]] = []
        self._safe: deque[tuple[Link, float, Any]] = deque()  # To be acknowledged.
        self._latest = self._given = self._learned = 0  # Numbers of messages.
        self._has_replayed = False

    def open(self) -> None:
        self._connection.open()

    def close(self) -> None:
        self._connection.close()
        self._record_subscription()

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
            if self._learned and not self._granted:  # Earlier versions recorded none in the journal.
                self._granted = dict(self._subscription)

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
            self._safe.extend(received)
            self._connection.wake()
            if batch:
                yield batch

    def _receive(self, seconds: float) -> bool:
        self._connection.check()
        self._record_subscription()
        with suppress(Empty):
            self._received.append(self._inbox.get(timeout=seconds))
            while len(self._received) < BATCH_MESSAGES:
                self._received.append(self._inbox.get_nowait())
        return bool(self._received)

    def _is_reading(self, message: Any) -> bool:
        """An empty payload only clears a retained message."""
        return bool(message.payload.strip()) and not message.retain and message.topic != self._own_topic

    def _record_subscription(self) -> None:
        """So that the next run can tell a lost session from a first one."""
        if self._journal and self._granted and self._granted != self._journal.subscription:
            self._journal.note_subscription(self._granted)

    # The connection's thread calls the rest.

    def _on_accepted(self, link: Link) -> None:
        client, topic = link.client, self._subscription["topic"]
        if self._granted and self._granted["client"] == self._subscription["client"]:
            if not link.has_session:
                warn(
                    f"{self.name}: the broker has lost the session, and any readings sent while we were away"
                )
            elif self._granted["topic"] != topic:
                client.unsubscribe(self._granted["topic"])
        if link.kept_seconds is not None and link.kept_seconds < self._kept_seconds:
            warn(
                f"{self.name}: the broker shortened the session's expiry to {link.kept_seconds:,} seconds, "
                "so a longer outage loses its readings"
            )
            self._kept_seconds = link.kept_seconds
        client.on_message = lambda _, __, message: self._inbox.put((link, time.time(), message))
        client.on_subscribe = partial(self._on_subscribe, link)
        if link.version == MQTT_5:
            # A retained message is an old reading, which the broker would repeat at each subscription.
            client.subscribe(topic, options=link.paho.SubscribeOptions(link.qos, retainHandling=2))
        else:
            client.subscribe(topic, link.qos)
        link.is_answered = False

    def _on_subscribe(self, link: Link, _: Any, __: Any, mid: int, codes: Any, properties: Any) -> None:
        if codes[0].is_failure:
            link.end(reasons.refusal("the subscription", codes[0], properties))
            return
        link.is_answered, self._granted = True, self._subscription
        if codes[0].value < AT_LEAST_ONCE:
            warn(f"{self.name}: the broker grants only QoS 0, so readings may be lost")
        say(f"Subscribed to {self.name}.")

    def _acknowledge(self, link: Link) -> float:
        while self._safe:
            came_by, _, message = self._safe.popleft()
            if came_by is link:  # On a later link, its number may be another message's.
                link.client.ack(message.mid, message.qos)
        return math.inf


def _as_text(payload: bytes) -> str:
    return payload[: 4 * MAX_LINE_CHARACTERS + 1].decode("utf-8-sig", "replace")
