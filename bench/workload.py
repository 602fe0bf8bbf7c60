"""The case that the speed benchmarks share: 4 inputs, 1 output, SGD, no scaling and float64."""

from collections.abc import Callable

import numpy as np
from timing import Job

from streamrnn import BPTT, FPBPTT, RTRL, SGD, UORO, OnlineLearner, SnAp1
from streamrnn.rnn.algorithms.lagging import SPAN

N_INPUTS = 4
WINDOW = 16
RATE = 1e-4  # low enough that the widest network stays stable, so that no update is skipped


def algorithms_for(units: int) -> dict:
    """Those whose cost per tick is bounded. The hybrid's block is as long as the network is wide."""
    return {
        "RTRL": RTRL(),
        f"BPTT({WINDOW})": BPTT(WINDOW),
        "FP/BPTT(n)": FPBPTT(units),
        "SnAp-1": SnAp1(),
        "UORO": UORO(),
    }


def plain_learner(cell, algorithm, rate: float = RATE, n_inputs: int = N_INPUTS, **options) -> OnlineLearner:
    """It runs the general code, whatever the cache holds, until its `specialize()` is called."""
    options |= {"cell": cell, "algorithm": algorithm, "optimizer": SGD(rate), "scale": False}
    return OnlineLearner(n_inputs, **options)._keep_general()


def stream(ticks: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    return rng.normal(size=(ticks, N_INPUTS)), rng.normal(size=(ticks, 1))


def running(run: Callable, ticks: int) -> Job:
    """One call for a whole stream."""
    X, D = stream(ticks)
    return Job(lambda: run(X, D), ticks)


def stepping(step: Callable, ticks: int, convert: Callable = lambda x, d: (x, d)) -> Job:
    """One call from Python for each tick. The rows are cut and converted before the clock starts."""
    samples = list(map(convert, *stream(ticks)))

    def loop() -> None:
        for x, d in samples:
            step(x, d)

    return Job(loop, ticks)


def ticks_for(learner: OnlineLearner) -> int:
    """A stream that takes some milliseconds, and is a whole number of the hybrid's blocks or RTRL's spans."""
    block = getattr(learner._design.algorithm, "h", None) or SPAN
    return block * -(-int(np.clip(2**27 // state_bytes(learner), 16, 8192)) // block)


def state_bytes(learner: OnlineLearner) -> int:
    return learner._layout.nbytes


def run_job(learner: OnlineLearner) -> Job:
    return running(learner.run, ticks_for(learner))
