"""Joins the many forecasts of a step into one, and learns how when that step's reading comes.

What a source is worth changes slowly with the step, so neighbouring steps share a knot. It learns from one
of them on each tick. One step alone would not do: a whole season ahead, every seasonal change is zero.
"""

import math

from streamrnn.legacy.forecaster.band import AGE, SIZES, Band
from streamrnn.linalg import Matrix64, Vector64, copy
from streamrnn.models.forecaster.limits import short_way
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import followed
from streamrnn.stream.windows import scatter

RECURRENT, SEASONAL = range(2)  # the first features, which are whole forecasts
NOISE_RATE = 0.005
# What is kept of a forecast besides its features and clues. All but the reaches are changes.
FITTED, SEASONED, MIXED, ISSUED, BELOW, ABOVE, N_OUTCOMES = range(7)


class Share(Block):
    """The best share of a rival in a forecast, judged on both as they were issued."""

    rate: float = setting()
    caution: float = setting()  # outcomes that it takes to earn half the share
    # A smaller share is none. It is noise, which a rival far off, as the past is on a trend, makes large.
    least: float = setting()
    count: int = state()
    size: float = state()
    agreement: float = state()
    square: float = state()

    @kernel
    def mix(self, own: float, rival: float) -> float:
        share = min(ratio(self.agreement, self.square, 0.0), 1.0)
        if share < self.least:
            return own
        return own + share * self.count / (self.count + self.caution) * (rival - own)

    @kernel
    def take(self, own: float, rival: float, outcome: float) -> None:
        error, apart = outcome - own, rival - own
        size, self.count = abs(error) + abs(apart), self.count + 1
        self.size = followed(self.size, size, NOISE_RATE, self.count)
        weight = ratio(
            1.0, self.size**2 + (size / 10) ** 2, 0.0
        )  # so that no one outcome settles it for long
        self.agreement = followed(self.agreement, weight * error * apart, self.rate, self.count)
        self.square = followed(self.square, weight * apart**2, self.rate, self.count)


class Knot(Block):
    """The features are all in the readings' units, so the weights and their priors have none."""

    first_row: int = setting()  # among the steps
    n_rows: int = setting()
    steps: int = setting()  # the longest
    has_recurrent: bool = setting()
    overlap: float = setting()  # neighbouring forecasts share their errors, so each tells less
    regression: Regression = setting()
    band: Band = setting()
    youth: float = setting()  # sources improve while the memory fills, so until then weights drift faster
    of_season: Share = setting()  # the regression discounts rare large errors, such as a weekend's
    against_recurrent: Share = setting()
    of_no_change: Share = setting()  # which on a random walk cannot be beaten
    n_features: int = setting()
    count: int = state()
    noise: float = state()
    # Rings of the forecasts whose time has not come.
    features: Matrix64 = state("steps", "n_features")
    clues: Matrix64 = state("steps", "band.n_clues")
    outcomes: Matrix64 = state("steps", N_OUTCOMES, initial=math.nan)

    @kernel
    def row_at(self, ticks: int) -> int:
        """The step whose forecast is kept on this tick."""
        return self.first_row + min(int(scatter(ticks) * self.n_rows), self.n_rows - 1)

    @kernel
    def change(self, features: Vector64, outcomes: Vector64) -> float:
        outcomes[FITTED] = self.regression.predict(0, features)
        outcomes[SEASONED] = outcomes[MIXED] = self.of_season.mix(outcomes[FITTED], features[SEASONAL])
        if self.has_recurrent:
            outcomes[MIXED] = self.against_recurrent.mix(features[RECURRENT], outcomes[SEASONED])
        return self.of_no_change.mix(outcomes[MIXED], 0.0)

    @kernel
    def keep(self, ticks: int, features: Vector64, clues: Vector64, outcomes: Vector64) -> None:
        slot = ticks % self.steps
        copy(self.features[slot], features)
        copy(self.clues[slot], clues)
        copy(self.outcomes[slot], outcomes)

    @kernel
    def learn(self, ticks: int, change: float, wrap: float, is_idle: bool) -> None:
        """Take the change that followed the forecast kept on that tick."""
        slot, band = ticks % self.steps, self.band
        features, clues, outcomes = self.features[slot], self.clues[slot], self.outcomes[slot]
        error = change - self.regression.predict(0, features)
        # Trust errors more where the analogues agreed, as at night, and less after missing readings.
        doubt = band.growth(clues[AGE]) * math.sqrt(0.3 + ratio(clues[SIZES], band.usual_clues[SIZES], 1.0))
        if not is_idle:
            self.count += 1
            self.noise = followed(self.noise, abs(change - outcomes[FITTED]) / doubt, NOISE_RATE, self.count)
            self.of_season.take(outcomes[FITTED], features[SEASONAL], change)
            if self.has_recurrent:
                self.against_recurrent.take(features[RECURRENT], outcomes[SEASONED], change)
            self.of_no_change.take(outcomes[MIXED], 0.0, change)
        if self.count:
            deviation = self.noise * doubt
            noise = self.overlap * deviation * max(deviation, 0.7 * abs(error))  # Huber's loss
            pace = max(self.youth / self.count, 1.0)
            self.regression.correct(0, error * self.regression.observe(features, noise, pace))
        band.take(clues, short_way(change - outcomes[ISSUED], wrap), outcomes[BELOW], outcomes[ABOVE])

    @kernel
    def restart(self) -> None:
        self.count = self.of_season.count = self.against_recurrent.count = self.of_no_change.count = 0
        self.regression.restart()
        self.band.restart()
