"""A topic's messages, which the broker holds until we say that they are safe."""

import hashlib
import math
import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from streamrnn.cli.messages import say, warn
from streamrnn.cli.mqtt import reasons
from streamrnn.cli.mqtt.address import CLIENT_ID, Address
from streamrnn.cli.mqtt.connection import Connection
from streamrnn.cli.mqtt.link import AT_LEAST_ONCE, MQTT_5, Link

BATCH_MESSAGES = 2048
# How long the broker is asked to keep messages. With no checkpoint, that is only to bridge a lost connection.
KEPT_SECONDS, KEPT_BRIEFLY_SECONDS = 30 * 86_400, 600

Received = tuple[Link, float, Any]  # With the time of its arrival.


class Subscription:
    def __init__(self, address: Address, deployment: str | None, what: str, id_suffix: str = "") -> None:
        """`deployment` is a name that a restart will have too. `what` the messages are is for warnings."""
        self._address, self._what = address, what
        # The same at each restart, and different for each deployment: a broker allows a name one connection.
        seed = os.fsencode(f"{deployment} {address.topic}") if deployment else os.urandom(16)
        given = os.environ.get(CLIENT_ID)
        client_id = given + id_suffix if given else f"streamrnn{hashlib.sha256(seed).hexdigest()[:14]}"
        kept = self._kept_seconds = KEPT_SECONDS if deployment else KEPT_BRIEFLY_SECONDS
        self.connection = Connection(
            address,
            client_id,
            self._on_accepted,
            self._acknowledge,
            kept_seconds=kept,
            lasts=bool(deployment),
        )
        self.wanted = {"client": client_id, "topic": address.topic}
        self.granted: dict[str, str] | None = None  # What the broker's session should hold.
        self._inbox: SimpleQueue[Received] = SimpleQueue()
        self._safe: deque[Received] = deque()  # To be acknowledged.

    def receive(self, seconds: float) -> list[Received]:
        """What has come, after waiting at most so long for the first."""
        self.connection.check()
        received = []
        with suppress(Empty):
            received.append(self._inbox.get(timeout=seconds))
            while len(received) < BATCH_MESSAGES:
                received.append(self._inbox.get_nowait())
        return received

    def note_safe(self, received: Iterable[Received]) -> None:
        self._safe.extend(received)
        self.connection.wake()

    # The connection's thread calls the rest.

    def _on_accepted(self, link: Link) -> None:
        client, topic = link.client, self.wanted["topic"]
        if self.granted and self.granted["client"] == self.wanted["client"]:
            if not link.has_session:
                lost = f"the session, and any {self._what} sent while we were away"
                warn(f"{self._address}: the broker has lost {lost}")
            elif self.granted["topic"] != topic:
                client.unsubscribe(self.granted["topic"])
        if link.kept_seconds is not None and link.kept_seconds < self._kept_seconds:
            warn(
                f"{self._address}: the broker shortened the session's expiry to {link.kept_seconds:,} "
                f"seconds, so a longer outage loses its {self._what}"
            )
            self._kept_seconds = link.kept_seconds
        client.on_message = lambda _, __, message: self._inbox.put((link, time.time(), message))
        client.on_subscribe = partial(self._on_subscribe, link)
        if link.version == MQTT_5:
            # A retained message is an old one, which the broker would repeat at each subscription.
            client.subscribe(topic, options=link.paho.SubscribeOptions(link.qos, retainHandling=2))
        else:
            client.subscribe(topic, link.qos)
        link.is_answered = False

    def _on_subscribe(self, link: Link, _: Any, __: Any, mid: int, codes: Any, properties: Any) -> None:
        if codes[0].is_failure:
            link.end(reasons.refusal("the subscription", codes[0], properties))
            return
        link.is_answered, self.granted = True, self.wanted
        if codes[0].value < AT_LEAST_ONCE:
            warn(f"{self._address}: the broker grants only QoS 0, so {self._what} may be lost")
        say(f"Subscribed to {self._address}.")

    def _acknowledge(self, link: Link) -> float:
        while self._safe:
            came_by, _, message = self._safe.popleft()
            if came_by is link:  # On a later link, its number may be another message's.
                link.client.ack(message.mid, message.qos)
        return math.inf


def is_news(message: Any) -> bool:
    """An empty payload only clears a retained message."""
    return bool(message.payload.strip()) and not message.retain
