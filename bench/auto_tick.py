"""The time of AutoLearner's tick inside `run`, with a target on every tick, on one in 24, and on none.

python bench/auto_tick.py
"""

import time

import numpy as np
from reporting import print_table
from scipy.signal import lfilter
from timing import use_one_core

from streamrnn import AutoLearner

SIZES = (1, 1), (3, 1), (8, 1), (30, 1), (9, 9)
WARM_UP, ROUNDS, TICKS = 6000, 5, 600  # the memory of examples is full after the first


def microseconds(n_inputs, n_outputs):
    rng, rows = np.random.default_rng(0), WARM_UP + 3 * ROUNDS * TICKS
    X = lfilter([0.3], [1, -0.9], rng.normal(size=(rows, n_inputs)), axis=0)
    D = np.tanh(X @ rng.normal(size=(n_inputs, n_outputs))) + 0.1 * rng.normal(size=(rows, n_outputs))
    learner = AutoLearner(n_inputs, n_outputs)._keep_general()
    learner.run(X[:WARM_UP], D[:WARM_UP])
    for share in (1, 1 / 24, 0):
        times = []
        for _ in range(ROUNDS):
            part = slice(learner.ticks, learner.ticks + TICKS)
            given = np.where(rng.random((TICKS, 1)) < share, D[part], np.nan)
            began = time.process_time()
            learner.run(X[part], given)
            times.append(time.process_time() - began)
        yield 1e6 * min(times) / TICKS


def main():
    use_one_core()
    columns = "Inputs", "Outputs", "Every target", "One in 24", "None"
    print_table("Microseconds a tick", columns, [[*sizes, *microseconds(*sizes)] for sizes in SIZES])


if __name__ == "__main__":
    main()
