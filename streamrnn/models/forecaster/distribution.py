"""Any quantile of the latest forecast, and whole paths drawn from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from streamrnn.models.base.arguments import Floats


def normal_scores(levels: Iterable[float]) -> Floats:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def positions_among(known: Floats, scores: Floats) -> Floats:
    """The fractional index of each score among rising ones. Beyond them, the outer gaps go on."""
    first, last = known[1] - known[0], known[-1] - known[-2]
    beyond = np.minimum(scores - known[0], 0) / first + np.maximum(scores - known[-1], 0) / last
    positions: Floats = np.interp(scores, known, np.arange(len(known))) + beyond
    return positions


@dataclass(frozen=True)
class PathDistribution:
    """One channel's forecast at every step: calibrated quantiles, joined by a Gaussian copula."""

    scores: Floats  # the normal scores of the quantiles' levels
    quantiles: Floats  # a row for each step
    error_paths: Floats  # past paths' outcomes as normal scores, a row for each
    prior_paths: float  # how many of those the assumed dependence is worth
    limits: tuple[float, float]
    never_falls: bool

    def at(self, scores: Floats) -> Floats:
        """The values at these normal scores, whose last axis is the steps'. Between levels, a line."""
        positions = positions_among(self.scores, scores)
        below = np.clip(positions.astype(int), 0, len(self.scores) - 2)
        at = below + len(self.scores) * np.arange(len(self.quantiles))
        low, high = self.quantiles.take(at), self.quantiles.take(at + 1)
        values = np.clip(low + (positions - below) * (high - low), *self.limits)
        return np.maximum.accumulate(values, axis=-1) if self.never_falls else values

    def drawn(self, mixtures: Floats, assumed: Floats) -> Floats:
        """A path for each row of the arguments, which come from `random_scores`."""
        past = self.error_paths
        scores = mixtures[:, : len(past)] @ past + np.sqrt(self.prior_paths) * assumed
        return self.at(scores / np.sqrt(np.sum(past**2, axis=0) + self.prior_paths))


def random_scores(
    count: int, seed: int, n_error_paths: int, steps: tuple[int, ...], are_totals: tuple[bool, ...]
) -> tuple[Floats, list[Floats]]:
    """Weights on the past paths, and for each channel the scores that are assumed with no past.

    Channels share the weights, so that they go wrong together as they have before. What is assumed is part
    noise and part a random walk, as errors build up.
    """
    rng, assumed = np.random.default_rng(seed), []
    for is_total in are_totals:
        shocks = rng.standard_normal((2, count, len(steps)))
        walk = np.cumsum(shocks[0] * np.sqrt(np.diff(steps, prepend=0)), axis=1) / np.sqrt(steps)
        assumed.append(walk if is_total else (walk + shocks[1]) / np.sqrt(2))
    return rng.standard_normal((count, n_error_paths)), assumed
