"""What the network cannot know: the effect of inputs that are known in advance, and of dates."""

import math

from streamrnn.linalg import Vector64, dot, fill
from streamrnn.models.forecaster.predictor import MEAN, Predictor
from streamrnn.models.forecaster.regressors import Regressors
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.dates import day_of_year
from streamrnn.stream.moments import followed


class KnownEffects(Block):
    """A regression gives the known inputs' effect, and the network forecasts the series without it.

    The regression also has a level and a calendar, so that the inputs are not credited with those.
    """

    rules: Adaptation = setting()
    regressors: Regressors = setting()  # shared with the other channels
    regression: Regression = setting()
    first: int = setting()  # of the regressors whose effect is taken out
    predictor: Predictor = setting()
    count: int = state()
    noise: float = state()

    @kernel
    def effect(self, row: int) -> float:
        return dot(self.regression.weights[0, self.first :], self.regressors.table[row, self.first :])

    @kernel
    def take(self, value: float, learns: bool) -> None:
        present, regression = self.regressors.table[0], self.regression
        if learns and not math.isnan(value):
            error, self.count = value - regression.predict(0, present), self.count + 1
            self.noise = followed(self.noise, abs(error), self.rules.size_rate, self.count)
            noise = max(ratio(abs(error), self.noise, 1.0), 1.0)  # Huber's loss
            regression.correct(0, error * regression.observe(present, noise, 1.0))
        self.predictor.take(value - self.effect(0), learns)

    @kernel
    def value_at(self, row: int) -> float:
        """The forecast of a step, once the predictor has projected."""
        predictor = self.predictor
        return float(predictor.features.summary.recent[0] + predictor.moves[MEAN, row] + self.effect(row + 1))

    @kernel
    def restart(self) -> None:
        self.count = 0
        self.regression.restart()
        self.predictor.restart()


class DateEffects(Block):
    """For daily ticks, the network's mean error on each date of the year."""

    rules: Adaptation = setting()
    n_dates: int = setting()
    counts: Vector64 = state("n_dates")
    errors: Vector64 = state("n_dates")

    @kernel
    def take(self, time: float, error: float) -> None:
        if self.n_dates and not math.isnan(error):
            date = day_of_year(time)
            self.counts[date] += 1
            self.errors[date] = followed(self.errors[date], error, self.rules.date_rate, self.counts[date])

    @kernel
    def effect(self, time: float) -> float:
        return float(self.errors[day_of_year(time)])

    @kernel
    def restart(self) -> None:
        fill(self.counts, 0.0)
        fill(self.errors, 0.0)
