"""Signals and scores that AutoLearner's tests share."""

import numpy as np


def smooth(rng, ticks, channels=1, pole=0.9):
    """Noise with a deviation of about 1, which keeps this share of itself on each tick."""
    values = rng.normal(size=(ticks, channels))
    for t in range(1, ticks):
        values[t] = pole * values[t - 1] + np.sqrt(1 - pole**2) * values[t]
    return values


def only(targets, is_given):
    return np.where(is_given, targets, np.nan)


def nrmse(outputs, targets):
    return np.sqrt(np.mean((np.ravel(outputs) - targets) ** 2)) / targets.std()
