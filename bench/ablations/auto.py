"""AutoLearner's study. The real streams are those of bench/scarce.py."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scarce import SCHEDULES, Case

from streamrnn import AutoLearner
from train.simulator.plants import plant


def without_kalman(prefix, design):
    kept = tuple(member for member in design.kalman_members if not member.name.startswith(prefix))
    return replace(design, kalman_members=kept)


def with_rules(**changes):
    return lambda design: replace(design, rules=replace(design.rules, **changes))


VARIANTS = {
    "replay": partial(replace, replay=None),
    "the Kalman-trained network": partial(without_kalman, "elman"),
    "the linear Kalman filters": partial(without_kalman, "linear"),
    "neighbours": partial(replace, n_neighbours=0),
    "the ridge's tanh units": partial(replace, n_units=0),
    "the ridge on lags": partial(replace, n_lags=0),
    "its resonators": partial(replace, n_resonators=0),
    "simulated outages": with_rules(shortest_outage=1.0, longest_outage=1.0),
    "slow means of the latest errors": partial(replace, rates=(1.0,)),
    "the discount of outlying members": with_rules(tolerance=1e9),
    "screening of inputs": with_rules(patience=0.0),
}


def error(case, make, seed):
    loss = "cross_entropy" if case.is_classes else "squared"
    sizes = case.inputs.shape[1], case.targets.shape[1]
    learner = make(AutoLearner(*sizes, loss=loss, max_delay=case.delay, seed=seed))
    return np.log(case.score(learner.run(case.inputs, case.given)))


def scores(cases, make, seed):
    return {kind: error(case, make, seed) for kind, case in cases.items()}


def with_fault(case, rng):
    """One input is stuck or far out for a tenth of the rows, while targets come."""
    n, j = len(case.inputs), rng.integers(case.inputs.shape[1])
    stretch, column = slice(n * 4 // 10, n * 5 // 10), case.inputs[:, j]
    column[stretch] = column[stretch.start] if rng.random() < 0.5 else column[stretch] + 20 * column.std()
    return case


def simulated(i):
    """Of ten: two each of `stop`, `outages` and `lab`, two of classes, one with a fault, and one dense.

    The dense one is also run with a gain that varies.
    """
    kind, seed = (["scarce"] * 6 + ["classes"] * 2 + ["fault", "dense"])[i % 10], i // 10 * 11 + i % 10
    made = plant(seed, classes=kind == "classes")
    schedule = {"fault": "stop", "dense": "dense"}.get(kind, list(SCHEDULES)[i % 3])
    case = Case(*made, kind == "classes", schedule)
    cases = {kind: with_fault(case, np.random.default_rng(i)) if kind == "fault" else case}
    if kind == "dense":
        cases["varying"] = Case(*plant(seed, varying=True), False, schedule)
    return partial(scores, cases)


def real(folder):
    cases = []
    for entry in json.loads((folder / "streams.json").read_text()):
        table = pd.read_csv(folder / entry["file"])
        kind = "classes" if entry["task"] == "classify" else "scarce"
        cases += [{kind: Case.read(entry, table, schedule)} for schedule in SCHEDULES]
        if kind == "scarce":
            cases.append({"dense": Case.read(entry, table, "dense")})
    return [partial(scores, each) for each in cases]
