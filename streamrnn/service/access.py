"""Where the server listens, and whom it answers."""

import hmac
import ipaddress
import os
import re
from dataclasses import dataclass

TOKEN = "STREAMRNN_TOKEN"
_HOST_AND_PORT = re.compile(r"(?:(?:\[([^\]]+)\]|([^:\[\]]*)):)?(\d{1,5})", re.ASCII).fullmatch


@dataclass(frozen=True)
class Listen:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Listen":
        if not (match := _HOST_AND_PORT(text)) or int(match[3]) > 65_535:
            raise ValueError(text)
        return cls(match[1] or match[2] or "127.0.0.1", int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    """By its spelling alone. Whoever owns another name can make it resolve to loopback."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_for(listen: Listen) -> str | None:
    token = os.environ.get(TOKEN, "").strip()
    if not (token or is_loopback(listen.host)):
        raise ValueError(f"others can reach --listen {listen}, so set {TOKEN} to a long secret")
    return token or None


def is_same_secret(given: str | None, token: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="backslashreplace") for text in (given or "", token)))
