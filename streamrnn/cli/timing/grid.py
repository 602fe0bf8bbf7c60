"""Which tick a row belongs to. Ticks lie on round times, or half-way between if a key's rows are there."""

from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.models.base.arguments import Floats

# Where a key sends a row a tick, rows on the border between two ticks would fall to either side by their
# jitter. Such a row votes for the other phase, and any other for this one. Lengths are in ticks.
FIRST_ROW_BORDER, BORDER, LEAST_SPACING = 1 / 3, 0.4, 0.75
LOSING_VOTES, MOST_VOTES = -2, 16


class Grid:
    def __init__(self, columns: Columns, interval: float) -> None:
        self._columns, self._interval = columns, interval
        self._phases: dict[str, float] = {}
        self._votes: dict[str, tuple[float, int]] = {}  # By key: where its last row lay, and its balance.

    def assign(self, chunk: Chunk) -> Floats:
        """Each row's tick, which depends only on its key's rows so far."""
        positions = chunk.seconds / self._interval
        if not self._columns.keys and "" in self._votes:  # The usual case needs no loop.
            phase, (last, votes) = self._phases[""], self._votes[""]
            is_apart = np.diff(positions, prepend=last) > LEAST_SPACING
            if not (is_apart & (_distance(positions, phase) > BORDER)).any():
                self._votes[""] = positions.item(-1), min(votes + int(is_apart.sum()), MOST_VOTES)
                return self._nearest(positions, phase)
        phases = list(map(self._follow, chunk.keys(self._columns), positions.tolist()))
        return self._nearest(positions, np.array(phases))

    def ticks_at(self, keys: list[str], seconds: Any) -> Floats:
        return self._nearest(seconds / self._interval, np.array([self._phases[key] for key in keys]))

    def saved(self) -> dict[str, Any]:
        return {"phases": self._phases, "votes": self._votes}

    def resume(self, saved: dict[str, Any]) -> None:
        self._phases = saved["phases"]
        self._votes = saved.get("votes") or dict.fromkeys(self._phases, (0.0, MOST_VOTES))

    def _follow(self, key: str, position: float) -> float:
        if (phase := self._phases.get(key)) is None:
            phase = self._phases[key] = 0.5 * (_distance(position, 0.0) > FIRST_ROW_BORDER)
        last, votes = self._votes.get(key, (position, 0))
        if position - last > LEAST_SPACING:
            votes = votes - 1 if _distance(position, phase) > BORDER else min(votes + 1, MOST_VOTES)
            if votes <= LOSING_VOTES:
                phase, votes = 0.5 - phase, 0
                self._phases[key] = phase
        self._votes[key] = position, votes
        return float(phase)

    def _nearest(self, positions: Any, phases: Any) -> Floats:
        ticks: Floats = (np.floor(positions - phases + 0.5) + phases) * self._interval
        return ticks


def _distance(position: Any, phase: float) -> Any:
    return abs((position - phase + 0.5) % 1 - 0.5)
