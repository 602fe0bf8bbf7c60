"""Learn from a sensor recording, tick by tick and in raw units.

By default the last numeric column of FILE is predicted from the other columns of the same row. A column
on its own is predicted one tick ahead. With no FILE, the feed is simulated.
"""

from argparse import Namespace

import numpy as np
from kit.options import ALGORITHMS, demo_parser, existing_file
from kit.recordings import read_columns
from kit.report import figure, plot_curve, print_row
from kit.scores import last, nrmse

from streamrnn import OnlineLearner


def simulated_feed(seed: int, ticks: int = 20_000) -> dict[str, np.ndarray]:
    """A vibration sensor on a machine whose speed wanders, with noise and dropped readings."""
    rng = np.random.default_rng(seed)
    phase = np.cumsum(0.5 + 0.1 * np.sin(np.arange(ticks) / 700))
    reading = 980 + 40 * np.sin(phase) + 15 * np.sin(2 * phase + 1) + rng.normal(size=ticks)
    reading[rng.random(ticks) < 0.002] = np.nan
    return {"vibration": reading}


def choose_task(columns: dict[str, np.ndarray], args: Namespace) -> tuple[np.ndarray, np.ndarray, str]:
    target = args.target or list(columns)[-1]
    inputs = args.input or [name for name in columns if name != target] or [target]
    for name in [target, *inputs]:
        if name not in columns:
            raise SystemExit(f"no numeric column {name!r}; there are: {', '.join(columns)}")
    # As an input, the target's column is one tick old: its present value is the answer.
    previous = np.append(np.nan, columns[target][:-1])
    X = np.column_stack([previous if name == target else columns[name] for name in inputs])
    sources = ", ".join("its own past" if name == target else name for name in inputs)
    return X, columns[target], f"{target} from {sources}"


def main() -> None:
    parser = demo_parser(__doc__, algorithm="rtrl")
    parser.add_argument("file", nargs="?", type=existing_file, metavar="FILE", help="CSV with a header")
    parser.add_argument("--target", metavar="COL", help="the column to predict")
    parser.add_argument("--input", metavar="COL", action="append", help="a column to predict it from")
    args = parser.parse_args()

    X, D, task = choose_task(read_columns(args.file) if args.file else simulated_feed(args.seed), args)
    source = args.file.name if args.file else "Simulated sensor feed"
    print(f"{source}: predicting {task}, with {ALGORITHMS[args.algorithm]}")
    learner = OnlineLearner(X.shape[1], algorithm=ALGORITHMS[args.algorithm], seed=args.seed)

    scored = D.copy()
    scored[np.isnan(D).argmin()] = np.nan  # nothing could predict the very first reading
    print_row("NRMSE", "network", "last value")
    predicted, repeated = np.empty(len(D)), np.empty(len(D))
    latest = 0.0
    for ticks in np.array_split(np.arange(len(D)), min(10, len(D))):
        for t in ticks:
            predicted[t] = learner.step(X[t], D[t])[0]  # issued before D[t] is learned from
            repeated[t] = latest
            latest = latest if np.isnan(D[t]) else D[t]
        print_row(
            f"ticks {ticks[0]}-{ticks[-1]}", *(nrmse(Y[ticks], scored[ticks]) for Y in (predicted, repeated))
        )
    print_row("last 80%", *(nrmse(last(0.8, Y), last(0.8, scored)) for Y in (predicted, repeated)))

    if args.plot:
        with figure(args.plot, f"{source}, {ALGORITHMS[args.algorithm]}", rows=2) as (curve, trace):
            plot_curve(curve, (predicted - scored) ** 2, label="network")
            plot_curve(curve, (repeated - scored) ** 2, label="last value")
            curve.set(ylabel="squared error", yscale="log")
            recent = np.arange(len(D))[-200:]
            trace.plot(recent, D[recent], "k.", label="reading")
            trace.plot(recent, predicted[recent], label="network")
            trace.set(xlabel="tick", ylabel="raw units")


if __name__ == "__main__":
    main()
