"""Addresses, and a client that keeps itself connected."""

import os
import re
import socket
import ssl
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from streamrnn.cli.messages import say, warn
from streamrnn.models.base.extras import require

PASSWORD, USERNAME = "STREAMRNN_MQTT_PASSWORD", "STREAMRNN_MQTT_USERNAME"
AT_LEAST_ONCE = 1
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_WITH_PASSWORD = re.compile(r"(?i)mqtts?://[^/:\[]*:(?!\d+/).*@").search
# Refusals by which a broker says that it is starting or busy. Any other would only come again.
_PASSING_REFUSALS = ("Server unavailable", "Server busy", "Connection rate exceeded", "Quota exceeded")


def is_address(text: str | None) -> bool:
    return text is not None and text.lower().startswith(("mqtt://", "mqtts://"))


def refuse_password_in(text: str) -> None:
    if _WITH_PASSWORD(text):
        raise ValueError(f"others can read a command line, so put the broker's password in {PASSWORD}")


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    topic: str
    has_tls: bool
    user: str | None

    @classmethod
    def parse(cls, text: str, *, wildcards: bool) -> "Address":
        scheme, _, rest = text.partition("://")
        server, _, topic = rest.partition("/")  # In a URL, # would start a fragment.
        parts, topic, scheme = urlsplit(f"//{server}"), unquote(topic), scheme.lower()
        if not (parts.hostname and topic):
            raise ValueError(f"{text} needs a host and a topic, as in mqtt://localhost/plant/pump")
        plain = re.sub(r"(?<![^/])(\+(?![^/])|#$)", "", topic) if wildcards else topic
        if {"+", "#", "\0"} & set(plain):
            rule = "+ must be a whole level, and # the last" if wildcards else "results need one topic"
            raise ValueError(f"{text} has a wildcard out of place: {rule}")
        user = unquote(parts.username) if parts.username else os.environ.get(USERNAME)
        return cls(parts.hostname, parts.port or _PORTS[scheme], topic, scheme == "mqtts", user)

    def __str__(self) -> str:
        return f"mqtt{'s' * self.has_tls}://{self.host}:{self.port}/{self.topic}"


class Connection:
    """Its own thread talks to the broker. What that thread cannot mend, `check` raises in ours."""

    def __init__(self, address: Address, client_id: str) -> None:
        self.paho = require("paho.mqtt.client", "paho-mqtt")
        self.address = address
        self.failure: str | None = None
        self.number = 0  # Counts connections, as a message can be acknowledged only on the one it came by.
        self.on_connected: Callable[[], object] = lambda: None
        self._is_away = False
        client = self.client = self.paho.Client(
            self.paho.CallbackAPIVersion.VERSION2, client_id, protocol=self.paho.MQTTv5, manual_ack=True
        )
        if address.has_tls:
            client.tls_set_context(ssl.create_default_context())
        if address.user:
            client.username_pw_set(address.user, os.environ.get(PASSWORD))
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail = self._on_connect_fail
        # Otherwise each window of small messages waits for the system's delayed acknowledgement.
        client.on_socket_open = lambda _, __, link: link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def open(self, **properties: int) -> None:
        sent = self.paho.Properties(self.paho.PacketTypes.CONNECT)
        for name, value in properties.items():
            setattr(sent, name, value)
        self.client.connect_async(self.address.host, self.address.port, clean_start=False, properties=sent)
        self.client.loop_start()

    def check(self) -> None:
        if self.failure:
            raise ConnectionError(f"{self.address}: {self.failure}")

    def close(self) -> None:
        self.client.on_disconnect = None
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not reason.is_failure:
            if self._is_away:
                say(f"Connected to {self.address}.")
            self._is_away = False
            self.on_connected()
        elif str(reason) not in _PASSING_REFUSALS:
            hint = f"Give the user as in mqtt://USER@HOST/TOPIC, and the password in {PASSWORD}"
            hint = "It must speak MQTT 5" if "protocol" in str(reason) else hint
            self.failure = f"the broker refused the connection ({reason}). {hint}"

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        self.number += 1
        self._note_away("the connection was lost")

    def _on_connect_fail(self, client: Any, userdata: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error.
        if isinstance(error, ssl.SSLCertVerificationError):
            self.failure = (
                f"the broker's certificate is not trusted ({error.verify_message}). "
                "Name the certificate of a private authority in SSL_CERT_FILE"
            )
        self._note_away(f"no broker answers ({error})")

    def _note_away(self, cause: str) -> None:
        if not (self._is_away or self.failure):
            warn(f"{self.address}: {cause}; trying again")
        self._is_away = True
