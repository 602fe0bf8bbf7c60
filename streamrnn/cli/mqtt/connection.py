"""A thread that keeps a connection to a broker, and says why when it cannot."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from streamrnn.cli.messages import say, warn
from streamrnn.cli.mqtt import tls
from streamrnn.cli.mqtt.address import CLIENT_ID, Address
from streamrnn.cli.mqtt.link import MQTT_5, MQTT_311, PARTING_SECONDS, Link
from streamrnn.cli.mqtt.reasons import OTHER_VERSION, Ending
from streamrnn.models.base.extras import require

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 4.0
IDLE_SECONDS = 1.0  # The longest between two looks at the keep-alive timer.
# MQTT 3.1.1 can refuse only by closing the connection. So many brief ones in a row are taken for that.
BRIEF_SECONDS, BRIEF_IN_A_ROW = 10.0, 5


class Connection:
    """What its thread cannot mend, `check` raises in ours.

    That thread calls `on_accepted` as each link starts, and then `send` whenever a packet has come, `wake`
    has been called, or the seconds that `send` last returned have passed.
    """

    def __init__(
        self,
        address: Address,
        client_id: str,
        on_accepted: Callable[[Link], None],
        send: Callable[[Link], float],
        *,
        kept_seconds: int = 0,
        lasts: bool = False,
    ) -> None:
        """The broker is asked to keep a session for `kept_seconds`. If it `lasts`, a restart resumes it."""
        self._paho = require("paho.mqtt.client", "paho-mqtt")
        self._address, self._client_id, self._on_accepted, self._send = address, client_id, on_accepted, send
        self._context = tls.context() if address.has_tls else None
        self._kept_seconds, self._lasts = kept_seconds, lasts
        self._version: int | None = None  # The one that the broker last accepted.
        self._failure: str | None = None
        self._causes: set[str] = set()  # Those that were told since the last good connection.
        self._brief = self._unanswered = 0  # Links in a row.
        self._away_since: float | None = time.monotonic()
        self._closing = threading.Event()
        self._wakeup, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, daemon=True)

    def open(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        with suppress(BlockingIOError):  # It has enough to wake it.
            self._waker.send(b"!")

    def seconds_away(self) -> float | None:
        """None while it is connected."""
        since = self._away_since
        return None if since is None else time.monotonic() - since

    def check(self) -> None:
        if self._failure:
            raise ConnectionError(f"{self._address}: {self._failure}")

    def close(self) -> None:
        self._closing.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(3 * PARTING_SECONDS)  # Nothing can interrupt the look-up of a name.
        self._waker.close()
        self._wakeup.close()

    def _run(self) -> None:
        try:
            self._keep_connected()
        except Exception as error:  # Or the run would wait for ever on a thread that has died.
            self._failure = f"the connection cannot go on ({type(error).__name__}: {error})"

    def _keep_connected(self) -> None:
        wait = 0.0
        while not self._closing.wait(wait):
            began = time.monotonic()
            link = self._converse(self._version or MQTT_5)
            if self._may_speak_the_other_version(link):
                link = self._converse(MQTT_311 if link.version == MQTT_5 else MQTT_5)
            if self._closing.is_set():
                return
            ending = self._explained(link, is_brief=time.monotonic() - began < BRIEF_SECONDS)
            if ending.is_final:
                self._failure = ending.cause
                return
            if ending.cause not in self._causes:
                self._causes.add(ending.cause)
                warn(f"{self._address}: {ending.cause}; trying again")
            wait = 0.0 if link.is_answered else wait
            wait = min(max(2 * wait, FIRST_WAIT_SECONDS), LONGEST_WAIT_SECONDS)

    def _converse(self, version: int) -> Link:
        link = Link(self._paho, version, self._client_id, self._start)
        link.open(self._address, self._context, self._kept_seconds, self._lasts)
        try:
            while not link.ending:
                is_last = self._closing.is_set()  # Read first, so that all that came before it is sent.
                seconds = self._send(link) if link.is_accepted else IDLE_SECONDS
                if is_last or link.ending:
                    break
                if link.exchange(min(seconds, IDLE_SECONDS), self._wakeup):
                    self._wakeup.recv(2**16)
        finally:
            self._away_since = self._away_since or time.monotonic()
            link.close()
        return link

    def _start(self, link: Link) -> None:
        if link.version == MQTT_311 != self._version:
            say(f"Connected to {self._address} with MQTT 3.1.1, as it did not accept MQTT 5.")
        elif self._causes:
            say(f"Connected to {self._address}.")
        self._version, self._away_since = link.version, None
        self._causes.clear()
        self._on_accepted(link)

    def _may_speak_the_other_version(self, link: Link) -> bool:
        """A broker should say that it does not know a version, but many just close the connection."""
        if link.is_accepted or not link.is_reached or not link.ending or self._closing.is_set():
            return False
        is_unexplained = not (link.ending.reason or link.ending.is_final)
        return link.ending.reason == OTHER_VERSION or (is_unexplained and self._version is None)

    def _explained(self, link: Link, *, is_brief: bool) -> Ending:
        """Where the broker gave no reason, the way that links end may show one."""
        assert link.ending
        cause, is_final, reason = link.ending
        is_dropped = link.is_accepted and is_brief and not reason
        self._brief = self._brief + 1 if is_dropped else 0
        self._unanswered = self._unanswered + 1 if is_dropped and link.is_answered is False else 0
        if is_final or reason:
            return link.ending
        if self._unanswered >= BRIEF_IN_A_ROW:
            hint = "The broker may forbid this topic, or a message of this size: see its log"
            return Ending(f"{cause}, {self._unanswered} times in a row with nothing confirmed. {hint}", True)
        if self._brief >= BRIEF_IN_A_ROW:
            return Ending(f"{cause} again. Another client may have the same {CLIENT_ID}, or our journal")
        if self._version is None and (link.is_reached or self._context):
            needs = f"a certificate in {tls.CERTIFICATE}, or no TLS" if self._context else "TLS, by mqtts://"
            return Ending(f"{cause}. If the broker is up, this port may want {needs}")
        return link.ending
