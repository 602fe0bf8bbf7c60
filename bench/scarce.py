"""AutoLearner where targets are scarce, beside batch models that are refitted as the targets come.

    python bench/scarce.py FOLDER
    python bench/scarce.py --plants FIRST STOP

FOLDER holds streams.json, which lists for each stream its name, CSV file, task ("regress" or "classify"),
inputs and targets. The peers' scores are read from FOLDER/peers.json. Those that it lacks are computed, which
takes minutes. `--plants` takes the simulator's plants of those numbers, and a quarter as many with classes.
docs/accuracy.md has the protocol.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from reporting import print_table

from streamrnn import AutoLearner

# For the rows' numbers: which have a target. Then how many ticks late it is.
SCHEDULES = {
    "stop": (lambda rows: rows < 0.6 * len(rows), 0),
    "outages": (lambda rows: rows // 300 % 2 == 0, 0),
    "lab": (lambda rows: np.random.default_rng(0).random(len(rows)) < 1 / 24, 24),
}
UNSCORED_SHARE = 0.4


class Case:
    def __init__(self, name, inputs, targets, is_classes, schedule):
        """Classes come one-hot. The schedule "dense" gives every target, and scores those rows."""
        self.name, self.is_classes, self.inputs, self.targets = (
            f"{name}/{schedule}",
            is_classes,
            inputs,
            targets,
        )
        rows = np.arange(len(inputs))
        pick, self.delay = (lambda rows: rows >= 0, 0) if schedule == "dense" else SCHEDULES[schedule]
        self.given = np.where(pick(rows)[:, None], targets, np.nan)
        self.asked = (~pick(rows) | (schedule == "dense")) & (rows >= UNSCORED_SHARE * len(rows))
        self.scored = self.asked & ~np.isnan(targets).any(axis=1)

    @classmethod
    def read(cls, entry, table, schedule):
        inputs, targets = (np.array(table[entry[role]], float) for role in ("inputs", "targets"))
        if is_classes := entry["task"] == "classify":
            targets = (targets == np.arange(targets.max() + 1)).astype(float)
        return cls(entry["name"], inputs, targets, is_classes, schedule)

    @classmethod
    def simulate(cls, number, is_classes):
        """Each plant has one schedule."""
        sys.path.append(str(Path(__file__).resolve().parents[1]))
        from train.simulator.plants import plant

        family, inputs, targets = plant(number, is_classes)
        name = f"{family}_{'classes_' * is_classes}{number}"
        return cls(name, inputs, targets, is_classes, list(SCHEDULES)[number % len(SCHEDULES)])

    def score(self, outputs):
        """NRMSE, or for classes the root of the Brier score."""
        if self.is_classes:
            return np.sqrt(np.mean(np.sum((outputs.clip(0, 1) - self.targets)[self.scored] ** 2, axis=1)))
        squares = np.mean((outputs - self.targets)[self.scored] ** 2, axis=0)
        return np.mean(np.sqrt(squares) / np.nanstd(self.targets, axis=0))

    def score_peers(self):
        from scarce_peers import PEERS, run_peer

        arguments = self.inputs, self.given, self.delay, self.asked.argmax()
        return {name: self.score(run_peer(name, *arguments)) for name in PEERS}

    def score_ours(self, seed):
        """The score, and the share of the scored targets that the 90% band held."""
        sizes, options = (
            (self.inputs.shape[1], self.targets.shape[1]),
            {"max_delay": self.delay, "seed": seed},
        )
        if self.is_classes:
            learner = AutoLearner(*sizes, loss="cross_entropy", **options)
            return self.score(learner.run(self.inputs, self.given)), np.nan
        mean, lower, upper = AutoLearner(*sizes, **options).estimates(self.inputs, self.given)
        return self.score(mean), np.mean(((lower <= self.targets) & (self.targets <= upper))[self.scored])


def report(title, cases, peers, seeds):
    rows, ratios, coverages = [], [], {}
    for case in cases:
        scores = peers.get(case.name) or case.score_peers()
        best = min(scores, key=scores.get)
        ours, held = np.transpose([case.score_ours(seed) for seed in seeds])
        ratios.append(ours / scores[best])
        coverages.setdefault(case.name.split("/")[-1], []).append(held[0])
        band = "" if case.is_classes else f"{held[0]:.0%}"
        rows.append([case.name, best, f"{scores[best]:.3f}", f"{ours[0]:.3f}", listed(ratios[-1]), band])
    rows.append(["Geometric mean", "", "", "", listed(np.exp(np.log(ratios).mean(axis=0))), ""])
    means = ", ".join(f"{name} {np.mean(values):.1%}" for name, values in coverages.items())
    columns = "Case", "Best peer", "Its score", "Ours", "Ratio for each seed", "Coverage"
    print_table(title, columns, rows, "" if cases[0].is_classes else f"Mean coverage: {means}.")


def listed(ratios):
    return ", ".join(f"{ratio:.2f}" for ratio in ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--plants", nargs=2, type=int, default=(0, 0), metavar=("FIRST", "STOP"))
    parser.add_argument("--streams", nargs="+", help="only these")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument(
        "--refit", action="store_true", help="compute the peers' scores, even if they are stored"
    )
    arguments = parser.parse_args()
    numbers, peers = range(*arguments.plants), {}
    cases = [Case.simulate(number, False) for number in numbers]
    cases += [Case.simulate(number, True) for number in numbers[: len(numbers) // 4]]
    if not (cases or arguments.folder):
        parser.error("give a FOLDER or --plants")
    if arguments.folder:
        stored = arguments.folder / "peers.json"
        peers = json.loads(stored.read_text()) if stored.exists() and not arguments.refit else {}
        for entry in json.loads((arguments.folder / "streams.json").read_text()):
            if not arguments.streams or entry["name"] in arguments.streams:
                table = pd.read_csv(arguments.folder / entry["file"])
                cases += [Case.read(entry, table, schedule) for schedule in SCHEDULES]
    for title, is_classes in ("Regressions", False), ("Classifications", True):
        if chosen := [case for case in cases if case.is_classes == is_classes]:
            report(title, chosen, peers, arguments.seeds)


if __name__ == "__main__":
    main()
