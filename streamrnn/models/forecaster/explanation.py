"""Splits a forecast into parts with plain names."""

from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.stream.clock import DAY
from streamrnn.stream.history import LARGEST_VALUE

SEASONS_SHOWN = 8  # the latest ones, which a seasonal part is the mean of


def remembered(history: Any) -> Floats:
    """A history's values by lag, with NaN for the missing."""
    values = np.roll(np.array(history.values, float), -int(history.newest))[: int(history.count)]
    return np.where(values < LARGEST_VALUE, values, np.nan)


def seasons_of(interval: float, period: float) -> dict[str, float]:
    """The ticks in each, the shortest first. `period` is the clock's own, or zero."""
    if not period:
        return {}
    if interval * period <= 1.01 * DAY:
        return {"daily": period, "weekly": 7 * period}
    return {"weekly" if interval * period <= 7.01 * DAY else "yearly": period}


def seasonal_parts(past: Floats, steps: Floats, seasons: dict[str, float]) -> dict[str, Floats]:
    """The level, and what each season adds to those before it, from the past by lag.

    Each is an average over the same whole seasons, the longest of which the past holds two.
    """
    held = [period for period in seasons.values() if 2 * period <= len(past)]
    longest = max(held, default=min(seasons.values(), default=len(past) / SEASONS_SHOWN))
    past = past[: round(longest * min(len(past) // longest, SEASONS_SHOWN)) or len(past)]
    explained = np.full(len(steps), np.nanmean(past))
    parts = {"level": explained}
    for name, period in seasons.items():
        lags = np.rint(-steps[:, None] % period + period * np.arange(len(past) // period + 1)).astype(int)
        values = np.append(past, np.nan)[np.minimum(lags, len(past))]
        counts = np.sum(~np.isnan(values), axis=1) * (period <= longest)
        means = np.where(counts > 0, np.nansum(values, axis=1) / np.maximum(counts, 1), explained)
        parts[name], explained = means - explained, means
    return parts
