"""A fleet of small RTRL learners: beside two processes, beside JAX, as it grows, and as it is saved."""

import argparse
import copy
import multiprocessing
import subprocess
import sys
import tempfile
import tracemalloc
from functools import cache, partial
from pathlib import Path

import numpy as np
from reporting import figure, print_setup, print_table
from resident import MIB, resident_bytes
from timing import Job, exponent, seconds_per_tick
from workload import RATE, plain_learner, running, state_bytes, stream

from streamrnn import RTRL, Elman, Fleet, OnlineLearner, load
from streamrnn.runtime.thread_pool import available_cores

UNITS = 8
# A program of its own, so that another release can run it too.
ROUND_TRIP = """
import pickle, timeit, numpy, streamrnn
model = streamrnn.Forecaster()
model.run(numpy.sin(numpy.arange(1000) / 5))
seconds = timeit.repeat(lambda: pickle.loads(pickle.dumps(model)), number=1, repeat=30)
print(min(seconds), len(pickle.dumps(model)))
"""


def fleet_job(fleet: Fleet, keys: np.ndarray, ticks_each: int) -> Job:
    rows = np.random.default_rng(0).permutation(np.tile(keys, ticks_each))
    return running(partial(fleet.run, rows), len(rows))


@cache
def solo_job(ticks: int, specialized: bool) -> Job:
    learner = plain_learner(Elman(UNITS), RTRL())
    return running((learner.specialize() if specialized else learner).run, ticks)


def run_solo(ticks: int, specialized: bool) -> None:
    solo_job(ticks, specialized).call()


def against_processes(template: OnlineLearner, streams: int, ticks_each: int, specialized: bool) -> None:
    """Two processes, each with one learner and half of the ticks, show what this machine's cores can give."""
    numbers, ticks = np.arange(streams), streams * ticks_each
    names = np.array([f"sensor-{number}" for number in numbers], dtype=object)
    template = copy.deepcopy(template).specialize() if specialized else template
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        halves = partial(pool.starmap, run_solo, [(ticks // 2, specialized)] * 2, chunksize=1)
        seconds = seconds_per_tick(
            {
                "One learner's `run`": solo_job(ticks, specialized),
                "Two processes": Job(halves, ticks),
                "Fleet, 1 thread": fleet_job(Fleet(template, threads=1), numbers, ticks_each),
                "Fleet, 2 threads": fleet_job(Fleet(template, threads=2), numbers, ticks_each),
                "Fleet, 2 threads, string keys": fleet_job(Fleet(template, threads=2), names, ticks_each),
            }
        )
    solo, processes, *_ = seconds.values()
    print_table(
        f"{streams:,} streams in random order, {ticks_each:,} ticks of each in a call"
        + specialized * ", specialised",
        ["Contender", "Ticks per second", "Over one learner", "Over two processes"],
        [[name, 1 / taken, solo / taken, processes / taken] for name, taken in seconds.items()],
    )


def against_jax(template: OnlineLearner, streams: int) -> None:
    import jax

    jax.config.update("jax_num_cpu_devices", available_cores())
    from peers.jax_drivers import fleet_steps
    from peers.jax_ticks import rtrl_ticks

    ticks = rtrl_ticks(template.get_weights(), RATE)
    in_jax = [running(step, streams) for tick in ticks for step in fleet_steps(tick, *stream(streams))]
    jobs = {"fleet": fleet_job(Fleet(template), np.arange(streams), 1), "jax": in_jax}
    ours, theirs = seconds_per_tick(jobs).values()
    print_table(
        "One tick of every stream in a call: ticks per second on all cores",
        ["Streams", "Fleet", f"JAX {jax.__version__}", "Ratio"],
        [[streams, 1 / ours, 1 / theirs, theirs / ours]],
        "JAX has the best of `vmap`, `vmap` sharded over the cores, and a sharded loop as one kernel.",
    )


def growth(template: OnlineLearner, sizes: list[int]) -> None:
    jobs, resident = {}, {}
    Fleet(template).run([0], *stream(1))  # loads the compiled code, which is not the fleet's to count
    for streams in sizes:  # each fleet is kept, so that the next cannot reuse its memory unseen
        jobs[streams] = fleet_job(Fleet(template), np.arange(streams), 1)
        before = resident_bytes()
        jobs[streams].call()
        resident[streams] = max(resident_bytes() - before, 1)
    seconds = {streams: streams * taken for streams, taken in seconds_per_tick(jobs).items()}
    states = {streams: streams * state_bytes(template) for streams in sizes}
    rows = [[n, 1e3 * seconds[n], n / seconds[n], states[n] / MIB, resident[n] / MIB] for n in sizes]
    columns = ["Streams", "A tick of each, ms", "Ticks per second", "States, MiB", "Resident growth, MiB"]
    print_table("Growth with the number of streams", columns, rows)
    if len(sizes) > 1:
        of_time, of_memory = (exponent(sizes, list(costs.values())) for costs in (seconds, resident))
        print(f"\nThe exponent of time is {of_time:.2f}, and that of memory {of_memory:.2f}; linear is 1.")


def checkpoints(template: OnlineLearner, streams: int, releases: list[Path]) -> None:
    rows = []
    for folder in [Path(__file__).parents[1], *releases]:
        printed = subprocess.check_output([sys.executable, "-c", ROUND_TRIP], cwd=folder).split()
        rows.append([folder.resolve().name, 1e3 * float(printed[0]), int(printed[1])])
    print_table("A default Forecaster, to bytes and back", ["Checkout", "ms", "Bytes"], rows)

    fleet = Fleet(template)
    fleet.run(np.arange(streams), *stream(streams))
    with tempfile.TemporaryDirectory() as folder:
        tracemalloc.start()
        fleet.save(path := Path(folder, "fleet.npz"))
        saving = tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        fleet = load(path)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    size = streams * state_bytes(template)
    rows = [
        [name, extra / MIB, f"{figure(100 * extra / size)}%"]
        for name, extra in (("Save", saving), ("Load", peak - kept))
    ]
    print_table(f"Peak memory beyond a fleet of {streams:,} keys", ["To", "MiB", "Of the fleet"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument(
        "--ticks", type=int, default=200, help="of each stream, in the call beside one learner"
    )
    parser.add_argument("--growth", nargs="+", type=int, default=[10_000, 30_000, 100_000], metavar="STREAMS")
    parser.add_argument(
        "--release", nargs="+", type=Path, default=[], metavar="CHECKOUT", help="whose round trip to time too"
    )
    parts = ["growth", "cores", "specialized", "jax", "checkpoints"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    print_setup()
    print(f"\nEach stream has an Elman network of {UNITS} units, with RTRL and SGD.")
    template = plain_learner(Elman(UNITS), RTRL())
    if "growth" in options.only:
        growth(template, options.growth)  # first, while there is the least freed memory to reuse
    for part in ("cores", "specialized"):
        if part in options.only:
            against_processes(template, options.streams, options.ticks, part == "specialized")
    if "jax" in options.only:
        against_jax(template, options.streams)
    if "checkpoints" in options.only:
        checkpoints(template, options.streams, options.release)


if __name__ == "__main__":
    main()
