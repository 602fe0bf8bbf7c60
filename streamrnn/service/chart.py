"""A sensor's recent ticks and latest forecast, as the paths of an SVG picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.service.board import LOWER, MEAN, READING, RECENT_TICKS, SCORE, UPPER

WIDTH, HEIGHT = 1000, 200  # As the template's viewBox has them.


@dataclass(frozen=True)
class Chart:
    band: str
    mean: str
    readings: str
    alarms: str
    now: int  # Where the readings end.
    low: float
    high: float


def chart_of(ticks: Floats, path: Floats, horizons: Sequence[int]) -> Chart | None:
    """Takes one row of `Sensors.ticks` and `Sensors.paths`."""
    lines, times = ticks[[READING, MEAN, LOWER, UPPER]], np.arange(1.0 - RECENT_TICKS, 1)
    if horizons[0]:  # A far horizon is drawn closer, to leave the readings at least half the width.
        lines = np.hstack([lines, np.vstack([np.full(len(horizons), np.nan), path])])
        times = np.r_[times, np.array(horizons) * min(1.0, RECENT_TICKS / horizons[-1])]
    if not (known := lines[np.isfinite(lines)]).size:
        return None
    low, high = float(known.min()), float(known.max())
    half_range = high / 2 - low / 2  # The whole could overflow.
    heights = (high / 2 - lines / 2) / half_range if half_range else np.where(np.isfinite(lines), 0.5, np.nan)
    x, (reading, mean, lower, upper) = WIDTH * (times - times[0]) / np.ptp(times), HEIGHT * heights
    band = "".join(
        f"M{_points(np.r_[x[run], x[run][::-1]], np.r_[upper[run], lower[run][::-1]])}Z"
        for run in _runs(lower + upper)
    )
    alarms = np.flatnonzero((ticks[SCORE] > 1) & np.isfinite(ticks[READING]))
    dots = "".join(f"M{x[at]:.0f},{reading[at]:.0f}h0" for at in alarms)
    return Chart(band, _line(x, mean), _line(x, reading), dots, round(x[RECENT_TICKS - 1]), low, high)


def _runs(values: Floats) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _line(x: Floats, y: Floats) -> str:
    """With round caps, h0 makes a dot of a point that stands alone."""
    return "".join(f"M{_points(x[run], y[run])}h0" for run in _runs(y))


def _points(x: Floats, y: Floats) -> str:
    return "%d,%d " * len(x) % tuple(np.column_stack([x, y]).round().ravel().tolist())
