"""Tell, minute by minute, whether an office is occupied, from its temperature, humidity, light and CO2.

FILE is a CSV of readings with a 0/1 column `occupied`, such as the UCI Occupancy Detection data (Candanedo
and Feldheim, 2016). Each label is learned after it was predicted, and is never an input. Scores are over the
last 80%. If a peers.json lies beside FILE, the scores it holds under FILE's name are listed too.
"""

import json
from pathlib import Path

import numpy as np
from kit.options import ALGORITHMS, demo_parser, existing_file
from kit.recordings import read_columns
from kit.report import figure, print_row
from kit.scores import binary_cross_entropy, last

from streamrnn import Adam, OnlineLearner

LEAST_PROBABILITY = 1e-3  # as in the peers' log loss


def peer_scores(recording: Path) -> dict[str, dict[str, float]]:
    path = recording.with_name("peers.json")
    return json.loads(path.read_text()).get(recording.stem, {}) if path.exists() else {}


def main() -> None:
    parser = demo_parser(__doc__, algorithm="rtrl")
    parser.add_argument("file", type=existing_file, metavar="FILE")
    parser.add_argument("--learning-rate", type=float, default=Adam().lr, help="of Adam (%(default)s)")
    args = parser.parse_args()

    columns = read_columns(args.file)
    occupied = columns.pop("occupied", None)
    if occupied is None or not columns:
        parser.error(f"{args.file} needs a column 'occupied' and at least one column of readings")
    parts = {"algorithm": ALGORITHMS[args.algorithm], "optimizer": Adam(args.learning_rate)}
    learner = OnlineLearner(len(columns), **parts, loss="binary", seed=args.seed)
    probability = learner.run(np.column_stack(list(columns.values())), occupied)[:, 0]

    mistakes = np.abs(probability.round() - occupied)
    log_loss = binary_cross_entropy(probability, occupied, LEAST_PROBABILITY)
    print_row("Occupancy", "error rate", "log loss")
    print_row("network", np.nanmean(last(0.8, mistakes)), np.nanmean(last(0.8, log_loss)))
    for name, peer in peer_scores(args.file).items():
        print_row(name, peer["score"], peer["log_loss"])

    if args.plot:
        with figure(args.plot, f"{args.file.name}, {ALGORITHMS[args.algorithm]}") as axes:
            axes.fill_between(range(len(occupied)), occupied, color="0.8", step="mid", label="occupied")
            axes.plot(probability, linewidth=0.7, label="network")
            axes.set(xlabel="tick", ylabel="probability")


if __name__ == "__main__":
    main()
