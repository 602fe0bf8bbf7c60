"""Forecaster: a stream's own future, with intervals and alarms."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamrnn import checkpoint
from streamrnn.models.auto.members import watcher
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.holidays import checked_holidays
from streamrnn.models.base.model import Model, Tables
from streamrnn.models.base.reports import report
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.base.times import interval_seconds, interval_text, time_row, time_table
from streamrnn.models.forecaster import arguments
from streamrnn.models.forecaster.answers import Aggregate, Answers
from streamrnn.models.forecaster.design import ForecastDesign, ForecasterDesign
from streamrnn.models.forecaster.future import future_rows, future_table, with_futures, with_schedule
from streamrnn.models.forecaster.learners import learners_for
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.models.forecaster.stats import ForecastStats
from streamrnn.runtime.entries import SETTLE
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.settings import whole_number
from streamrnn.runtime.status import UNREAD_ARGUMENTS
from streamrnn.stream.meters import Metering


class Forecast(NamedTuple):
    """What one tick gives. From `run`, each field has time as its first axis."""

    mean: Floats
    lower: Floats
    upper: Floats
    score: Any
    """How surprising this tick's readings were. Above 1 is an alarm."""
    alarm: Any


class Forecaster(Model[ForecasterDesign]):
    """Forecasts a stream with a pretrained recurrent network, and learns as each forecast's time comes.

    Args:
        n_channels: How many readings a tick has.
        horizon: How many ticks ahead, or a sequence of such, as `range(1, 49)` for a whole path.
        n_inputs: How many outside inputs a tick has.
        n_known: How many inputs are known in advance, such as a schedule or a weather forecast.
        interval: The length of a tick: seconds, a timedelta, or text such as "15min" or "1mo". Rows then
            need times.
        cumulative: For all channels or each: readings are a running total, which may restart. Forecasts
            are of the total, and never fall.
        hold: For all channels or each: the sensor reports only changes, so an absent tick repeats the last.
        holidays: A country or region such as "DE" or "US-CA", or a collection of dates.
        bounds: `(low, high)`, for all channels or each, with None for no limit.
        wrap: A whole turn, such as 360, for all channels or each, if readings are angles.
        coverage: The share of readings that the bands should hold.
        alarm_rate: The share of ordinary ticks that may raise an alarm.
        learner: If given, each horizon gets a `learner(n_inputs, n_outputs, max_delay=..., seed=...)`.
        seed: For the first weights of `learner`.
        max_bytes: A larger model is refused.
    """

    _kind, _design_class = "Forecaster", ForecasterDesign

    def __init__(
        self,
        n_channels: int = 1,
        horizon: int | Iterable[int] = 1,
        *,
        n_inputs: int = 0,
        n_known: int = 0,
        interval: Any = None,
        cumulative: Any = False,
        hold: Any = False,
        holidays: Any = None,
        bounds: Any = None,
        wrap: Any = None,
        coverage: float = 0.9,
        alarm_rate: float = 1e-3,
        learner: Callable[..., Supervised[Any]] | None = None,
        seed: int = 0,
        max_bytes: int = checkpoint.DEFAULT_MAX_BYTES,
    ) -> None:
        shown, has_axis = arguments.checked_horizons(horizon)
        max_bytes = whole_number("max_bytes", max_bytes, 1)
        design = ForecasterDesign(
            n_channels,
            n_inputs,
            shown,
            len(shown),
            has_axis,
            coverage,
            alarm_rate,
            n_known=n_known,
            interval=interval_seconds(interval),
        )
        design.check_room(design.least_bytes(), max_bytes)
        design = replace(
            design,
            bounds=arguments.checked_bounds(bounds, design.n_channels),
            wrap=arguments.checked_wrap(wrap, design.n_channels),
        )
        metering, days = (
            Metering.of(design.n_channels, cumulative, hold),
            checked_holidays(holidays, design.interval),
        )
        if learner is None:
            super().__init__(
                PretrainedDesign(**vars(design), metering=metering, holidays=days), seed, max_bytes
            )
        elif any(metering.cumulative + metering.hold) or holidays is not None:
            raise ValueError(
                "cumulative, hold and holidays need the default model, so they cannot go with learner="
            )
        else:
            self._make_horizons(design, learner, seed, max_bytes)

    def _make_horizons(self, shared: ForecasterDesign, learner: Any, seed: int, max_bytes: int) -> None:
        horizons, learners = shared.horizons, learners_for(shared, learner, seed, max_bytes)
        designs = tuple(made._design for made in learners)
        if 1 not in horizons:
            horizons, designs = (
                (*horizons, 1),
                (*designs, watcher(shared.n_channels + shared.n_inputs + shared.n_known, shared.n_channels)),
            )
        settings: dict[str, Any] = vars(shared) | {"horizons": horizons, "learners": designs}
        super().__init__(ForecastDesign(**settings), seed, max_bytes)
        fields = self._layout.values(self._buffer)
        for index, made in enumerate(learners):
            for name, place in made._layout.saved.items():
                if not name.endswith("is_frozen"):
                    fields.at(f"horizons.{index}.learner.{name}")[...] = place.view(made._buffer)

    @classmethod
    def _checked_layout(cls, design: Any, max_bytes: int) -> Layout:
        if isinstance(design, ForecasterDesign):
            design.check_room(_least_bytes(design), max_bytes)
        return super()._checked_layout(design, max_bytes)

    def __repr__(self) -> str:
        design = self._design
        horizon = design.shown if design.has_horizon_axis else design.horizons[0]
        given: dict[str, Any] = {
            "n_known": design.n_known,
            "interval": design.interval and interval_text(design.interval),
        }
        if isinstance(design, PretrainedDesign):
            flags = {"cumulative": design.metering.cumulative, "hold": design.metering.hold}
            given |= {name: all(each) or (any(each) and each) for name, each in flags.items()}
            given["holidays"] = design.holidays and repr(design.holidays)
        options = "".join(f", {name}={value}" for name, value in given.items() if value)
        return f"Forecaster({design.n_channels}, {horizon}, n_inputs={design.n_inputs}{options})"

    def update(self, values: Any, x: Any = None, *, time: Any = None, future: Any = None) -> Forecast:
        """Take this tick's readings and outside inputs, and forecast from them.

        `future` has the known inputs of each tick up to the largest horizon, from the next on.
        """
        results, design, status = np.empty(self._n_results), self._design, UNREAD_ARGUMENTS
        context: Any = None
        if design.interval or time is not None:
            context = time_row(time, design.interval, not self.ticks, self._names.known)
        if future is None and not design.n_known:
            status = self._step(self._buffer, x, values, context, results, True)
        if status & UNREAD_ARGUMENTS:
            with self._names.reading() as read:
                values, x = read.row("values", values, design.n_channels), read.row("x", x, design.n_inputs)
                future = future_rows(read, future, max(design.horizons), design.n_known)
            status = self._step(self._buffer, x, values, np.append(context or (), future), results, True)
        if status:
            report(status)
        bands = results[:-2].reshape(self._band_shape())
        return Forecast(bands[0], bands[1], bands[2], results.item(-2), results.item(-1) == 1)

    def forecast(self, future: Any = None) -> Forecast:
        """The latest forecast again, as if `future` had come with it. It changes nothing."""
        fields = self._fields_given(self._revision(future))
        bands = np.array(fields.issued).reshape(self._band_shape())
        if not fields.ticks:
            bands[0], bands[1:] = self._design.first_forecasts(), np.nan
        return Forecast(bands[0], bands[1], bands[2], np.nan, False)

    def quantiles(self, levels: Any, future: Any = None) -> Floats:
        """Of the latest forecast: a first axis for the levels, then the shape of `mean`. They never cross."""
        return self._as_mean(self._answers("quantiles", future).quantiles(levels))

    def sample(self, n: int, seed: int = 0, future: Any = None) -> Floats:
        """`n` whole paths from the latest forecast, whose errors are correlated as the stream's own."""
        return self._as_mean(self._answers("sample", future).sample(n, seed))

    def total(self, future: Any = None) -> Aggregate:
        """The sum over the horizons, with its band. For a running total, what it gains up to the last."""
        return self._answers("total", future).total()

    def peak(self, future: Any = None) -> Aggregate:
        """The largest of the horizons, with its band. For a running total, its largest gain between two."""
        return self._answers("peak", future).peak()

    def explain(self) -> dict[str, Floats]:
        """Parts that add up to the latest `mean`: "level", each season, each known input, and "recent"."""
        answers, design = self._answers("explain", None), self._design
        parts, revised = answers.seasonal_parts(), np.full((max(design.horizons), design.n_known), np.nan)
        labels, mean = self._names.known.get("future") or (), answers.mean
        for j, usual in enumerate(answers.usual_known):  # one after another, so that the parts add up
            name = str(labels[j]) if labels else f"known {j}"
            while name in (*parts, "recent"):
                name += " (input)"
            revised[:, j] = usual
            without = Answers(answers.design, self._fields_given(revised.ravel())).mean
            parts[name], mean = mean - without, without
        parts["recent"] = answers.mean - sum(parts.values())
        return {name: self._as_mean(part) for name, part in parts.items()}

    def _revision(self, future: Any) -> Floats:
        with self._names.reading(keep=False) as read:
            return future_rows(read, future, max(self._design.horizons), self._design.n_known)

    def _fields_given(self, revised: Floats) -> Any:
        """A copy of the state, as if these known inputs had come with the latest row."""
        fields = self._layout.values(buffer := self._snapshot())
        if np.isfinite(revised).any():
            if isinstance(self._design, ForecastDesign):
                raise ValueError("with learner=, future must be given to update, as the learners then see it")
            fields.context_row[-len(revised) :] = revised
            self._command(buffer, SETTLE, 0)
        return fields

    def _answers(self, name: str, future: Any) -> Answers:
        if not isinstance(design := self._design, PretrainedDesign):
            cure = (
                "this one has an earlier design: use upgraded()"
                if design.SUPERSEDED
                else "not one with learner="
            )
            raise ValueError(f"{name}() needs the default forecaster, and {cure}")
        return Answers(design, self._fields_given(self._revision(future)))

    def _as_mean(self, values: Floats) -> Floats:
        return values if self._design.has_horizon_axis else values[..., 0, :]

    def run(self, values: Any, X: Any = None, *, times: Any = None, future: Any = None) -> Forecast:
        """The `update` loop in compiled code, bit for bit. Each row given gets the forecast issued with it.

        `future` has each row's own, or is one schedule that goes with the rows and runs on past their end.
        """
        return self._run_schedule(*self._read(values, X, times, future))

    def _run_schedule(self, rows: Tables, future: Floats | None) -> Forecast:
        if future is None or future.ndim == 3 or not len(rows):
            return self._present(self._run_tables(with_futures(rows, future, self._root.n_context)))
        pieces = with_schedule(rows, future, self._design.interval, self._root.n_context)
        return self._present(np.concatenate([self._run_tables(piece) for piece in pieces]))

    @property
    def stats(self) -> ForecastStats:
        return self._design.stats_of(self._layout.values(self._snapshot()))

    def _band_shape(self) -> tuple[int, ...]:
        design = self._design
        return (3, design.n_shown, design.n_channels) if design.has_horizon_axis else (3, design.n_channels)

    def _read(
        self, values: Any, X: Any, times: Any, future: Any, takes_schedule: bool = True
    ) -> tuple[Tables, Floats | None]:
        design = self._design
        with self._names.reading() as read:
            readings = read.table("values", values, design.n_channels)
            length, steps = len(readings), max(design.horizons)
            inputs = None if X is None else read.table("X", X, design.n_inputs, length)
            clock = time_table(times, design.interval, length, not self.ticks, read.known)
            future = future_table(read, future, steps, design.n_known, length)
            if future is not None and future.ndim == 2 and not takes_schedule:
                raise ValueError(
                    f"future must have shape {(length, steps, design.n_known)} in a fleet, whose rows are "
                    "not one stream. Give a schedule to fleet[key].run"
                )
        return Tables(inputs, readings, clock), future

    def _tables(self, values: Any, X: Any = None, *, times: Any = None, future: Any = None) -> Tables:
        return with_futures(*self._read(values, X, times, future, takes_schedule=False), self._root.n_context)

    def _present(self, results: Floats, keys: Any = None) -> Forecast:
        bands = results[:, :-2].reshape(len(results), *self._band_shape())
        return Forecast(bands[:, 0], bands[:, 1], bands[:, 2], results[:, -2], results[:, -1] == 1)


@lru_cache(maxsize=128)
def _least_bytes(design: ForecasterDesign) -> int:
    return design.least_bytes()
