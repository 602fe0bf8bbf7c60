"""Forecaster: a stream's own future, with intervals and alarms."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streamrnn.auto import AutoLearner
from streamrnn.auto.members import watcher
from streamrnn.base.arguments import Floats, as_row, as_table
from streamrnn.base.model import Model, Tables, report
from streamrnn.base.supervised import Supervised
from streamrnn.forecaster.tick import ForecastDesign
from streamrnn.runtime.settings import whole_number
from streamrnn.runtime.status import UNREAD_ARGUMENTS

MOST_HORIZONS = 1000


class Forecast(NamedTuple):
    """What one tick gives. From `run`, each field has time as its first axis."""

    mean: Floats
    lower: Floats
    upper: Floats
    score: Any
    """How surprising this tick's readings were. Above 1 is an alarm."""
    alarm: Any


@dataclass(frozen=True)
class ForecastStats:
    missing_readings: int
    outliers: int
    """Readings set aside as wild."""
    alarms: int
    coverage: float
    """The share of the bands that held their reading. NaN at first."""
    skill: float
    """1 - RMSE / that of repeating the last value, over about 1,000 ticks and all channels and horizons."""


class Forecaster(Model[ForecastDesign]):
    """Forecasts a stream from its own past and any outside inputs, learning as each forecast's time comes.

    Args:
        n_channels: How many readings a tick has.
        horizon: How many ticks ahead, or a sequence of such. Each has its own learner.
        n_inputs: How many outside inputs a tick has.
        coverage: The share of readings that the bands should hold.
        alarm_rate: The share of ordinary ticks that may raise an alarm.
        learner: Called as `learner(n_inputs, n_outputs, max_delay=..., seed=...)`.
        seed: Passed to `learner`.
    """

    _kind, _design_class = "Forecaster", ForecastDesign

    def __init__(
        self,
        n_channels: int = 1,
        horizon: int | Iterable[int] = 1,
        *,
        n_inputs: int = 0,
        coverage: float = 0.9,
        alarm_rate: float = 1e-3,
        learner: Callable[..., Supervised[Any]] = AutoLearner,
        seed: int = 0,
    ) -> None:
        n_channels = whole_number("n_channels", n_channels, 1)
        n_inputs = whole_number("n_inputs", n_inputs, 0)
        shown, has_axis = _checked_horizons(horizon)
        if not callable(learner):
            raise TypeError(
                "learner must make a learner, as AutoLearner or a functools.partial of a class does"
            )
        learners = [
            learner(n_channels + n_inputs, n_channels, max_delay=steps - 1, seed=seed) for steps in shown
        ]
        if not all(isinstance(made, Supervised) for made in learners):
            raise TypeError("learner must return an OnlineLearner or an AutoLearner")
        horizons, designs = shown, tuple(made._design for made in learners)
        if 1 not in shown:
            horizons, designs = (*shown, 1), (*designs, watcher(n_channels + n_inputs, n_channels))
        design = ForecastDesign(
            n_channels, n_inputs, horizons, len(shown), has_axis, coverage, alarm_rate, designs
        )
        super().__init__(design, seed)
        fields = self._layout.values(self._buffer)
        for index, made in enumerate(learners):
            for name, place in made._layout.saved.items():
                fields.at(f"horizons.{index}.learner.{name}")[...] = place.view(made._buffer)

    def __repr__(self) -> str:
        design = self._design
        horizon = design.horizons[: design.n_shown] if design.has_horizon_axis else design.horizons[0]
        return f"Forecaster({design.n_channels}, {horizon}, n_inputs={design.n_inputs})"

    def update(self, values: Any, x: Any = None) -> Forecast:
        """Take this tick's readings and outside inputs, and forecast from them."""
        results, design = np.empty(self._n_results), self._design
        if (status := self._step(self._buffer, x, values, None, results, True)) & UNREAD_ARGUMENTS:
            rows = as_row("values", values, design.n_channels), as_row("x", x, design.n_inputs)
            status = self._step(self._buffer, *rows[::-1], None, results, True)
        if status:
            report(status)
        bands = results[:-2].reshape(self._band_shape())
        return Forecast(bands[0], bands[1], bands[2], results.item(-2), results.item(-1) == 1)

    def run(self, values: Any, X: Any = None) -> Forecast:
        """The `update` loop in compiled code, bit for bit. Row t was issued at tick t."""
        return self._present(self._run_tables(self._tables(values, X)))

    @property
    def stats(self) -> ForecastStats:
        fields = self._layout.values(self._snapshot())
        shown = [horizon.calibration for horizon in fields.horizons[: self._design.n_shown]]
        bands, misses = (sum(int(getattr(each, name)) for each in shown) for name in ("bands", "misses"))
        ours = np.concatenate([each.squared_errors for each in shown])
        naive = np.concatenate([each.naive_squared_errors for each in shown])
        ratios = np.sqrt(ours[naive > 0]) / np.sqrt(naive[naive > 0])
        return ForecastStats(
            missing_readings=int(fields.missing),
            outliers=int(fields.scaler.outliers),
            alarms=int(fields.alarm.alarms),
            coverage=1 - misses / bands if bands else math.nan,
            skill=float(1 - ratios.mean()) if ratios.size else math.nan,
        )

    def _band_shape(self) -> tuple[int, ...]:
        design = self._design
        return (3, design.n_shown, design.n_channels) if design.has_horizon_axis else (3, design.n_channels)

    def _tables(self, values: Any, X: Any = None) -> Tables:
        readings = as_table("values", values, self._design.n_channels)
        return Tables(None if X is None else as_table("X", X, self._design.n_inputs, len(readings)), readings)

    def _present(self, results: Floats, keys: Any = None) -> Forecast:
        bands = results[:, :-2].reshape(len(results), *self._band_shape())
        return Forecast(bands[:, 0], bands[:, 1], bands[:, 2], results[:, -2], results[:, -1] == 1)


def _checked_horizons(horizon: Any) -> tuple[tuple[int, ...], bool]:
    """The horizons, and whether they came as a sequence."""
    if not isinstance(horizon, Iterable) or isinstance(horizon, str):
        return (whole_number("horizon", horizon, 1),), False
    steps = tuple(whole_number("horizon", entry, 1) for entry in islice(horizon, MOST_HORIZONS + 1))
    if not 1 <= len(steps) <= MOST_HORIZONS:
        raise ValueError(f"horizon must hold from 1 to {MOST_HORIZONS} numbers of ticks")
    return steps, True
