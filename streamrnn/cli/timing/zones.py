"""--timezone: times with no zone are on this zone's clock, and seasons follow it for all times."""

from collections.abc import Callable
from datetime import UTC, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np

from streamrnn.cli.timing.parsing import DAY, EPOCH
from streamrnn.models.base.arguments import Floats

_EARLIEST, _LATEST = -6e10, 2.5e11  # `datetime` stops at the years 1 and 9999.
_HOUR = 3600


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        if not available_timezones():
            raise ValueError("this system has no time zone database: pip install tzdata") from error
        raise ValueError(f"{name!r} is not a zone such as Europe/Berlin or UTC") from error


class Zone:
    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        self._latest: dict[str, tuple[float, float]] = {}  # By key, near a change: its time and last step.

        self._start: dict[str, Any] | None = None  # The input's first row, and `_latest` before it.
        self._unmet: set[str] = set()  # Keys whose entry is from an earlier input.

    def start(self, first_row: str, saved: dict[str, Any] | None) -> None:
        """An input carries on from the last one, unless it is that one again."""
        if self._zone and not self._start:
            if saved:
                self._latest = dict(saved["start"] if saved["first_row"] == first_row else saved["end"])
            self._start, self._unmet = (
                {"first_row": first_row, "start": dict(self._latest)},
                set(self._latest),
            )

    def saved(self) -> dict[str, Any] | None:
        return self._start and self._start | {"end": self._latest}

    def universal(self, moments: Floats, keys: Callable[[], list[str]]) -> Floats:
        """From rows of `Moment` to Unix seconds, beside the lead of the clock that seasons follow."""
        shown, own_lead = moments.T
        is_naive, lead = np.isnan(own_lead), np.nan_to_num(own_lead)
        seconds = shown - lead
        if self._zone is None:
            return np.column_stack([seconds, lead])
        days, day_of_row = np.unique(seconds // DAY, return_inverse=True)
        around = np.array([[self._lead((day + shift) * DAY) for day in days.tolist()] for shift in (-1, 2)])
        before, after = around[:, day_of_row]
        times = np.column_stack([seconds - is_naive * before, before])
        if len(near_change := np.flatnonzero(before != after)):
            row_keys = keys()
            for row in near_change:
                if is_naive[row]:
                    times[row, 0] = self._choose(row_keys[row], shown[row], (before[row], after[row]))
                times[row, 1] = self._lead(times[row, 0])
        return times

    def _lead(self, seconds: float) -> float:
        moment = EPOCH.replace(tzinfo=UTC) + timedelta(seconds=min(max(seconds, _EARLIEST), _LATEST))
        return (moment.astimezone(self._zone).utcoffset() or timedelta()).total_seconds()

    def _choose(self, key: str, shown: float, leads: tuple[float, float]) -> float:
        """When clocks go back an hour comes twice. Take the one that carries on from the key's last rows."""
        options = [shown - lead for lead in leads if self._lead(shown - lead) == lead] or [shown - leads[0]]
        last, step = self._latest.get(key, (options[0], 0.0))
        if key in self._unmet and last > max(options) + _HOUR:  # This input overlaps the last one.
            last, step = options[0], 0.0
        self._unmet.discard(key)
        time = min(options, key=lambda option: abs(option - last - step))
        self._latest[key] = time, (time - last or step) if abs(time - last) < DAY else 0.0
        return time
