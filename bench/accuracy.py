"""Prequential accuracy of streamrnn's defaults beside other online learners, under one protocol.

    python bench/accuracy.py FOLDER

FOLDER holds streams.json, which lists for each stream its name, CSV file, task, inputs, targets and horizon.
The inputs of row t predict the targets of row t + horizon. With horizon 0, past targets are never inputs.
A learner gets a target only once its row has come. The last 80% of rows are scored by RMSE over the
target's deviation, averaged over targets. Missing targets are neither learned nor scored.
"""

import argparse
import json
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_peers import TIMED_PEER, peers_for
from timing import use_one_core

from streamrnn import AutoLearner, Forecaster

SEEDS, LATE = (0, 1, 2), 50


@dataclass
class Stream:
    name: str
    horizon: int
    inputs: np.ndarray
    targets: np.ndarray
    target_columns: list  # among the inputs, for a forecast
    in_anomaly: np.ndarray | None


def read_streams(folder, names):
    for entry in json.loads((folder / "streams.json").read_text()):
        if entry["task"] == "classify" or (names and entry["name"] not in names):
            continue
        table, horizon = pd.read_csv(folder / entry["file"]), entry["horizon"]
        columns = [entry["inputs"].index(name) for name in entry["targets"]] if horizon else []
        windows = [table["timestamp"].between(*window) for window in entry.get("anomaly_windows", [])]
        inputs, targets = (np.ascontiguousarray(table[entry[role]], float) for role in ("inputs", "targets"))
        yield Stream(
            entry["name"], horizon, inputs, targets, columns, np.any(windows, axis=0) if windows else None
        )


def error(stream, issued):
    """`issued[t]` is the prediction made at row t."""
    rows = len(issued)
    predicted = np.vstack([np.zeros((stream.horizon, issued.shape[1])), issued])[:rows]
    scored = (np.arange(rows) >= rows // 5) & ~np.isnan(stream.targets).any(axis=1)
    targets = stream.targets[scored]
    value = np.mean(np.sqrt(np.mean((predicted[scored] - targets) ** 2, axis=0)) / targets.std(axis=0))
    return value if np.isfinite(value) else np.inf


def run_peer(make, stream, late=0):
    """The error, and the seconds that it took."""
    peer, waiting, issued = make(stream), deque(), np.zeros_like(stream.targets)
    inputs = pd.DataFrame(stream.inputs).ffill().fillna(0).to_numpy()
    known = ~np.isnan(stream.targets).any(axis=1)
    wait = stream.horizon or late + 1  # ticks from a prediction to the first that may profit from its target
    began = time.process_time()
    for t, x in enumerate(inputs):
        if t >= wait:
            features, row = waiting.popleft(), t - wait + stream.horizon
            if known[row]:
                peer.learn(features, stream.targets[row])
        features, issued[t] = peer.predict(x)
        waiting.append(features)
    return error(stream, issued), time.process_time() - began


def run_ours(stream, seed=0, late=0):
    """The error, the seconds that it took through `step` or `update`, and any alarms."""
    issued, alarms = np.zeros_like(stream.targets), np.zeros(len(stream.targets), bool)
    n_outputs = stream.targets.shape[1]
    if stream.horizon:
        values = stream.inputs[:, stream.target_columns].copy()
        outside = np.delete(stream.inputs, stream.target_columns, 1)
        forecaster = Forecaster(n_outputs, stream.horizon, n_inputs=outside.shape[1], seed=seed)
        began = time.process_time()
        for t, row in enumerate(zip(values, outside, strict=True)):
            forecast = forecaster.update(*row)
            issued[t], alarms[t] = forecast.mean, forecast.alarm
    else:
        model = AutoLearner(stream.inputs.shape[1], n_outputs, max_delay=late, seed=seed)
        began = time.process_time()
        for t, row in enumerate(zip(stream.inputs, stream.targets, strict=True)):
            issued[t] = model.step(*row)
    return error(stream, issued), time.process_time() - began, alarms


def compare(stream, late=0):
    """Print a row, and return its ratios: of error for each seed, then of time."""
    peers = {name: run_peer(make, stream, late) for name, make in peers_for(stream).items()}
    best = min(peers, key=lambda name: peers[name][0])
    ours = [run_ours(stream, seed, late) for seed in SEEDS]
    seconds = np.median([result[1] for result in ours])
    ratios = [*(result[0] / peers[best][0] for result in ours), seconds / peers[TIMED_PEER][1]]
    cells = [
        stream.name,
        best,
        f"{peers[best][0]:.4g}",
        f"{ours[0][0]:.4g}",
        *(f"{ratio:.2f}" for ratio in ratios),
    ]
    print_row(*cells, f"{1e6 * seconds / len(stream.targets):.0f}")
    return ratios, ours[0][2]


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def table(title, streams, late=0):
    """Returns each stream's alarms."""
    print(f"\n### {title}\n")
    seeds = [f"Ratio, seed {seed}" for seed in SEEDS]
    heads = [
        "Stream",
        "Best peer",
        "Its NRMSE",
        "Ours",
        *seeds,
        "Time / echo state",
        "µs a tick",
    ]
    print_row(*heads)
    print_row(*["---"] * len(heads))
    ratios, alarms = zip(*(compare(stream, late) for stream in streams), strict=True)
    errors, times = np.array(ratios)[:, :-1], np.array(ratios)[:, -1]
    means = [f"**{value:.2f}**" for value in np.exp(np.log(errors).mean(axis=0))]
    print_row("**Geometric mean**", "", "", "", *means, f"median {np.median(times):.2f}", "")
    print_row("Worst", "", "", "", *(f"{value:.2f}" for value in np.max(ratios, axis=0)), "")
    return alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--streams", nargs="+", help="only these")
    arguments = parser.parse_args()
    use_one_core()
    np.seterr(all="ignore")  # some peers diverge
    streams = list(read_streams(arguments.folder, arguments.streams))
    alarms = table("Targets on time", streams)
    if regressions := [stream for stream in streams if not stream.horizon]:
        table(f"Regression with targets {LATE} ticks late", regressions, LATE)
    for stream, raised in zip(streams, alarms, strict=True):
        if (inside := stream.in_anomaly) is not None:
            print(
                f"\n{stream.name}: {raised[inside].sum()} alarms in the {inside.sum():,} ticks inside "
                f"the labelled windows, and {raised[~inside].sum()} in the {(~inside).sum():,} outside."
            )


if __name__ == "__main__":
    main()
