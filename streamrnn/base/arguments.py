"""Turns what users pass into float64 arrays of the right shape, or says what is wrong with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_PROBABILITY_SLACK = 1e-4  # float32 rounding over many classes


def as_floats(name: str, value: Any) -> Floats:
    """None, masked values and a data frame's nulls become NaN. Text and complex numbers are refused."""
    try:
        if np.ma.isMaskedArray(value):
            return np.where(value.mask, np.nan, as_floats(name, value.data))
        array = np.asarray(value)
        if array.dtype == object and hasattr(value, "isna"):
            array = np.where(np.asarray(value.isna()), np.nan, array)
        if array.dtype.kind in "biuf" or (
            array.dtype == object and not any(isinstance(entry, str | bytes) for entry in array.flat)
        ):
            return np.asarray(array, np.float64, order="C")
        problem = "text" if array.dtype.kind in "OSUT" else str(array.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        problem = f"this {type(value).__name__}: {error}"
    raise ValueError(f"{name} must hold real numbers, not {problem}")


def as_row(name: str, value: Any, size: int) -> Floats:
    row = np.full(size, np.nan) if value is None else as_floats(name, value)
    if row.shape != (size,) and not (size == 1 and row.ndim == 0):
        raise ValueError(f"{name} must have shape ({size},), not {row.shape}")
    return row.reshape(size).view(np.float64)


def as_table(name: str, value: Any, size: int, length: int | None = None) -> Floats:
    """A row for each tick. One axis is a series of scalars."""
    table = as_floats(name, value)
    if table.ndim == 1 and (size == 1 or not len(table)):
        table = table.reshape(len(table), size)
    if table.ndim != 2 or table.shape[1] != size or length not in (None, len(table)):
        ticks = "ticks" if length is None else length
        raise ValueError(f"{name} must have shape ({ticks}, {size}), not {np.shape(value)}")
    return table


def as_flags(name: str, value: Any, length: int) -> Floats:
    flags = as_floats(name, value)
    if flags.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), not {flags.shape}")
    if not ((flags == 0) | (flags == 1)).all():
        raise ValueError(f"{name} must hold True or False for each tick")
    return flags


def as_target_row(value: Any, size: int, loss: str) -> Floats:
    if loss == "squared" or value is None:
        return as_row("d", value, size)
    given = as_floats("d", value)
    is_index = loss == "cross_entropy" and given.size == 1 and given.ndim < 2
    row = given.reshape(1) if is_index else as_row("d", given, size)
    return as_target_table("d", row[None], size, 1, loss).reshape(size)


def as_target_table(name: str, value: Any, size: int, length: int, loss: str) -> Floats:
    if loss == "squared":
        return as_table(name, value, size, length)
    given = as_floats(name, value)
    if loss == "cross_entropy" and given.shape in ((length,), (length, 1)):
        return _one_hot(name, given.reshape(length, 1), size)
    table = as_table(name, given, size, length)
    known = np.isfinite(table)
    if loss == "cross_entropy":
        known &= known.all(axis=1, keepdims=True)
    table = np.where(known, table, np.nan)
    if (wrong := table[(table < 0) | (table > 1)]).size:
        raise ValueError(f"{name} must hold probabilities from 0 to 1 for loss={loss!r}, not {wrong[0]:g}")
    sums = table.sum(axis=1)
    if loss == "cross_entropy" and (wrong := sums[abs(sums - 1) > _PROBABILITY_SLACK]).size:
        raise ValueError(f"{name} must be a class index or probabilities that sum to 1, not to {wrong[0]:g}")
    return table


def _one_hot(name: str, labels: Floats, size: int) -> Floats:
    known, matches = np.isfinite(labels), labels == np.arange(size)
    if (wrong := labels[known & ~matches.any(axis=1, keepdims=True)]).size:
        raise ValueError(f"{name} must be a class index from 0 to {size - 1}, not {wrong[0]:g}")
    return np.where(known, matches, np.nan)
