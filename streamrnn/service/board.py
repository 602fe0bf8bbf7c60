"""Each sensor's latest ticks and open incidents. A sensor is one target of one key."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn import Fleet, Monitor
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.streams import Indices, number_streams

RECENT_TICKS = 120
# What is kept of a tick. The forecast and band are those for it, however long ago they were issued.
READING, MEAN, LOWER, UPPER, SCORE, ERROR, NAIVE_ERROR, N_FIELDS = range(8)


@dataclass(frozen=True)
class Sensors:
    """A copy of part of the board. Each table's first axis is the sensors."""

    keys: list[str]
    targets: list[int]
    ticks: Floats  # By field, and oldest first.
    paths: Floats  # The latest forecast's mean, lower and upper, by horizon.
    times: list[str]  # Of the latest row, as it was written.

    @property
    def skills(self) -> Floats:
        return _skills(self.ticks[:, ERROR], self.ticks[:, NAIVE_ERROR])


class Board:
    def __init__(self, model: Any, targets: Sequence[str], horizons: Sequence[int], n_times: int) -> None:
        """`horizons` are 0 alone for a model that answers for the present row."""
        self._model, self.targets, self.horizons = model, targets, horizons
        self.has_keys = isinstance(model, Fleet)
        template = model._template if self.has_keys else model
        self.has_incidents = isinstance(template, Monitor) and not template._design.SUPERSEDED
        self.model_lock = threading.Lock()  # The run holds it while it changes a model.
        self._lock = threading.Lock()  # For the tables below. Only ever held to copy.
        self._numbers: dict[str, int] = {}
        self._counts = np.zeros(0, np.intp)
        self._rings = np.empty((0, RECENT_TICKS, N_FIELDS, len(targets)))
        self._paths = np.empty((0, 3, len(horizons), len(targets)))
        self._times = np.empty((0, n_times), object)
        self._open: dict[str, set[int]] = {}
        self.numbers_of(keys := list(model) if self.has_keys else [""])
        for key in keys if self.has_incidents else ():
            self.note_incidents(key, self.model_of(key).incidents)

    def model_of(self, key: str) -> Any:
        return self._model[key] if self.has_keys else self._model

    # The run's thread calls these.

    def numbers_of(self, keys: list[str]) -> Indices:
        """New keys are added."""
        with self._lock:
            numbers = number_streams(keys, self._numbers)
            if (lacking := len(self._numbers) - len(self._counts)) > 0:
                room = max(lacking, len(self._counts) // 2)
                self._counts, self._times = _longer(self._counts, room, 0), _longer(self._times, room, "")
                self._rings = _longer(self._rings, room, np.nan)
                self._paths = _longer(self._paths, room, np.nan)
        return numbers

    def add_ticks(self, streams: Indices, fields: Sequence[Floats]) -> Indices:
        """Each field has a row for each of `streams`, the keys' numbers. Returns each key's last row."""
        order, counts = np.argsort(streams, kind="stable"), np.bincount(streams)
        ends, stream = counts.cumsum(), streams[order]
        to_end = ends[stream] - np.arange(len(streams))
        is_kept = to_end <= RECENT_TICKS
        stream, values = stream[is_kept], np.stack(fields, axis=1)[order[is_kept]]
        with self._lock:
            self._counts[: len(counts)] += counts
            self._rings[stream, (self._counts[stream] - to_end[is_kept]) % RECENT_TICKS] = values
        latest: NDArray[np.intp] = order[ends[counts > 0] - 1]
        return latest

    def set_latest(self, streams: Indices, paths: Floats, times: NDArray[Any]) -> None:
        with self._lock:
            self._paths[streams], self._times[streams] = paths, times

    def note_incidents(self, key: str, incidents: Iterable[Any]) -> None:
        self.numbers_of([key])
        with self._lock:
            ids = self._open.pop(key, set())
            for incident in incidents:
                (ids.add if incident.is_open else ids.discard)(incident.id)
            if ids:
                self._open[key] = ids

    # Any thread may call these. Sensor number n is target n % len(targets) of key n // len(targets).

    def keys(self) -> list[str]:
        with self._lock:
            return list(self._numbers)

    def open_incidents(self) -> dict[str, int]:
        """How many, for each key that has any."""
        with self._lock:
            return {key: len(ids) for key, ids in self._open.items()}

    def is_in_incident(self, n_keys: int) -> NDArray[np.bool_]:
        """For each sensor of the first keys, whether its key has an open incident."""
        flags = np.zeros(n_keys, bool)
        flags[[number for key in self.open_incidents() if (number := self._numbers[key]) < n_keys]] = True
        return flags.repeat(len(self.targets))

    def worst_first(self, n_keys: int) -> Indices:
        """By open incidents, then the highest recent score or, for models that give none, the least skill."""
        # With no lock: a tick that is half written only moves a sensor a little.
        rings = np.moveaxis(self._rings[:n_keys], 1, -1)
        badness = np.fmax.reduce(rings[:, SCORE], axis=-1)
        if np.isnan(badness).all():
            badness = -_skills(rings[:, ERROR], rings[:, NAIVE_ERROR])
        return np.lexsort([-badness.ravel(), ~self.is_in_incident(n_keys)])

    def sensors(self, numbers: Indices) -> Sensors:
        streams, targets = np.divmod(numbers, len(self.targets))
        with self._lock:
            rings, counts, keys = (
                self._rings[streams, :, :, targets],
                self._counts[streams],
                list(self._numbers),
            )
            paths, times = self._paths[streams, :, :, targets], self._times[streams]
        slots = (counts[:, None] + np.arange(RECENT_TICKS)) % RECENT_TICKS
        ticks = rings[np.arange(len(rings))[:, None], slots].swapaxes(1, 2)
        texts = list(map(" ".join, times.tolist()))
        return Sensors([keys[stream] for stream in streams], targets.tolist(), ticks, paths, texts)

    def monitors(self, keys: Iterable[str]) -> dict[str, Any]:
        """Copies, to be read at leisure."""
        with self.model_lock:
            models = {key: self.model_of(key) for key in keys}
            return {key: model._with_buffer(model._snapshot()) for key, model in models.items()}


def _longer(table: NDArray[Any], rows: int, blank: object) -> NDArray[Any]:
    return np.concatenate([table, np.full((rows, *table.shape[1:]), blank, table.dtype)])


def _skills(errors: Floats, naive_errors: Floats) -> Floats:
    """As in a forecaster's stats. The errors are NaN on the same ticks, along the last axis."""
    with np.errstate(all="ignore"):
        own, naive = (np.nansum(np.square(table), axis=-1) for table in (errors, naive_errors))
        return np.where(naive > 0, 1 - np.sqrt(own / naive), np.nan)
