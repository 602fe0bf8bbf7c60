"""A subscription as a feed."""

import math
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from streamrnn.cli.bad_lines import BadLine, BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, Feed, ReadOptions
from streamrnn.cli.messages import quoted
from streamrnn.cli.mqtt.address import Address
from streamrnn.cli.mqtt.journal import Journal, Message
from streamrnn.cli.mqtt.payloads import Payloads
from streamrnn.cli.mqtt.subscription import BATCH_MESSAGES, Received, Subscription, is_news
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS


class MqttFeed(Feed):
    unit, live, is_service = "message", True, True

    def __init__(self, address: Address, journal: Journal | None, own_topics: Collection[str] = ()) -> None:
        """`own_topics` are those of the results and the verdicts, which a wildcard may take in."""
        self.name, self._journal, self._own_topics = str(address), journal, own_topics
        self.deployment = journal.name if journal else None
        self._subscription = Subscription(address, self.deployment, "readings")
        self._subscription.granted = journal.subscription if journal else None
        self.connection = self._subscription.connection
        self.arrival = math.nan  # Of the latest message given.
        self.has_replayed = False  # The journal.
        self._received: list[Received] = []
        self._latest = self._given = self._learned = 0  # Numbers of messages.

    def open(self) -> None:
        self.connection.open()

    def close(self) -> None:
        self.connection.close()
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
            self._given, self.arrival = messages[-1].number, messages[-1].arrival
            yield Cells(numbers, list(zip(*rows, strict=True)) or [()] * len(columns.names))

    def resume(self, position: Any) -> None:
        if self._journal and position and position["journal"] == self._journal.name:
            self._latest = self._given = self._learned = position["learned"]
            if self._learned and not self._subscription.granted:  # Earlier versions recorded none.
                self._subscription.granted = self._subscription.wanted

    def note_learned(self) -> None:
        self._learned = self._given

    def position(self) -> Any:
        return self._journal and {"journal": self._journal.name, "learned": self._learned}

    def note_saved(self) -> None:
        if self._journal and self.has_replayed and self._learned == self._latest:
            self._journal.clear()

    def _batches(self) -> Iterator[list[Message]]:
        if self._journal:
            learned = self._learned
            unsaved = (message for message in self._journal.messages() if message.number > learned)
            while batch := list(islice(unsaved, BATCH_MESSAGES)):
                self._latest = batch[-1].number
                yield batch
        self.has_replayed = True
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
            self._subscription.note_safe(received)
            if batch:
                yield batch

    def _receive(self, seconds: float) -> bool:
        self._record_subscription()
        self._received += self._subscription.receive(seconds)
        return bool(self._received)

    def _is_reading(self, message: Any) -> bool:
        return is_news(message) and message.topic not in self._own_topics

    def _record_subscription(self) -> None:
        """So that the next run can tell a lost session from a first one."""
        granted = self._subscription.granted
        if self._journal and granted and granted != self._journal.subscription:
            self._journal.note_subscription(granted)


def _as_text(payload: bytes) -> str:
    return payload[: 4 * MAX_LINE_CHARACTERS + 1].decode("utf-8-sig", "replace")
