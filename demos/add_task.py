"""How far back BPTT(h) has to look, on the Add task.

From random bits x, the network gives the probability 0.5 + 0.5 x(t-5) - 0.25 x(t-9). Each algorithm is
scored on its last tenth of the stream. Its gradient is also compared with the true one, on one partly trained
network, over the weights whose gradient has to travel through time.
"""

import numpy as np
from kit.add import BOUNDS, add_task, draw_bounds, network
from kit.options import count, demo_parser
from kit.report import figure, print_row
from kit.scores import binary_cross_entropy, last

from streamrnn import BPTT, FPBPTT, RTRL, EpochwiseBPTT

WINDOWS = [1, 2, 4, 6, 8, 10, 12, 16]
EXACT = {"RTRL": RTRL(), "FPBPTT(16)": FPBPTT(16)}
ALGORITHMS = {f"BPTT({h})": BPTT(h) for h in WINDOWS} | EXACT


def degrees_between(gradient: dict[str, np.ndarray], true: dict[str, np.ndarray]) -> float:
    a, b = (np.concatenate([g[name].ravel() for name in ("U", "W", "b")]) for g in (gradient, true))
    return np.degrees(np.arccos(min(1.0, a @ b / np.linalg.norm(a) / np.linalg.norm(b))))


def main() -> None:
    parser = demo_parser(__doc__, ticks=100_000)
    parser.add_argument("--units", type=count, default=32, help="size of the network (%(default)s)")
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    stream, warm_up, probe = add_task(rng, args.ticks), add_task(rng, 2000), add_task(rng, 500)
    partly_trained = network(RTRL(), args.units, args.seed)
    partly_trained.run(*warm_up)

    def gradient(algorithm) -> dict[str, np.ndarray]:
        learner = network(algorithm, args.units, args.seed)
        learner.set_weights(partly_trained.get_weights())
        return learner.gradient(*probe)

    print(
        "Least possible cross-entropy:", ", ".join(f"{bound} with {name}" for name, bound in BOUNDS.items())
    )
    print_row("Add task", "cross-entropy", "angle (degrees)")
    true = gradient(EpochwiseBPTT())
    losses, angles = {}, {}
    for name, algorithm in ALGORITHMS.items():
        Y = network(algorithm, args.units, args.seed).run(*stream)[:, 0]
        losses[name] = last(0.1, binary_cross_entropy(Y, stream[1])).mean()
        angles[name] = degrees_between(gradient(algorithm), true)
        print_row(name, losses[name], angles[name])

    if args.plot:
        with figure(args.plot, f"Add task, {args.units} units, {args.ticks} ticks", rows=2) as (top, bottom):
            for axes, values in [(top, losses), (bottom, angles)]:
                axes.plot(WINDOWS, [values[f"BPTT({h})"] for h in WINDOWS], "o-", label="BPTT(h)")
                axes.axhline(values["RTRL"], color="C1", label="RTRL")
                axes.axhline(values["FPBPTT(16)"], color="C2", linestyle="--", label="FPBPTT(16)")
            draw_bounds(top)
            bottom.set(xlabel="h", ylabel="degrees from the true gradient")


if __name__ == "__main__":
    main()
