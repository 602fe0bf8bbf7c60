"""How long single calls of `step` take, the worst one included."""

import argparse
import gc
import time
from collections.abc import Callable

import numpy as np
from reporting import print_setup, print_table
from timing import ROUNDS, use_one_core
from workload import algorithms_for, plain_learner, stream

from streamrnn import FPBPTT, Elman

WARM_UP_TICKS = 256


def call_microseconds(step: Callable, samples: list[tuple]) -> np.ndarray:
    clock, taken = time.perf_counter_ns, np.empty(len(samples))
    for tick, (x, d) in enumerate(samples):
        began = clock()
        step(x, d)
        taken[tick] = clock() - began
    return taken / 1000


def summary(name: str, taken: np.ndarray) -> list[object]:
    return [name, len(taken), taken.mean(), np.median(taken), np.percentile(taken, 99.9), taken.max()]


def print_latencies(units: int, ticks: int) -> None:
    algorithms = algorithms_for(units)
    steps = {name: plain_learner(Elman(units), algorithm).step for name, algorithm in algorithms.items()}
    steps["An empty call"] = lambda x, d: None
    samples = list(zip(*stream(-(-ticks // ROUNDS)), strict=True))
    gc.freeze()  # so that a collection does not walk the samples, which a live stream would not have

    turns = {name: [call_microseconds(step, samples[:WARM_UP_TICKS])] for name, step in steps.items()}
    for _ in range(ROUNDS):
        for name, step in steps.items():
            turns[name].append(call_microseconds(step, samples))

    rows = []
    for name, (warm_up, *measured) in turns.items():
        taken = np.concatenate(measured)
        rows.append(summary(name, taken))
        if isinstance(hybrid := algorithms.get(name), FPBPTT):
            ends_block = (len(warm_up) + np.arange(len(taken)) + 1) % hybrid.h == 0
            rows.append(summary(f"{name}, within a block", taken[~ends_block]))
            rows.append(summary(f"{name}, at a block's end", taken[ends_block]))
    columns = ["Algorithm", "Ticks", "Mean", "Median", "99.9%", "Maximum"]
    print_table(f"`step` at {units} units, in microseconds", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", nargs="+", type=int, default=[8, 16, 32])
    parser.add_argument("--ticks", type=int, default=350_000, help="for each algorithm and size")
    options = parser.parse_args()
    if min(options.units) < 2 or options.ticks < max(options.units):
        parser.error(
            "the hybrid needs two units or more, and at least as many ticks, to have both kinds of tick"
        )
    use_one_core()
    print_setup()
    for units in options.units:
        print_latencies(units, options.ticks)
    print(
        "\nNo measured tick is left out. The empty call shows the cost of the clock. A maximum also holds "
        "whatever the operating system did meanwhile, which a longer tick is likelier to meet."
    )


if __name__ == "__main__":
    main()
