"""One network connection to a broker, from CONNECT to its end, and the limits that the broker set for it."""

import logging
import os
import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamrnn.cli.mqtt import reasons, tls
from streamrnn.cli.mqtt.address import PASSWORD, Address
from streamrnn.cli.mqtt.reasons import Ending

AT_LEAST_ONCE = 1
MQTT_5, MQTT_311 = 5, 4  # As a CONNECT packet numbers them.
MOST_UNACKNOWLEDGED = 65_535  # The protocol's own limit.
GREETING_SECONDS, PARTING_SECONDS = 20.0, 1.0


class Link:
    """Each has a new paho client, as one that reconnects sends its old messages whatever the new limits.

    Only the thread of its `Connection` may use it.
    """

    def __init__(
        self, paho: Any, version: int, client_id: str, on_accepted: Callable[["Link"], None]
    ) -> None:
        self.paho, self.version, self._client_id, self._on_accepted = paho, version, client_id, on_accepted
        self.client: Any = None
        self.ending: Ending | None = None
        self.is_reached = self.is_accepted = self.has_session = False
        self.is_answered: bool | None = None  # Whether a request has had an answer. None until one is sent.
        # These hold where CONNACK leaves them out, and so for MQTT 3.1.1.
        self.receive_maximum, self.qos, self.packet_bytes = MOST_UNACKNOWLEDGED, AT_LEAST_ONCE, 2**28 + 4
        self.kept_seconds: int | None = None  # If the broker chose the session's expiry itself.
        self._began = 0.0

    def open(self, address: Address, context: ssl.SSLContext | None, kept_seconds: int, lasts: bool) -> None:
        """MQTT 3.1.1 has no expiry, so there we ask for a session only if our identifier `lasts`."""
        paho, options = self.paho, {}
        client = self.client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if self.version == MQTT_5 else not (kept_seconds and lasts),
            protocol=paho.MQTTProtocolVersion(self.version),
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if self.version == MQTT_5:
            sent = paho.Properties(paho.PacketTypes.CONNECT)
            # A broker drops what overflows its queue, so a burst is better kept here.
            sent.SessionExpiryInterval, sent.ReceiveMaximum = kept_seconds, MOST_UNACKNOWLEDGED
            options = {"clean_start": not kept_seconds, "properties": sent}
        if context:
            client.tls_set_context(context)
        if address.user:
            client.username_pw_set(address.user, os.environ.get(PASSWORD))
        client.max_inflight_messages = 0  # The sink keeps that count.
        client.logger = logging.Logger("paho", logging.ERROR)
        client.logger.addFilter(self._on_error)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_socket_register_write = lambda *_: None  # So that paho writes only in `exchange`.
        try:
            client.connect(address.host, address.port, **options)
        except OSError as error:
            self._end_by(error, "no broker answers")
            return
        except UnicodeError as error:
            self.end(Ending(f"a name in the address cannot be encoded ({error})", is_final=True))
            return
        # Otherwise each window of small messages waits for the system's delayed acknowledgement.
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.is_reached, self._began = True, time.monotonic()

    def exchange(self, seconds: float, wakeup: socket.socket) -> bool:
        """Waits at most so long to read or write, and does. Returns whether `wakeup` can be read."""
        client = self.client
        stream = client.socket()
        is_decrypted = isinstance(stream, ssl.SSLSocket) and stream.pending()  # which select cannot see
        readable, writable, _ = select.select(
            [stream, wakeup], [stream] * client.want_write(), [], 0 if is_decrypted else seconds
        )
        fault = client.loop_read() if is_decrypted or stream in readable else 0
        if not (fault or self.ending) and writable:
            fault = client.loop_write()
        if fault or client.loop_misc():
            self.end(Ending("the connection was lost"))
        if not self.is_accepted and time.monotonic() - self._began > GREETING_SECONDS:
            self.end(Ending("no answer came"))
        return wakeup in readable

    def end(self, ending: Ending) -> None:
        """The first cause is the true one."""
        self.ending = self.ending or ending

    def close(self) -> None:
        """Waits for the broker to close its side, as a reset could destroy our last packets unread."""
        client = self.client
        if not client.socket():
            return
        if self.is_accepted:
            client.on_socket_close = lambda _, __, stream: _drain(stream)
            client.disconnect()
            while client.socket() and select.select([], [client.socket()], [], PARTING_SECONDS)[1]:
                client.loop_write()
        if client.socket():
            client.on_socket_close = None
            client.socket().close()

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self.end(reasons.refusal("the connection", reason, properties))
            return
        self.is_accepted, self.has_session = True, flags.session_present
        self.receive_maximum = getattr(properties, "ReceiveMaximum", self.receive_maximum)
        self.qos = min(getattr(properties, "MaximumQoS", self.qos), self.qos)
        self.packet_bytes = getattr(properties, "MaximumPacketSize", self.packet_bytes)
        self.kept_seconds = getattr(properties, "SessionExpiryInterval", None)
        self._on_accepted(self)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self.end(reasons.disconnection(reason, properties))
        elif reason == "Protocol error":
            self.end(Ending(f"an answer was not valid in MQTT {'5' if self.version == MQTT_5 else '3.1.1'}"))
        elif reason == "Keep alive timeout":
            self.end(Ending("the broker has stopped answering"))

    def _on_error(self, record: logging.LogRecord) -> bool:
        """Only paho's log has a socket's error, by which TLS 1.3 refuses our certificate."""
        for error in record.args or ():
            if isinstance(error, OSError):
                self._end_by(error, "the connection was lost")
        return False

    def _end_by(self, error: OSError, what: str) -> None:
        failure = tls.lasting_failure(error)
        self.end(Ending(failure or f"{what} ({error})", is_final=bool(failure)))


def _drain(stream: socket.socket) -> None:
    until = time.monotonic() + PARTING_SECONDS
    with suppress(OSError):
        stream.settimeout(PARTING_SECONDS)
        stream.shutdown(socket.SHUT_WR)
        while stream.recv(2**16) and time.monotonic() < until:
            pass
