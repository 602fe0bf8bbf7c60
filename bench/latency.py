"""How long single calls of `step` take, the worst one included."""

import argparse
import copy
import gc
import time
from collections.abc import Callable

import numpy as np
from reporting import GOAL_COLUMNS, at_most, print_setup, print_table
from timing import ROUNDS, use_one_core
from workload import algorithms_for, plain_learner, stream

from streamrnn import FPBPTT, RTRL, AutoLearner, Elman, Forecaster, Monitor
from streamrnn.rnn.algorithms.lagging import SPAN

WARM_UP_TICKS, BLOCKS, STEADY_TICKS = 256, 300, 9000
SIZES, HEAVIEST_OVER_MEAN = (16, 32, 64), 4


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

    rows = [summary(name, np.concatenate(measured)) for name, (_, *measured) in turns.items()]
    columns = ["Algorithm", "Ticks", "Mean", "Median", "99.9%", "Maximum"]
    print_table(f"`step` at {units} units, in microseconds", columns, rows)


def block_row(units: int, algorithm, block: int) -> list[object]:
    step = plain_learner(Elman(units), algorithm).step
    taken = call_microseconds(step, list(zip(*stream(BLOCKS * block), strict=True)))
    by_position = np.median(taken.reshape(BLOCKS, block), axis=0)
    return evenness(f"{algorithm} at {units} units, by position in the block", by_position)


def default_row(model, call: str) -> list[object]:
    """Copies do the same work on the same tick, so their least time is free of the noise."""
    rng, ticks = np.random.default_rng(0), np.arange(2 * STEADY_TICKS)
    x = rng.normal(size=len(ticks))
    d = np.sin(ticks / 15) + 0.2 * np.roll(x, 1)
    first, second = (x, d) if call == "step" else (d, x)
    model._keep_general().run(first[:STEADY_TICKS], second[:STEADY_TICKS])
    samples = list(zip(first[STEADY_TICKS:].tolist(), second[STEADY_TICKS:].tolist(), strict=True))
    taken = [call_microseconds(getattr(copy.deepcopy(model), call), samples) for _ in range(3)]
    return evenness(f"{type(model).__name__}, by tick", np.min(taken, axis=0)[WARM_UP_TICKS:])


def evenness(name: str, taken: np.ndarray) -> list[object]:
    return [name, taken.mean(), taken.max(), *at_most(taken.max() / taken.mean(), HEAVIEST_OVER_MEAN)]


def print_evenness() -> None:
    rows = [block_row(n, FPBPTT(n), n) for n in SIZES] + [block_row(n, RTRL(), SPAN) for n in SIZES]
    rows += [default_row(AutoLearner(1), "step")]
    rows += [default_row(model(n_inputs=1), "update") for model in (Forecaster, Monitor)]
    print_table("The heaviest tick, in microseconds", ["Model", "Mean", "Heaviest", *GOAL_COLUMNS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", nargs="+", type=int, default=[16, 32])
    parser.add_argument("--ticks", type=int, default=70_000, help="for each algorithm and size")
    options = parser.parse_args()
    use_one_core()
    print_setup()
    print_evenness()
    for units in options.units:
        print_latencies(units, options.ticks)
    print(
        "\nNo measured tick is left out. The empty call shows the cost of the clock. A maximum also holds "
        "whatever the operating system did meanwhile, which a longer tick is likelier to meet."
    )


if __name__ == "__main__":
    main()
