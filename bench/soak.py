"""A long life on a faulty feed, with restarts, beside a twin that gets the clean feed and never stops.

The plant is y(t+1) = 0.8 y(t) + tanh(u(t)) + noise. Each episode has one kind of fault by its midpoint, and
is scored on its last quarter. The exit status is 1 if an output is not finite or a restart changes one.
"""

import argparse
import copy
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

import numpy as np
from reporting import GOAL_COLUMNS, at_most, print_setup, print_table
from resident import MIB, resident_bytes
from timing import use_one_core

from streamrnn import Elman, OnlineLearner, load

EPISODE_TICKS, IDLE_TICKS, LONGEST_BURST, BAD_STRETCHES = 250_000, 100_000, 50, 20
BAD_VALUES = np.nan, np.inf, -np.inf, 1e20, 1e200, -9999.0, 1e-40
ERROR_OVER_TWIN = 1.25
TICKS_COMPARED_AFTER_RESTART = 100


class Feed:
    """Rows of [u(t), y(t), y(t+1)]: two inputs and the target. Each fault spoils such rows in place."""

    def __init__(self, seed: int) -> None:
        self.rng, self.counts = np.random.default_rng(seed), Counter()
        self.response = 0.8 ** np.arange(160)  # of the plant to an impulse, until it is lost in rounding
        self.latest_drives = np.zeros(len(self.response))
        self.gain, self.offset = 1.0, 0.0  # of the sensor on y

    def clean_rows(self, ticks: int) -> np.ndarray:
        u = self.rng.normal(size=ticks)
        drives = np.concatenate([self.latest_drives, np.tanh(u) + 0.1 * self.rng.normal(size=ticks)])
        self.latest_drives = drives[ticks:]
        y = np.convolve(drives, self.response, "valid")
        return np.column_stack([u, y[:-1], y[1:]])

    def as_sensed(self, rows: np.ndarray) -> np.ndarray:
        return rows * [1, self.gain, self.gain] + [0, self.offset, self.offset]

    def no_fault(self, rows: np.ndarray) -> None:
        pass

    def bad_readings(self, rows: np.ndarray, longest: int = 1) -> None:
        for start in self.rng.integers(len(rows), size=BAD_STRETCHES):
            stretch = rows[start : start + self.rng.integers(longest) + 1, self.rng.integers(3)]
            stretch[:] = self.rng.choice(BAD_VALUES)
            self.counts["Bad readings injected"] += len(stretch)

    def bursts_of_bad_readings(self, rows: np.ndarray) -> None:
        self.bad_readings(rows, LONGEST_BURST)

    def idle_period(self, rows: np.ndarray) -> None:
        rows[:IDLE_TICKS] = rows[0]
        self.counts["Idle ticks injected"] += len(rows[:IDLE_TICKS])

    def change_of_level_and_scale(self, rows: np.ndarray) -> None:
        """It starts with the next rows, and lasts."""
        self.gain, self.offset = 10 ** self.rng.uniform(-1, 1), 100 * self.rng.normal()
        self.counts["Changes of level and scale injected"] += 1


FAULTS = (
    Feed.no_fault,
    Feed.bad_readings,
    Feed.bursts_of_bad_readings,
    Feed.idle_period,
    Feed.change_of_level_and_scale,
)


def outputs_of(learner: OnlineLearner, rows: np.ndarray) -> np.ndarray:
    return learner.run(rows[:, :2], rows[:, 2])[:, 0]


def final_nrmse(outputs: np.ndarray, rows: np.ndarray) -> float:
    start = 3 * len(rows) // 4
    return float(np.sqrt(np.mean((outputs[start:] - rows[start:, 2]) ** 2)) / rows[start:, 2].std())


def run_with_restart(learner: OnlineLearner, rows: np.ndarray, at: int, path: Path) -> tuple:
    """The restored learner, all the outputs, and whether it went on as the one that was saved does."""
    before = outputs_of(learner, rows[:at])
    learner.save(path)
    restored = load(path)
    after = outputs_of(restored, rows[at:])
    unbroken = outputs_of(learner, rows[at : at + TICKS_COMPARED_AFTER_RESTART])
    return restored, np.concatenate([before, after]), np.array_equal(unbroken, after[: len(unbroken)])


def soak(ticks: int, units: int, seed: int, checkpoint: Path) -> bool:
    feed, learner = Feed(seed), OnlineLearner(2, cell=Elman(units), seed=seed)
    learner.specialize()  # or a long run would, and the compiler's memory would look like growth
    twin, length = copy.deepcopy(learner), min(EPISODE_TICKS, ticks // len(FAULTS))
    errors, resident, failures, began = defaultdict(list), [], Counter(), time.perf_counter()
    for episode in range(ticks // length):
        fault, clean = FAULTS[episode % len(FAULTS)], feed.clean_rows(length)
        first_half = feed.as_sensed(clean[: length // 2])
        fault(feed, first_half)
        sensed = np.concatenate([first_half, feed.as_sensed(clean[length // 2 :])])
        learner, outputs, same = run_with_restart(learner, sensed, feed.rng.integers(1, length), checkpoint)
        feed.counts["Restarts from a checkpoint"] += 1
        failures["Restarts that changed an output"] += not same
        failures["Outputs that were not finite"] += int(np.count_nonzero(~np.isfinite(outputs)))
        errors[fault].append((final_nrmse(outputs, sensed), final_nrmse(outputs_of(twin, clean), clean)))
        resident.append(resident_bytes())

    print_errors(errors)
    # The first round of the faults brings in the code and the buffers that the later ones reuse.
    marks = sorted({len(FAULTS) - 1, max(len(resident) // 2, len(FAULTS)) - 1, len(resident) - 1})
    rows = [[f"{(mark + 1) * length:,}", f"{resident[mark] / MIB:.1f}"] for mark in marks]
    print_table(
        "The process's memory", ["Tick", "Resident MiB"], [*rows, ["Largest", f"{max(resident) / MIB:.1f}"]]
    )
    stats = {f"`stats.{name}`": value for name, value in asdict(learner.stats).items()}
    counts = {
        "Ticks": learner.ticks,
        **feed.counts,
        **stats,
        **failures,
        "Seconds": time.perf_counter() - began,
    }
    print_table("Counts", ["What", "Number"], counts.items())
    return not failures.total()


def print_errors(errors: dict) -> None:
    rows = []
    for fault, pairs in errors.items():
        faulty, clean = np.transpose(pairs)
        name, ratios = fault.__name__.replace("_", " ").capitalize(), faulty / clean
        medians = np.median(faulty), np.median(clean)
        rows.append([name, len(pairs), *medians, ratios.max(), *at_most(np.median(ratios), ERROR_OVER_TWIN)])
    columns = ["Fault", "Episodes", "NRMSE", "Clean twin's", "Worst ratio", *GOAL_COLUMNS]
    print_table(
        "Error after each kind of fault",
        columns,
        rows,
        "All but the worst ratio are medians over the episodes.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=100_000_000)
    parser.add_argument("--units", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.ticks < 1000:
        parser.error("--ticks must be at least 1000")
    use_one_core()
    print_setup()
    print(f"\nAn Elman network of {options.units} units, with default settings.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        passed = soak(options.ticks, options.units, options.seed, Path(folder) / "learner.npz")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
