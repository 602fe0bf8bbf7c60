"""Fair timing: one core, contenders taken in turn, and the best of several rounds."""

import math
import os
import sys
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import linear_regression
from typing import NamedTuple

ROUNDS = 7
LEAST_SECONDS, MOST_SECONDS = 3, 30  # of a race
QUIET = 1.3  # times the canary's best
TURN_SECONDS = 0.02

_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}
if os.environ.get("NUMBA_CPU_NAME") == "haswell":  # so that all race with AVX2
    _ONE_THREAD["XLA_FLAGS"] += " --xla_cpu_max_isa=AVX2"
# These hold OpenBLAS to the kernels of an older CPU, which would slow the NumPy peer.
_HANDICAPS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"


class Job(NamedTuple):
    call: Callable[[], object]
    ticks: int


def use_one_core() -> None:
    """Start the script again on one core, as libraries size their thread pools while they load."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    environment = {name: value for name, value in os.environ.items() if name not in _HANDICAPS} | _ONE_THREAD
    if environment != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def seconds_of(call: Callable[[], object], repeats: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - began) / repeats


class _Canary:
    """Tells when the core is slow. A virtual machine's can run at half speed for many seconds on end."""

    def __init__(self) -> None:
        self.best = math.inf

    def seconds(self) -> float:
        taken = min(seconds_of(lambda: sum(range(10_000))) for _ in range(3))
        self.best = min(self.best, taken)
        return taken

    def count_quiet(self, readings: list[float]) -> int:
        return sum(taken < QUIET * self.best for taken in readings)


_canary = _Canary()


def seconds_per_tick(contenders: Mapping[Hashable, Job | list[Job]]) -> dict:
    """Each contender's best time. One that comes as a list of variants gets that of its fastest.

    The rounds go on until every job has had some turns on a quiet core, so that none wins by luck.
    """
    turns = []
    for name, variants in contenders.items():
        for job in [variants] if isinstance(variants, Job) else variants:
            job.call()  # compiles, and touches the memory
            turns.append((name, job, math.ceil(TURN_SECONDS / seconds_of(job.call)), []))
    best, began = dict.fromkeys(contenders, math.inf), time.perf_counter()
    while True:
        for name, job, repeats, canary_readings in turns:
            before = _canary.seconds()
            best[name] = min(best[name], seconds_of(job.call, repeats) / job.ticks)
            canary_readings.append(max(before, _canary.seconds()))
        elapsed, quiet_turns = time.perf_counter() - began, min(_canary.count_quiet(t[-1]) for t in turns)
        if elapsed > (LEAST_SECONDS if quiet_turns >= ROUNDS else MOST_SECONDS):
            return best


def exponent(sizes: Sequence[int], costs: Sequence[float]) -> float:
    """The power of the size that the cost grows with."""
    return linear_regression([math.log(size) for size in sizes], [math.log(cost) for cost in costs]).slope
