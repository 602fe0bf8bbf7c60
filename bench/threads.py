"""One large learner on two cores, beside two separate processes and JAX on both cores."""

import argparse
import multiprocessing

from peers.jax_drivers import stock_scans
from peers.jax_ticks import rtrl_ticks
from reporting import GOAL_COLUMNS, at_least, print_setup, print_table
from timing import Job, seconds_per_tick
from workload import RATE, plain_learner, running, stream

from streamrnn import FPBPTT, RTRL, Elman
from streamrnn.rnn.algorithms.lagging import SPAN

SHARE_OF_PROCESSES = 85


def job_for(units: int, algorithm, threads: int) -> Job:
    ticks = 2**31 // units**4 if isinstance(algorithm, RTRL) else 4 * units
    return running(plain_learner(Elman(units), algorithm, threads=threads).run, max(ticks, 16) // SPAN * SPAN)


def serve(pipe, units: int, algorithm) -> None:
    job = job_for(units, algorithm, 1)
    while pipe.recv():
        job.call()
        pipe.send(True)


def row(units: int, algorithm) -> list[object]:
    ours, theirs = (context := multiprocessing.get_context("spawn")).Pipe()
    (other := context.Process(target=serve, args=(theirs, units, algorithm))).start()
    alone = job_for(units, algorithm, 1)
    both = Job(lambda: (ours.send(True), alone.call(), ours.recv()), 2 * alone.ticks)
    jobs = {"alone": alone, "processes": both, "threads": job_for(units, algorithm, 2)}
    if isinstance(algorithm, RTRL):
        ticks = rtrl_ticks(plain_learner(Elman(units), algorithm).get_weights(), RATE)
        jobs["jax"] = [running(run, alone.ticks) for run in stock_scans(ticks, *stream(alone.ticks))]
    seconds = seconds_per_tick(jobs)
    ours.send(False)
    other.join()
    gains = [seconds["alone"] / seconds[name] for name in ("processes", "threads")]
    over_jax = seconds["jax"] / seconds["threads"] if "jax" in seconds else None
    share = at_least(100 * gains[1] / gains[0], SHARE_OF_PROCESSES, "%")
    return [str(algorithm), units, 1e6 * seconds["threads"], *gains, over_jax, *share]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", nargs="+", type=int, default=[64, 128])
    sizes = parser.parse_args().units
    print_setup("jax")
    rows = [*(row(n, RTRL()) for n in sizes), row(sizes[-1], FPBPTT(sizes[-1]))]
    columns = [
        "Algorithm",
        "Units",
        "Two threads, µs",
        "Two processes' gain",
        "Two threads' gain",
        "Over JAX",
    ]
    print_table("Two threads, as a share of what two processes gain", [*columns, *GOAL_COLUMNS], rows)


if __name__ == "__main__":
    main()
