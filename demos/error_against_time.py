"""What each algorithm costs and what it buys, on the Add task.

All get the same network, optimiser and stream. The stream is cut into sequences of 100 ticks, since
EpochwiseBPTT and BPTT(None) need ends. The score is over the last tenth.
"""

import time

import numpy as np
from kit.add import add_task, draw_bounds, network
from kit.options import count, demo_parser
from kit.report import figure, print_row
from kit.scores import binary_cross_entropy, last

from streamrnn import BPTT, FPBPTT, RTRL, UORO, EpochwiseBPTT, SnAp1

ALGORITHMS = {
    "RTRL": RTRL(),
    "FPBPTT(16)": FPBPTT(16),
    "BPTT(None)": BPTT(None),
    "EpochwiseBPTT": EpochwiseBPTT(),
    "BPTT(16)": BPTT(16),
    "BPTT(16, stride=8)": BPTT(16, stride=8),
    "BPTT(1)": BPTT(1),
    "SnAp1": SnAp1(),
    "UORO": UORO(),
}


def main() -> None:
    parser = demo_parser(__doc__, ticks=100_000)
    parser.add_argument("--units", type=count, default=32, help="size of the network (%(default)s)")
    args = parser.parse_args()

    X, D = add_task(np.random.default_rng(args.seed), args.ticks)
    position = np.arange(args.ticks) % 100
    D[position < 9] = np.nan  # these depend on bits from before the reset

    print_row("Add task", "cross-entropy", "microseconds/tick")
    points = {}
    for name, algorithm in ALGORITHMS.items():
        learner = network(algorithm, args.units, args.seed)
        start = time.process_time()
        Y = learner.run(X, D, resets=position == 0)[:, 0]
        microseconds = 1e6 * (time.process_time() - start) / args.ticks
        loss = np.nanmean(last(0.1, binary_cross_entropy(Y, D)))
        points[name] = microseconds, loss
        print_row(name, loss, f"{microseconds:.2f}")

    if args.plot:
        with figure(args.plot, f"Add task, {args.units} units, {args.ticks} ticks") as axes:
            for (name, point), marker in zip(points.items(), "osD^v<>PX", strict=True):
                axes.plot(*point, marker, markersize=8, label=name)
            draw_bounds(axes)
            axes.set(xlabel="microseconds per tick", xscale="log")


if __name__ == "__main__":
    main()
