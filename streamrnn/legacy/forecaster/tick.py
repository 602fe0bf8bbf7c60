"""The path forecaster's tick: what its channels share, and then each channel."""

import math

from streamrnn.legacy.forecaster.channel import UNRELATED, Channel, Step
from streamrnn.legacy.forecaster.direct import N_OWN_FEATURES
from streamrnn.linalg import Vector64, copy, fill
from streamrnn.models.forecaster.autoregression import Covariates
from streamrnn.models.forecaster.regressors import Regressors
from streamrnn.models.forecaster.tick import ForecasterBlock
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.runtime.block import Block, Blocks, item, kernel, setting, state

INSIDE_TICK = 0.3  # of an interval: keeps ticks away from the edges of slots, where rounding would decide


class Row(Block):
    """Which of the steps a horizon is."""

    index: int = setting()


class PathBlock(ForecasterBlock):
    """The recurrent blend sees all channels and inputs, and forecasts the shortest horizon that is shown."""

    channels: Blocks[Channel] = setting()
    steps: Blocks[Step] = setting()
    n_steps: int = setting()
    rows: Blocks[Row] = setting()
    blend: SupervisedBlock = setting()
    drivers: Regressors = setting()
    covariates: Covariates = setting()
    time: float = state()  # by the stream's own clock
    zone: float = state()

    @kernel
    def forecast(self, inputs: Vector64, readings: Vector64, behind: int) -> int:
        if self.clock.interval:
            self.follow_clock(behind)
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            channel.meet(item(self.filters, j), self.is_frozen)
            self.covariates.values[j] = channel.series.value if channel.series.ticks else math.nan
        copy(self.covariates.values[self.n_targets :], inputs)
        status = self.tick_blend()
        self.covariates.take(self.is_frozen)
        self.drivers.take(self.plan[: self.n_known], not self.is_frozen)
        self.lay_out_drivers()
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if channel.series.ticks:
                self.covariates.show(j, channel.direct.features[N_OWN_FEATURES:])
                channel.learn(item(self.filters, j), self.time, self.is_frozen)
            self.issue(j)
        return status

    @kernel
    def settle(self) -> int:
        """Forecast again, with the future that is in `context_row`."""
        self.revise_plan()
        self.lay_out_drivers()
        for j in range(self.n_targets):
            self.issue(j)
            self.confine(j)
        return 0

    @kernel
    def follow_clock(self, behind: int) -> None:
        clock = self.clock
        self.time = clock.local_time(-behind) + INSIDE_TICK * clock.interval
        slip, self.zone = (clock.zone - self.zone) / clock.interval, clock.zone
        if 0.5 < abs(slip) < 2**31 and not self.is_frozen:  # as when daylight saving begins
            for j in range(self.n_targets):
                channel = item(self.channels, j)
                channel.analogues.slip(round(slip), UNRELATED * channel.series.deviation)

    @kernel
    def tick_blend(self) -> int:
        blend, status = self.blend, 0
        for j in range(self.n_targets):
            series = item(self.channels, j).series
            blend.target_row[j] = series.change(series.ticks - blend.n_slots, series.ticks)
        if blend.ticks >= blend.n_slots:
            status = blend.deliver(blend.target_row, blend.ticks - blend.n_slots)
        fill(blend.target_row, math.nan)
        status |= blend.tick(self.covariates.values, blend.target_row, blend.result_row)
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            limit = 4 * (channel.series.most - channel.series.least)  # it may not be over junk yet
            channel.recurrent = min(max(blend.result_row[j], -limit), limit)
        return status

    @kernel
    def lay_out_drivers(self) -> None:
        drivers, reached = self.drivers, 0
        if drivers.size > 1:
            copy(drivers.lagged_ahead, drivers.lagged)
            drivers.fill_row(0, self.time)
            for row in range(self.n_steps):
                steps = item(self.steps, row).steps
                while self.n_known and reached < steps:
                    reached += 1
                    drivers.extend(
                        drivers.lagged_ahead, self.plan[reached * self.n_known :], drivers.ticks + reached
                    )
                drivers.fill_row(row + 1, self.time + steps * self.clock.interval)

    @kernel
    def issue(self, j: int) -> None:
        channel, screen, n_forecasts = item(self.channels, j), item(self.filters, j), self.n_issued // 3
        if channel.series.ticks:
            channel.project(screen, self.time)
            screen.expected = channel.path[0, 0]
        else:  # no reading since the start or a break
            fill(channel.path[0], channel.series.origin + channel.series.mean)
            fill(channel.path[1], math.nan)
            fill(channel.path[2], math.nan)
        for index in range(self.n_shown):
            row = item(self.rows, index).index
            for part in range(3):
                self.issued[part * n_forecasts + index * self.n_targets + j] = channel.path[part, row]

    @kernel
    def forget_forecasts(self) -> int:
        for j in range(self.n_targets):
            item(self.channels, j).series.forget()
            item(self.channels, j).forget()
        self.covariates.forget()
        self.drivers.ticks = 0
        return self.blend.reset()
