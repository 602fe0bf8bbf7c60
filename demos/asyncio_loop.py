"""Learn inside an asyncio loop at 1 kHz, and count the missed deadlines.

The learner models a simulated machine with memory. A tick misses if it ends after the next one is due.
"""

import argparse
import asyncio
import selectors
from typing import NamedTuple

import numpy as np

from streamrnn import OnlineLearner


class Tick(NamedTuple):
    """In seconds, but for the error."""

    woke_late_by: float
    step_took: float
    missed: bool
    error: float


def simulated_machine(ticks: int) -> tuple[np.ndarray, np.ndarray]:
    drive = np.random.default_rng(0).uniform(-1, 1, ticks)
    return drive, np.tanh(np.convolve(drive, 0.7 ** np.arange(20))[:ticks])


async def follow(learner: OnlineLearner, X: np.ndarray, D: np.ndarray, period: float) -> list[Tick]:
    clock = asyncio.get_running_loop().time
    start, ticks = clock(), []
    for number, (x, d) in enumerate(zip(X, D, strict=True)):
        due = start + number * period  # counted from the start, so that delays do not add up
        await asyncio.sleep(due - clock())
        woke = clock()
        y = learner.step(x, d)
        done = clock()
        ticks.append(Tick(woke - due, done - woke, done > due + period, y[0] - d))
    return ticks


def precise_loop() -> asyncio.AbstractEventLoop:
    """Linux's default selector rounds each wait up to a millisecond, which here is a whole period."""
    return asyncio.SelectorEventLoop(selectors.SelectSelector())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=5000)
    parser.add_argument("--rate", type=float, default=1000, help="ticks a second")
    args = parser.parse_args()
    if not (args.ticks > 0 and args.rate > 0):
        parser.error("--ticks and --rate must be above 0")

    learner = OnlineLearner(1)  # any compiling happens here, before the loop starts
    X, D = simulated_machine(args.ticks)
    with asyncio.Runner(loop_factory=precise_loop) as runner:
        lateness, durations, missed, errors = np.array(runner.run(follow(learner, X, D, 1 / args.rate))).T

    print(f"missed {missed.sum():.0f} of {args.ticks} deadlines at {args.rate:g} Hz")
    for name, seconds in ("step", durations), ("late waking", lateness):
        median, high, worst = 1e6 * np.percentile(seconds, [50, 99, 100])
        print(f"{name}: median {median:.0f} us, 99th percentile {high:.0f} us, worst {worst:.0f} us")
    half = args.ticks // 2
    print(f"RMSE over the second half: {np.sqrt(np.mean(errors[half:] ** 2)):.3f} (signal: {D.std():.3f})")


if __name__ == "__main__":
    main()
