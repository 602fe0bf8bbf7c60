"""Learn a dependency 200 ticks long, online and with no resets.

One input carries a cue, +1 or -1, for a single tick. The other carries a distracting random bit on every
tick. The only target comes 200 ticks after the cue, and asks for its sign. The next cue follows after a
short random pause. Scores are over the last fifth of the questions, where guessing gets half right.
"""

import numpy as np
from kit.options import demo_parser
from kit.report import figure, plot_curve, print_row
from kit.scores import binary_cross_entropy, last

from streamrnn import BPTT, FPBPTT, GRU, LRU, LSTM, RTRL, Adam, Elman, OnlineLearner

DELAY = 200
OPTIMIZER = Adam(lr=0.01)  # ten times the default, as targets are so rare
NETWORKS = {
    "Elman, BPTT(16)": (Elman(16), BPTT(16)),
    "Elman, FPBPTT(32)": (Elman(16), FPBPTT(32)),
    "GRU, FPBPTT(32)": (GRU(16), FPBPTT(32)),
    "LSTM, FPBPTT(32)": (LSTM(16), FPBPTT(32)),
    "LRU, BPTT(16)": (LRU(16), BPTT(16)),
    "LRU, RTRL": (LRU(16), RTRL()),
}


def delayed_recall(rng: np.random.Generator, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.column_stack([np.zeros(ticks), rng.choice([-1.0, 1.0], ticks)])
    D = np.full(ticks, np.nan)
    cue = 0
    while cue + DELAY < ticks:
        X[cue, 0] = rng.choice([-1, 1])
        D[cue + DELAY] = X[cue, 0] > 0
        cue += DELAY + rng.integers(1, 20)
    return X, D


def main() -> None:
    parser = demo_parser(__doc__, ticks=400_000)
    args = parser.parse_args()
    if args.ticks < 10 * DELAY:
        parser.error(f"--ticks must be at least {10 * DELAY}, to leave some questions to score")
    X, D = delayed_recall(np.random.default_rng(args.seed), args.ticks)
    asked = ~np.isnan(D)

    print_row(f"Recall after {DELAY} ticks", "share right", "cross-entropy")
    losses = {}
    for name, (cell, algorithm) in NETWORKS.items():
        learner = OnlineLearner(
            2, cell=cell, algorithm=algorithm, optimizer=OPTIMIZER, loss="binary", scale=False, seed=args.seed
        )
        Y = learner.run(X, D)[:, 0]
        losses[name] = binary_cross_entropy(Y, D)
        right = Y[asked].round() == D[asked]
        print_row(name, last(0.2, right).mean(), last(0.2, losses[name][asked]).mean())

    if args.plot:
        with figure(args.plot, f"Recall after {DELAY} ticks") as axes:
            for name, loss in losses.items():
                plot_curve(axes, loss, points=25, label=name)
            axes.set_ylabel("cross-entropy (nats)")


if __name__ == "__main__":
    main()
