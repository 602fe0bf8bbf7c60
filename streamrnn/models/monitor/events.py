"""What a monitor returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.monitor import incidents as columns

_SENTENCES = {
    "spike": "spiked to {reading}, where {expected} was expected",
    "shift": "shifted to a new level or spread: it read {reading}, where {expected} was expected",
    "pattern": "broke its pattern: it read {reading}, where {expected} was expected",
    "stuck": "is stuck at {reading}",
    "silent": "has gone silent for far longer than usual, after reading {expected}",
    "drift": "has drifted slowly: it read {reading}, where {expected} was expected",
}
KINDS = tuple(_SENTENCES)
"""In the order of the kernels' numbers for them, which start at 1."""
REASONS = "superseded", "recovered", "reset", "muted", "retired", "accepted", "judged normal"
VERDICTS = "normal", "fault"
N_OUTPUTS = 4  # a channel's score and band


class Event(NamedTuple):
    """What one channel did. It prints as a sentence."""

    tick: int
    """The tick on which it was raised. A jump waits for the next readings, which tell its kind."""
    time: float | None
    """That tick's row's time in Unix seconds, if the monitor has an interval."""
    channel: int
    kind: str
    """One of "spike", "shift", "pattern", "stuck", "silent" and "drift"."""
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
        return f"At {_moment(self.tick, self.time)}, channel {self.channel}{_whose(self.key)} {what}."


@dataclass(frozen=True)
class Incident:
    """The events that belong together: what a person is called for. It prints as a sentence."""

    id: int
    """Counts from 1 in each monitor."""
    is_open: bool
    row: int | None
    """Which of the rows given opened or closed it. None in `Monitor.incidents`."""
    start: int
    end: int | None
    """Ticks. The end is None while it is open."""
    channels: tuple[int, ...]
    """The likeliest cause first."""
    events: tuple[Event, ...]
    score: float
    """The highest so far."""
    key: str | int | None = None
    start_time: float | None = None
    end_time: float | None = None
    """Unix seconds, if the monitor has an interval."""
    reason: str | None = None
    """Why it closed: one of `REASONS`."""
    verdict: str | None = None
    """An operator's: "fault" or "normal"."""

    def __str__(self) -> str:
        cause, *others = self.channels
        kind = next(event.kind for event in self.events if event.channel == cause)
        more = f" and {len(others)} more channel{'s' * (len(others) > 1)}" if others else ""
        opened = f"Incident {self.id}{_whose(self.key)} opened at {_moment(self.start, self.start_time)}"
        what = f"{opened}, on channel {cause} ({kind}){more}"
        if self.end is None:
            return f"{what}."
        return f"{what}, and closed at {_moment(self.end, self.end_time)}: {self.reason}."


@dataclass(frozen=True)
class Report:
    scores: Floats
    """One for each channel, with time first from `run`. Above 1 is abnormal. NaN for a late row."""
    events: list[Event]
    """Those that were raised on these rows, in their order: usually none."""
    rows: list[int]
    """For each event, which of the rows given raised it."""
    incidents: list[Incident] = field(default_factory=list)
    """Those that opened or closed on these rows, each as it was then: usually none."""
    bands: Floats | None = None
    """Each reading's one-step forecast, lower limit and upper limit, on the axis before the channels'."""


@dataclass(frozen=True)
class MonitorStats:
    missing_readings: int
    late: int
    """Rows that were not learned, as their tick had passed."""
    events: int
    events_by_kind: dict[str, int]
    in_incident: tuple[bool, ...]
    """For each channel, whether it is in an open incident and has not yet recovered."""
    drift: tuple[float, ...]
    """For each channel, how far it has crept from its healthy past, in its own units."""
    muted: tuple[bool, ...]


def _moment(tick: int, time: float | None) -> str:
    if time is None or not 0 <= time < 3e10:
        return f"tick {tick}"
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC (tick {tick})"


def _whose(key: str | int | None) -> str:
    return "" if key is None else f" of {key!r}"


def _time(seconds: float) -> float | None:
    return None if math.isnan(seconds) else seconds


def _parts(record: Floats, n_channels: int) -> Floats:
    stop = columns.HEADER_SIZE + n_channels * columns.PART_SIZE
    return record[columns.HEADER_SIZE : stop].reshape(n_channels, columns.PART_SIZE)


def _events_in(parts: Floats, key: Any) -> list[Event]:
    slots = parts[:, columns.FIRST_EVENT :].reshape(len(parts), -1, columns.EVENT_SIZE)
    found = []
    for channel, slot in np.argwhere(slots[..., columns.KIND]).tolist():
        kind, tick, time, reading, expected, score = slots[channel, slot].tolist()
        reading = math.nan if math.isnan(reading) else reading  # the one NaN that lets events compare equal
        found.append(
            Event(int(tick), _time(time), channel, KINDS[int(kind) - 1], reading, expected, score, key)
        )
    return sorted(found, key=lambda event: event.tick)


def incident_of(record: Floats, n_channels: int, key: Any, row: int | None = None) -> Incident:
    """From a row of the kernels' table of incidents, or of their results."""
    head, parts = record[: columns.HEADER_SIZE].tolist(), _parts(record, n_channels)
    blame, is_open = parts[:, columns.BLAME], head[columns.N_ACTIVE] > 0
    channels = tuple(np.argsort(-blame, kind="stable")[: np.count_nonzero(blame)].tolist())
    return Incident(
        id=int(head[columns.ID]),
        is_open=is_open,
        row=row,
        start=int(head[columns.START]),
        end=None if is_open else int(head[columns.END]),
        channels=channels,
        events=tuple(event for event in _events_in(parts, key) if blame[event.channel]),
        score=head[columns.PEAK],
        key=key,
        start_time=_time(head[columns.START_TIME]),
        end_time=None if is_open else _time(head[columns.END_TIME]),
        reason=None if is_open else REASONS[int(head[columns.REASON]) - 1],
        verdict=(None, *VERDICTS)[int(head[columns.VERDICT])],
    )


def report_of(results: Floats, n_channels: int, key_of: Callable[[int], Any]) -> Report:
    outputs = results[:, -N_OUTPUTS * n_channels :].reshape(len(results), N_OUTPUTS, n_channels)
    report = Report(outputs[:, 0].copy(), [], [], [], outputs[:, 1:].copy())
    for row in results[:, columns.HAS_NEWS].nonzero()[0].tolist():
        record, key = results[row], key_of(row)
        if record[columns.ID]:
            report.incidents.append(incident_of(record, n_channels, key, row))
        if not record[columns.ID] or record[columns.N_ACTIVE]:  # a closing row repeats earlier events
            events = _events_in(_parts(record, n_channels), key)
            report.events.extend(events)
            report.rows.extend([row] * len(events))
    return report


def stats_of(root: Any) -> MonitorStats:
    by_kind = dict(zip(KINDS, map(int, root.events[1:]), strict=True))
    return MonitorStats(
        missing_readings=int(root.missing),
        late=int(root.clock.late),
        events=sum(by_kind.values()),
        events_by_kind=by_kind,
        in_incident=tuple(bool(channel.excursion.incident) for channel in root.channels),
        drift=tuple(float(channel.drift.whole_size) for channel in root.channels),
        muted=tuple(bool(channel.muted_ticks > 0) for channel in root.channels),
    )
