"""Fair timing: one core, contenders taken in turn, and the best of several rounds."""

import math
import os
import sys
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import linear_regression
from typing import NamedTuple

ROUNDS = 7
LEAST_SECONDS = 8  # of a race, as a shared core has slow spells that last for seconds
TURN_SECONDS = 0.02

_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}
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


def seconds_per_tick(contenders: Mapping[Hashable, Job | list[Job]]) -> dict:
    """Each contender's best time. One that comes as a list of variants gets that of its fastest."""
    turns = []
    for name, variants in contenders.items():
        for job in [variants] if isinstance(variants, Job) else variants:
            job.call()  # compiles, and touches the memory
            turns.append((name, job, math.ceil(TURN_SECONDS / seconds_of(job.call))))
    best = dict.fromkeys(contenders, math.inf)
    rounds, began = 0, time.perf_counter()
    while rounds < ROUNDS or time.perf_counter() - began < LEAST_SECONDS:
        rounds += 1
        for name, job, repeats in turns:
            best[name] = min(best[name], seconds_of(job.call, repeats) / job.ticks)
    return best


def exponent(sizes: Sequence[int], costs: Sequence[float]) -> float:
    """The power of the size that the cost grows with."""
    return linear_regression([math.log(size) for size in sizes], [math.log(cost) for cost in costs]).slope
