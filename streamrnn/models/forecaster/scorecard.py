"""Keeps each forecast as it was issued, and scores it when its reading comes."""

import math

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.models.forecaster.limits import short_way
from streamrnn.runtime.block import Block, constant, kernel, setting, state
from streamrnn.runtime.layout import shared_vector
from streamrnn.stream.moments import followed

COUNT, SQUARE, NAIVE_SQUARE, BANDS, MISSES, N_TALLIES = range(6)
SCORED_TICKS = 1000  # that the errors in `stats` are averaged over


@inline
def follow_square(mean: float, error: float, count: float) -> float:
    return followed(mean, min(error**2, 1e300), 1 / SCORED_TICKS, count)


class Scorecard(Block):
    """A forecast is numbered `horizon * n_channels + channel`. Each has a ring as long as its horizon."""

    horizons: Vector64 = constant()
    n_channels: int = setting()
    n_forecasts: int = setting()
    n_waiting: int = setting()
    longest: int = setting()
    n_latest: int = setting()
    ticks: int = state(since=2)  # since the last break
    waiting: Matrix64 = state(3, "n_waiting", since=2)  # means, lower and upper ends
    past_latest: Vector64 = state("n_latest", since=2)  # a ring of the readings that were forecast from
    tallies: Matrix64 = state(N_TALLIES, "n_forecasts", since=2)

    def __init__(self, horizons: tuple[int, ...], n_channels: int) -> None:
        super().__init__(
            horizons=shared_vector(np.array(horizons, float)),
            n_channels=n_channels,
            n_forecasts=len(horizons) * n_channels,
            n_waiting=sum(horizons) * n_channels,
            longest=max(horizons),
            n_latest=max(horizons) * n_channels,
        )

    @kernel
    def take(self, j: int, reading: float, latest: float, wrap: float, issued: Vector64) -> None:
        """Score a channel's forecasts for now, and keep its new ones. `issued` is as a tick's results."""
        waiting, start, slot = self.waiting, 0, self.ticks % self.longest
        past_latest = self.past_latest[j * self.longest :]
        for index in range(len(self.horizons)):
            steps, forecast = int(self.horizons[index]), index * self.n_channels + j
            at = start + j * steps + self.ticks % steps
            if self.ticks >= steps:
                before = past_latest[slot - steps + self.longest * (slot < steps)]
                naive_error = short_way(reading - before, wrap)
                if not math.isnan(naive_error):
                    error = short_way(reading - waiting[0, at], wrap)
                    outcome = waiting[0, at] + error if wrap > 0 else reading
                    self.tally(
                        forecast, error, naive_error, outcome - waiting[1, at], waiting[2, at] - outcome
                    )
            for part in range(3):
                waiting[part, at] = issued[part * self.n_forecasts + forecast]
            start += steps * self.n_channels
        past_latest[slot] = latest

    @kernel
    def tally(self, at: int, error: float, naive_error: float, over_lower: float, under_upper: float) -> None:
        tallies = self.tallies
        tallies[COUNT, at] = count = tallies[COUNT, at] + 1
        tallies[SQUARE, at] = follow_square(tallies[SQUARE, at], error, count)
        tallies[NAIVE_SQUARE, at] = follow_square(tallies[NAIVE_SQUARE, at], naive_error, count)
        if not math.isnan(over_lower):
            tallies[BANDS, at] += 1
            tallies[MISSES, at] += over_lower < 0 or under_upper < 0

    @kernel
    def drop_waiting(self, j: int) -> None:
        fill(self.past_latest[j * self.longest : (j + 1) * self.longest], math.nan)

    @kernel
    def discard(self, j: int) -> None:
        """Forget a channel's errors, which came from bad readings."""
        self.drop_waiting(j)
        for index in range(len(self.horizons)):
            for row in (COUNT, SQUARE, NAIVE_SQUARE):
                self.tallies[row, index * self.n_channels + j] = 0.0
