"""/metrics."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric

from streamrnn.service.board import READING, SCORE, Board
from streamrnn.service.status import Status

MOST_SENSORS = 1000
# The sensors' series take time from the models, so they are written anew for at most this share of it.
LARGEST_SHARE = 0.01

Samples = Iterable[tuple[dict[str, str], float]]


@dataclass
class _Collector:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Metrics:
    def __init__(self, status: Status) -> None:
        self._status, self._process = status, ProcessCollector(registry=None)
        self._lock, self._sensors, self._stale_at = threading.Lock(), b"", -math.inf

    def text(self) -> bytes:
        with self._lock:
            if self._status.board and time.monotonic() >= self._stale_at:
                began = time.thread_time()
                self._sensors = generate_latest(_Collector(_of_sensors(self._status.board)))
                self._stale_at = time.monotonic() + (time.thread_time() - began) / LARGEST_SHARE
        own = [*_of_run(self._status), *self._process.collect()]
        return generate_latest(_Collector(own)) + self._sensors


def _family(name: str, text: str, samples: Samples | float) -> Metric:
    """What is not known has no sample, as a NaN would spoil every sum and mean over it."""
    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(f"streamrnn_{name.removesuffix('_total')}", text, kind)
    for labels, value in samples if isinstance(samples, Iterable) else [({}, samples)]:
        if not math.isnan(value):
            family.add_sample(f"streamrnn_{name}", labels, value)
    return family


def _of_run(status: Status) -> Iterator[Metric]:
    vitals = status.vitals
    for what, count in vitals.rows.items():
        yield _family(f"rows_{what}_total", f"Rows {what} in this run.", count)
    verdicts = [({"outcome": outcome}, count) for outcome, count in vitals.verdicts.items()]
    yield _family("verdicts_total", "Verdicts in this run.", verdicts)
    yield _family("lag_seconds", "How old the latest row was when it was taken.", vitals.lag)
    yield _family("last_row_age_seconds", "Since a row was taken, or since the start.", vitals.quiet_seconds)
    yield _family("checkpoint_age_seconds", "Since the checkpoint was saved.", vitals.checkpoint_age)
    brokers = [({"role": role}, away() is None) for role, away in list(vitals.brokers.items())]
    yield _family("broker_connected", "1 while the broker is connected.", brokers)
    stalls = [({"part": part}, bool(cause)) for part, cause in vitals.stalls().items()]
    yield _family("stalled", "1 while /health fails for this part.", stalls)


def _of_sensors(board: Board) -> Iterator[Metric]:
    """Those in an incident, and then the first that were seen, so that the set of series seldom changes."""
    n_keys, incidents = len(board.keys()), board.open_incidents()
    order = np.argsort(~board.is_in_incident(n_keys), kind="stable")
    left_out = np.unique(order[MOST_SENSORS:] // len(board.targets))
    yield _family("keys", "Keys that have a model.", n_keys)
    yield _family(
        "keys_left_out", f"Keys that lack series, past {MOST_SENSORS} targets in all.", len(left_out)
    )

    sensors, names = board.sensors(order[:MOST_SENSORS]), list(map(_label, board.targets))
    of_key = {key: {"key": _label(key)} if board.has_keys else {} for key in sensors.keys}
    labels = [
        of_key[key] | {"target": names[j]} for key, j in zip(sensors.keys, sensors.targets, strict=True)
    ]
    mean, lower, upper = sensors.paths[:, :, -1].T
    for name, text, values in [
        ("reading", "The latest reading.", sensors.ticks[:, READING, -1]),
        ("forecast", "The latest forecast, at the longest horizon.", mean),
        ("forecast_lower", "The lower end of its band.", lower),
        ("forecast_upper", "The upper end of its band.", upper),
        ("score", "How surprising the latest reading was. Above 1 is abnormal.", sensors.ticks[:, SCORE, -1]),
        ("skill", "1 less the recent RMS error over that of repeating the last value.", sensors.skills),
    ]:
        yield _family(name, text, zip(labels, values.tolist(), strict=True))
    if board.has_incidents:
        counts = [(own, incidents.get(key, 0)) for key, own in of_key.items()]
        yield _family("open_incidents", "Incidents that are open.", counts)
        yield _family("keys_in_incident", "Keys with an open incident, also those left out.", len(incidents))


def _label(text: str) -> str:
    """JSON can hold half of a surrogate pair, and one label that is not UTF-8 fails a whole scrape."""
    return text.encode(errors="backslashreplace").decode()
