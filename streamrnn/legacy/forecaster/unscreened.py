"""The forecaster of format 1: a learner for each horizon, one alarm, and a scaler to tell wild readings."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamrnn.linalg import Vector64, fill
from streamrnn.models.forecaster.alarm import Alarm
from streamrnn.models.forecaster.design import ForecastDesign
from streamrnn.models.forecaster.horizons import HorizonsBlock
from streamrnn.models.forecaster.stats import ForecastStats, overall_scores
from streamrnn.runtime.block import item, kernel, setting
from streamrnn.stream.scaler import LARGEST_READING, Scaler, take_in

CONFIRMED = 3.0  # the scaler's change score at which forecasts follow a wild jump


class UnscreenedBlock(HorizonsBlock):
    scaler: Scaler = setting()
    alarm: Alarm = setting()

    @kernel
    def assess(self, readings: Vector64) -> float:
        take_in(self.scaler, readings, self.accepted, self.is_frozen)
        next_tick = item(self.horizons, self.next_tick)
        largest, stuckness, adapts = -1.0, 0.0, not self.is_frozen
        for j in range(self.n_targets):
            reading, self.calibrating[j] = readings[j], False
            if not abs(reading) < LARGEST_READING:
                self.missing += 1
                continue
            stuckness = max(stuckness, self.alarm.run_score(j, reading, 0.0 if self.is_frozen else 2.0))
            is_wild = math.isnan(self.accepted[j])
            self.calibrating[j] = not is_wild and not self.alarm.is_idle(j)
            adapts &= not is_wild
            if not is_wild or self.scaler.change_scores[j] >= CONFIRMED:
                self.accepted[j] = self.latest[j] = reading
            typical = next_tick.calibration.typical_error(j)
            if not math.isnan(typical + next_tick.bases[0, j]):
                error = abs(reading - next_tick.means[0, j])
                largest = max(largest, error / typical if error > 0 else 0.0)
        if largest < 0:
            return stuckness if stuckness > 1 else math.nan
        return max(stuckness, self.alarm.error_score(largest, adapts and stuckness <= 1))

    @kernel
    def forecast(self, inputs: Vector64, readings: Vector64, behind: int) -> int:
        fill(self.ages, 0.0)
        return self.tick_learners(inputs, readings)

    @kernel
    def confine(self, j: int) -> float:
        return 0.0

    @kernel
    def forget(self) -> int:
        self.scorecard.ticks = 0
        return self.forget_forecasts()


@dataclass(frozen=True)
class UnscreenedDesign(ForecastDesign):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.interval or self.bounds or self.wrap:
            raise ValueError("a forecaster of format 1 has no interval, bounds or wrap")
        # The default had a blend for each horizon. A user's own learners are kept.
        self._keep("SUPERSEDED", self.learners[0].SUPERSEDED)

    def upgrade(self, model: Any) -> Any:
        """Such a model remembers no readings but the latest."""
        horizon = self.shown if self.has_horizon_axis else self.shown[0]
        options = {"n_inputs": self.n_inputs, "coverage": self.coverage, "alarm_rate": self.alarm_rate}
        new, fields = type(model)(self.n_channels, horizon, **options), model._layout.values(model._buffer)
        new.update(fields.latest)
        new._layout.values(new._buffer).ticks[...] = fields.ticks
        return new

    def stats_of(self, root: Any) -> ForecastStats:
        """It kept its own totals, which go further back than the scorecard's."""
        recent, shown = super().stats_of(root), [it.calibration for it in root.horizons[: self.n_shown]]
        tallies = (
            np.array([getattr(each, name) for each in shown])
            for name in ("bands", "misses", "squared_errors", "naive_squared_errors")
        )
        outliers, alarms = int(root.scaler.outliers), recent.alarms + int(root.alarm.alarms)
        coverage, skill = overall_scores(*tallies)
        stats = replace(recent, outliers=outliers, alarms=alarms, coverage=coverage, skill=skill)
        stats.by_horizon = recent.by_horizon
        return stats

    def build(self) -> UnscreenedBlock:
        settings, count = self._root_settings(), self.n_channels
        settings["filters"] = ()
        return UnscreenedBlock(**settings, scaler=Scaler(count), alarm=self._build_alarm(count))
