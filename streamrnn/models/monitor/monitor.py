"""Monitor: says when a person should look at a stream, once for each incident."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn import checkpoint
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.model import Model, Tables
from streamrnn.models.base.reports import report
from streamrnn.models.base.times import interval_seconds, time_row, time_table
from streamrnn.models.monitor.design import MOST_CHANNELS, MonitorDesign, default_learner
from streamrnn.models.monitor.events import KINDS, Report, report_of
from streamrnn.models.monitor.incidents import KIND, N_RESULTS, SCORE, SILENCE_SCORE
from streamrnn.models.monitor.rules import MonitorRules
from streamrnn.models.monitor.tick import N_ROW_RESULTS
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.settings import whole_number
from streamrnn.runtime.status import UNREAD_ARGUMENTS


@dataclass(frozen=True)
class MonitorStats:
    missing_readings: int
    late: int
    """Rows that were not learned, as their tick had passed."""
    events: int
    events_by_kind: dict[str, int]
    in_incident: tuple[bool, ...]
    """For each channel, whether an incident that has raised its event is still going on."""


class Monitor(Model[MonitorDesign]):
    """Learns what is normal for a stream while it runs, and raises one event for each incident.

    Args:
        n_channels: How many readings a tick has.
        n_inputs: How many outside inputs a tick has. They explain readings, and are not watched.
        interval: The length of a tick: seconds, a timedelta, or text such as "15min". It needs times.
        sensitivity: Above 1, smaller incidents raise events, and so do more ordinary moments.
        seed: Of the learners' first weights.
        max_bytes: A larger model is refused.
    """

    _kind, _design_class = "Monitor", MonitorDesign

    def __init__(
        self,
        n_channels: int = 1,
        *,
        n_inputs: int = 0,
        interval: Any = None,
        sensitivity: float = 1.0,
        seed: int = 0,
        max_bytes: int = checkpoint.DEFAULT_MAX_BYTES,
    ) -> None:
        learner = default_learner(whole_number("n_inputs", n_inputs, 0, MOST_CHANNELS))
        design = MonitorDesign(
            n_channels, n_inputs, interval_seconds(interval), sensitivity, learner, MonitorRules()
        )
        super().__init__(design, seed, max_bytes)

    @classmethod
    def _checked_layout(cls, design: Any, max_bytes: int) -> Layout:
        if isinstance(design, MonitorDesign) and design.least_bytes() > max_bytes:
            raise ValueError(
                f"this model needs at least {design.least_bytes():,} bytes, and max_bytes is {max_bytes:,}. "
                f"Try {design.cheaper_choice()}"
            )
        return super()._checked_layout(design, max_bytes)

    def __repr__(self) -> str:
        design = self._design
        options = f"interval={design.interval or None}, sensitivity={design.sensitivity}"
        return f"Monitor({design.n_channels}, n_inputs={design.n_inputs}, {options})"

    def update(self, values: Any, x: Any = None, *, time: Any = None) -> Report:
        """Take this tick's readings and outside inputs."""
        results, design = np.empty(self._n_results), self._design
        context = time_row(time, design.interval, time is not None and not self.ticks)
        if (status := self._step(self._buffer, x, values, context, results, True)) & UNREAD_ARGUMENTS:
            with self._names.reading() as read:
                rows = read.row("x", x, design.n_inputs), read.row("values", values, design.n_channels)
            status = self._step(self._buffer, *rows, context, results, True)
        if status:
            report(status)
        own = results[N_ROW_RESULTS:]
        listed = own.tolist()
        if not (any(listed[KIND::N_RESULTS]) or any(listed[SILENCE_SCORE::N_RESULTS])):
            return Report(own[SCORE::N_RESULTS], [], [])
        found = report_of(results[None], lambda row: self._key)
        return Report(found.scores[0], found.events, found.rows)

    def run(self, values: Any, X: Any = None, *, times: Any = None) -> Report:
        """The `update` loop in compiled code, bit for bit."""
        return self._present(self._run_tables(self._tables(values, X, times=times)))

    @property
    def stats(self) -> MonitorStats:
        fields = self._layout.values(self._snapshot())
        by_kind = dict(zip(KINDS, map(int, fields.events[1:]), strict=True))
        return MonitorStats(
            missing_readings=int(fields.missing),
            late=int(fields.clock.late),
            events=sum(by_kind.values()),
            events_by_kind=by_kind,
            in_incident=tuple(
                bool(each.is_silent or (each.incidents.rest_left and each.incidents.raised))
                for each in fields.channels
            ),
        )

    def _tables(self, values: Any, X: Any = None, *, times: Any = None) -> Tables:
        design = self._design
        with self._names.reading() as read:
            readings = read.table("values", values, design.n_channels)
            inputs = None if X is None else read.table("X", X, design.n_inputs, len(readings))
            return Tables(inputs, readings, time_table(times, design.interval, len(readings), not self.ticks))

    def _present(self, results: Floats, keys: Any = None) -> Report:
        if keys is None:
            return report_of(results, lambda row: self._key)
        listed = np.asarray(keys, object)
        return report_of(
            results, lambda row: key.item() if isinstance(key := listed[row], np.generic) else key
        )
