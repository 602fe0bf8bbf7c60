"""Checks a forecaster's own arguments: its horizons and limits, and the inputs that are known in advance."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from streamrnn.base.arguments import Floats, as_floats
from streamrnn.base.names import Reader
from streamrnn.forecaster.design import Bounds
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
    return tuple((None, None) if pair is None else _checked_pair(pair) for pair in entries)


def _checked_pair(pair: Any) -> Bounds:
    ends = list(pair) if _is_sequence(pair) else []
    if len(ends) == 2 and all(end is None or _is_number(end) for end in ends):
        low, high = (
            sign * math.inf if end is None else float(end) for sign, end in zip((-1, 1), ends, strict=True)
        )
        if low < high:
            return low if math.isfinite(low) else None, high if math.isfinite(high) else None
    raise ValueError(f"bounds must be (low, high) with low below high, and None for no limit, not {pair!r}")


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


def future_rows(read: Reader, future: Any, steps: int, n_known: int) -> Floats:
    """`update`'s future, flat."""
    _check_wanted(future, n_known)
    if future is None:
        return np.full(steps * n_known, np.nan)
    if steps == 1 and (
        np.ndim(future) < 2 if not isinstance(future, Mapping) else not any(map(np.ndim, future.values()))
    ):
        return read.row("future", future, n_known)
    return read.table("future", future, n_known, steps).ravel()


def future_table(read: Reader, future: Any, steps: int, n_known: int, length: int) -> Floats | None:
    """`run`'s future: three axes if each row has its own, and two for a schedule."""
    _check_wanted(future, n_known)
    if future is None:
        return None
    table = as_floats("future", read.ordered_table("future", future, n_known))
    shapes = (length, steps, n_known), (length + steps, n_known)
    for shape in shapes[::-1]:
        if table.shape == shape or (n_known == 1 and table.shape == shape[:-1]):
            return table.reshape(shape)
    raise ValueError(f"future must have shape {shapes[0]}, or {shapes[1]} for a schedule, not {table.shape}")


def _check_wanted(future: Any, n_known: int) -> None:
    if future is not None and not n_known and np.size(future):
        raise ValueError("future needs a forecaster that was made with n_known")


def schedule_windows(schedule: Floats, ticks: Floats, rows: slice) -> Floats:
    """The futures of some rows. `ticks` numbers each row's tick, and the schedule's last rows follow on.

    A tick that has no row is missing, and one that has several takes the first.
    """
    steps = len(schedule) - len(ticks)
    ticks = np.concatenate([ticks, ticks[-1:] + np.arange(1, steps + 1)])
    order = np.argsort(ticks, kind="stable")
    wanted = ticks[: len(ticks) - steps][rows, None] + np.arange(1, steps + 1)
    found = order[np.minimum(np.searchsorted(ticks[order], wanted), len(ticks) - 1)]
    return np.where((ticks[found] == wanted)[:, :, None], schedule[found], np.nan)
