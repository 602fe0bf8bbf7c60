"""Rows that interleave the streams of several keys."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.models.base.arguments import Floats

Indices = NDArray[np.intp]


def fleet_keys(columns: Sequence[list[Any]]) -> list[Any]:
    """One column's values are the keys. Those of several are joined into the text of a JSON list."""
    return columns[0] if len(columns) == 1 else list(map(_joined, zip(*columns, strict=True)))


def key_cells(key: str, n_columns: int) -> list[str]:
    return [key] if n_columns == 1 else list(json.loads(key))


@lru_cache(maxsize=2**14)
def _joined(cells: tuple[Any, ...]) -> str:
    return json.dumps(list(map(str, cells)), ensure_ascii=False)


def number_streams(keys: Sequence[Any], numbers: dict[Any, int]) -> Indices:
    """Each row's stream. New keys are added to `numbers`, in the order that they appear."""
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def rows_by_stream(streams: Indices) -> list[Indices]:
    order = np.argsort(streams, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(streams[order])) + 1) if len(order) else []


def coming_values(ticks: Floats, known: Floats, issued: Floats, horizon: int) -> Floats:
    """For each of the ticks `issued`, the rows of `known` at the next `horizon` ticks, or NaN if absent."""
    order = np.argsort(ticks, kind="stable")
    wanted = issued[:, None] + np.arange(1, horizon + 1)
    rows = order[np.searchsorted(ticks[order], wanted).clip(max=len(ticks) - 1)]
    return np.where((ticks[rows] == wanted)[:, :, None], known[rows], np.nan)
