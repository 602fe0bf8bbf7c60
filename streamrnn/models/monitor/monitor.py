"""Monitor: says when a person should look at a machine, once for each incident, and takes their answer."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from streamrnn import checkpoint
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.holidays import checked_holidays
from streamrnn.models.base.model import Model, Tables
from streamrnn.models.base.reports import report
from streamrnn.models.base.times import interval_seconds, interval_text, time_row, time_table
from streamrnn.models.monitor.design import MOST_CHANNELS, AnyMonitorDesign, ChartMonitorDesign
from streamrnn.models.monitor.events import N_OUTPUTS, VERDICTS, Incident, MonitorStats, Report, incident_of
from streamrnn.models.monitor.incidents import HAS_NEWS, ID, VERDICT
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.entries import SETTLE
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.settings import whole_number
from streamrnn.runtime.status import UNREAD_ARGUMENTS
from streamrnn.stream.meters import Metering

UNTIL_UNMUTED = 1e300  # ticks


class Monitor(Model[AnyMonitorDesign]):
    """Learns what is normal for a machine from its healthy rows, and opens one incident for each fault.

    Args:
        n_channels: How many readings a tick has.
        n_inputs: How many outside inputs a tick has. They explain readings, and are not judged.
        interval: The length of a tick: seconds, a timedelta, or text such as "15min". It needs times.
        sensitivity: Above 1, smaller faults raise events, and so do more ordinary moments.
        cumulative: For all channels or each: readings are a running total, whose gains are judged.
        hold: For all channels or each: the sensor reports only changes, so an absent tick repeats the last.
        holidays: A country or region such as "DE" or "US-CA", or dates. No daily pattern is expected on them.
        seed: It has no effect, as nothing in a monitor is random.
        max_bytes: A larger model is refused.
    """

    _kind, _design_class = "Monitor", AnyMonitorDesign

    def __init__(
        self,
        n_channels: int = 1,
        *,
        n_inputs: int = 0,
        interval: Any = None,
        sensitivity: float = 1.0,
        cumulative: Any = False,
        hold: Any = False,
        holidays: Any = None,
        seed: int = 0,
        max_bytes: int = checkpoint.DEFAULT_MAX_BYTES,
    ) -> None:
        metering = Metering.of(whole_number("n_channels", n_channels, 1, MOST_CHANNELS), cumulative, hold)
        seconds = interval_seconds(interval)
        days = checked_holidays(holidays, seconds)
        design = ChartMonitorDesign(
            n_channels, n_inputs, seconds, sensitivity, metering, days, MonitorSettings()
        )
        super().__init__(design, seed, max_bytes)

    @classmethod
    def _checked_layout(cls, design: Any, max_bytes: int) -> Layout:
        if isinstance(design, AnyMonitorDesign) and design.least_bytes() > max_bytes:
            raise ValueError(
                f"this model needs at least {design.least_bytes():,} bytes, and max_bytes is {max_bytes:,}. "
                f"Try {design.cheaper_choice()}"
            )
        return super()._checked_layout(design, max_bytes)

    def __repr__(self) -> str:
        design = self._design
        interval = interval_text(design.interval) if design.interval else None
        options = f"n_inputs={design.n_inputs}, interval={interval}, sensitivity={self.sensitivity}"
        if isinstance(design, ChartMonitorDesign):
            for name, flags in ("cumulative", design.metering.cumulative), ("hold", design.metering.hold):
                options += f", {name}={all(flags) or list(flags)}" if any(flags) else ""
            options += f", holidays={design.holidays!r}" if design.holidays else ""
        return f"Monitor({design.n_channels}, {options})"

    def update(self, values: Any, x: Any = None, *, time: Any = None) -> Report:
        """Take this tick's readings and outside inputs."""
        results, design = np.empty(self._n_results), self._design
        context = time_row(time, design.interval, time is not None and not self.ticks, self._names.known)
        if (status := self._step(self._buffer, x, values, context, results, True)) & UNREAD_ARGUMENTS:
            with self._names.reading() as read:
                rows = read.row("x", x, design.n_inputs), read.row("values", values, design.n_channels)
            status = self._step(self._buffer, *rows, context, results, True)
        if status:
            report(status)
        if not (design.SUPERSEDED or results[HAS_NEWS]):
            outputs = results[-N_OUTPUTS * design.n_channels :].reshape(N_OUTPUTS, -1)
            return Report(outputs[0], [], [], [], outputs[1:])
        found = self._present(results[None])
        return replace(found, scores=found.scores[0], bands=None if found.bands is None else found.bands[0])

    def run(self, values: Any, X: Any = None, *, times: Any = None) -> Report:
        """The `update` loop in compiled code, bit for bit."""
        return self._present(self._run_tables(self._tables(values, X, times=times)))

    @property
    def stats(self) -> MonitorStats:
        return self._design.stats_of(self._layout.values(self._snapshot()))

    @property
    def incidents(self) -> list[Incident]:
        """The open ones and the latest closed ones, oldest first."""
        check_has_incidents(self, "incidents")
        table = self._layout.values(self._snapshot()).incidents.table
        records = [table[slot] for slot in np.argsort(table[:, ID]) if table[slot, ID]]
        return [incident_of(record, self._design.n_channels, self._key) for record in records]

    def judge(self, id: int, verdict: str) -> None:
        """Say what an incident was. A "fault" is never learned, and the like of a "normal" one is no news."""
        if not isinstance(verdict, str) or verdict not in VERDICTS:
            raise ValueError(f"verdict must be 'fault' or 'normal', not {verdict!r}")
        with self._operated("judge()") as root:
            ids = root.incidents.table[:, ID]
            if isinstance(id, bool) or not isinstance(id, Integral) or int(id) not in ids[ids > 0].tolist():
                kept = (
                    f"are from {ids[ids > 0].min():.0f} to {ids.max():.0f}"
                    if ids.any()
                    else "are none so far"
                )
                raise ValueError(f"there is no incident {id!r}: those that this monitor keeps {kept}")
            root.judged[...] = id
            root.verdict[...] = root.incidents.table[ids == id, VERDICT] = VERDICTS.index(verdict) + 1

    def mute(self, length: Any = None, channels: Any = None) -> None:
        """For planned work: raise no events and learn nothing, for `length` or until `unmute`.

        `length` is a number of ticks, or a duration such as "2h". `channels` are numbers or names.
        """
        ticks, chosen = self._ticks_in(length), self._channels_among(channels)
        with self._operated("mute()") as root:
            each = root.channels
            for channel in chosen:
                each[channel].muted_ticks[...] = ticks

    def unmute(self, channels: Any = None) -> None:
        chosen = self._channels_among(channels)
        with self._operated("unmute()") as root:
            each = root.channels
            for channel in chosen:
                each[channel].muted_ticks[...] = 0

    @property
    def sensitivity(self) -> float:
        """It can be changed at any time, and nothing is forgotten."""
        changed = 0.0 if self._design.SUPERSEDED else float(self._layout.values(self._buffer).sensitivity)
        return changed or self._design.sensitivity

    @sensitivity.setter
    def sensitivity(self, value: float) -> None:
        value = replace(self._design, sensitivity=value).sensitivity  # which checks it
        with self._operated("a sensitivity that can change") as root:
            root.sensitivity[...] = value

    def _excuse_gap(self) -> None:
        """The gap before the next row is the service's own outage, so it is no silence."""
        with self._operated("excusing a gap") as root:
            root.excuses_gap[...] = True

    @contextmanager
    def _operated(self, what: str) -> Iterator[Any]:
        """Gives the state for an operator's change, and then has the kernels act on it."""
        check_has_incidents(self, what)
        with self._claimed() as token:
            yield self._layout.values(self._buffer)
            report(self._command(self._buffer, SETTLE, token))

    def _ticks_in(self, length: Any) -> float:
        if length is None:
            return UNTIL_UNMUTED
        if isinstance(length, Real) and not isinstance(length, np.timedelta64):
            return whole_number("length, as a number of ticks,", length, 1)
        if not self._design.interval:
            raise ValueError(
                f"length must be a number of ticks, as this monitor has no interval, not {length!r}"
            )
        try:
            return math.ceil(round(interval_seconds(length) / self._design.interval, 6))
        except ValueError:
            raise ValueError(f"length must be ticks or a duration such as '2h', not {length!r}") from None

    def _channels_among(self, channels: Any) -> list[int]:
        count, names = self._design.n_channels, self._names.known.get("values", ())
        if channels is None:
            return list(range(count))
        chosen = []
        for channel in [channels] if isinstance(channels, str) or not np.iterable(channels) else channels:
            if isinstance(channel, str) and channel not in names:
                raise ValueError(f"there is no channel {channel!r}: the channels' names are {list(names)}")
            is_name = isinstance(channel, str)
            chosen.append(
                names.index(channel) if is_name else whole_number("a channel", channel, 0, count - 1)
            )
        return chosen

    def _tables(self, values: Any, X: Any = None, *, times: Any = None) -> Tables:
        design = self._design
        with self._names.reading() as read:
            readings = read.table("values", values, design.n_channels)
            inputs = None if X is None else read.table("X", X, design.n_inputs, len(readings))
            clock = time_table(times, design.interval, len(readings), not self.ticks, read.known)
            return Tables(inputs, readings, clock)

    def _present(self, results: Floats, keys: Any = None) -> Report:
        if keys is None:
            return self._design.report_of(results, lambda row: self._key)
        listed = np.asarray(keys, object)
        return self._design.report_of(
            results, lambda row: key.item() if isinstance(key := listed[row], np.generic) else key
        )


def check_has_incidents(model: object, what: str) -> None:
    if not isinstance(model, Monitor):
        raise ValueError(f"{what} is for a Monitor")
    if model._design.SUPERSEDED:
        raise ValueError(f"this monitor was saved with an earlier design, which lacks {what}. Use upgraded()")
