"""--known: each row waits for those of the coming ticks, which hold what is known of them in advance."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.tables.streams import coming_values, rows_by_stream

LONGEST_PLAN = 20_000  # Rows. A longer run without readings is a dead sensor, and is not held in memory.


def is_plan(rows: Chunk, columns: Columns) -> NDArray[np.bool_]:
    """A key's last rows with no target are its plan. They are no ticks, as their readings are yet to come."""
    found, has_reading = np.zeros(len(rows), bool), rows.has_reading(columns)
    for own in rows_by_stream(rows.streams(columns, {})):
        found[own[max(np.flatnonzero(has_reading[own]).max(initial=-1) + 1, len(own) - LONGEST_PLAN) :]] = (
            True
        )
    return found


class Lookahead:
    def __init__(self, columns: Columns, horizon: int, interval: float) -> None:
        self._columns, self._horizon, self._interval = columns, horizon, interval
        self.held = Chunk.empty(columns, timed=bool(interval))

    def add(self, chunk: Chunk, *, is_last: bool = False) -> Chunk:
        """The rows whose future has now been read."""
        rows, horizon, n_known = Chunk.joined([self.held, chunk]), self._horizon, len(self._columns.known)
        in_plan = is_plan(rows, self._columns)
        ready, futures = [np.empty(0, np.intp)], [np.empty((0, horizon, n_known))]
        for own in rows_by_stream(rows.streams(self._columns, {})):
            ticks = np.arange(len(own), dtype=float)
            if self._interval:
                steps = np.diff(rows.seconds[own], prepend=rows.seconds[own[0]]) / self._interval
                ticks = np.floor(steps + 0.75).cumsum()  # A change of phase makes half a step.
            count = len(own) - in_plan[own].sum()
            if not is_last:
                count = min(count, np.argmin(ticks + horizon <= ticks[-1]))
            ready.append(own[:count])
            futures.append(coming_values(ticks, rows.values[own, -n_known:], ticks[:count], horizon))
        chosen = np.concatenate(ready)
        order = np.argsort(chosen)
        self.held = rows[np.delete(np.arange(len(rows)), chosen)]
        return replace(rows[chosen[order]], future=np.concatenate(futures)[order])
