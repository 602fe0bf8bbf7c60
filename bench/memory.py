"""Memory on a wide network and over a long stream, and how soon a long `run` answers Ctrl-C."""

import argparse
import copy
import signal
import threading
import time

import numpy as np
from reporting import GOAL_COLUMNS, at_most, print_setup, print_table
from resident import MIB, resident_bytes
from timing import seconds_per_tick, use_one_core
from workload import N_INPUTS, WINDOW, algorithms_for, plain_learner, run_job, state_bytes, stream

from streamrnn import BPTT, RTRL, Elman, OnlineLearner

RESIDENT_OVER_SENSITIVITIES, SECONDS_TO_ANSWER = 1.3, 1
PIECES = 100
RUN_SECONDS, INTERRUPTS_AFTER = 3.0, (0.11, 0.27, 0.43)


def wide_network(units: int) -> None:
    # A small twin loads the compiled code, which is not the network's to count.
    plain_learner(Elman(2), RTRL()).run(*stream(4))
    before = resident_bytes()
    learner = plain_learner(Elman(units), RTRL())
    learner.run(*stream(4))
    grown, sensitivities = resident_bytes() - before, 8 * units**2 * (units + N_INPUTS + 1)
    sizes = [size / MIB for size in (sensitivities, state_bytes(learner), grown)]
    columns = ["Units", "Sensitivities, MiB", "Whole state, MiB", "Resident growth, MiB", *GOAL_COLUMNS]
    print_table(
        "RTRL's memory",
        columns,
        [[units, *sizes, *at_most(grown / sensitivities, RESIDENT_OVER_SENSITIVITIES)]],
    )


def long_stream(ticks: int, units: int = 8) -> None:
    """With the general code, as the memory that specialising takes once is no leak."""
    X, D = stream(max(ticks // PIECES, 1))
    feeds = {
        f"{name}, `run`": OnlineLearner(N_INPUTS, cell=Elman(units), algorithm=algorithm)._keep_general().run
        for name, algorithm in algorithms_for(units).items()
    }
    step = OnlineLearner(N_INPUTS, cell=Elman(units)).step

    def step_by_step(X: np.ndarray, D: np.ndarray) -> None:
        for x, d in zip(X, D, strict=True):
            step(x, d)

    rows = []
    for name, feed in {**feeds, "RTRL, `step`": step_by_step}.items():
        resident = []
        for _ in range(PIECES):
            feed(X, D)
            resident.append(resident_bytes())
        marks = (f"{resident[piece] / MIB:.2f}" for piece in (0, PIECES // 2 - 1, -1))
        rows.append([name, *marks, (max(resident) - resident[0]) // 1024])
    marks = (f"At tick {pieces * len(X):,}" for pieces in (1, PIECES // 2, PIECES))
    title = f"The process's resident MiB, with default settings at {units} units"
    print_table(title, ["Algorithm", *marks, "Largest growth, KiB"], rows)


def interrupt(learner: OnlineLearner, X: np.ndarray, D: np.ndarray, after: float) -> float:
    """Seconds from when Ctrl-C was due until `run` gave way. A thread sends it, so a held GIL counts too."""
    timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
    due = time.perf_counter() + after
    try:
        timer.start()
        learner.run(X, D)
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise RuntimeError("the interrupt was lost")


def ctrl_c(wide: int) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    rows = []
    for units, algorithm in (8, RTRL()), (wide, RTRL()), (wide, BPTT(WINDOW)):
        template = plain_learner(Elman(units), algorithm)
        tick_seconds = seconds_per_tick({"run": run_job(template)})["run"]
        X, D = stream(int(RUN_SECONDS / tick_seconds) + 1)
        slowest, whole = 0.0, True
        for after in INTERRUPTS_AFTER:
            learner, twin = copy.deepcopy(template), copy.deepcopy(template)
            slowest = max(slowest, interrupt(learner, X, D, after))
            done = learner.ticks - twin.ticks
            twin.run(X[:done], D[:done])
            whole &= np.array_equal(learner.run(X[:4], D[:4]), twin.run(X[:4], D[:4]))
        rows.append([f"{algorithm}, {units} units", whole, *at_most(slowest, SECONDS_TO_ANSWER, " s")])
    note = "At a whole tick, a learner goes on exactly as one that was given only the ticks that it reports."
    columns = ["Learner", "Left at a whole tick", *GOAL_COLUMNS]
    print_table(f"The slowest of {len(INTERRUPTS_AFTER)} answers to Ctrl-C", columns, rows, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=128, help="of the wide network")
    parser.add_argument("--ticks", type=int, default=10_000_000, help="of the long stream")
    options = parser.parse_args()
    use_one_core()
    print_setup()
    wide_network(options.units)  # first, while there is the least freed memory for it to reuse unseen
    long_stream(options.ticks)
    ctrl_c(options.units)


if __name__ == "__main__":
    main()
