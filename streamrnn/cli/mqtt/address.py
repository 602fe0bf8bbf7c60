"""A broker's address, and the variables that say who we are to it."""

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

PASSWORD, USERNAME = "STREAMRNN_MQTT_PASSWORD", "STREAMRNN_MQTT_USERNAME"
CLIENT_ID = "STREAMRNN_MQTT_CLIENT_ID"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_WITH_PASSWORD = re.compile(r"(?i)mqtts?://[^/:\[]*:(?!\d+/).*@").search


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
