"""What users may ask of the latest forecast, beyond its band: quantiles, paths, totals, peaks and parts."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats, as_floats
from streamrnn.models.forecaster.distribution import PathDistribution, normal_scores, random_scores
from streamrnn.models.forecaster.explanation import remembered, seasonal_parts, seasons_of
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.runtime.settings import whole_number

N_PATHS = 1000  # behind a total or a peak
MOST_DRAWN_VALUES = 2**27

_kept_scores = lru_cache(maxsize=2)(random_scores)  # a table may ask for a total on every row


class Aggregate(NamedTuple):
    """A sum or a largest value over the horizons. Each field has an entry for each channel."""

    mean: Floats
    lower: Floats
    upper: Floats


class Answers:
    """`fields` are those of a snapshot. Arrays have the horizons and then the channels as their last axes."""

    def __init__(self, design: PretrainedDesign, fields: Any) -> None:
        self.design, self._fields, self._channels = design, fields, fields.channels
        self._means = np.stack([channel.means[design.rows] for channel in self._channels], -1)
        # What takes an angle's forecasts, which count whole turns, to where `mean` is.
        self.mean = np.array(fields.issued[: self._means.size]).reshape(self._means.shape)
        self._turns = self.mean - self._means
        self.usual_known = fields.regressors.centres
        if not fields.ticks:
            self.mean[:] = design.first_forecasts()

    def _distributions(self) -> list[PathDistribution]:
        design, found = self.design, []
        for channel, is_total in zip(self._channels, design.metering.cumulative, strict=True):
            paths = channel.error_paths
            found.append(
                PathDistribution(
                    scores=paths.block.scores,
                    quantiles=channel.quantiles,
                    error_paths=paths.paths[: paths.count].astype(float),
                    prior_paths=design.adaptation.prior_paths,
                    limits=(np.fmax(channel.floor, -math.inf), np.fmin(channel.ceiling, math.inf)),
                    never_falls=is_total,
                )
            )
        return found

    def _shown(self, by_channel: list[Floats]) -> Floats:
        shown: Floats = np.stack(by_channel, -1)[..., self.design.rows, :] + self._turns
        return shown

    def quantiles(self, levels: Any) -> Floats:
        given = np.atleast_1d(as_floats("levels", levels))
        if given.ndim != 1 or not ((given > 0) & (given < 1)).all():
            raise ValueError(
                f"levels must be numbers between 0 and 1, such as [0.1, 0.5, 0.9], not {levels!r}"
            )
        return self._shown([each.at(normal_scores(given)[:, None]) for each in self._distributions()])

    def sample(self, count: int, seed: int) -> Floats:
        design = self.design
        width = max(len(design.steps) * design.n_channels, design.adaptation.n_error_paths)
        count = whole_number("n", count, 1, max(MOST_DRAWN_VALUES // width, N_PATHS))
        return self._paths(random_scores, count, whole_number("seed", seed, 0, 2**128))

    def _paths(self, draw: Callable[..., tuple[Floats, list[Floats]]], count: int, seed: int) -> Floats:
        design = self.design
        sizes = design.adaptation.n_error_paths, tuple(design.steps), design.metering.cumulative
        mixtures, assumed = draw(count, seed, *sizes)
        pairs = zip(self._distributions(), assumed, strict=True)
        return self._shown([each.drawn(mixtures, own) for each, own in pairs])

    def total(self) -> Aggregate:
        return self._aggregate("total", np.sum)._replace(mean=self._amounts(self.mean).sum(axis=0))

    def peak(self) -> Aggregate:
        peak = self._aggregate("peak", np.max)
        return peak._replace(
            mean=np.where(np.isnan(peak.mean), self._amounts(self.mean).max(axis=0), peak.mean)
        )

    def _aggregate(self, name: str, reduce: Callable[..., Floats]) -> Aggregate:
        if any(self.design.wrap):
            raise ValueError(f"angles have no {name}: this forecaster was made with wrap")
        outcomes, tail = (
            reduce(self._amounts(self._paths(_kept_scores, N_PATHS, 0)), axis=1),
            (1 - self.design.coverage) / 2,
        )
        return Aggregate(outcomes.mean(axis=0), *np.quantile(outcomes, [tail, 1 - tail], axis=0))

    def _amounts(self, paths: Floats) -> Floats:
        """The readings or, for a running total, what it gains from one horizon to the next."""
        design = self.design
        order, bases = np.argsort(design.shown), np.array([channel.base for channel in self._channels])
        paths = paths[..., order, :]
        gains = np.diff(paths - bases, axis=-2, prepend=0)
        return np.where(design.metering.cumulative, gains, paths)

    def seasonal_parts(self) -> dict[str, Floats]:
        design, by_channel = self.design, []
        for j, channel in enumerate(self._channels):
            # Where known inputs explain some of the series, the seasons are those of the rest.
            predictor = (channel.known[0] if design.n_known else channel).predictor
            features, steps = predictor.features, np.array(design.steps) + predictor.age
            seasons = seasons_of(design.interval, features.block.period)
            seasons = seasons or {"season": max(float(features.lags.period), 1.0)}
            past = remembered(features.history) + channel.series.origin
            parts = seasonal_parts(past if len(past) else np.zeros(1), steps, seasons)
            if design.metering.cumulative[j]:
                parts = {name: np.cumsum(part) for name, part in parts.items()}
                parts["level"] = parts["level"] + channel.base
            by_channel.append(parts)
        shown = {
            name: np.stack([parts[name][design.rows] for parts in by_channel], -1) for name in by_channel[0]
        }
        return shown | {"level": shown["level"] + self._turns}
