"""The pretrained network on one series: its state, and what gaps, resets and freezing do to that."""

import math

from streamrnn.linalg import copy, fill, lanes
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.models.forecaster.pretrained.features import CAPACITY, FIRST_RECALLED, N_GIVEN, STEPS, Features
from streamrnn.models.forecaster.pretrained.lags import FIRST_ANALOGUES, SEVEN_SEASONS
from streamrnn.models.forecaster.pretrained.network import BATCH, PretrainedNetwork
from streamrnn.models.forecaster.pretrained.profiles import LASTING
from streamrnn.models.forecaster.pretrained.shape import LEVELS, N_UNITS, STACKED
from streamrnn.models.forecaster.steps import Steps
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.clock import DAY

# The rows of `moves`: the mean, the quantiles, what came a week before, what followed the two lags that have
# fitted best for longest, and some of the network's candidates.
MEAN, FIRST_LEVEL = 0, 1
WEEK_BEFORE, BEST_SEASONS, FIRST_STACKED = range(1 + len(LEVELS), 4 + len(LEVELS))


class Predictor(Block):
    """The network never sees a gap. In one, it forecasts from the latest value, that many steps further."""

    rules: Adaptation = setting()
    network: PretrainedNetwork = setting()
    features: Features = setting()
    steps: Steps = setting()
    units: Vector32 = state(N_UNITS)
    age: int = state()  # of the latest value, in ticks
    time: float = state()  # of the latest value
    has_learned: bool = state()
    n_temporary: int = state()  # the latest ticks of the history, which came while frozen and will go again
    seasonal_error: float = scratch()  # the mean error of the lag that has fitted best
    moves: Matrix32 = scratch(FIRST_STACKED + len(STACKED), "steps.count")  # from the latest value

    @kernel
    def take(self, value: float, learns: bool) -> None:
        """One tick, with NaN for no value. A model that was frozen from the start still needs a memory."""
        features, steps = self.features, self.steps
        self.age += 1
        if not math.isnan(value):
            gap, self.has_learned = self.ticks_since_latest(), self.has_learned or learns
            keeps = learns or not self.has_learned
            features.history.skip(gap - 1)
            self.n_temporary = 0 if keeps else max(self.n_temporary + gap, 0)
            if self.n_temporary > self.rules.most_skipped:
                self.take_back(self.whole_seasons(self.n_temporary - 1))
            if not features.summary.count:
                features.history.n_fresh = 0
            features.take(value, max(gap, 1) if features.summary.count else 1, steps.day_type, keeps)
            features.lags.choose(features.period)
            self.age, self.time = 0, steps.time
        features.describe_tick()
        if not self.age:
            self.network.advance(features.inputs, self.units)

    @kernel
    def ticks_since_latest(self) -> int:
        """By the local clock, so that lags stay whole days. A vast gap is shortened by whole seasons."""
        interval, ticks = self.steps.interval, float(self.age)
        if interval and self.features.history.count:
            ticks = (self.steps.time - self.time) / interval + 0.5
            ticks -= ticks % 1.0
        is_set_back = ticks < 1 and (1 - ticks) * interval > self.rules.longest_shift
        if ticks > self.rules.most_skipped or is_set_back:
            ticks = (ticks - 1) % self.season() + 1
        return int(ticks)

    @kernel
    def has_days(self) -> bool:
        return 0 < self.steps.interval < DAY and self.features.period > 0

    @kernel
    def season(self) -> float:
        """A week if that fits in `most_skipped`, or else what does."""
        period = max(self.features.period or self.features.lags.period, 1.0)
        has_weeks = self.has_days() and 7 * period <= self.rules.most_skipped
        return 7 * period if has_weeks else min(period, CAPACITY / 2)

    @kernel
    def whole_seasons(self, ticks: int) -> int:
        return round(ticks // self.season() * self.season())

    @kernel
    def take_back(self, ticks: int) -> None:
        self.features.history.skip(-ticks)
        self.n_temporary -= ticks

    @kernel
    def project(self) -> None:
        """Fill `moves`. The features must be those of this tick."""
        network, features, given = self.network, self.features, self.steps.table
        scale, week = features.summary.scale, FIRST_RECALLED + SEVEN_SEASONS * self.has_days()
        best = FIRST_ANALOGUES[LASTING]
        second = best + 1 if features.lags.lengths[best + 1] else best
        self.seasonal_error = features.profiles.distances[LASTING, int(features.lags.lengths[best])]
        network.attend(features, self.units)
        for start in range(0, self.steps.count, BATCH):
            count = min(self.steps.count - start, BATCH)
            table, moves = network.table[:, :count], self.moves[:, start:]
            for row in range(N_GIVEN):
                copy(table[row], given[row, start:])
            for i in lanes(table[STEPS]):
                table[STEPS, i] += self.age
            network.forecast(features, count)
            for i in lanes(table[STEPS]):
                for row in range(WEEK_BEFORE):
                    moves[row, i] = scale * network.forecasts[row, i]
                moves[WEEK_BEFORE, i] = scale * table[week, i]
                seasons = table[FIRST_RECALLED + best, i] + table[FIRST_RECALLED + second, i]
                moves[BEST_SEASONS, i] = scale / 2 * seasons
                for row, candidate in enumerate(STACKED):
                    moves[FIRST_STACKED + row, i] = scale * network.candidates[candidate, i]

    @kernel
    def reset(self, learns: bool) -> None:
        """What follows may be another stream, so only the history stays, and a frozen model's scale."""
        self.time -= self.n_temporary * self.steps.interval
        self.take_back(self.n_temporary)
        self.features.forget()
        fill(self.units, 0.0)
        self.age = 0
        if learns or not self.has_learned:
            self.features.summary.learned = 0

    @kernel
    def restart(self) -> None:
        self.reset(True)
        self.features.restart()
