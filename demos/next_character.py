"""Predict the next character with a softmax, on a text FILE or else on the embedded Reber grammar.

A string of that grammar is B, then T or P, then an inner string, then the same T or P again, then E. Getting
the repeat right takes a memory that outlasts the inner string. Scores are over the last fifth of the stream.
"""

from argparse import Namespace

import numpy as np
from kit.options import ALGORITHMS, count, demo_parser, existing_file
from kit.report import figure, plot_curve, print_row
from kit.scores import last

from streamrnn import GRU, LSTM, Elman, OnlineLearner

CELLS = {"elman": Elman, "gru": GRU, "lstm": LSTM}
REBER = {  # state: its two (letter, next state) branches
    0: [("T", 1), ("P", 2)],
    1: [("S", 1), ("X", 3)],
    2: [("T", 2), ("V", 4)],
    3: [("X", 2), ("S", None)],
    4: [("P", 3), ("V", None)],
}


def embedded_reber(rng: np.random.Generator, length: int) -> tuple[str, np.ndarray]:
    """Strings of the grammar end to end, and where in them the repeated letters are."""
    text, repeats = "", []
    while len(text) < length:
        outer, inner, state = "TP"[rng.integers(2)], "", 0
        while state is not None:
            letter, state = REBER[state][rng.integers(2)]
            inner += letter
        text += f"B{outer}B{inner}E{outer}E"
        repeats.append(len(text) - 2)
    return text, np.array(repeats)


def network_probabilities(codes: np.ndarray, size: int, args: Namespace) -> np.ndarray:
    """The probability that each character was given before it came."""
    cell, algorithm = CELLS[args.cell](args.units), ALGORITHMS[args.algorithm]
    learner = OnlineLearner(
        size, size, cell=cell, algorithm=algorithm, loss="cross_entropy", scale=False, seed=args.seed
    )
    one_hot, given = np.eye(size), np.full(len(codes), 1 / size)
    for t in range(1, len(codes)):
        given[t] = learner.step(one_hot[codes[t - 1]], codes[t])[codes[t]]
    return given


def bigram_probabilities(codes: np.ndarray, size: int) -> np.ndarray:
    """The same from counts of pairs so far, which is what one character of memory achieves."""
    counts, given = np.full((size, size), 0.1), np.full(len(codes), 1 / size)
    for t in range(1, len(codes)):
        row = counts[codes[t - 1]]
        given[t] = row[codes[t]] / row.sum()
        row[codes[t]] += 1
    return given


def main() -> None:
    parser = demo_parser(__doc__, ticks=100_000, algorithm="bptt")
    parser.add_argument("file", nargs="?", type=existing_file, metavar="FILE", help="text, read byte by byte")
    parser.add_argument("--cell", choices=CELLS, default="elman", help="kind of network (%(default)s)")
    parser.add_argument("--units", type=count, default=32, help="size of the network (%(default)s)")
    args = parser.parse_args()

    if args.file:
        title, data, repeats = args.file.name, args.file.read_bytes()[: args.ticks], None
    else:
        text, repeats = embedded_reber(np.random.default_rng(args.seed), args.ticks)
        title, data = "Embedded Reber grammar", text.encode()
    alphabet, codes = np.unique(np.frombuffer(data, np.uint8), return_inverse=True)
    if len(alphabet) < 2:
        parser.error("the text needs at least two different characters")

    given = {
        "network": network_probabilities(codes, len(alphabet), args),
        "bigram": bigram_probabilities(codes, len(alphabet)),
    }
    print_row(title, *given)
    print_row("bits per character", *(-np.log2(last(0.2, p)).mean() for p in given.values()))
    if repeats is not None:
        print_row("probability of the repeat", *(last(0.2, p[repeats]).mean() for p in given.values()))

    if args.plot:
        with figure(args.plot, title) as axes:
            for name, p in given.items():
                plot_curve(axes, -np.log2(p), label=name)
            axes.set_ylabel("bits per character")


if __name__ == "__main__":
    main()
