"""What every forecaster does with a row: its time, its plan, its score, and the form of its results."""

import math

from streamrnn.linalg import Vector64, copy, fill
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.models.forecaster.scorecard import Scorecard
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting, state
from streamrnn.runtime.root import ModelBlock
from streamrnn.stream.clock import LATE, Clock
from streamrnn.stream.scaler import LARGEST_READING, usable

HALF_TURN = 0.4999  # the most that a band reaches either way round a circle, so that its ends never meet


class ForecasterBlock(ModelBlock):
    """Results are the means, lower and upper ends of all horizons shown, then score and alarm.

    The context is the clock's columns, if there is an interval, and then the known inputs of the next ticks.
    """

    clock: Clock = setting()
    filters: Blocks[OutlierFilter] = setting()
    scorecard: Scorecard = setting()
    n_shown: int = setting()
    n_known: int = setting()
    n_planned: int = setting()
    n_issued: int = setting()
    missing: int = state()
    alarms: int = state(since=2)
    latest: Vector64 = state("n_targets", initial=math.nan)
    # The known inputs of this tick and the next ones, a tick after another. NaN for what was never given.
    plan: Vector64 = state("n_planned", initial=math.nan, since=2)
    issued: Vector64 = state("n_issued", since=2)
    accepted: Vector64 = scratch(
        "n_targets"
    )  # this tick's readings, with NaN for the missing and the suspect
    no_inputs: Vector64 = scratch("n_inputs")
    no_readings: Vector64 = scratch("n_targets")

    @kernel
    def forecast(self, inputs: Vector64, readings: Vector64, behind: int) -> int:
        """Learn from `accepted`, then set `issued` and what each screen expects."""
        raise NotImplementedError

    @kernel
    def forget_forecasts(self) -> int:
        raise NotImplementedError

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        passed, score, status = self.clock.advance(self.context_row), math.nan, 0
        if passed != LATE:
            if self.clock.is_break:
                status = self.forget()
            for behind in range(passed - 1, 0, -1):
                fill(self.no_inputs, math.nan)
                fill(self.no_readings, math.nan)
                self.shift_plan()
                self.assess(self.no_readings)
                status |= self.pass_tick(self.no_inputs, self.no_readings, behind)
            self.shift_plan()
            self.revise_plan()
            score = self.assess(targets)
            status |= self.pass_tick(inputs, targets, 0)
        copy(results[: self.n_issued], self.issued)
        results[self.n_issued], results[self.n_issued + 1] = score, score > 1
        self.alarms += score > 1
        return status

    @kernel
    def pass_tick(self, inputs: Vector64, readings: Vector64, behind: int) -> int:
        """`behind` is how many ticks this one lies before the clock's latest."""
        self.ticks += 1
        status = self.forecast(inputs, readings, behind)
        for j in range(self.n_targets):
            self.scorecard.take(j, self.accepted[j], self.latest[j], self.confine(j), self.issued)
        self.scorecard.ticks += 1
        return status

    @kernel
    def shift_plan(self) -> None:
        last = self.n_planned - self.n_known
        copy(self.plan[:last], self.plan[self.n_known :])
        fill(self.plan[last:], math.nan)

    @kernel
    def revise_plan(self) -> None:
        """A missing value leaves what an earlier row said of that tick."""
        future = self.context_row[self.n_context - self.n_planned + self.n_known :]
        for at in range(len(future)):
            if abs(future[at]) < LARGEST_READING:
                self.plan[self.n_known + at] = future[at]

    @kernel
    def assess(self, readings: Vector64) -> float:
        """Score the readings, and decide which to forecast from."""
        return self.screen_readings(readings)

    @kernel
    def screen_readings(self, readings: Vector64) -> float:
        score = math.nan
        for j in range(self.n_targets):
            screen, reading = item(self.filters, j), usable(readings[j])
            own = screen.assess(reading, not self.is_frozen)
            if math.isnan(score) or own > score:
                score = own
            self.missing += math.isnan(reading)
            self.latest[j], self.accepted[j] = screen.latest, math.nan if screen.age else screen.latest
            if screen.has_rescaled:
                self.scorecard.discard(j)
        return score

    @kernel
    def confine(self, j: int) -> float:
        """Bring a channel's forecasts within its limits, and give its `wrap`."""
        return self.confine_to_limits(j)

    @kernel
    def confine_to_limits(self, j: int) -> float:
        limits, issued, n_forecasts = item(self.filters, j).limits, self.issued, self.n_issued // 3
        reach = HALF_TURN * limits.wrap
        for at in range(j, n_forecasts, self.n_targets):
            lower, upper = at + n_forecasts, at + 2 * n_forecasts
            if limits.wrap > 0:
                below, above = issued[at] - issued[lower], issued[upper] - issued[at]
                issued[at] = limits.on_circle(issued[at])
                issued[lower] = issued[at] - (reach if below > reach else below)
                issued[upper] = issued[at] + (reach if above > reach else above)
            else:
                for each in (at, lower, upper):
                    issued[each] = limits.confine(issued[each])
        return float(limits.wrap)

    @kernel
    def forget(self) -> int:
        for j in range(self.n_targets):
            item(self.filters, j).forget()
        fill(self.latest, math.nan)
        fill(self.plan, math.nan)
        self.scorecard.ticks = 0
        return self.forget_forecasts()

    @kernel
    def reset(self) -> int:
        self.clock.reset()
        return self.forget()
