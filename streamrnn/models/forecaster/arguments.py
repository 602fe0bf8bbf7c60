"""Checks the horizons and limits that a forecaster is made with."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any

from streamrnn.models.base.reports import warn
from streamrnn.models.forecaster.design import Bounds
from streamrnn.runtime.settings import whole_number

MOST_HORIZONS = 1000


def _is_sequence(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | Mapping) and getattr(value, "ndim", 1) > 0
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def checked_horizons(horizon: Any) -> tuple[tuple[int, ...], bool]:
    """The horizons, and whether they came as a sequence."""
    if not isinstance(horizon, Iterable) or isinstance(horizon, str):
        return (whole_number("horizon", horizon, 1),), False
    steps = tuple(whole_number("horizon", entry, 1) for entry in islice(horizon, MOST_HORIZONS + 1))
    if not 1 <= len(steps) <= MOST_HORIZONS:
        raise ValueError(f"horizon must hold from 1 to {MOST_HORIZONS} numbers of ticks")
    return steps, True


def checked_bounds(bounds: Any, n_channels: int) -> tuple[Bounds, ...]:
    """A pair for each channel, or nothing."""
    if bounds is None:
        return ()
    entries = list(bounds) if _is_sequence(bounds) else [bounds]
    if len(entries) == 2 and not any(map(_is_sequence, entries)):
        return (_checked_pair(entries),) * n_channels
    if len(entries) != n_channels:
        raise ValueError(f"bounds must be (low, high), or {n_channels} such pairs, not {bounds!r}")
    pairs = tuple((None, None) if pair is None else _checked_pair(pair) for pair in entries)
    if n_channels == 2 and isinstance(bounds, tuple) and _could_be_ends(entries):
        warn(
            f"bounds={bounds!r} is read as a (low, high) pair for each channel. If it is (lows, highs), give "
            "list(zip(lows, highs)). A list of pairs is never in doubt"
        )
    return pairs


def _could_be_ends(entries: list[Any]) -> bool:
    """Whether two pairs also make sense as the lows and the highs."""
    return all(map(_is_sequence, entries)) and all(
        low is None or high is None or low < high for low, high in zip(*entries, strict=True)
    )


def _checked_pair(pair: Any) -> Bounds:
    ends = list(pair) if _is_sequence(pair) else []
    if len(ends) == 2 and all(end is None or _is_number(end) for end in ends):
        low, high = (
            sign * math.inf if end is None else float(end) for sign, end in zip((-1, 1), ends, strict=True)
        )
        if low < high:
            return low if math.isfinite(low) else None, high if math.isfinite(high) else None
    raise ValueError(
        f"bounds must be (low, high) with low below high, and None for no limit, not {pair!r}. Several "
        "channels take a pair each, as in list(zip(lows, highs))"
    )


def checked_wrap(wrap: Any, n_channels: int) -> tuple[float | None, ...]:
    """An entry for each channel, or nothing."""
    if wrap is None:
        return ()
    turns = list(wrap) if _is_sequence(wrap) else [wrap] * n_channels
    if len(turns) != n_channels or not all(
        turn is None or (_is_number(turn) and 0 < turn < math.inf) for turn in turns
    ):
        raise ValueError(
            f"wrap must be a whole turn, such as 360, or one or None for each of {n_channels} channels, "
            f"not {wrap!r}"
        )
    return tuple(None if turn is None else float(turn) for turn in turns)
