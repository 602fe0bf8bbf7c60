"""Checks the inputs that are known in advance, and lays them out as each row's context."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats, as_floats
from streamrnn.models.base.model import Tables
from streamrnn.models.base.names import Reader
from streamrnn.models.base.times import tick_numbers
from streamrnn.stream.clock import TIME

MOST_WINDOW_VALUES = 2**21  # of a schedule, that are laid out at a time


def future_rows(read: Reader, future: Any, steps: int, n_known: int) -> Floats:
    """`update`'s future, flat."""
    _check_wanted(future, n_known)
    if future is None:
        return np.full(steps * n_known, np.nan)
    columns = future.values() if isinstance(future, Mapping) else None
    if steps == 1 and (np.ndim(future) < 2 if columns is None else not any(map(np.ndim, columns))):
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


def with_futures(rows: Tables, futures: Floats | None, n_context: int) -> Tables:
    """`rows` has only the times in its context. `futures` has each row's own."""
    n_times = 0 if rows.context is None else rows.context.shape[1]
    if n_context == n_times or not len(rows):
        return rows
    context = np.full((len(rows), n_context), np.nan)
    if rows.context is not None:
        context[:, :n_times] = rows.context
    if futures is not None:
        context[:, n_times:] = futures.reshape(len(rows), -1)
    return replace(rows, context=context)


def with_schedule(rows: Tables, schedule: Floats, interval: float, n_context: int) -> Iterator[Tables]:
    """The rows in pieces, each with its view of a schedule, whose last rows are the ticks after theirs.

    A tick that has no row is missing, and one that has several takes the first.
    """
    ahead = np.arange(1, len(schedule) - len(rows) + 1)
    ticks = np.arange(len(rows)) if rows.context is None else tick_numbers(rows.context[:, TIME], interval)
    scheduled, firsts = np.unique(np.concatenate([ticks, ticks[-1] + ahead]), return_index=True)
    size = max(MOST_WINDOW_VALUES // n_context, 1)
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        wanted = ticks[part, None] + ahead
        found = np.minimum(np.searchsorted(scheduled, wanted), len(scheduled) - 1)
        futures = np.where((scheduled[found] == wanted)[:, :, None], schedule[firsts[found]], np.nan)
        tables = (
            None if table is None else table[part] for table in (rows.inputs, rows.targets, rows.context)
        )
        yield with_futures(Tables(*tables), futures, n_context)
