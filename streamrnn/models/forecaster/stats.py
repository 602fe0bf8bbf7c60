"""How a forecaster has done."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.forecaster.design import ForecasterDesign
from streamrnn.models.forecaster.scorecard import BANDS, COUNT, MISSES, NAIVE_SQUARE, SQUARE


class ByHorizon(NamedTuple):
    """The arrays have a row for each horizon and a column for each channel, and are NaN at first."""

    horizon: tuple[int, ...]
    error: Floats
    """The RMS error over about 1,000 ticks, in the readings' units."""
    skill: Floats
    coverage: Floats


@dataclass(frozen=True)
class _Totals:
    missing_readings: int
    outliers: int
    """Readings set aside as wild."""
    alarms: int
    coverage: float
    """The share of the bands that held their reading. NaN at first."""
    skill: float
    """1 - RMSE / that of repeating the last value, over about 1,000 ticks and all channels and horizons."""
    late: int = 0
    """Rows that were not learned, as their tick had passed."""


class ForecastStats(_Totals):
    """`by_horizon` is no field, so that `asdict` and `vars` give plain numbers, which programs log."""

    __slots__ = ("by_horizon",)
    by_horizon: ByHorizon


def stats_of(design: ForecasterDesign, fields: Any) -> ForecastStats:
    tallies = np.array(fields.scorecard.tallies).reshape(-1, design.n_shown, design.n_channels)
    squares, naive_squares = tallies[SQUARE], tallies[NAIVE_SQUARE]
    by_horizon = ByHorizon(
        design.shown,
        np.where(tallies[COUNT] > 0, np.sqrt(squares), np.nan),
        _skills(squares, naive_squares),
        1 - _ratios(tallies[MISSES], tallies[BANDS]),
    )
    bands, misses, alarms = tallies[BANDS].sum(), tallies[MISSES].sum(), int(fields.alarms)
    outliers = sum(int(screen.outliers) for screen in fields.filters)
    if not design.screening:  # format 1 kept its own totals, which go further back
        shown = [horizon.calibration for horizon in fields.horizons[: design.n_shown]]
        bands, misses, squares, naive_squares = (
            np.array([getattr(each, name) for each in shown])
            for name in ("bands", "misses", "squared_errors", "naive_squared_errors")
        )
        outliers, alarms = int(fields.scaler.outliers), alarms + int(fields.alarm.alarms)
    skills = _skills(squares, naive_squares)[naive_squares > 0]
    stats = ForecastStats(
        missing_readings=int(fields.missing),
        outliers=outliers,
        alarms=alarms,
        coverage=float(1 - _ratios(misses.sum(), bands.sum())),
        skill=float(skills.mean()) if skills.size else math.nan,
        late=int(fields.clock.late),
    )
    stats.by_horizon = by_horizon
    return stats


def _ratios(parts: Floats, wholes: Floats) -> Floats:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _skills(squares: Floats, naive_squares: Floats) -> Floats:
    return 1 - _ratios(np.sqrt(squares), np.sqrt(naive_squares))
