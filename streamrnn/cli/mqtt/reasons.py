"""Why a broker says no, in words, and whether to try again."""

from typing import Any, NamedTuple

from streamrnn.cli.messages import quoted
from streamrnn.cli.mqtt.address import CLIENT_ID, PASSWORD

# These are paho's names for the reason codes of MQTT 5, section 2.4. It gives them to those of 3.1.1 too.
OTHER_VERSION = "Unsupported protocol version"
TOO_FAST = ("Quota exceeded", "Message rate too high")
_PASSING = (
    *TOO_FAST,
    *("Server unavailable", "Server busy", "Server shutting down", "Use another server"),
    *("Connection rate exceeded", "Maximum connect time", "Keep alive timeout", "Administrative action"),
)
_VAGUE = ("Unspecified error", "Implementation specific error")
_LOG_IN = f"Give the user as in mqtt://USER@HOST/TOPIC, and the password in {PASSWORD}"
_HINTS = {
    OTHER_VERSION: "It must speak MQTT 5 or 3.1.1",
    "Bad user name or password": _LOG_IN,
    "Client identifier not valid": f"Give one that it allows in {CLIENT_ID}",
    "Session taken over": f"Another client has our identifier: its {CLIENT_ID} or journal is a copy of ours",
}


class Ending(NamedTuple):
    """Why a connection ended, or could not be made."""

    cause: str
    is_final: bool = False
    reason: str | None = None  # The broker's own, if it gave one that tells anything.


def refusal(what: str, reason: Any, properties: Any) -> Ending:
    name = str(reason)
    hint = _HINTS.get(name)
    if name == "Not authorized":
        hint = _LOG_IN if what == "the connection" else "Its access rules must allow this user the topic"
    cause = f"the broker refused {what} ({_described(name, properties)})"
    return Ending(f"{cause}. {hint}" if hint else cause, name not in _PASSING, name)


def disconnection(reason: Any, properties: Any) -> Ending:
    name = str(reason)
    cause = f"the broker ended the connection ({_described(name, properties)})"
    if name in _VAGUE or not reason.is_failure:
        return Ending(cause)
    return Ending(f"{cause}. {_HINTS[name]}" if name in _HINTS else cause, name not in _PASSING, name)


def _described(name: str, properties: Any) -> str:
    texts = (getattr(properties, field, None) for field in ("ReasonString", "ServerReference"))
    return ": ".join([name, *(quoted(text) for text in texts if text)])
