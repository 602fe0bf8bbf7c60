"""Forecaster: whole paths, from a long history and from one of 7 horizons. FOLDER is that of paths.py."""

from dataclasses import dataclass, replace

import numpy as np
from path_scores import Stream, read_streams, short_scores, whole_scores

from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.models.forecaster.pretrained import weights
from streamrnn.models.forecaster.pretrained.shape import N_UNITS
from streamrnn.runtime.layout import shared_vector
from train.simulator.noise import lagged, log_uniform, red_noise, standardized
from train.simulator.series import simulate

TICKS, UNSEEN = 4000, 1  # training draws its streams from the seeds [0, n]


@dataclass(frozen=True)
class Altered(PretrainedDesign):
    """With random weights, or with the GRU's state cut off from the rest."""

    is_random: bool = False

    def _build_shared(self):
        shared = super()._build_shared()
        values, start = shared[1].values.copy(), weights.STARTS[weights.CONTEXT]
        if self.is_random:
            values[:] = np.random.default_rng(0).normal(0, 0.05, len(values))
        else:
            values[start : start + N_UNITS * weights.COLUMNS[weights.CONTEXT]] = 0
        shared[1].values = shared_vector(values)
        return shared


def altered(is_random):
    names = PretrainedDesign.__dataclass_fields__
    return lambda design: Altered(
        **{name: getattr(design, name) for name in names if name != "SUPERSEDED"}, is_random=is_random
    )


def tuned(**changes):
    return lambda design: replace(design, adaptation=replace(design.adaptation, **changes))


NO_CALIBRATION = {"conformal_rate": 0.0, "caution": 1e12}
VARIANTS = {
    "pretraining": altered(is_random=True),
    "the GRU's state": altered(is_random=False),
    "online learning": tuned(candidate_variance=0.0, rival_variance=0.0, **NO_CALIBRATION),
    "the gains on candidates": tuned(candidate_variance=0.0),
    "the autoregression": tuned(linear_variance=0.0),
    "calibration": tuned(**NO_CALIBRATION),
}


def case_of(stream):
    def case(make, seed):
        error, interval, coverage = whole_scores(stream, make)
        young = short_scores(stream, 7, make, every=20)
        with np.errstate(divide="ignore"):
            logs = np.log([error, interval, *young[:2]])
        names = "error", "interval", "young error", "young interval"
        return {
            **dict(zip(names, np.where(np.isfinite(logs), logs, np.nan), strict=True)),
            "coverage": coverage,
        }

    return case


def simulated(i):
    rng = np.random.default_rng([UNSEEN, i])
    series = simulate(rng, TICKS)
    period = series.period if series.interval else 0
    horizon = min(round(period * (2 if period == 7 else 1)), 48) or int(log_uniform(rng, 1, 32))
    values, known = series.values, np.zeros((TICKS, 0))
    if rng.random() < 0.2:  # weather, of which only the first column matters
        known = np.column_stack([red_noise(rng, TICKS, log_uniform(rng, 5, 200), True) for _ in range(2)])
        effect = lagged(np.abs(known[:, 0] - rng.normal(0, 2)), log_uniform(rng, 0.2, 10))
        values = values + log_uniform(rng, 0.1, 2) * np.nanstd(values) * standardized(effect)
    return case_of(Stream(series.family, horizon, series.interval, series.times, values, known))


def real(folder):
    return list(map(case_of, read_streams(folder)))
