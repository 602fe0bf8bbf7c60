"""What a monitor returns."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.monitor import incidents as columns
from streamrnn.models.monitor.tick import N_ROW_RESULTS, ROW_TICK, ROW_TIME

_SENTENCES = {
    "spike": "spiked to {reading}, where {expected} was expected",
    "shift": "shifted to a new level or spread: it read {reading}, where {expected} was expected",
    "pattern": "broke its pattern: it read {reading}, where {expected} was expected",
    "stuck": "is stuck at {reading}",
    "silent": "has gone silent for far longer than usual, after reading {expected}",
}
KINDS = tuple(_SENTENCES)
"""In the order of the kernels' numbers for them, which start at 1."""


class Event(NamedTuple):
    """One incident on one channel. It prints as a sentence."""

    tick: int
    """The tick on which it was raised. A jump waits for the next readings, which tell its kind."""
    time: float | None
    """That tick's row's time in Unix seconds, if the monitor has an interval."""
    channel: int
    kind: str
    """One of "spike", "shift", "pattern", "stuck" and "silent"."""
    reading: float
    """The first abnormal one. NaN for a silence."""
    expected: float
    score: float
    key: str | int | None = None
    """In a fleet."""

    def __str__(self) -> str:
        # On a large offset, as a counter has, six digits would show two equal numbers.
        apart, size = abs(self.reading - self.expected), abs(self.reading)
        digits = min(max(int(math.log10(size / apart)) + 3, 6), 17) if 0 < apart < size else 6
        what = _SENTENCES[self.kind].format(
            reading=f"{self.reading:.{digits}g}", expected=f"{self.expected:.{digits}g}"
        )
        whose = "" if self.key is None else f" of {self.key!r}"
        return f"At {self._moment()}, channel {self.channel}{whose} {what}."

    def _moment(self) -> str:
        if self.time is None or not 0 <= self.time < 3e10:
            return f"tick {self.tick}"
        return f"{datetime.fromtimestamp(self.time, UTC):%Y-%m-%d %H:%M:%S} UTC (tick {self.tick})"


@dataclass(frozen=True)
class Report:
    scores: Floats
    """One for each channel, with time first from `run`. Above 1 is abnormal. NaN for a late row."""
    events: list[Event]
    """Those that were raised on these rows, in their order: usually none."""
    rows: list[int]
    """For each event, which of the rows given raised it."""


def report_of(results: Floats, key_of: Any) -> Report:
    """From the kernels' rows. `key_of(row)` gives a row's key."""
    channels = results[:, N_ROW_RESULTS:].reshape(
        len(results), (results.shape[1] - N_ROW_RESULTS) // columns.N_RESULTS, columns.N_RESULTS
    )
    events, rows = [], []
    for row, channel in np.argwhere(
        channels[..., columns.KIND] + channels[..., columns.SILENCE_SCORE]
    ).tolist():
        own, time = channels[row, channel].tolist(), results.item(row, ROW_TIME)
        found: list[tuple[str, float, float, float]] = []
        if own[columns.SILENCE_SCORE]:
            found.append(("silent", math.nan, own[columns.BEFORE_SILENCE], own[columns.SILENCE_SCORE]))
        if kind := int(own[columns.KIND]):
            found.append(
                (KINDS[kind - 1], own[columns.READING], own[columns.EXPECTED], own[columns.EVENT_SCORE])
            )
        tick, when = int(results[row, ROW_TICK]), None if math.isnan(time) else time
        events += [Event(tick, when, channel, *what, key_of(row)) for what in found]
        rows += [row] * len(found)
    return Report(channels[..., columns.SCORE].copy(), events, rows)
