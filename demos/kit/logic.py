"""Trains Williams-Zipser networks on a task with 0/1 targets, and counts the seeds that solve it."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np

from kit.report import figure, plot_curve, print_row
from kit.williams_zipser import RATE, network
from streamrnn import WilliamsZipser

TEST_TICKS = 5000

Task = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


def trial(task: Task, units: int, args: Namespace, seed: int, rate: float) -> tuple[bool, np.ndarray]:
    """Whether the trained network, now given no targets, gets every bit right; and its errors in training."""
    X, D = task(np.random.default_rng(seed), args.ticks + TEST_TICKS)
    learner = network(X.shape[1], D.shape[1], WilliamsZipser(units), args.algorithm, seed, rate)
    training, test = slice(args.ticks), slice(args.ticks, None)
    errors = (learner.run(X[training], D[training]) - D[training]) ** 2
    wrong = np.abs(learner.run(X[test]) - D[test]) >= 0.5
    return not wrong.any(), errors.mean(axis=1)


def count_solutions(
    title: str, tasks: dict[str, tuple[Task, int]], args: Namespace, rate: float = RATE
) -> None:
    """`tasks` maps a name to the task and the number of units."""
    print_row(title, "units", "solved", "seeds")
    results = {}
    for name, (task, units) in tasks.items():
        results[name] = [trial(task, units, args, seed, rate) for seed in range(args.seeds)]
        print_row(name, units, sum(solved for solved, _ in results[name]), args.seeds)

    if args.plot:
        with figure(args.plot, f"{title}: one line a seed, red if unsolved", len(tasks)) as rows:
            for axes, (name, trials) in zip(np.atleast_1d(rows), results.items(), strict=True):
                for solved, errors in trials:
                    plot_curve(axes, errors, color="C0" if solved else "C3", alpha=0.6, linewidth=1)
                axes.set(title=name, ylabel="squared error", yscale="log")
