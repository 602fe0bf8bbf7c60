"""One channel's path. Each source forecasts each step's change, and knots weigh them and give the band."""

import math

from streamrnn.legacy.forecaster.analogues import Analogues
from streamrnn.legacy.forecaster.band import AGE, HOUR, N_HOURS, SIZES
from streamrnn.legacy.forecaster.direct import Direct
from streamrnn.legacy.forecaster.habits import DAY, N_HABIT_FEATURES, YEAR, Habit, slot_of
from streamrnn.legacy.forecaster.knot import (
    ABOVE,
    BELOW,
    ISSUED,
    N_OUTCOMES,
    NOISE_RATE,
    RECURRENT,
    SEASONAL,
    Knot,
)
from streamrnn.legacy.forecaster.series import Series
from streamrnn.linalg import Matrix64, Vector64
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.models.forecaster.regressors import Regressors
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state
from streamrnn.stream.moments import followed

N_FIRST_FEATURES = 5  # the recurrent, seasonal and direct forecasts, and two distances from running means
N_DRIVER_FEATURES = 2
UNRELATED = 1.4  # the mean distance between two moments, in mean deviations


class Step(Block):
    """A step that is forecast. A share is `borrowed` from the next knot, so that paths have no kinks."""

    steps: int = setting()
    knot: int = setting()
    neighbour: int = setting()
    borrowed: float = setting()


class Channel(Block):
    steps: Blocks[Step] = setting()
    n_steps: int = setting()
    longest: int = setting()
    interval: float = setting()
    series: Series = setting()
    direct: Direct = setting()
    analogues: Analogues = setting()
    habits: Blocks[Habit] = setting()
    n_habits: int = setting()
    drivers: Regressors = setting()  # shared with the other channels
    driven: Regression = setting()
    knots: Blocks[Knot] = setting()
    n_knots: int = setting()
    n_features: int = setting()
    n_clues: int = setting()
    recurrent: float = state()  # the change that the recurrent blend expects, at its one step
    driven_noise: float = state()
    features: Vector64 = scratch("n_features")
    clues: Vector64 = scratch("n_clues")
    outcomes: Vector64 = scratch(N_OUTCOMES)
    changes: Vector64 = scratch("n_steps")
    path: Matrix64 = scratch(3, "n_steps")  # means, lower and upper ends

    @kernel
    def meet(self, screen: OutlierFilter, is_frozen: bool) -> None:
        """Extend the series. A step is taken out of it only if it is wild even for the longest horizon."""
        least_step = screen.rules.wild_errors * item(self.knots, self.n_knots - 1).band.mean_error
        if self.series.take(screen, least_step, not is_frozen):
            self.restart()

    @kernel
    def learn(self, screen: OutlierFilter, time: float, is_frozen: bool) -> None:
        """Take the series' newest value. `time` is by the stream's own clock."""
        series, is_idle = self.series, screen.alarm.is_idle(0)
        value, ticks, learns = series.value, series.ticks, not is_frozen and not series.age
        for index in range(self.n_knots):
            knot = item(self.knots, index)
            start = ticks - knot.steps
            if start > 0 and not is_frozen:
                change = series.change(start, start + item(self.steps, knot.row_at(start)).steps)
                if not math.isnan(change):
                    knot.learn(start, change, screen.limits.wrap, is_idle)
        start = ticks - self.longest
        if start > 0 and not is_frozen and not is_idle and series.age < self.longest:
            for row in range(self.n_steps):
                self.changes[row] = series.change(start, start + item(self.steps, row).steps)
            self.direct.learn(start, self.changes, 1 + series.ages[start % series.n_slots])
        self.direct.take(value, self.recurrent, ticks, learns and not is_idle)

        usual = UNRELATED * series.deviation
        # A stand-in keeps the lags in step, but a long silence must not push out all that was real.
        remembers = not is_frozen and series.age <= self.analogues.capacity // 4
        self.analogues.take(value, self.drivers.known[0], not series.age, remembers, usual)
        explained = 0.0
        for index in range(self.n_habits):
            habit = item(self.habits, index)
            habit.take(time, value - explained if habit.cycle == YEAR else value, learns)
            explained = habit.usual if habit.cycle < YEAR else explained
        if learns and self.drivers.size > 1:
            error = value - self.driven.predict(0, self.drivers.table[0])
            self.driven_noise = followed(self.driven_noise, abs(error), NOISE_RATE, series.count)
            noise = max(ratio(abs(error), self.driven_noise, 1.0), 1.0)  # Huber's loss
            self.driven.correct(0, error * self.driven.observe(self.drivers.table[0], noise, 1.0))

    @kernel
    def project(self, screen: OutlierFilter, time: float) -> None:
        """Fill `path`. It may be called again for the same tick, with other known inputs."""
        series, features, clues, outcomes = self.series, self.features, self.clues, self.outcomes
        base = series.origin + series.value if series.age else screen.latest
        for row in range(self.n_steps):
            step = item(self.steps, row)
            knot, neighbour = item(self.knots, step.knot), item(self.knots, step.neighbour)
            self.describe(row, step.steps, time + step.steps * self.interval)
            if row == 0:
                series.seasonal = series.value + features[SEASONAL]
            features[RECURRENT] = self.recurrent if knot.has_recurrent else 0.0
            change = step.borrowed * neighbour.change(features, outcomes) if step.borrowed else 0.0
            change += (1 - step.borrowed) * knot.change(features, outcomes)
            mean = screen.limits.confine(base + change if abs(change) < math.inf else base)

            self.find_clues(mean - base)
            below = above = 0.0
            if step.borrowed:
                neighbour.band.reach(clues)
                below, above = step.borrowed * neighbour.band.below, step.borrowed * neighbour.band.above
            knot.band.reach(clues)
            below += (1 - step.borrowed) * knot.band.below
            above += (1 - step.borrowed) * knot.band.above
            if row == knot.row_at(series.ticks):
                outcomes[ISSUED], outcomes[BELOW], outcomes[ABOVE] = (
                    mean - series.origin - series.value,
                    below,
                    above,
                )
                knot.keep(series.ticks, features, clues, outcomes)
            self.path[0, row], self.path[1, row], self.path[2, row] = mean, mean - below, mean + above

    @kernel
    def describe(self, row: int, steps: int, time: float) -> None:
        """What each source says of one step: mostly a change, and how far the present is from the source."""
        features, value, table = self.features, self.series.value, self.drivers.table
        features[2] = self.direct.change(row, self.series.ticks)
        features[3], features[4] = self.direct.levels[1] - value, self.direct.levels[3] - value
        at = N_FIRST_FEATURES
        for index in range(self.analogues.n_likenesses):
            likeness = item(self.analogues.likenesses, index)
            is_found = self.analogues.recall(likeness, steps, self.drivers.known[row + 1])
            features[at], features[at + 1] = likeness.change, value - likeness.start if is_found else 0.0
            if index == 0:  # which has the longest span
                features[SEASONAL] = features[at] - features[at + 1]
            at += 2
            if likeness.n_offsets:
                features[at], at = likeness.offset, at + 1
        for index in range(self.n_habits):
            item(self.habits, index).describe(time, features[at:])
            at += N_HABIT_FEATURES
        if self.drivers.size > 1:
            now = self.driven.predict(0, table[0])
            features[at], features[at + 1] = self.driven.predict(0, table[row + 1]) - now, value - now
        self.clues[HOUR] = slot_of(time, DAY, N_HOURS) if 0 < self.interval < DAY else 0

    @kernel
    def find_clues(self, change: float) -> None:
        clues, series, n_likenesses = self.clues, self.series, self.analogues.n_likenesses
        dissent = spread = lean = 0.0
        for index in range(n_likenesses):
            likeness = item(self.analogues.likenesses, index)
            clues[SIZES + 3 + index], spread = likeness.spread, spread + likeness.spread
            dissent, lean = dissent + abs(likeness.change - change), lean + likeness.change - change
        clues[0], clues[1], clues[2] = change, series.value + change - self.direct.levels[3], lean
        clues[AGE], clues[SIZES], clues[SIZES + 1], clues[SIZES + 2] = (
            series.age,
            spread,
            dissent,
            series.motion,
        )

    @kernel
    def forget(self) -> None:
        self.analogues.forget_present(UNRELATED * self.series.deviation)
        for index in range(self.n_habits):
            item(self.habits, index).ticks = 0

    @kernel
    def restart(self) -> None:
        """Forget all that was learned."""
        self.analogues.ticks = self.direct.count = 0
        self.direct.regression.restart()
        self.driven.restart()
        for index in range(self.n_habits):
            item(self.habits, index).restart()
        for index in range(self.n_knots):
            item(self.knots, index).restart()
        self.forget()
