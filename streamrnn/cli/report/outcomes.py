"""Sets each reading beside what was predicted for it, stream by stream and in constant memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs import Answers, Classify, Job
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.streams import Indices

SHOWN_GAP = 24  # Ticks of a longer gap that are kept, beyond those that a prediction spans.


@dataclass(frozen=True)
class Outcomes:
    """A row for each tick of a chunk. The predictions are those *for* the tick, however long ago issued."""

    rows: Indices  # Of the chunk: the tick's own, or that which ends its gap.
    streams: Indices  # Keys, numbered as they first appeared.
    reading: Floats
    baseline: Floats  # The latest reading that was known when the prediction was issued.
    mean: Floats
    lower: Floats
    upper: Floats
    alarms: NDArray[Any]  # True or an event's kind, and otherwise the empty text or False.

    def errors(self, job: Job) -> tuple[Floats, Floats]:
        """The model's and the baseline's, where both have one. Then the reading, in the model's turn."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = np.stack([self.mean, self.baseline]) - self.reading
            whole_turns, turns = np.zeros((2, 1, 1)), np.array(job.wraps, float)
            if any(job.wraps):
                whole_turns = np.nan_to_num(np.round(errors / turns) * turns)
            errors = np.sign(errors) if isinstance(job, Classify) else errors - whole_turns
        return np.where(np.isnan(errors).any(axis=0), np.nan, errors), self.reading + whole_turns[0]


class Matcher:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.stream_numbers: dict[str, int] = {}
        n_targets = len(job.columns.targets)
        self._counts = np.zeros(0, np.intp)
        self._latest = np.empty((0, n_targets))
        # For each stream, a ring of its last ticks: the latest reading, then the mean, lower and upper.
        self._rings = np.empty((0, job.baseline_age, 4, n_targets))

    def match(self, chunk: Chunk, answers: Answers) -> Outcomes:
        rows, is_own = chunk.spread(self._job.baseline_age + SHOWN_GAP)
        streams = self._number_streams(chunk)[rows]
        issued = np.full((len(rows), 4, answers.reading.shape[1]), np.nan)
        for index, table in enumerate([answers.reading, answers.mean, answers.lower, answers.upper]):
            if table is not None:
                issued[is_own, index] = table[rows[is_own]]
        readings = issued[:, 0].copy()
        alarms = np.zeros(readings.shape, bool) if answers.alarms is None else answers.alarms[rows]
        alarms[~is_own] = False

        # Sorting puts each stream's ticks together, still in their order.
        order = np.argsort(streams, kind="stable")
        stream = streams[order]
        start, end = np.searchsorted(stream, stream), np.searchsorted(stream, stream, side="right")
        issued[order, 0] = self._fill_gaps(readings[order], stream, start, end)
        earlier = np.empty_like(issued)
        earlier[order] = self._delay(issued[order], stream, start, end)
        mean, lower, upper = (earlier if self._job.lead else issued).swapaxes(0, 1)[1:]
        return Outcomes(rows, streams, readings, earlier[:, 0], mean, lower, upper, alarms)

    def _number_streams(self, chunk: Chunk) -> Indices:
        streams = chunk.streams(self._job.columns, self.stream_numbers)
        if streams.max() >= len(self._counts):
            room = max(int(streams.max()) + 1 - len(self._counts), len(self._counts))
            self._counts = np.pad(self._counts, (0, room))
            self._latest, self._rings = (
                np.concatenate([array, np.full((room, *array.shape[1:]), np.nan)])
                for array in (self._latest, self._rings)
            )
        return streams

    def _fill_gaps(self, readings: Floats, stream: Indices, start: Indices, end: Indices) -> Floats:
        index = np.arange(len(readings))
        known = np.maximum.accumulate(np.where(np.isnan(readings), -1, index[:, None]))
        latest = np.where(
            known >= start[:, None], np.take_along_axis(readings, known, 0), self._latest[stream]
        )
        self._latest[stream] = latest[end - 1]
        return latest

    def _delay(self, rows: Floats, stream: Indices, start: Indices, end: Indices) -> Floats:
        age, index = self._job.baseline_age, np.arange(len(rows))
        slot = (self._counts[stream] + index - start) % age
        earlier: Floats = self._rings[stream, slot]
        in_chunk = index - age >= start
        earlier[in_chunk] = rows[index[in_chunk] - age]
        newest = index + age >= end
        self._rings[stream[newest], slot[newest]] = rows[newest]
        self._counts[stream] += end - start  # Repeated indices add once.
        return earlier
