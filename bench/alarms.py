"""Monitor on the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015) and on ordinary streams, or its cost.

FOLDER holds a CSV file for each stream, with the columns `value` and `window`: 0, or the number of the
labelled window that the row is in. The monitor sees the values alone. The score is the standard profile's.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reporting import print_setup, print_table

from streamrnn import Forecaster, Monitor

FALSE_ALARM = 0.11  # its cost, where a missed window's is 1
SENSITIVITIES = 0.25, 0.5, 1.0, 2.0, 4.0
FIRST_ROWS = 0, 7, 19, 33, 50, 71  # each with a seed of its own
WARM_UP, QUIET_TICKS = 2000, 20_000


class Result(NamedTuple):
    score: float
    found: int
    windows: int
    false_alarms: int


def read_files(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    tables = [np.genfromtxt(path, delimiter=",", names=True) for path in sorted(folder.glob("*.csv"))]
    if not tables:
        raise SystemExit(f"there is no CSV file in {folder}")
    return [(table["value"], table["window"]) for table in tables]


def earliness(position: float) -> float:
    """Near 1 at a window's start, where the position is -1, 0 at its end, and near -1 well after it."""
    return float(-np.tanh(2.5 * position))


def score_alarms(labels: np.ndarray, alarms: list[int]) -> Result:
    """For one file. Its score is the sum of what the alarms earn, over what silence would."""
    first_scored = min(int(0.15 * len(labels)), 750)
    spans = [np.flatnonzero(labels == number)[[0, -1]] for number in np.unique(labels[labels > 0])]
    earned, found, false_alarms = 0.0, set(), 0
    for row in (row for row in alarms if row >= first_scored):
        start, end = max((tuple(span) for span in spans if span[0] <= row), default=(0, -1))
        if row > end:
            past = (row - end) / (end - start) if end > 0 else np.inf
            earned += FALSE_ALARM * (earliness(past) if past <= 3 else -1)
            false_alarms += 1
        elif start not in found:
            earned += 1 + earliness((row - end - 1) / (end - start + 1)) / earliness(-1)
            found.add(start)
    return Result(earned, len(found), sum(int(end >= first_scored) for _, end in spans), false_alarms)


def score_file(values: np.ndarray, labels: np.ndarray, monitor: Monitor, first_row: int = 0) -> Result:
    return score_alarms(labels, [first_row + row for row in monitor.run(values[first_row:]).rows])


def score_files(
    files: list[tuple[np.ndarray, np.ndarray]], sensitivity: float, first_row: int = 0, seed: int = 0
) -> Result:
    each = [score_file(*file, Monitor(sensitivity=sensitivity, seed=seed), first_row) for file in files]
    total = Result(*map(sum, zip(*each, strict=True)))
    return total._replace(score=float(50 * total.score / total.windows))


def ordinary_streams() -> dict[str, np.ndarray]:
    rng, ticks = np.random.default_rng(0), np.arange(WARM_UP + QUIET_TICKS)
    noise = rng.normal(size=(4, len(ticks)))
    drift = np.convolve(noise[0], 0.95 ** np.arange(200))[: len(ticks)]
    return {
        "Noise": noise[1],
        "A noisy wave": np.sin(ticks / 12) + 0.05 * noise[2],
        "Counts": rng.poisson(4, len(ticks)),
        "A slow drift": drift,
        "A random walk": noise[3].cumsum(),
        "Heavy tails": rng.standard_t(3, len(ticks)),
    }


def event_rate(values: np.ndarray, sensitivity: float) -> float:
    rows = Monitor(sensitivity=sensitivity).run(values).rows
    return sum(row >= WARM_UP for row in rows) * 10_000 / QUIET_TICKS


def print_scores(folder: Path) -> None:
    files, streams = read_files(folder), ordinary_streams()
    rows = [
        [
            f"{level:g}",
            *score_files(files, level),
            *(f"{event_rate(each, level):g}" for each in streams.values()),
        ]
        for level in SENSITIVITIES
    ]
    columns = ["`sensitivity`", "Score", "Windows found", "of", "False alarms", *streams]
    print_table(f"{len(files)} files, then events in 10,000 ordinary ticks", columns, rows)
    runs = [score_files(files, 1.0, first_row, seed) for seed, first_row in enumerate(FIRST_ROWS)]
    rows = [[f"{row}, {seed}", *run] for seed, (row, run) in enumerate(zip(FIRST_ROWS, runs, strict=True))]
    scores = [run.score for run in runs]
    title = f"Mean {np.mean(scores):.1f}, from {min(scores):.1f} to {max(scores):.1f}"
    print_table(title, ["First row, seed", *columns[1:5]], rows)
    halves = [[name, *score_files(files[first::2], 1.0)] for first, name in enumerate(["Odd", "Even"])]
    print_table("Alternate files", ["Files", *columns[1:5]], halves)


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def print_costs() -> None:
    """Each model's memories are full before it is timed, and each timed part holds as many fits."""
    rng, rows = np.random.default_rng(0), []
    models = [(f"`Monitor({count})`", Monitor(count)) for count in (1, 10, 100)]
    for name, model in [*models, ("`Forecaster()`", Forecaster())]:
        count = model._design.n_channels
        values = np.sin(np.arange(9000) / 12)[:, None] + 0.05 * rng.normal(size=(9000, count))
        model._keep_general().run(values[:6440])
        tick = min(seconds(model.run, part) for part in np.split(values[6440:], 5)) / 512
        rows.append([name, 1e6 * tick, 1e6 * tick / count, round(model._layout.nbytes / count / 1000)])
    print_table("A tick of `run`", ["Model", "µs", "µs for each channel", "KB for each channel"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="without it, only the cost is measured")
    folder = parser.parse_args().folder
    print_setup()
    if folder:
        print_scores(folder)
    else:
        print_costs()


if __name__ == "__main__":
    main()
