"""Scores of outputs that were each issued before their target was seen."""

import numpy as np


def last(share: float, values: np.ndarray) -> np.ndarray:
    return values[round(len(values) * (1 - share)) :]


def nrmse(predicted: np.ndarray, actual: np.ndarray) -> float:
    """RMS error over the standard deviation, where there is a target. A constant at the mean scores 1."""
    known = ~np.isnan(actual)
    if not known.any() or actual[known].std() == 0:
        return np.nan
    return np.sqrt(np.mean((predicted - actual)[known] ** 2)) / actual[known].std()


def binary_cross_entropy(predicted: np.ndarray, actual: np.ndarray, floor: float = 1e-12) -> np.ndarray:
    """In nats, tick by tick. No probability counts as less than `floor`."""
    predicted = predicted.clip(floor, 1 - floor)
    return -(actual * np.log(predicted) + (1 - actual) * np.log(1 - predicted))
