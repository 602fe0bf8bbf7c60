"""The default Forecaster's whole paths: their accuracy on real streams, and their cost.

    python bench/paths.py FOLDER    accuracy, beside the peers' stored scores
    python bench/paths.py           time and size

FOLDER holds streams.json, which gives each stream's name, step_seconds, horizon and known columns; NAME.csv,
with the columns time, value and the known ones; and peers.json, with each peer's scores on each stream.
A stream is laid on its grid of ticks. Paths are scored from 120 origins, one drawn from each equal part of
the rows with a reading in its last 60%. `error` is the geometric mean of the mean absolute and RMS errors.
`interval` is the mean of the 90% band's width plus 20 times the distance of a miss.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from reporting import print_setup, print_table

from streamrnn import Forecaster

N_ORIGINS, REFERENCE, PEERS = 120, "chronos_2", ("chronos_bolt_small", "seasonal_naive")
SIZES = (1, 1), (1, 48), (1, 480), (10, 1), (10, 48)
WARM_TICKS, TIMED_TICKS = 8192, 500  # the search costs most once the memory is full


def paths_of(folder, stream):
    """The readings on their grid, and what was forecast at each."""
    table, interval = pd.read_csv(folder / f"{stream['name']}.csv"), stream["step_seconds"]
    steps, known = stream["horizon"], stream["known"]
    if interval:
        table = table.set_index(pd.to_datetime(table.time)).asfreq(f"{interval}s")
    schedule = np.pad(table[known].to_numpy(float), ((0, steps), (0, 0)), constant_values=np.nan)
    forecaster = Forecaster(horizon=range(1, steps + 1), n_known=len(known), interval=interval)
    values = table.value.to_numpy(float)
    return values, forecaster.run(
        values, times=table.index if interval else None, future=schedule if known else None
    )


def scores_of(values, forecast):
    steps, rng = forecast.mean.shape[1], np.random.default_rng(0)
    candidates = np.flatnonzero(~np.isnan(values[:-steps]))
    parts = np.array_split(candidates[candidates >= int(0.4 * len(values))], N_ORIGINS)
    origins = np.array([rng.choice(part) for part in parts])
    outcomes = values[np.add.outer(origins, np.arange(1, steps + 1))]
    errors, below, above = ((field[origins, :, 0] - outcomes)[~np.isnan(outcomes)] for field in forecast[:3])
    misses = np.clip(below, 0, None) - np.clip(above, None, 0)
    error = np.sqrt(np.abs(errors).mean() * np.sqrt(np.mean(errors**2)))
    return error, np.mean(above - below + 20 * misses), np.mean(misses == 0)


def print_accuracy(folder):
    peers, names, rows = json.loads((folder / "peers.json").read_text()), [], []
    for stream in json.loads((folder / "streams.json").read_text()):
        error, interval, coverage = scores_of(*paths_of(folder, stream))
        theirs = peers[stream["name"]]
        errors = np.array([error, *(theirs[peer]["error"] for peer in PEERS)]) / theirs[REFERENCE]["error"]
        names.append(stream["name"])
        rows.append([errors[0], interval / theirs[REFERENCE]["interval"], 100 * coverage, *errors[1:]])
    means = np.exp(np.log(rows).mean(axis=0))
    means[2] = np.mean(rows, axis=0)[2]
    lines = [[name, *map(float, row)] for name, row in zip([*names, "**Mean**"], [*rows, means], strict=True)]
    columns = ["Stream", "`error`", "`interval`", "Coverage, %", *(f"`error` of {peer}" for peer in PEERS)]
    print_table("Scores over Chronos-2's", columns, lines, "The means of ratios are geometric.")


def print_cost():
    rows, rng = [], np.random.default_rng(0)
    for n_channels, steps in SIZES:
        ticks = np.arange(WARM_TICKS + 3 * TIMED_TICKS)[:, None]
        values = np.sin(ticks / (8 + np.arange(n_channels))) + rng.normal(0, 0.1, (len(ticks), n_channels))
        forecaster, seconds = Forecaster(n_channels, range(1, steps + 1)), []
        forecaster.run(values[:WARM_TICKS])
        for piece in np.split(values[WARM_TICKS:], 3):
            began = time.process_time()
            forecaster.run(piece)
            seconds.append((time.process_time() - began) / TIMED_TICKS)
        rows.append([n_channels, steps, 1e6 * min(seconds), forecaster._layout.nbytes / 1e6])
    lines = [[*row, row[2] / rows[0][2]] for row in rows]
    print_table("A tick of `run`", ["Channels", "Horizons", "µs", "MB", "Time over the first row's"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    print_setup()
    if folder:
        print_accuracy(folder)
    else:
        print_cost()


if __name__ == "__main__":
    main()
