"""Turns what users pass into float64 arrays of the right shape, or says what is wrong with it."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_AXES = 3  # of any argument
PROBABILITY_SLACK = 1e-4  # float32 rounding over many classes


def as_floats(name: str, value: Any) -> Floats:
    """None, pd.NA, masked values and a frame's nulls become NaN. Text and complex numbers are refused."""
    try:
        array = np.asarray(_unmasked(value) if _holds_a_mask(value) else value)
        if array.dtype == object:
            array = _without_nulls(array)
        if array.dtype.kind in "biuf" or (
            array.dtype == object and not any(isinstance(entry, str | bytes) for entry in array.flat)
        ):
            return np.asarray(array, np.float64, order="C")
        problem = "text" if array.dtype.kind in "OSUT" else str(array.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        problem = f"this {type(value).__name__}: {error}"
    raise ValueError(f"{name} must hold real numbers, not {problem}")


def _is_nesting(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, str | bytes | memoryview)


def _holds_a_mask(value: Any) -> bool:
    """NumPy drops the masks of arrays inside a list. This looks a level at a time, which is quick."""
    if type(value) is np.ndarray:
        return False
    level = [value]
    for _ in range(_MOST_AXES + 1):
        kinds = set(map(type, level))
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            return True
        if not (nesting := set(filter(_is_nesting, kinds))):
            break
        nested = level if nesting == kinds else (entry for entry in level if type(entry) in nesting)
        level = list(chain.from_iterable(nested))
    return False


def _unmasked(value: Any) -> Any:
    if np.ma.isMaskedArray(value):
        data = value.data
        if data.dtype.kind not in "biufO":
            return data
        return np.where(value.mask, np.nan, data)[()]
    return [_unmasked(entry) for entry in value] if _is_nesting(type(value)) else value


def _without_nulls(array: NDArray[Any]) -> NDArray[Any]:
    pandas = sys.modules.get("pandas")  # whoever holds its NA has imported it
    nulls = {type(np.ma.masked), *((type(pandas.NA), type(pandas.NaT)) if pandas else ())}
    is_null = np.fromiter((type(entry) in nulls for entry in array.flat), bool, array.size)
    return np.where(is_null.reshape(array.shape), np.nan, array)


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
    if loss == "cross_entropy" and (wrong := sums[abs(sums - 1) > PROBABILITY_SLACK]).size:
        raise ValueError(f"{name} must be a class index or probabilities that sum to 1, not to {wrong[0]:g}")
    return table


def _one_hot(name: str, labels: Floats, size: int) -> Floats:
    known, matches = np.isfinite(labels), labels == np.arange(size)
    if (wrong := labels[known & ~matches.any(axis=1, keepdims=True)]).size:
        raise ValueError(f"{name} must be a class index from 0 to {size - 1}, not {wrong[0]:g}")
    return np.where(known, matches, np.nan)
