"""A fleet of small RTRL learners on every core: beside one learner alone, beside JAX, and as it grows."""

import argparse
from functools import partial

import jax
import numpy as np
from peers.jax_drivers import fleet_steps
from peers.jax_ticks import rtrl_ticks
from reporting import GOAL_COLUMNS, at_least, at_most, figure, print_setup, print_table
from resident import MIB, resident_bytes
from timing import Job, exponent, seconds_per_tick
from workload import RATE, plain_learner, running, state_bytes, stream

from streamrnn import RTRL, Elman, Fleet, OnlineLearner
from streamrnn.fleet.workers import available_cores

UNITS = 8
TWO_THREADS_OVER_SOLO, OVER_JAX, RESIDENT_OVER_STATES = 1.5, 1, 1.3


def fleet_job(fleet: Fleet, keys: np.ndarray, ticks_each: int) -> Job:
    """Rows go round the keys, as readings that arrive in the order of time do."""
    return running(partial(fleet.run, np.tile(keys, ticks_each)), len(keys) * ticks_each)


def against_solo(template: OnlineLearner, streams: int, ticks_each: int) -> None:
    numbers = np.arange(streams)
    names = np.array([f"sensor-{number}" for number in numbers], dtype=object)
    solo, judged = "One learner's `run`", "Fleet, 2 threads"
    seconds = seconds_per_tick(
        {
            solo: running(plain_learner(Elman(UNITS), RTRL()).run, streams * ticks_each),
            "Fleet, 1 thread": fleet_job(Fleet(template, threads=1), numbers, ticks_each),
            judged: fleet_job(Fleet(template, threads=2), numbers, ticks_each),
            f"{judged}, string keys": fleet_job(Fleet(template, threads=2), names, ticks_each),
        }
    )
    rows = []
    for name, taken in seconds.items():
        ratio = seconds[solo] / taken
        verdict = (
            at_least(ratio, TWO_THREADS_OVER_SOLO) if name == judged else [f"{figure(ratio)}x", None, None]
        )
        rows.append([name, 1 / taken, *verdict])
    title = f"{streams:,} interleaved streams, {ticks_each:,} ticks of each in a call"
    print_table(title, ["Contender", "Ticks per second", *GOAL_COLUMNS], rows)


def against_jax(template: OnlineLearner, streams: int) -> None:
    ticks = rtrl_ticks(template.get_weights(), RATE)
    in_jax = [running(step, streams) for tick in ticks for step in fleet_steps(tick, *stream(streams))]
    jobs = {"fleet": fleet_job(Fleet(template), np.arange(streams), 1), "jax": in_jax}
    ours, theirs = seconds_per_tick(jobs).values()
    print_table(
        "One tick of every stream in a call: ticks per second on all cores",
        ["Streams", "Fleet", "JAX", *GOAL_COLUMNS],
        [[streams, 1 / ours, 1 / theirs, *at_least(theirs / ours, OVER_JAX)]],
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
    rows = []
    for n in sizes:
        verdict = at_most(resident[n] / states[n], RESIDENT_OVER_STATES)
        rows.append([n, 1e3 * seconds[n], n / seconds[n], states[n] / MIB, resident[n] / MIB, *verdict])
    columns = ["Streams", "A tick of each, ms", "Ticks per second", "States, MiB", "Resident growth, MiB"]
    print_table("Growth with the number of streams", [*columns, *GOAL_COLUMNS], rows)
    if len(sizes) > 1:
        of_time, of_memory = (exponent(sizes, list(costs.values())) for costs in (seconds, resident))
        print(f"\nThe exponent of time is {of_time:.2f}, and that of memory {of_memory:.2f}; linear is 1.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument(
        "--ticks", type=int, default=200, help="of each stream, in the call beside one learner"
    )
    parser.add_argument("--growth", nargs="+", type=int, default=[10_000, 30_000, 100_000], metavar="STREAMS")
    options = parser.parse_args()
    jax.config.update("jax_num_cpu_devices", available_cores())
    print_setup("jax")
    print(f"\nEach stream has an Elman network of {UNITS} units, with RTRL and SGD.")
    template = plain_learner(Elman(UNITS), RTRL())
    growth(template, options.growth)  # first, while there is the least freed memory to reuse
    against_solo(template, options.streams, options.ticks)
    against_jax(template, options.streams)


if __name__ == "__main__":
    main()
