"""How many ticks pass with each row. Each key has the models' own `Clock`, so the counts are theirs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.compiler.kernels import compile_entry
from streamrnn.linalg.views import vector_at
from streamrnn.runtime.block import opener
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.pyobjects import words_at
from streamrnn.stream.clock import LATE, TIME_COLUMNS, Clock

LONGEST_GAP = 2048  # Ticks between rows that are still in good order, as for a Forecaster.

_open = opener(Clock)


def _advance(plan: int, buffers: int, times: int, gaps: int, count: int) -> int:
    for row in range(count):
        clock = _open(plan, words_at(buffers)[row])
        is_late = clock.advance(vector_at(times + 8 * TIME_COLUMNS * row, TIME_COLUMNS)) == LATE
        words_at(gaps)[row] = 0 if is_late else int(max(clock.elapsed, 1.0))
    return 0


@cache
def _entry() -> Callable[..., int]:
    return compile_entry(_advance)


class Clocks:
    def __init__(self, columns: Columns, interval: float) -> None:
        self._columns, self._interval = columns, interval
        self._layout = Layout(Clock(interval=interval, longest_gap=LONGEST_GAP))
        self._unused, self._advance = self._layout.new_buffer(0), _entry()
        self._numbers: dict[str, int] = {}
        self._buffers = self._unused[None].copy()

    def with_gaps(self, chunk: Chunk) -> Chunk:
        streams = chunk.streams(self._columns, self._numbers)
        self._make_room()
        addresses = self._buffers.ctypes.data + self._layout.nbytes * streams.astype(np.int64)
        times, gaps = np.ascontiguousarray(chunk.times, float), np.empty(len(chunk), np.int64)
        tables = (table.ctypes.data for table in (addresses, times, gaps))
        self._advance(self._layout.plan.address, *tables, len(chunk))
        return replace(chunk, gaps=gaps)

    def latest(self) -> dict[str, float]:
        """The time of each key's latest tick."""
        return dict(zip(self._numbers, self._field("time").tolist(), strict=True))

    def saved(self) -> dict[str, Any]:
        fields = {name: self._field(name).tolist() for name in self._layout.saved}
        return {"keys": list(self._numbers), "fields": fields}

    def resume(self, ticks: dict[str, Any]) -> None:
        saved = ticks.get("clocks") or self._from_format_3(ticks)
        self._numbers = {key: number for number, key in enumerate(saved["keys"])}
        self._make_room()
        for name, values in saved["fields"].items():
            self._field(name)[:] = values

    def _from_format_3(self, ticks: dict[str, Any]) -> dict[str, Any]:
        """Formats 2 and 3 kept each key's latest tick, that before its last jump, and the rows since."""
        marks = np.array(list(ticks["latest"].values()), float).reshape(-1, 4)
        phases = np.array([ticks["phases"].get(key, 0.0) for key in ticks["latest"]])
        fields: dict[str, Any] = dict(zip(["time", "before_jump", "rows_since_jump"], marks.T, strict=False))
        fields |= {"phase": phases * self._interval, "phase_cos": 1 - 4 * phases, "rows": LONGEST_GAP}
        return {"keys": list(ticks["latest"]), "fields": fields}

    def _make_room(self) -> None:
        if len(self._numbers) > len(self._buffers):
            self._buffers = np.vstack([self._buffers, np.tile(self._unused, (len(self._numbers), 1))])

    def _field(self, name: str) -> Any:
        place = self._layout.saved[name]
        return self._buffers.view(place.dtype)[: len(self._numbers), place.offset // place.dtype.itemsize]
