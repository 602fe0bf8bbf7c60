"""How a forecaster has done."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats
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


def stats_of(horizons: tuple[int, ...], fields: Any) -> ForecastStats:
    tallies = np.array(fields.scorecard.tallies).reshape(-1, len(horizons), fields.n_targets)
    squares, naive_squares = tallies[SQUARE], tallies[NAIVE_SQUARE]
    by_horizon = ByHorizon(
        horizons,
        np.where(tallies[COUNT] > 0, np.sqrt(squares), np.nan),
        _skills(squares, naive_squares),
        1 - _ratios(tallies[MISSES], tallies[BANDS]),
    )
    coverage, skill = overall_scores(tallies[BANDS], tallies[MISSES], squares, naive_squares)
    stats = ForecastStats(
        missing_readings=int(fields.missing),
        outliers=sum(int(screen.outliers) for screen in fields.filters),
        alarms=int(fields.alarms),
        coverage=coverage,
        skill=skill,
        late=int(fields.clock.late),
    )
    stats.by_horizon = by_horizon
    return stats


def overall_scores(bands: Floats, misses: Floats, squares: Floats, naive: Floats) -> tuple[float, float]:
    """The coverage and the skill."""
    skills = _skills(squares, naive)[naive > 0]
    return float(1 - _ratios(misses.sum(), bands.sum())), float(skills.mean()) if skills.size else math.nan


def _ratios(parts: Floats, wholes: Floats) -> Floats:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _skills(squares: Floats, naive_squares: Floats) -> Floats:
    return 1 - _ratios(np.sqrt(squares), np.sqrt(naive_squares))
