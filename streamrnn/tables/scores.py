"""Scores one stream's forecasts against what then happened, a piece at a time and in constant memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.runtime.settings import whole_number
from streamrnn.stream.clock import DAY, WEEK, YEAR
from streamrnn.tables.results import Named

COUNT, ABSOLUTE, NORM, SIGNED, BANDS, COVERED = range(6)
# For each baseline, the sums of the model's absolute errors and of its own, where both have a forecast.
LAST, SEASON, N_SUMS = slice(6, 8), slice(8, 10), 10


def usual_season(interval: float) -> int:
    """The ticks in the shortest of a day, a week and a year that has several, or else zero."""
    return next((round(cycle / interval) for cycle in (DAY, WEEK, YEAR) if 0 < 2 * interval <= cycle), 0)


class Readings:
    """One channel's recent readings, by tick."""

    def __init__(self, is_cumulative: bool, holds: bool) -> None:
        self.is_cumulative, self._holds = is_cumulative, holds
        self._ticks, self._values = np.array([-np.inf]), np.array([np.nan])
        self._end = -np.inf

    def add(self, ticks: Floats, values: Floats) -> None:
        is_read = np.isfinite(values)
        self._ticks, self._values = np.r_[self._ticks, ticks[is_read]], np.r_[self._values, values[is_read]]
        self._end = ticks[-1]

    def drop_before(self, tick: float) -> None:
        first = max(self._row(tick) - 1, 0)
        self._ticks, self._values = self._ticks[first:], self._values[first:]

    def latest(self, ticks: Floats) -> Floats:
        return np.where(ticks >= self._ticks[0], self._values[self._row(ticks)], np.nan)

    def at(self, ticks: Floats) -> Floats:
        is_known = ticks <= self._end if self._holds else self._ticks[self._row(ticks)] == ticks
        return np.where(is_known, self.latest(ticks), np.nan)

    def gain(self, start: Floats, end: Floats) -> Floats:
        """Of a running total. NaN if it restarted or glitched, as then the readings do not tell."""
        values, rows = self._values, np.arange(len(self._values))
        has_fallen = np.r_[False, values[1:] < values[:-1] / 2]
        before_fall = values[np.maximum.accumulate(np.where(has_fallen, rows - 1, -1))]
        before_fall[~has_fallen.cumsum().astype(bool)] = np.nan
        has_returned = np.r_[False, (values[:-1] < before_fall[1:] / 2) & (values[1:] >= before_fall[1:])]
        breaks = np.cumsum(has_fallen | has_returned)
        # The reading before a fall may be the glitch, and so may a reading that is itself a fall.
        first, last = self._row(start), np.minimum(self._row(end) + 1, rows[-1])
        is_whole = breaks[last] == breaks[np.maximum(first - 1, 0)]
        return np.where(is_whole, self.at(end) - self.latest(start), np.nan)

    def _row(self, ticks: Any) -> Any:
        return np.maximum(np.searchsorted(self._ticks, ticks, side="right") - 1, 0)


class Scores:
    """`sums` has a row for each of the tallies above, then an axis for the channels and one for horizons."""

    def __init__(self, design: Any, season: int | None, warmup: int) -> None:
        n_channels, metering = design.n_channels, getattr(design, "metering", None)
        options = zip(metering.cumulative, metering.hold, strict=True) if metering else None
        self._readings = [Readings(*flags) for flags in options or [(False, False)] * n_channels]
        self._turns = design.wrap or [None] * n_channels
        self._horizons = np.array(design.shown)
        self.season = usual_season(design.interval) if season is None else whole_number("season", season, 1)
        self._warmup = whole_number("warmup", warmup, 0)
        self._first_scored, self.latest_tick = np.nan, -np.inf
        # Forecasts whose time has not all come: their ticks, and their means, lower and upper ends.
        self._issued, self._waiting = np.empty(0), np.empty((0, 3, len(self._horizons), n_channels))
        self.sums = np.zeros((N_SUMS, n_channels, len(self._horizons)))

    def add(self, ticks: Floats, readings: Floats, forecast: Sequence[Floats]) -> None:
        """The next rows, with the forecasts issued on them. A row whose tick has passed is left out."""
        is_new = ticks > np.maximum.accumulate(np.r_[self.latest_tick, ticks])[:-1]
        if not is_new.any():
            return
        bands = np.stack(forecast[:3], axis=1).reshape(len(ticks), *self._waiting.shape[1:])[is_new]
        ticks, self.latest_tick = ticks[is_new], ticks[is_new][-1]
        self._first_scored = np.fmin(self._first_scored, ticks[0] + self._warmup)
        for channel, values in zip(self._readings, readings[is_new].T, strict=True):
            channel.add(ticks, values)
        is_scored = ticks >= self._first_scored
        self._issued = np.r_[self._issued, ticks[is_scored]]
        self._waiting = np.concatenate([self._waiting, bands[is_scored]])
        longest = self._horizons.max()
        self._score(int((self._issued + longest < self.latest_tick).sum()))
        for channel in self._readings:
            channel.drop_before(self.latest_tick - 2 * longest - self.season - 1)

    def finish(self) -> None:
        if len(self._issued):
            self._score(len(self._issued))

    def _score(self, count: int) -> None:
        issued, waiting = self._issued[:count, None], self._waiting[:count]
        self._issued, self._waiting = self._issued[count:], self._waiting[count:]
        for j, (sums, turn) in enumerate(zip(self.sums.swapaxes(0, 1), self._turns, strict=True)):
            mean, lower, upper = waiting[..., j].swapaxes(0, 1)
            with np.errstate(over="ignore", invalid="ignore"):
                outcome, *baselines = self._outcome_and_baselines(self._readings[j], issued)
                errors = np.stack(np.broadcast_arrays(mean, *baselines)) - outcome
                if turn:
                    errors = (errors + turn / 2) % turn - turn / 2
                    outcome = mean - errors[0]
            is_scored = np.isfinite(errors[0])
            error, has_band = np.where(is_scored, errors[0], 0), is_scored & ~np.isnan(lower)
            is_covered = has_band & (lower <= outcome) & (outcome <= upper)
            tallies = {
                COUNT: is_scored,
                ABSOLUTE: abs(error),
                SIGNED: error,
                BANDS: has_band,
                COVERED: is_covered,
            }
            for row, tally in tallies.items():
                sums[row] += tally.sum(axis=0)
            # A sum of squares would overflow on one wild reading.
            sums[NORM] = np.hypot(sums[NORM], np.hypot.reduce(error, initial=0))
            for rows, pair in (LAST, errors[[0, 1]]), (SEASON, errors[[0, 2]]):
                sums[rows] += np.where(np.isfinite(pair).all(axis=0), abs(pair), 0).sum(axis=1)

    def _outcome_and_baselines(self, channel: Readings, issued: Floats) -> tuple[Floats, Floats, Floats]:
        """A total's baselines repeat gains: that of the latest tick, and those of the last season."""
        horizons, latest = self._horizons, channel.latest(issued)
        due, season = issued + horizons, self.season or np.nan
        if not channel.is_cumulative:
            return channel.at(due), latest, channel.at(due - season * np.ceil(horizons / season))
        start, (seasons, rest) = issued - season, np.divmod(horizons, season)
        repeated = channel.gain(start, start + rest)
        repeated += np.where(seasons > 0, seasons * channel.gain(start, issued), 0)
        last_gain = np.where(np.isnan(channel.at(issued - 1)), np.nan, channel.gain(issued - 1, issued))
        return latest + channel.gain(issued, due), latest + horizons * last_gain, latest + repeated


def score_columns(streams: Sequence[Scores], names: Sequence[str], horizons: Sequence[int]) -> Named:
    """A row for each stream, target and horizon, in that order."""
    sums = np.hstack([np.empty((N_SUMS, 0)), *(scores.sums.reshape(N_SUMS, -1) for scores in streams)])
    return [
        ("target", np.tile(np.repeat(np.array(names, object), len(horizons)), len(streams))),
        ("horizon", np.tile(horizons, len(streams) * len(names))),
        *_scores_of(sums).items(),
    ]


def pooled_scores(streams: Sequence[Scores], target: int) -> dict[str, Any]:
    """Over all streams and horizons."""
    each = np.hstack([np.empty((N_SUMS, 0)), *(scores.sums[:, target] for scores in streams)])
    sums = each.sum(axis=1)
    sums[NORM] = np.hypot.reduce(each[NORM], initial=0)
    return _scores_of(sums)


def _scores_of(sums: Floats) -> dict[str, Any]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "count": sums[COUNT].astype(np.int64),
            "mae": sums[ABSOLUTE] / sums[COUNT],
            "rmse": sums[NORM] / np.sqrt(sums[COUNT]),
            "bias": sums[SIGNED] / sums[COUNT],
            "coverage": sums[COVERED] / sums[BANDS],
            "mae_vs_last": np.divide(*sums[LAST]),
            "mae_vs_season": np.divide(*sums[SEASON]),
        }
