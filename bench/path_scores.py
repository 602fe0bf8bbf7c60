"""The protocol of paths.py, for real streams and simulated ones."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from streamrnn import Forecaster

N_ORIGINS, HISTORIES = 120, (2, 7, 21)


@dataclass(frozen=True, eq=False)
class Stream:
    name: str
    horizon: int
    interval: float | None
    times: np.ndarray  # Unix seconds
    values: np.ndarray
    known: np.ndarray  # a row for each tick

    def forecaster(self):
        return Forecaster(
            horizon=range(1, self.horizon + 1), n_known=self.known.shape[1], interval=self.interval
        )

    def without_known(self):
        return replace(self, known=self.known[:, :0])

    def run(self, model, start, stop):
        schedule = np.pad(self.known[start:], ((0, self.horizon), (0, 0)), constant_values=np.nan)
        return model.run(
            self.values[start:stop],
            times=self.times[start:stop] if self.interval else None,
            future=schedule[: stop - start + self.horizon] if self.known.shape[1] else None,
        )


def read_streams(folder):
    streams = []
    for entry in json.loads((folder / "streams.json").read_text()):
        table, interval = pd.read_csv(folder / f"{entry['name']}.csv"), entry["step_seconds"]
        times = np.arange(len(table))
        if interval:
            table = table.set_index(pd.to_datetime(table.time)).asfreq(f"{interval}s")
            times = table.index[0].timestamp() + interval * np.arange(len(table))
        columns = table.value.to_numpy(float), table[entry["known"]].to_numpy(float)
        streams.append(Stream(entry["name"], entry["horizon"], interval, times, *columns))
    return streams


def origins_of(stream):
    candidates, rng = np.flatnonzero(~np.isnan(stream.values[: -stream.horizon])), np.random.default_rng(0)
    candidates = candidates[candidates >= int(0.4 * len(stream.values))]
    return np.array(
        [rng.choice(part) for part in np.array_split(candidates, min(N_ORIGINS, len(candidates)))]
    )


def scores_of(stream, origins, forecasts):
    """The error, the interval score and the coverage. `forecasts` has a mean and a band for each origin."""
    outcomes = stream.values[np.add.outer(origins, np.arange(1, stream.horizon + 1))]
    mean, lower, upper = (np.where(np.isnan(field), forecasts[0], field)[..., 0] for field in forecasts[:3])
    errors, below, above = ((field - outcomes)[~np.isnan(outcomes)] for field in (mean, lower, upper))
    if not errors.size:
        return np.nan, np.nan, np.nan
    misses = np.clip(below, 0, None) - np.clip(above, None, 0)
    error = np.sqrt(np.abs(errors).mean() * np.sqrt(np.mean(errors**2)))
    return error, np.mean(above - below + 20 * misses), np.mean(misses == 0)


def whole_scores(stream, make=lambda model: model):
    origins, forecasts = origins_of(stream), stream.run(make(stream.forecaster()), 0, len(stream.values))
    return scores_of(stream, origins, [field[origins] for field in forecasts[:3]])


def short_scores(stream, history, make=lambda model: model, every=3):
    stream, origins, paths = stream.without_known(), origins_of(stream)[::every], []
    for stop in origins + 1:
        forecasts = stream.run(make(stream.forecaster()), max(stop - history * stream.horizon, 0), stop)
        paths.append([field[-1] for field in forecasts[:3]])
    return scores_of(stream, origins, np.swapaxes(paths, 0, 1))
