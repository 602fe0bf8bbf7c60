"""Sets each reading beside what was predicted for it, stream by stream and in constant memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamrnn.base.arguments import Floats
from streamrnn.cli.job import Answers, Job
from streamrnn.cli.reader import Chunk

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Outcomes:
    """A row for each row of a chunk. The predictions are those *for* the row, however long ago issued."""

    streams: Indices  # Keys, numbered as they first appeared.
    reading: Floats
    baseline: Floats  # The latest reading that was known when the prediction was issued.
    mean: Floats
    lower: Floats
    upper: Floats
    alarm: NDArray[np.bool_]


class Matcher:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.stream_numbers: dict[str, int] = {}
        n_targets = len(job.columns.targets)
        self._counts = np.zeros(0, np.intp)
        self._latest = np.empty((0, n_targets))
        # For each stream, a ring of its last rows: the latest reading, then the mean, lower and upper.
        self._rings = np.empty((0, job.baseline_age, 4, n_targets))

    def match(self, chunk: Chunk, answers: Answers) -> Outcomes:
        readings = chunk.values[:, : len(self._job.columns.targets)]
        streams = self._number_streams(chunk)

        # Sorting puts each stream's rows together, still in their order.
        order = np.argsort(streams, kind="stable")
        stream = streams[order]
        start, end = np.searchsorted(stream, stream), np.searchsorted(stream, stream, side="right")
        latest = self._fill_gaps(readings[order], stream, start, end)
        rows = np.stack([latest, answers.mean[order], answers.lower[order], answers.upper[order]], axis=1)
        earlier = np.empty_like(rows)
        earlier[order] = self._delay(rows, stream, start, end)

        baseline, mean, lower, upper = earlier.swapaxes(0, 1)
        if self._job.lead == 0:
            mean, lower, upper = answers.mean, answers.lower, answers.upper
        return Outcomes(streams, readings, baseline, mean, lower, upper, answers.alarm)

    def _number_streams(self, chunk: Chunk) -> Indices:
        numbers = self.stream_numbers
        if self._job.columns.key is None:
            streams = np.zeros(len(chunk), np.intp)
        else:
            streams = np.array([numbers.setdefault(key, len(numbers)) for key in chunk.labels[-1]])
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
