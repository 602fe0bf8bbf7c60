"""Two layers beside JAX: LRU under RTRL, and LSTM under BPTT."""

import argparse

import numpy as np
from cells import SCAN_COLUMNS, general_and_specialized, scan_cells
from peers.jax_layers import lru_stack_ticks, lstm_stack_ticks
from peers.jobs import SCAN_NOTE, STOCK_SCAN, scan_jobs
from reporting import print_setup, print_table
from timing import seconds_per_tick, use_one_core
from workload import RATE, WINDOW, plain_learner, stream, ticks_for

from streamrnn import BPTT, LRU, LSTM, RTRL, Stack

OVER_SCAN = 1.5
CASES = {
    "LRU": (LRU, RTRL(), lambda weights: lru_stack_ticks(weights, RATE)),
    "LSTM": (LSTM, BPTT(WINDOW), lambda weights: lstm_stack_ticks(weights, RATE, WINDOW)),
}


def race(name: str, units: int) -> list[object]:
    cell, algorithm, peer = CASES[name]
    learner = plain_learner(Stack(cell(units), cell(units)), algorithm)
    length = ticks_for(learner)
    scans, ours = scan_jobs(peer(learner.get_weights()), length), general_and_specialized(learner)
    # The race is fair only if both do the same work.
    np.testing.assert_allclose(scans[STOCK_SCAN][0].call(), learner.run(*stream(length)), atol=1e-9)
    seconds = seconds_per_tick({**ours, **scans})
    return [f"{name}, {algorithm}", units, 1e6 * seconds["general"], *scan_cells(seconds, OVER_SCAN)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--units", nargs="+", type=int, default=[32], help="in each layer")
    options = parser.parse_args()
    use_one_core()
    print_setup("jax")
    rows = [race(name, units) for name in options.cells for units in options.units]
    print_table("Two layers, specialised", ["Layers", "Units", "General, µs", *SCAN_COLUMNS], rows, SCAN_NOTE)


if __name__ == "__main__":
    main()
