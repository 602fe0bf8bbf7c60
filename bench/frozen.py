"""The time of a frozen network's tick, which should not depend on the algorithm that trained it."""

import argparse

from reporting import print_setup, print_table
from timing import Job, seconds_per_tick, use_one_core
from workload import plain_learner, stream

from streamrnn import BPTT, GRU, RTRL

TICKS = 10_000


def frozen_run(units: int, algorithm: object) -> Job:
    (learner := plain_learner(GRU(units), algorithm)).freeze()
    X = stream(TICKS)[0]
    return Job(lambda: learner.run(X), TICKS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=32)
    units = parser.parse_args().units
    use_one_core()
    print_setup()
    seconds = seconds_per_tick({algorithm: frozen_run(units, algorithm) for algorithm in (BPTT(1), RTRL())})
    rows = [[str(algorithm), 1e9 * taken, taken / seconds[BPTT(1)]] for algorithm, taken in seconds.items()]
    print_table(f"A frozen GRU({units})", ["Algorithm", "ns a tick", "Time over BPTT(1)'s"], rows)


if __name__ == "__main__":
    main()
