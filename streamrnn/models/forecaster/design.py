"""The settings that all forecasters have, and those of one with a learner for each horizon."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from streamrnn.models.base.times import interval_seconds
from streamrnn.models.forecaster.alarm import Alarm
from streamrnn.models.forecaster.calibration import Calibration
from streamrnn.models.forecaster.horizons import Horizon, HorizonsBlock
from streamrnn.models.forecaster.limits import Limits
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.models.forecaster.scorecard import Scorecard
from streamrnn.models.forecaster.stats import ForecastStats, stats_of
from streamrnn.models.forecaster.tuning import Calibrating, Screening
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import Settings, whole_number
from streamrnn.stream.clock import TIME_COLUMNS, Clock, Timing
from streamrnn.stream.conformal import normal_multiple
from streamrnn.stream.scaler import Scaling

Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class ForecasterDesign(Design):
    """The first `n_shown` horizons were asked for. `bounds` and `wrap` are empty, or for each channel."""

    n_channels: int
    n_inputs: int
    horizons: tuple[int, ...]
    n_shown: int
    has_horizon_axis: bool
    coverage: float
    alarm_rate: float
    _: KW_ONLY
    n_known: int = 0
    interval: float = 0.0
    bounds: tuple[Bounds, ...] = ()
    wrap: tuple[float | None, ...] = ()
    screening: Screening = Screening()
    timing: Timing = Timing()
    scaling: Scaling = Scaling()  # of inputs, and of channels as other channels see them

    def __post_init__(self) -> None:
        for name, least in {"n_channels": 1, "n_inputs": 0, "n_shown": 1, "n_known": 0}.items():
            self._check_whole(name, least)
        self._check_number("coverage", below=1)
        self._check_number("alarm_rate", below=1)
        self._keep("horizons", tuple(whole_number("horizon", steps, 1) for steps in self.horizons))
        self._keep("interval", interval_seconds(self.interval or None))
        if self.n_shown > len(self.horizons):
            raise ValueError("the horizons must hold those shown")
        if not {len(self.bounds), len(self.wrap)} <= {0, self.n_channels}:
            raise ValueError("bounds and wrap must have an entry for each channel")
        for field in fields(self):
            if isinstance(field.type, type) and issubclass(field.type, Settings):
                self._check_part(field.name, field.type, f"{field.type.__name__}()")

    @property
    def shown(self) -> tuple[int, ...]:
        return self.horizons[: self.n_shown]

    def first_forecasts(self) -> list[float]:
        """Each channel's before any reading: 0, or the nearest bound."""
        pairs = self.bounds or [(None, None)] * self.n_channels
        return [max(low or 0.0, 0.0) + min(high or 0.0, 0.0) for low, high in pairs]

    def cheaper_choice(self) -> str:
        return "fewer channels, fewer or shorter horizons, or a smaller learner"

    def least_bytes(self) -> int:
        """Quick however large the model is, unlike its layout."""
        screen = Layout(self._build_filter(0)).nbytes
        return self.n_channels * (24 * sum(self.shown) + screen // 2)

    def check_room(self, least_bytes: int, max_bytes: int) -> None:
        if least_bytes > max_bytes:
            raise ValueError(
                f"this model needs at least {least_bytes:,} bytes, and max_bytes is {max_bytes:,}. "
                f"Try {self.cheaper_choice()}"
            )

    def stats_of(self, root: Any) -> ForecastStats:
        return stats_of(self.shown, root)

    def _build_alarm(self, n_channels: int) -> Alarm:
        """Each channel may raise its share of the alarms."""
        threshold = self.screening.first_threshold * normal_multiple(self.alarm_rate / self.n_channels)
        rate = self.alarm_rate * (n_channels / self.n_channels)
        return Alarm(rules=self.screening, n_channels=n_channels, rate=rate, normal_threshold=threshold)

    def _build_filter(self, channel: int) -> OutlierFilter:
        low, high = self.bounds[channel] if self.bounds else (None, None)
        limits = Limits(
            rules=self.screening,
            low=-math.inf if low is None else low,
            high=math.inf if high is None else high,
            wrap=(self.wrap[channel] if self.wrap else None) or 0.0,
        )
        return OutlierFilter(rules=self.screening, limits=limits, alarm=self._build_alarm(1))

    def _shared_settings(self) -> dict[str, Any]:
        """Those of `ForecasterBlock`."""
        n_issued, n_future = 3 * self.n_shown * self.n_channels, max(self.horizons) * self.n_known
        return {
            "n_targets": self.n_channels,
            "n_inputs": self.n_inputs,
            "n_context": TIME_COLUMNS * bool(self.interval) + n_future,
            "n_results": n_issued + 2,
            "n_issued": n_issued,
            "n_shown": self.n_shown,
            "n_known": self.n_known,
            "n_planned": self.n_known + n_future,
            "clock": Clock(self.interval, self.screening.longest_gap, self.timing),
            "filters": tuple(map(self._build_filter, range(self.n_channels))),
            "scorecard": Scorecard(self.shown, self.n_channels),
        }


@dataclass(frozen=True)
class ForecastDesign(ForecasterDesign):
    """`horizons` end with one tick if that was not asked for. Each has one of `learners`."""

    learners: tuple[Design, ...]
    calibrating: Calibrating = Calibrating()

    def __post_init__(self) -> None:
        super().__post_init__()
        if 1 not in self.horizons:
            raise ValueError("the horizons must hold a horizon of 1")

    def _build_horizon(self, steps: int, design: Design) -> Horizon:
        learner, sizes = design.build(), (self.n_channels + self.n_inputs + self.n_known, self.n_channels)
        if design.keeps_all_history():
            raise ValueError("a forecaster never resets, so its learner cannot keep all history: use BPTT(h)")
        if not isinstance(learner, SupervisedBlock) or learner.targets_need_check:
            raise ValueError("learner must give an AutoLearner, or an OnlineLearner with loss='squared'")
        if (learner.n_inputs, learner.n_targets, learner.max_delay) != (*sizes, steps - 1):
            raise ValueError("learner must keep the n_inputs, n_outputs and max_delay that it is called with")
        calibration = Calibration(
            rules=self.calibrating,
            screening=self.screening,
            n_channels=self.n_channels,
            miss_rate=1 - self.coverage,
            normal_factor=normal_multiple(1 - self.coverage),
            factor_rate=self.calibrating.conformal_rate / math.sqrt(steps),  # late feedback must be gentle
        )
        return Horizon(
            learner=learner,
            calibration=calibration,
            steps=steps,
            last_slot=steps - 1,
            n_channels=self.n_channels,
        )

    def _root_settings(self) -> dict[str, Any]:
        return self._shared_settings() | {
            "horizons": tuple(
                self._build_horizon(*pair) for pair in zip(self.horizons, self.learners, strict=True)
            ),
            "n_horizons": len(self.horizons),
            "next_tick": self.horizons.index(1),
            "n_seen": self.n_channels + self.n_inputs + self.n_known,
        }

    def build(self) -> HorizonsBlock:
        return HorizonsBlock(**self._root_settings())
