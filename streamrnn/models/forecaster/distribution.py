"""Any quantile of the latest forecast, and whole paths drawn from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats


def normal_scores(levels: Iterable[float]) -> Floats:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def positions_among(known: Floats, scores: Floats) -> Floats:
    """The fractional index of each score among rising ones. Beyond them, the outer gaps go on."""
    below = np.clip(np.searchsorted(known, scores) - 1, 0, len(known) - 2)
    positions: Floats = below + (scores - known[below]) / (known[below + 1] - known[below])
    return positions


@dataclass(frozen=True)
class PathDistribution:
    """One channel's forecast at every step: calibrated quantiles, joined by a Gaussian copula."""

    steps: Floats
    scores: Floats  # the normal scores of the quantiles' levels
    quantiles: Floats  # a row for each step
    error_paths: Floats  # past paths' outcomes as normal scores, a row for each
    prior_paths: float  # how many of those the assumed dependence is worth
    limits: tuple[float, float]
    never_falls: bool

    def at(self, scores: Floats) -> Floats:
        """The values at these normal scores, whose last axis is the steps'. Quantiles are linear between levels."""
        positions = positions_among(self.scores, scores)
        below = np.clip(positions.astype(int), 0, len(self.scores) - 2)
        rows = np.arange(len(self.steps))
        low, high = self.quantiles[rows, below], self.quantiles[rows, below + 1]
        values = np.clip(low + (positions - below) * (high - low), *self.limits)
        return np.maximum.accumulate(values, axis=-1) if self.never_falls else values

    def drawn(self, mixtures: Floats, rng: np.random.Generator) -> Floats:
        """A path for each row of `mixtures`, which are normal weights on the past paths.

        Channels that share their mixtures go wrong together as they have before.
        """
        past = self.error_paths
        scores = mixtures[:, : len(past)] @ past + np.sqrt(self.prior_paths) * self._assumed(
            len(mixtures), rng
        )
        return self.at(scores / np.sqrt(np.sum(past**2, axis=0) + self.prior_paths))

    def _assumed(self, count: int, rng: np.random.Generator) -> Any:
        """Unit scores for a model with no past: half white noise, and half a random walk's, as errors build up."""
        shocks = rng.standard_normal((2, count, len(self.steps)))
        walk = np.cumsum(shocks[0] * np.sqrt(np.diff(self.steps, prepend=0)), axis=1) / np.sqrt(self.steps)
        return walk if self.never_falls else (walk + shocks[1]) / np.sqrt(2)
