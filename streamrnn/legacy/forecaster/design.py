"""The settings of a path forecaster, and the blocks that they make."""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, ClassVar

from streamrnn.legacy.auto.design import BlendDesign
from streamrnn.legacy.forecaster.analogues import Analogues, Likeness
from streamrnn.legacy.forecaster.band import N_HOURS, N_OWN_SIGNS, SIZES, Band
from streamrnn.legacy.forecaster.channel import N_DRIVER_FEATURES, N_FIRST_FEATURES, Channel, Step
from streamrnn.legacy.forecaster.direct import N_OWN_FEATURES, Direct
from streamrnn.legacy.forecaster.habits import DAY, N_HABIT_FEATURES, WEEK, YEAR, Habit
from streamrnn.legacy.forecaster.knot import Knot, Share
from streamrnn.legacy.forecaster.series import Series
from streamrnn.legacy.forecaster.tick import PathBlock, Row
from streamrnn.legacy.forecaster.upgrade import upgraded
from streamrnn.models.forecaster.autoregression import Covariates
from streamrnn.models.forecaster.design import ForecasterDesign
from streamrnn.models.forecaster.regressors import Regressors
from streamrnn.models.forecaster.tuning import Regressing
from streamrnn.rnn.optimizers.linear import Regression
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.settings import Settings, whole_number
from streamrnn.stream.conformal import normal_multiple
from streamrnn.stream.scaler import Scaler

MANY_KNOWN = 10_000


@dataclass(frozen=True)
class PathTuning(Settings):
    """The constants of a path forecaster. Spans are in ticks, and drifts are variances for each tick."""

    capacity: int = 8192
    n_nearest: int = 12
    level_spans: tuple[int, ...] = (2048, 4)  # the first gives the seasonal forecast
    shape_spans: tuple[int, ...] = (16, 64)
    searches_in_a_span: int = 8
    daily_rates: tuple[float, ...] = (0.25, 0.06)
    weekly_rates: tuple[float, ...] = (0.2,)
    yearly_rates: tuple[float, ...] = (0.2,)
    most_slots: int = 2016
    level_drift: float = 2e-3
    driver_drift: float = 2e-5
    direct_variance: float = 0.03
    direct_drift: float = 1e-7
    most_other_inputs: int = 32
    most_other_channels: int = 8
    other_features: int = 48
    all_knots_up_to: int = 8  # steps
    knot_width: float = 1.3  # its longest step over its shortest
    knot_variance: float = 0.03
    knot_drift: float = 5e-7
    knot_youth: float = 4096.0
    share_rate: float = 1e-3
    least_seasonal_share: float = 0.05
    band_rate: float = 0.03

    def __post_init__(self) -> None:
        for name, default in vars(PathTuning).items():
            if name in vars(self) and isinstance(default, float):
                self._check_number(name)
            elif name in vars(self) and isinstance(default, int):
                self._keep(name, whole_number(name, getattr(self, name), 1, 2**24))
        whole_number("capacity", self.capacity, 64)
        for span in (*self.level_spans, *self.shape_spans):
            whole_number("a span", span, 1)


@dataclass(frozen=True)
class PathDesign(ForecasterDesign):
    blend: BlendDesign
    tuning: PathTuning

    SUPERSEDED: ClassVar[bool] = True

    def upgrade(self, model: Any) -> Any:
        return upgraded(model)

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = self.n_channels + self.n_inputs, self.n_channels, min(self.horizons) - 1
        if (self.blend.n_inputs, self.blend.n_outputs, self.blend.max_delay) != sizes:
            raise ValueError("the blend does not fit the forecaster")

    def cheaper_choice(self) -> str:
        return "fewer channels or inputs, or fewer or shorter horizons"

    def least_bytes(self) -> int:
        if self.n_known > MANY_KNOWN:  # too many even to list
            return 8 * self.n_channels * (Regressing().n_means * self.n_known) ** 2
        channel = self._build_channel(self._build_steps(), *self._build_drivers())
        own = Layout(channel).nbytes - Layout(channel.drivers).nbytes
        return super().least_bytes() + self.n_channels * own + Layout(self.blend.build(is_member=True)).nbytes

    @cached_property
    def _steps(self) -> list[int]:
        """The horizons, and one tick for the alarm and for filling gaps."""
        return sorted({1, *self.horizons})

    @cached_property
    def _knots(self) -> list[list[int]]:
        """The steps of each. The blend's step has its own."""
        are_few, recurrent, knots = len(self._steps) <= self.tuning.all_knots_up_to, min(self.horizons), [[1]]
        for step in self._steps[1:]:
            if are_few or recurrent in (step, knots[-1][0]) or step > self.tuning.knot_width * knots[-1][0]:
                knots.append([])
            knots[-1].append(step)
        return knots

    @property
    def _others(self) -> tuple[int, int, int]:
        """How many inputs and channels a direct forecast sees, and how many features of each."""
        tuning = self.tuning
        n_inputs = min(self.n_inputs, tuning.most_other_inputs) if self._steps != [1] else 0
        n_channels = min(self.n_channels - 1, tuning.most_other_channels) if self.n_shown > 1 else 0
        return n_inputs, n_channels, min(max(tuning.other_features // max(n_inputs + n_channels, 1), 2), 16)

    def _build_steps(self) -> tuple[Step, ...]:
        centres, steps = [fmean(knot) for knot in self._knots], []
        for at, knot in enumerate(self._knots):
            for step in knot:
                other = at + 1 if step > centres[at] else at - 1
                if step == centres[at] or other == len(centres) or centres[other] == min(self.horizons):
                    steps.append(Step(steps=step, knot=at, neighbour=at, borrowed=0.0))
                else:
                    borrowed = (step - centres[at]) / (centres[other] - centres[at])
                    steps.append(Step(steps=step, knot=at, neighbour=other, borrowed=borrowed))
        return tuple(steps)

    def _build_drivers(self) -> tuple[Regressors, list[tuple[float, float]]]:
        """The block, and the priors of a regression on it."""
        drivers = Regressors(Regressing(), Scaler(self.n_known), self.interval, len(self._steps) + 1)
        return drivers, drivers.priors(self.tuning.level_drift, self.tuning.driver_drift)

    def _build_habits(self) -> tuple[Habit, ...]:
        tuning, habits = self.tuning, []
        cycles = {DAY: tuning.daily_rates, WEEK: tuning.weekly_rates, YEAR: tuning.yearly_rates}
        for cycle, rates in cycles.items():
            ticks = cycle / self.interval if self.interval else 0.0
            if ticks >= 2 and (cycle < YEAR or self.interval >= DAY):
                n_slots = (
                    round(366 * DAY / self.interval) if cycle == YEAR else min(int(ticks), tuning.most_slots)
                )
                habits += [
                    Habit(
                        cycle=cycle,
                        n_slots=n_slots,
                        rate=rate * n_slots / ticks,
                        largest_step=1e6
                        if cycle == YEAR
                        else 2.0,  # a holiday is the yearly habit's business
                        swing_rate=min(2 / ticks, 0.5),
                    )
                    for rate in rates
                ]
        return tuple(habits)

    def _build_knot(self, steps: list[int], n_features: int, n_clues: int) -> Knot:
        tuning, overlap = self.tuning, math.sqrt(fmean(steps))  # feedback that comes late must be gentle
        ticks_an_hour = max(3600 / self.interval, 1.0) if 0 < self.interval < DAY else 1.0
        band = Band(
            steps=fmean(steps),
            n_clues=n_clues,
            n_signs=N_OWN_SIGNS + n_clues - SIZES,
            miss_rate=(1 - self.coverage) / 2,
            normal_factor=normal_multiple(1 - self.coverage),
            rate=tuning.band_rate / overlap,
            hour_rate=1 / N_HOURS / ticks_an_hour,
        )
        return Knot(
            first_row=bisect.bisect_left(self._steps, steps[0]),
            n_rows=len(steps),
            steps=steps[-1],
            has_recurrent=steps == [min(self.horizons)],
            overlap=overlap,
            regression=Regression([(tuning.knot_variance, tuning.knot_drift)] * n_features),
            band=band,
            youth=tuning.knot_youth,
            of_season=Share(rate=tuning.share_rate, caution=20 * overlap, least=tuning.least_seasonal_share),
            against_recurrent=Share(rate=2 * tuning.share_rate, caution=20 * overlap, least=0.0),
            of_no_change=Share(rate=tuning.share_rate / overlap, caution=1.0, least=0.0),
            n_features=n_features,
        )

    def _build_channel(
        self, steps: tuple[Step, ...], drivers: Regressors, priors: list[tuple[float, float]]
    ) -> Channel:
        tuning, habits, longest = self.tuning, self._build_habits(), self._steps[-1]
        likenesses = tuple(
            Likeness(
                float(span),
                min(max(span // tuning.searches_in_a_span, 1), 16),
                by_shape,
                tuning.capacity,
                tuning.n_nearest,
            )
            for by_shape, spans in ((False, tuning.level_spans), (True, tuning.shape_spans))
            for span in spans
        )
        n_features = N_FIRST_FEATURES + 2 * len(likenesses) + len(tuning.shape_spans)
        n_features += N_HABIT_FEATURES * len(habits) + N_DRIVER_FEATURES * (drivers.size > 1)
        n_clues = SIZES + 3 + len(likenesses)
        n_inputs, n_channels, n_lags = self._others
        size = N_OWN_FEATURES + (n_inputs + n_channels) * n_lags
        regression = Regression([(tuning.direct_variance, tuning.direct_drift)] * size, len(steps))
        return Channel(
            steps=steps,
            n_steps=len(steps),
            longest=longest,
            interval=self.interval,
            series=Series(n_slots=longest + 1),
            direct=Direct(regression=regression, size=size, n_slots=longest),
            analogues=Analogues(tuning.capacity, longest, self.n_known, likenesses),
            habits=habits,
            n_habits=len(habits),
            drivers=drivers,
            driven=Regression(priors),
            knots=tuple(self._build_knot(knot, n_features, n_clues) for knot in self._knots),
            n_knots=len(self._knots),
            n_features=n_features,
            n_clues=n_clues,
        )

    def build(self) -> PathBlock:
        steps, (drivers, priors) = self._build_steps(), self._build_drivers()
        n_inputs, n_channels, n_lags = self._others
        return PathBlock(
            **self._shared_settings(),
            channels=tuple(self._build_channel(steps, drivers, priors) for _ in range(self.n_channels)),
            steps=steps,
            n_steps=len(steps),
            rows=tuple(Row(index=bisect.bisect_left(self._steps, horizon)) for horizon in self.shown),
            blend=self.blend.build(is_member=True),
            drivers=drivers,
            covariates=Covariates(
                scaler=Scaler(self.n_channels + self.n_inputs),
                n_channels=self.n_channels,
                n_lags=n_lags,
                n_seen_inputs=n_inputs,
                n_seen_channels=n_channels,
                n_steps=0,
            ),
        )
