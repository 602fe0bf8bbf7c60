"""Batch models for bench/scarce.py. Each has one setting for all streams, and is refitted as targets come."""

import numpy as np
import pandas as pd
from reservoirpy.nodes import Reservoir
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

REFITS, LAGGED_VALUES, SPANS = 24, 64, (4, 16, 64)


def standardized(inputs):
    """By the first quarter of the rows, none of which is scored."""
    levels = pd.DataFrame(inputs).ffill().fillna(0)
    early = levels.head(len(levels) // 4)
    return (levels - early.mean()) / early.std().replace(0, 1)


def with_lags(levels):
    depth = max(LAGGED_VALUES // levels.shape[1], 3)
    return np.hstack([levels.shift(ticks).bfill() for ticks in range(depth)])


def with_trends(levels):
    changes = levels.diff()
    distances = [levels - levels.ewm(span=span).mean() for span in SPANS]
    return np.nan_to_num(np.hstack([levels, changes, changes.diff(), *distances]))


def with_reservoir(levels):
    units = Reservoir(100, lr=0.5, sr=0.9, input_scaling=0.5, input_connectivity=1.0, seed=0)
    return np.hstack([levels, units.run(levels.to_numpy())])


def new_ridge():
    return RidgeCV(np.logspace(-6, 3, 10))


def new_trees():
    return ExtraTreesRegressor(20, min_samples_leaf=3, max_features=0.5, random_state=0)


PEERS = {
    "ridge": (np.asarray, new_ridge),
    "ridge_on_lags": (with_lags, new_ridge),
    "echo_state": (with_reservoir, new_ridge),
    "trees": (np.asarray, new_trees),
    "trees_on_trends": (with_trends, new_trees),
}


def run_peer(name, inputs, given, delay, first_row):
    """Its outputs from `first_row` on. Each stretch of rows has a fit to all that came before it."""
    expand, new_model = PEERS[name]
    features, outputs = expand(standardized(inputs)), np.zeros_like(given)
    has_target, n_fitted = ~np.isnan(given).any(axis=1), 0
    for rows in np.array_split(np.arange(first_row, len(given)), REFITS):
        arrived = np.flatnonzero(has_target[: rows[0] - delay])
        if len(arrived) != n_fitted:
            model, n_fitted = new_model().fit(features[arrived], given[arrived].squeeze()), len(arrived)
        outputs[rows] = model.predict(features[rows]).reshape(len(rows), -1)
    return outputs
