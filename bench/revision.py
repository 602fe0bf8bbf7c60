"""The error on the 200 ticks after an input is added to a live model, over that of the unchanged model.

A useless input shows the cost of the change. A useful one also shows whether it is then learned. A monitor's
error is that of its one-step forecast, and it should open no incident.
"""

import argparse
import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from reporting import print_table

from streamrnn import GRU, AutoLearner, Forecaster, Kalman, Monitor, OnlineLearner

BEFORE, NEXT, LATER = 3000, 200, 3000
MODELS: dict[str, Callable[[int], Any]] = {
    "OnlineLearner": OnlineLearner,
    "OnlineLearner, GRU(6), Kalman": lambda n: OnlineLearner(n, cell=GRU(6), optimizer=Kalman(), lags=2),
    "AutoLearner": AutoLearner,
    "Forecaster": lambda n: Forecaster(1, 1, n_inputs=n),
    "Monitor": lambda n: Monitor(1, n_inputs=n),
}


def filtered(values: Any, pole: float) -> Any:
    return np.convolve(values, (1 - pole) * pole ** np.arange(200))[: len(values)]


def plant(seed: int, n_inputs: int, is_useful: bool) -> tuple[Any, Any]:
    """Inputs with units of their own, of which the last is the new one, and a lagged and bent response."""
    rng, length = np.random.default_rng(seed), BEFORE + LATER
    drives = np.column_stack(
        [filtered(rng.normal(size=length), rng.choice([0, 0.7, 0.95])) for _ in range(n_inputs + 1)]
    )
    drives /= drives.std(axis=0)
    effects = [filtered(np.roll(drive, 1), rng.uniform(0.2, 0.8)) for drive in drives.T]
    y = 2 * np.tanh(effects[0]) + 0.5 * sum(effects[1:-1]) + 0.7 * is_useful * effects[-1]
    units = 10 ** rng.uniform(-1, 2, n_inputs + 1)
    return (drives + 3) * units, 20 + y + 0.1 * rng.normal(size=length)


def errors(model: Any, X: Any, y: Any) -> tuple[Any, int]:
    """And how many incidents opened."""
    if isinstance(model, Monitor):
        report = model.run(y, X)
        return report.bands[:, 0, 0] - y, sum(incident.is_open for incident in report.incidents)
    if isinstance(model, Forecaster):
        return np.r_[model.forecast().mean, model.run(y, X).mean[:-1, 0]] - y, 0
    return model.run(X, y)[:, 0] - y, 0


def trial(make: Callable[[int], Any], seed: int, is_useful: bool) -> tuple[float, float, int, int]:
    n_inputs = 1 + seed % 4
    (X, y), model = plant(seed, n_inputs, is_useful), make(n_inputs)
    errors(model, X[:BEFORE, :-1], y[:BEFORE])
    new, n_new = errors(model.revised(inputs=[*range(n_inputs), None]), X[BEFORE:], y[BEFORE:])
    old, n_old = errors(copy.deepcopy(model), X[BEFORE:, :-1], y[BEFORE:])
    first, last = (np.sqrt(np.nanmean(new[at] ** 2) / np.nanmean(old[at] ** 2)) for at in np.s_[:NEXT, -500:])
    return first, last, n_new, n_old


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=12)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    flags, rows = parser.parse_args(), []
    for name in flags.models:
        for is_useful in (False, True):
            found = np.array([trial(MODELS[name], seed, is_useful) for seed in range(flags.streams)])
            ratios = np.median(found[:, 0]), found[:, 0].max(), np.median(found[:, 1])
            incidents = "{:.0f}, against {:.0f}".format(*found[:, 2:].sum(axis=0)) * (name == "Monitor")
            rows.append(
                [name, "useful" if is_useful else "useless", *(f"{it:.2f}" for it in ratios), incidents]
            )
    print_table(
        "Adding an input",
        ["Model", "Input", "Next 200, median", "Worst", "Ticks 2,500 to 3,000", "Incidents"],
        rows,
    )


if __name__ == "__main__":
    main()
