"""An operator's answer to a monitor, as a JSON object from the page, a program or a broker."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamrnn import Fleet, Monitor
from streamrnn.tables.streams import fleet_keys

MOST_BYTES = 2**16
WORDS = "fault", "normal", "mute", "unmute"


@dataclass(frozen=True)
class Verdict:
    word: str
    key: str  # The empty text for a run with no keys.
    incident: Any
    channel: int | None
    length: Any

    @classmethod
    def parse(cls, payload: bytes, key_columns: Sequence[str], targets: Sequence[str]) -> "Verdict":
        """Other fields are ignored, so a row of the output can be sent back with "verdict" added."""
        if len(payload) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")
        try:
            fields = json.loads(payload)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise ValueError(
                'it must be a JSON object, as in {"key": "a", "incident": 3, "verdict": "fault"}'
            )
        if (word := fields.get("verdict")) not in WORDS:
            raise ValueError(f'"verdict" must be one of {", ".join(WORDS)}, not {word!r:.60}')
        incident, channel = fields.get("incident"), fields.get("channel")
        if word in ("fault", "normal"):
            if incident is None:
                raise ValueError(f'"{word}" needs the number of an "incident"')
            channel = None
        if channel is not None and channel not in targets:
            raise ValueError(f"there is no channel {channel!r:.60}: the targets are {list(targets)}")
        number = None if channel is None else targets.index(channel)
        return cls(word, _key(fields, key_columns), incident, number, fields.get("length"))

    def apply(self, model: Any) -> None:
        """A ValueError leaves the model as it was."""
        if isinstance(model, Fleet):
            if self.key not in model:
                raise ValueError(f"there is no key {self.key!r:.60}")
            model = model[self.key]
        if not isinstance(model, Monitor):
            raise ValueError("only streamrnn watch takes verdicts")
        if self.word == "mute":
            model.mute(self.length, self.channel)
        elif self.word == "unmute":
            model.unmute(self.channel)
        else:
            model.judge(self.incident, self.word)

    def __str__(self) -> str:
        whose = f" of {self.key!r:.60}" * bool(self.key)
        if self.word in ("fault", "normal"):
            return f"Incident {self.incident}{whose} is judged {self.word}"
        which = "The monitor" if self.channel is None else "A channel"
        return f"{which}{whose} is {self.word}d"


def _key(fields: dict[str, Any], columns: Sequence[str]) -> str:
    if not columns:
        return ""
    cells = [fields.get(name) for name in columns]
    cells = [fields.get("key")] if None in cells else cells
    if not all(isinstance(cell, str | int) for cell in cells):
        raise ValueError(f'it needs a "key", or {" and ".join(map(json.dumps, columns))}, as text')
    return str(fleet_keys([[cell] for cell in cells])[0])
