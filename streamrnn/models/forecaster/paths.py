"""The default forecaster's tick: what its channels share, and then each channel."""

import math

from streamrnn.linalg import Vector64, copy, fill
from streamrnn.models.forecaster.autoregression import Covariates
from streamrnn.models.forecaster.channel import Channel
from streamrnn.models.forecaster.regressors import Regressors
from streamrnn.models.forecaster.steps import Steps
from streamrnn.models.forecaster.tick import ForecasterBlock
from streamrnn.runtime.block import Blocks, constant, item, kernel, scratch, setting
from streamrnn.stream.meters import Meter
from streamrnn.stream.scaler import LARGEST_READING


class PathsBlock(ForecasterBlock):
    channels: Blocks[Channel] = setting()
    meters: Blocks[Meter] = setting()
    steps: Steps = setting()
    rows: Vector64 = constant()  # which of the steps each horizon is
    lower: int = setting()  # which of the levels the band's ends are
    upper: int = setting()
    covariates: Covariates = setting()
    regressors: Regressors = setting()
    metered: Vector64 = scratch("n_targets")

    @kernel
    def assess(self, readings: Vector64) -> float:
        """The filters see a running total's gains, and the scorecard sees the total."""
        for j in range(self.n_targets):
            self.metered[j] = item(self.meters, j).take(readings[j])
        score = self.screen_readings(self.metered)
        for j in range(self.n_targets):
            meter = item(self.meters, j)
            if meter.is_cumulative:
                is_read = abs(readings[j]) < LARGEST_READING
                if is_read and math.isnan(self.metered[j]):  # it may have restarted
                    self.missing -= 1
                    self.scorecard.drop_waiting(j)
                self.latest[j], self.accepted[j] = meter.latest, math.nan if meter.age else meter.latest
        return score

    @kernel
    def forecast(self, inputs: Vector64, readings: Vector64, behind: int) -> int:
        covariates, status = self.covariates, 0
        if self.clock.interval:
            self.steps.time = self.clock.local_time(-behind)
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            channel.take_reading(item(self.filters, j), self.is_frozen)
            covariates.values[j] = channel.series.value if channel.series.ticks else math.nan
            status |= item(self.meters, j).advice()
        copy(covariates.values[self.n_targets :], inputs)
        covariates.take(self.is_frozen)
        self.regressors.take(self.plan[: self.n_known], not self.is_frozen)
        self.lay_out()
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if channel.series.ticks:
                channel.learn(item(self.filters, j), self.is_frozen)
                channel.set_base(self.latest[j], item(self.meters, j).age)
            channel.run_network()
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            self.issue(j)
            if channel.series.ticks > 1 and not self.is_frozen:
                channel.error_paths.take(self.accepted[j], channel.quantiles)
        return status

    @kernel
    def settle(self) -> int:
        """Forecast again, with the future that is in `context_row`."""
        self.revise_plan()
        self.lay_out()
        for j in range(self.n_targets):
            item(self.channels, j).restore_scratch()
            item(self.channels, j).run_network()
        for j in range(self.n_targets):
            self.issue(j)
            self.confine(j)
        return 0

    @kernel
    def lay_out(self) -> None:
        """The calendar and the regressors of the present tick, and of each step."""
        steps, regressors, reached = self.steps, self.regressors, 0
        steps.lay_out()
        if item(self.channels, 0).n_known_effects:
            copy(regressors.lagged_ahead, regressors.lagged)
            regressors.fill_row(0, steps.time_of(0.0))
            for row in range(steps.count):
                while self.n_known and reached < steps.lengths[row]:
                    reached += 1
                    known = self.plan[reached * self.n_known :]
                    regressors.extend(regressors.lagged_ahead, known, regressors.ticks + reached)
                regressors.fill_row(row + 1, steps.time_of(steps.lengths[row]))

    @kernel
    def issue(self, j: int) -> None:
        channel, meter, n_forecasts = item(self.channels, j), item(self.meters, j), self.n_issued // 3
        series, summary = channel.series, channel.predictor.features.summary
        if series.ticks:
            channel.project(item(self.filters, j), self.latest[j])
        else:  # no reading since the start or a break, or only one of a total
            last = channel.base if meter.is_cumulative else series.origin + summary.means[4]
            channel.base = last if math.isnan(self.latest[j]) else self.latest[j]
            fill(channel.means, channel.base)
        if not series.ticks or summary.learned < 2:  # one reading says nothing of a spread
            for row in range(self.steps.count):
                fill(channel.quantiles[row], math.nan)
        for index in range(self.n_shown):
            row, at = int(self.rows[index]), index * self.n_targets + j
            # A skewed stream's mean may lie beyond a quantile.
            self.issued[at] = mean = channel.means[row]
            lower, upper = channel.quantiles[row, self.lower], channel.quantiles[row, self.upper]
            self.issued[n_forecasts + at] = mean if mean < lower else lower
            self.issued[2 * n_forecasts + at] = mean if mean > upper else upper

    @kernel
    def confine(self, j: int) -> float:
        """A total's limits are those of its gains."""
        return 0.0 if item(self.meters, j).is_cumulative else self.confine_to_limits(j)

    @kernel
    def forget_forecasts(self) -> int:
        for j in range(self.n_targets):
            item(self.channels, j).forget()
            item(self.meters, j).forget()
        self.covariates.forget()
        self.regressors.ticks = 0
        return 0

    @kernel
    def reset(self) -> int:
        for j in range(self.n_targets):
            item(self.channels, j).reset(not self.is_frozen)
        self.clock.reset()
        return self.forget()
