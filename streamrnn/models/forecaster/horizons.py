"""The forecaster that `learner=` makes. Each horizon has a learner of the change from the latest reading."""

import math

from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.models.forecaster.calibration import Calibration
from streamrnn.models.forecaster.tick import ForecasterBlock
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state


class Horizon(Block):
    learner: SupervisedBlock = setting()
    calibration: Calibration = setting()
    steps: int = setting()
    last_slot: int = setting()
    n_channels: int = setting()
    due: int = state(most="last_slot")
    # Rings of the forecasts whose time has not come. A base is NaN where there is none.
    bases: Matrix64 = state("steps", "n_channels", initial=math.nan)
    means: Matrix64 = state("steps", "n_channels")
    half_widths: Matrix64 = state("steps", "n_channels")

    @kernel
    def resolve(self, readings: Vector64, calibrating: Vector64) -> int:
        """Learn from the forecast that was made for now."""
        learner, bases, means = self.learner, self.bases[self.due], self.means[self.due]
        for j in range(self.n_channels):
            learner.target_row[j] = change = readings[j] - bases[j]
            if calibrating[j] and not learner.is_frozen and not math.isnan(change):
                self.calibration.take(
                    j, abs(readings[j] - means[j]), abs(change), self.half_widths[self.due, j]
                )
        return (
            learner.deliver(learner.target_row, learner.ticks - self.steps)
            if learner.ticks >= self.steps
            else 0
        )

    @kernel
    def issue(self, inputs: Vector64, latest: Vector64, ages: Vector64) -> int:
        learner, slot = self.learner, self.due
        fill(learner.target_row, math.nan)
        status = learner.tick(inputs, learner.target_row, learner.result_row)
        for j in range(self.n_channels):
            self.bases[slot, j] = latest[j]
            self.means[slot, j] = 0.0 if math.isnan(latest[j]) else latest[j] + learner.result_row[j]
            self.half_widths[slot, j] = self.calibration.half_width(j) * math.sqrt(1 + ages[j] / self.steps)
        self.due = slot + 1 if slot < self.last_slot else 0
        return status


class HorizonsBlock(ForecasterBlock):
    """A learner sees the readings, the outside inputs, and the known inputs of the tick that it forecasts."""

    horizons: Blocks[Horizon] = setting()
    n_horizons: int = setting()
    next_tick: int = setting()  # the horizon of one tick, whose errors give the anomaly score
    n_seen: int = setting()
    calibrating: Vector64 = scratch("n_targets")
    ages: Vector64 = scratch("n_targets")
    seen: Vector64 = scratch("n_seen")

    @kernel
    def forecast(self, inputs: Vector64, readings: Vector64, behind: int) -> int:
        for j in range(self.n_targets):
            screen = item(self.filters, j)
            self.ages[j] = screen.age
            self.calibrating[j] = not screen.has_jumped and not screen.alarm.is_idle(0)
        status, next_tick = self.tick_learners(inputs, self.accepted), item(self.horizons, self.next_tick)
        for j in range(self.n_targets):
            screen = item(self.filters, j)
            screen.expected = (
                math.nan if math.isnan(screen.latest) else screen.limits.confine(next_tick.means[0, j])
            )
        return status

    @kernel
    def tick_learners(self, inputs: Vector64, readings: Vector64) -> int:
        n_unplanned, n_forecasts, status = self.n_seen - self.n_known, self.n_issued // 3, 0
        copy(self.seen[: self.n_targets], readings)
        copy(self.seen[self.n_targets : n_unplanned], inputs)
        for index in range(self.n_horizons):
            horizon = item(self.horizons, index)
            slot = horizon.due
            copy(self.seen[n_unplanned:], self.plan[horizon.steps * self.n_known :])
            status |= horizon.resolve(self.accepted, self.calibrating)
            status |= horizon.issue(self.seen, self.latest, self.ages)
            for j in range(self.n_targets if index < self.n_shown else 0):
                at, half_width = index * self.n_targets + j, horizon.half_widths[slot, j]
                self.issued[at] = mean = horizon.means[slot, j]
                self.issued[n_forecasts + at] = mean - half_width
                self.issued[2 * n_forecasts + at] = mean + half_width
        return status

    @kernel
    def forget_forecasts(self) -> int:
        status = 0
        for index in range(self.n_horizons):
            horizon = item(self.horizons, index)
            status |= horizon.learner.reset()
            for slot in range(horizon.steps):
                fill(horizon.bases[slot], math.nan)
        return status
