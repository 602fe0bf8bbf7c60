"""A frozen network's tick: it should not depend on the algorithm that trained it, and beat ONNX Runtime's."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from peers.onnx_gru import onnx_run, onnx_steps
from reporting import print_setup, print_table
from timing import Job, seconds_per_tick, use_one_core
from workload import plain_learner, stream

from streamrnn import BPTT, GRU, RTRL

TICKS, STEP_TICKS = 10_000, 256


def each_tick(step: Callable, X: np.ndarray) -> Job:
    rows = list(X[:STEP_TICKS])

    def loop() -> None:
        for x in rows:
            step(x)

    return Job(loop, STEP_TICKS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=32)
    units = parser.parse_args().units
    use_one_core()
    print_setup("onnxruntime")
    X, runs, steps = stream(TICKS)[0], {}, {}
    for algorithm, dtype in (BPTT(1), "float64"), (RTRL(), "float64"), (RTRL(), "float32"):
        learner, name = (
            plain_learner(GRU(units), algorithm, dtype=dtype).specialize(),
            f"{algorithm}, {dtype}",
        )
        learner.freeze()
        runs[name], steps[name] = Job(partial(learner.run, X), TICKS), each_tick(learner.step, X)
    weights, narrow, peer = learner.get_weights(), X.astype(np.float32), "ONNX Runtime, float32"
    runs[peer] = Job(partial(onnx_run(weights), narrow), TICKS)
    steps[peer] = [each_tick(step, narrow) for step in onnx_steps(weights)]
    in_run, in_step = seconds_per_tick(runs), seconds_per_tick(steps)
    rows = [
        [
            name,
            1e6 * in_run[name],
            in_run[peer] / in_run[name],
            1e6 * in_step[name],
            in_step[peer] / in_step[name],
        ]
        for name in runs
    ]
    columns = ["Specialised", "A stream in one call, µs", "Speed-up", "A call for each tick, µs", "Speed-up"]
    print_table(f"A frozen GRU({units}), beside ONNX Runtime", columns, rows)


if __name__ == "__main__":
    main()
