"""A long memory that two layers learn, and one does not.

A motor's winding warms with the square of its current, and takes 300 ticks to cool. The current changes on
every tick. An LRU remembers for long, but only linear mixtures of its inputs, in which the current averages
out. An Elman layer can square the current, but holds on to it poorly. Stacked, they do both.

The temperature is measured on every 50th tick, and not at all in the last fifth. That fifth is scored, by the
error over that of guessing the mean.
"""

import numpy as np
from kit.options import demo_parser
from kit.report import figure, print_row

from streamrnn import LRU, RTRL, Elman, Kalman, OnlineLearner, Stack

COOLING_TICKS, MEASURED_EVERY = 300, 50
NETWORKS = {"LRU(16)": LRU(16), "Elman(8)": Elman(8), "Elman(4), then LRU(4)": Stack(Elman(4), LRU(4))}


def winding(rng: np.random.Generator, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    current, warmth = rng.uniform(-1, 1, ticks), np.full(ticks, 1 / 3)
    for t in range(1, ticks):
        warmth[t] = warmth[t - 1] + (current[t] ** 2 - warmth[t - 1]) / COOLING_TICKS
    return 10 * current, 20 + 150 * warmth


def main() -> None:
    parser = demo_parser(__doc__, ticks=400_000)
    args = parser.parse_args()
    if args.ticks < 10 * COOLING_TICKS:
        parser.error(f"--ticks must be at least {10 * COOLING_TICKS}, to leave some ticks to score")
    current, temperature = winding(np.random.default_rng(args.seed), args.ticks)
    scored, measured = args.ticks * 4 // 5, np.full(args.ticks, np.nan)
    measured[:scored:MEASURED_EVERY] = temperature[:scored:MEASURED_EVERY]
    unseen = temperature[scored:]

    print_row("Layers", "weights", "error")
    estimates = {}
    for name, cell in NETWORKS.items():
        learner = OnlineLearner(1, cell=cell, algorithm=RTRL(), optimizer=Kalman(), seed=args.seed)
        estimates[name] = learner.run(current, measured)[scored:, 0]
        n_weights = sum(weights.size for weights in learner.get_weights().values())
        print_row(name, n_weights, np.sqrt(np.mean((estimates[name] - unseen) ** 2)) / unseen.std())

    if args.plot:
        with figure(args.plot, "A winding's temperature from its current") as axes:
            for name, series in {**estimates, "true": unseen}.items():
                axes.plot(series[-5000:], label=name)
            axes.set(xlabel="tick", ylabel="temperature")


if __name__ == "__main__":
    main()
