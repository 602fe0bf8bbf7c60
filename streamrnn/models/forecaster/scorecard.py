"""Keeps each forecast as it was issued, and scores it when its reading comes."""

import math

from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.models.forecaster.calibration import SKILL_RATE
from streamrnn.models.forecaster.limits import short_way
from streamrnn.runtime.block import Block, Blocks, item, kernel, setting, state

COUNT, SQUARE, NAIVE_SQUARE, BANDS, MISSES, N_TALLIES = range(6)


class Ahead(Block):
    """A number of ticks, so that `Blocks` can hold a list of them."""

    steps: int = setting()


class Scorecard(Block):
    """A forecast is numbered `horizon * n_channels + channel`. Each has a ring as long as its horizon."""

    horizons: Blocks[Ahead] = setting()
    n_horizons: int = setting()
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
            horizons=tuple(Ahead(steps=steps) for steps in horizons),
            n_horizons=len(horizons),
            n_channels=n_channels,
            n_forecasts=len(horizons) * n_channels,
            n_waiting=sum(horizons) * n_channels,
            longest=max(horizons),
            n_latest=max(horizons) * n_channels,
        )

    @kernel
    def take(self, j: int, reading: float, latest: float, wrap: float, issued: Vector64) -> None:
        """Score a channel's forecasts for now, and keep its new ones. `issued` is as a tick's results."""
        waiting, start = self.waiting, 0
        past_latest = self.past_latest[j * self.longest :]
        for index in range(self.n_horizons):
            steps, forecast = item(self.horizons, index).steps, index * self.n_channels + j
            at = start + j * steps + self.ticks % steps
            if self.ticks >= steps:
                naive_error = short_way(reading - past_latest[(self.ticks - steps) % self.longest], wrap)
                if not math.isnan(naive_error):
                    error = short_way(reading - waiting[0, at], wrap)
                    outcome = waiting[0, at] + error if wrap > 0 else reading
                    self.tally(
                        forecast, error, naive_error, outcome - waiting[1, at], waiting[2, at] - outcome
                    )
            for part in range(3):
                waiting[part, at] = issued[part * self.n_forecasts + forecast]
            start += steps * self.n_channels
        past_latest[self.ticks % self.longest] = latest

    @kernel
    def tally(self, at: int, error: float, naive_error: float, over_lower: float, under_upper: float) -> None:
        tallies = self.tallies
        tallies[COUNT, at] += 1
        rate = max(SKILL_RATE, 1 / tallies[COUNT, at])
        tallies[SQUARE, at] += rate * (min(error**2, 1e300) - tallies[SQUARE, at])
        tallies[NAIVE_SQUARE, at] += rate * (min(naive_error**2, 1e300) - tallies[NAIVE_SQUARE, at])
        if not math.isnan(over_lower):
            tallies[BANDS, at] += 1
            tallies[MISSES, at] += over_lower < 0 or under_upper < 0

    @kernel
    def drop_waiting(self, j: int) -> None:
        fill(self.past_latest[j * self.longest : (j + 1) * self.longest], math.nan)

    @kernel
    def discard(self, j: int) -> None:
        """Forget a channel's errors, which came from junk."""
        self.drop_waiting(j)
        for index in range(self.n_horizons):
            for row in (COUNT, SQUARE, NAIVE_SQUARE):
                self.tallies[row, index * self.n_channels + j] = 0.0
