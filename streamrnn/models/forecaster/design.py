"""The settings that all forecasters have, and those of one with a learner for each horizon."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

from streamrnn.models.base.times import interval_seconds
from streamrnn.models.forecaster.alarm import Alarm
from streamrnn.models.forecaster.calibration import Calibration
from streamrnn.models.forecaster.horizons import Horizon, HorizonsBlock, UnscreenedBlock
from streamrnn.models.forecaster.limits import Limits
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.models.forecaster.scorecard import Scorecard
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import Settings, whole_number
from streamrnn.stream.clock import TIME_COLUMNS, Clock, Timing
from streamrnn.stream.conformal import normal_multiple
from streamrnn.stream.scaler import Scaler, Scaling

FACTOR_RATE = 0.1
Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Screening(Settings):
    """Which readings are set aside, and for how long. See `OutlierFilter`, `Limits` and `Clock`."""

    wild_errors: float = 8.0
    wild_peaks: float = 1.2
    peak_rate: float = 1e-3
    longest_stuck_alarm: int = 1200
    long_rest: int = 32
    longest_gap: int = 2048

    def __post_init__(self) -> None:
        for name in ("wild_errors", "wild_peaks"):
            self._check_number(name)
        self._check_number("peak_rate", below=1)
        for name in ("longest_stuck_alarm", "long_rest", "longest_gap"):
            self._keep(name, whole_number(name, getattr(self, name), 1, 2**16))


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
    screening: Screening | None = None  # format 1 had none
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
        if self.screening is not None or self.interval or self.bounds or self.wrap:
            self._check_part("screening", Screening, "Screening()")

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
        screen = Layout(self._build_filter(0, self.screening or Screening())).nbytes
        return self.n_channels * (24 * sum(self.shown) + screen // 2)

    def check_room(self, least_bytes: int, max_bytes: int) -> None:
        if least_bytes > max_bytes:
            raise ValueError(
                f"this model needs at least {least_bytes:,} bytes, and max_bytes is {max_bytes:,}. "
                f"Try {self.cheaper_choice()}"
            )

    def _build_alarm(self, n_channels: int) -> Alarm:
        """Each channel may raise its share of the alarms."""
        threshold = 1.1 * normal_multiple(self.alarm_rate / self.n_channels)  # the typical error is noisy
        rate = self.alarm_rate * (n_channels / self.n_channels)
        return Alarm(n_channels=n_channels, rate=rate, normal_threshold=threshold)

    def _build_filter(self, channel: int, screening: Screening) -> OutlierFilter:
        low, high = self.bounds[channel] if self.bounds else (None, None)
        limits = Limits(
            low=-math.inf if low is None else low,
            high=math.inf if high is None else high,
            wrap=(self.wrap[channel] if self.wrap else None) or 0.0,
            long_rest=screening.long_rest,
        )
        return OutlierFilter(
            limits=limits,
            alarm=self._build_alarm(1),
            wild_errors=screening.wild_errors,
            wild_peaks=screening.wild_peaks,
            peak_rate=screening.peak_rate,
            longest_stuck_alarm=screening.longest_stuck_alarm,
        )

    def _shared_settings(self) -> dict[str, Any]:
        """Those of `ForecasterBlock`."""
        n_issued, n_future = 3 * self.n_shown * self.n_channels, max(self.horizons) * self.n_known
        screening = self.screening
        return {
            "n_targets": self.n_channels,
            "n_inputs": self.n_inputs,
            "n_context": TIME_COLUMNS * bool(self.interval) + n_future,
            "n_results": n_issued + 2,
            "n_issued": n_issued,
            "n_shown": self.n_shown,
            "n_known": self.n_known,
            "n_planned": self.n_known + n_future,
            "clock": Clock(self.interval, screening.longest_gap if screening else 1, self.timing),
            "filters": tuple(self._build_filter(j, screening) for j in range(self.n_channels))
            if screening
            else (),
            "scorecard": Scorecard(self.shown, self.n_channels),
        }


@dataclass(frozen=True)
class ForecastDesign(ForecasterDesign):
    """`horizons` end with one tick if that was not asked for. Each has one of `learners`."""

    learners: tuple[Design, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if 1 not in self.horizons:
            raise ValueError("the horizons must hold a horizon of 1")
        # Format 1's default had a blend for each horizon.
        self._keep("SUPERSEDED", not self.screening and self.learners[0].SUPERSEDED)

    def upgrade(self, model: Any) -> Any:
        """Such a model remembers no readings but the latest."""
        horizon = self.shown if self.has_horizon_axis else self.shown[0]
        options = {"n_inputs": self.n_inputs, "coverage": self.coverage, "alarm_rate": self.alarm_rate}
        new, fields = type(model)(self.n_channels, horizon, **options), model._layout.values(model._buffer)
        new.update(fields.latest)
        new._layout.values(new._buffer).ticks[...] = fields.ticks
        return new

    def _build_horizon(self, steps: int, design: Design) -> Horizon:
        learner, sizes = design.build(), (self.n_channels + self.n_inputs + self.n_known, self.n_channels)
        if design.keeps_all_history():
            raise ValueError("a forecaster never resets, so its learner cannot keep all history: use BPTT(h)")
        if not isinstance(learner, SupervisedBlock) or learner.targets_need_check:
            raise ValueError("learner must give an AutoLearner, or an OnlineLearner with loss='squared'")
        if (learner.n_inputs, learner.n_targets, learner.max_delay) != (*sizes, steps - 1):
            raise ValueError("learner must keep the n_inputs, n_outputs and max_delay that it is called with")
        calibration = Calibration(
            n_channels=self.n_channels,
            miss_rate=1 - self.coverage,
            normal_factor=normal_multiple(1 - self.coverage),
            factor_rate=FACTOR_RATE / math.sqrt(steps),  # feedback that comes late must be gentle
        )
        return Horizon(
            learner=learner,
            calibration=calibration,
            steps=steps,
            last_slot=steps - 1,
            n_channels=self.n_channels,
        )

    def build(self) -> HorizonsBlock:
        settings: dict[str, Any] = self._shared_settings() | {
            "horizons": tuple(
                self._build_horizon(*pair) for pair in zip(self.horizons, self.learners, strict=True)
            ),
            "n_horizons": len(self.horizons),
            "next_tick": self.horizons.index(1),
            "n_seen": self.n_channels + self.n_inputs + self.n_known,
        }
        if self.screening:
            return HorizonsBlock(**settings)
        return UnscreenedBlock(
            **settings, scaler=Scaler(self.n_channels), alarm=self._build_alarm(self.n_channels)
        )
