"""watch, by times of arrival: a silent sensor, told apart from a service that was not running."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.timing.grid import Grid
from streamrnn.cli.timing.parsing import as_time_text
from streamrnn.tables.streams import key_cells

PAUSES_ALLOWED = (
    3  # After a restart, a sensor has this many of its longest recent pause in which to be heard.
)
PAUSE_DECAY = 0.99  # With each reading.


class Silences:
    def __init__(self, columns: Columns, interval: float, saved: dict[str, Any]) -> None:
        self._columns, self._interval, self._started = columns, interval, time.time()
        self._heard: dict[str, float] = {}  # In this run, the tick of each key's latest reading.
        self.pauses: dict[str, float] = saved.get("pauses", {})  # In seconds.
        self._zone = 0.0  # The latest row's lead on UTC.

    def rows(self, latest: dict[str, float], waiting: Chunk, grid: Grid) -> Chunk:
        """A row with no reading, one tick ago, for each key that has sent nothing for two ticks."""
        then, has_row = time.time() - self._interval, set(waiting.keys(self._columns))
        quiet = [
            key
            for key, tick in latest.items()
            if tick + self._interval <= then and key not in has_row and self._is_overdue(key, tick, then)
        ]
        if not quiet:
            return Chunk.empty(self._columns, timed=True)
        labels = [[as_time_text(then), *key_cells(key, len(self._columns.keys))] for key in quiet]
        values = np.full((len(quiet), len(self._columns.numeric)), np.nan)
        times = np.column_stack([grid.ticks_at(quiet, then), [self._zone] * len(quiet)])
        return Chunk(np.array(labels, object), values, times, np.zeros((len(quiet), 2), np.intp))

    def with_outages(self, chunk: Chunk) -> Chunk:
        """Marks the readings whose gap began before this run did."""
        assert chunk.times is not None and chunk.gaps is not None and chunk.origins is not None
        is_reading, self._zone = chunk.origins.any(axis=1), chunk.times[-1, 1]
        readings = chunk[is_reading]
        for key, tick in zip(readings.keys(self._columns), readings.seconds.tolist(), strict=True):
            pause = tick - last if (last := self._heard.get(key, 0.0)) >= self._started else 0.0
            self._heard[key], self.pauses[key] = tick, max(pause, PAUSE_DECAY * self.pauses.get(key, 0.0))
        began = chunk.seconds - chunk.gaps * self._interval
        return replace(chunk, follows_outage=is_reading & (began < self._started))

    def _is_overdue(self, key: str, tick: float, now: float) -> bool:
        allowed = PAUSES_ALLOWED * max(self.pauses.get(key, 0.0), self._interval)
        return tick >= self._started or now >= self._started + allowed
