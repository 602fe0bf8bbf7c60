"""How time per tick and memory grow with the units n and the history h, beside the theory."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from reporting import print_setup, print_table
from timing import Job, exponent, seconds_per_tick, use_one_core
from workload import WINDOW, plain_learner, run_job, running, state_bytes

from streamrnn import BPTT, FPBPTT, LRU, RTRL, UORO, Elman, EpochwiseBPTT, OnlineLearner, SnAp1

UNITS_WHILE_H_VARIES = 32
NOTE = (
    "An exponent is the slope of a log-log fit over the sizes shown. Memory is the learner's whole state. "
    "The theory gives the leading term, so a measured exponent is lower while smaller terms still count, "
    "and higher where the state outgrows a cache."
)


class Case(NamedTuple):
    name: str
    learner_at: Callable[[int], OnlineLearner]
    sizes: tuple[int, ...]
    time_theory: str
    memory_theory: str
    in_sequences: bool = False  # whether h is the length of a sequence, and not a setting


def with_units(algorithm, cell=Elman) -> Callable[[int], OnlineLearner]:
    return lambda n: plain_learner(cell(n), algorithm)


def with_history(algorithm_at: Callable) -> Callable[[int], OnlineLearner]:
    return lambda h: plain_learner(Elman(UNITS_WHILE_H_VARIES), algorithm_at(h))


DENSE, WIDE, LONG = (32, 48, 64, 96, 128), (64, 96, 128, 192, 256), (64, 128, 256, 512, 1024)
BY_UNITS = [
    Case("RTRL", with_units(RTRL()), DENSE, "4", "3"),
    Case(f"FP/BPTT({WINDOW})", with_units(FPBPTT(WINDOW)), DENSE, "3 to 4: n³ + n⁴/h", "3"),
    Case("FP/BPTT(n)", lambda n: plain_learner(Elman(n), FPBPTT(n)), DENSE, "3", "3"),
    Case(f"BPTT({WINDOW})", with_units(BPTT(WINDOW)), WIDE, "2", "1 to 2: nh + n²"),
    Case("SnAp-1", with_units(SnAp1()), WIDE, "2", "2"),
    Case("UORO", with_units(UORO()), WIDE, "2", "2"),
    Case("RTRL on an LRU", with_units(RTRL(), LRU), LONG, "1", "1"),
]
BY_HISTORY = [
    Case("BPTT(h)", with_history(BPTT), LONG, "1", "1"),
    Case("BPTT(h, stride=h/2)", with_history(lambda h: BPTT(h, stride=h // 2)), LONG, "0", "1"),
    Case("FP/BPTT(h), h < n", with_history(FPBPTT), (2, 4, 8, 16), "-1 to 0: n⁴/h + n³", "0"),
    Case("FP/BPTT(h), h > n", with_history(FPBPTT), LONG, "0", "0 to 1: n³ + nh"),
    Case("BPTT(None), sequences of h", with_history(lambda h: BPTT(None)), LONG, "1", "1", True),
    Case("Epochwise BPTT, sequences of h", with_history(lambda h: EpochwiseBPTT()), LONG, "0", "1", True),
]


def sequences_job(learner: OnlineLearner, length: int) -> Job:
    ticks = length * -(-max(LONG) // length)
    return running(partial(learner.run, resets=np.arange(ticks) % length == 0), ticks)


def measure(case: Case, points: int | None) -> list[object]:
    sizes = case.sizes[:points]
    learners = {size: case.learner_at(size) for size in sizes}
    jobs = {
        size: sequences_job(learner, size) if case.in_sequences else run_job(learner)
        for size, learner in learners.items()
    }
    seconds = list(seconds_per_tick(jobs).values())
    nbytes = [state_bytes(learner) for learner in learners.values()]  # now that histories have grown
    time = f"{1e6 * seconds[0]:,.1f} to {1e6 * seconds[-1]:,.1f}", f"{exponent(sizes, seconds):.2f}"
    memory = f"{nbytes[0] // 1024:,} to {nbytes[-1] // 1024:,}", f"{exponent(sizes, nbytes):.2f}"
    return [case.name, f"{sizes[0]:,} to {sizes[-1]:,}", *time, case.time_theory, *memory, case.memory_theory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--points", type=int, choices=range(2, 6), help="use only this many sizes, the smallest"
    )
    options = parser.parse_args()
    use_one_core()
    print_setup()
    columns = "µs per tick", "Time's exponent", "In theory", "KiB", "Memory's exponent", "In theory"
    rows = [measure(case, options.points) for case in BY_UNITS]
    print_table("Growth with the number of units", ["Algorithm", "n", *columns], rows)
    rows = [measure(case, options.points) for case in BY_HISTORY]
    print_table(
        f"Growth with the history, at {UNITS_WHILE_H_VARIES} units", ["Algorithm", "h", *columns], rows, NOTE
    )


if __name__ == "__main__":
    main()
