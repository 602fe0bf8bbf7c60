"""run_frame: a pandas or Polars frame in, and one of the same kind out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streamrnn.models.base.arguments import Floats, as_floats
from streamrnn.models.base.extras import require
from streamrnn.models.base.model import Model
from streamrnn.models.base.reports import warn
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.base.times import Times, time_table, universal_and_local
from streamrnn.models.fleet import Fleet
from streamrnn.models.forecaster import Forecaster
from streamrnn.models.monitor import Monitor
from streamrnn.tables import results
from streamrnn.tables.streams import Indices, coming_values, fleet_keys, number_streams, rows_by_stream

Frame = TypeVar("Frame")
Names = Hashable | Sequence[Hashable]


def run_frame(
    model: Any,
    frame: Frame,
    *,
    targets: Names,
    inputs: Names = (),
    time: Hashable = None,
    key: Names = None,
    known: Names = (),
) -> Frame:
    """Run a model over the rows of a frame, and return the command line's columns on the same index.

    Args:
        model: Any model, which learns as in `run`. With `key` it is a Fleet, or the template for a new one.
        frame: pandas or Polars. Wide has a column for each sensor; long has a row for each, and a `key`.
        targets, inputs: A column's name, or several.
        time: The column of times, or the name of a pandas index. Rows are learned oldest first if the
            model has an interval, which without `time` takes the times from a DatetimeIndex.
        key: The column, or several, that says whose row it is.
        known: For a Forecaster, the columns that are known in advance. Later rows give the future.
    """
    table = _Frame(frame)
    target_names, input_names, key_names, known_names = map(_listed, (targets, inputs, key, known))
    if isinstance(model, Model) and key_names:
        model = Fleet(model)
    template = model._template if isinstance(model, Fleet) else model
    if not isinstance(template, Supervised | Forecaster | Monitor):
        raise TypeError(f"model must be a streamrnn model or a Fleet, not {type(model).__name__}")
    if template is not model and not key_names:
        raise ValueError("a Fleet needs key: the column that says whose row it is")
    if not target_names or set(target_names) & {*input_names, *known_names}:
        raise ValueError("targets must name at least one column, and none that is an input too")
    if known_names and not isinstance(template, Forecaster):
        raise ValueError("known is for a Forecaster")
    has_classes = isinstance(template, Supervised) and template._loss() == "cross_entropy"
    is_class = has_classes and len(target_names) == 1
    _check_count("targets", target_names, 1 if is_class else template._root.n_targets)
    if input_names or isinstance(template, Supervised):
        _check_count("inputs", input_names, template._root.n_inputs)

    keys = table.keys(key_names)
    streams = np.zeros(len(table), np.intp) if keys is None else number_streams(keys, {})
    interval = getattr(template._design, "interval", 0.0)
    times = time_table(table.times(time), interval, len(table)) if interval else None
    if times is None and time is not None:
        _warn_of_disorder(table.column(time), streams)
    order = np.arange(len(table)) if times is None else np.argsort(times[:, 0], kind="stable")

    run = model.run if keys is None else partial(model.run, [keys[row] for row in order.tolist()])
    given = _in_models_order(template, table.numbers(target_names, order))
    outside = table.numbers(input_names, order) if input_names else None
    names, readings = list(map(str, given.columns)), given.values
    if isinstance(template, Forecaster | Monitor):
        options: dict[str, Any] = {"times": None if times is None else Times(*times[order].T)}
        with template._names.reading() as read:  # Laid out for each row, the future has no names to match.
            if isinstance(template, Forecaster) and known_names:
                _check_count("known", known_names, template._design.n_known)
                plan = read.table("future", table.numbers(known_names, order), len(known_names))
                ticks = None if times is None else times[order, 0] / interval
                options["future"] = _future(plan, streams[order], ticks, max(template._design.shown))
            columns = _stream_columns(template, run(given, outside, **options), names, readings)
    else:
        columns = _learner_columns(run(outside, readings if is_class else given), names, readings, is_class)

    labels = [name for name in [*_listed(time), *key_names] if name in table.names]
    back = np.argsort(order)
    return table.like(labels, [(name, column[back]) for name, column in columns])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Numbers:
    """Enough of a frame for a model to match its columns with the names that it knows."""

    columns: list[Any]
    values: Floats

    def __array__(self, *_: Any, **__: Any) -> Floats:
        return self.values


class _Frame:
    """The little that differs between pandas and Polars."""

    def __init__(self, frame: Any) -> None:
        self._frame, self._is_pandas = frame, hasattr(frame, "iloc")
        if not (hasattr(frame, "columns") and (self._is_pandas or hasattr(frame, "hstack"))):
            raise TypeError(f"frame must be a pandas or Polars DataFrame, not {type(frame).__name__}")
        self.names = list(frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    def column(self, name: Hashable) -> Any:
        if self.names.count(name) == 1:
            return self._frame[name]
        if name in self.names:
            raise ValueError(f"the frame has two columns called {name!r}")
        if self._is_pandas and name in self._frame.index.names:
            return self._frame.index.get_level_values(name)
        raise ValueError(f"the frame has no column {name!r}. Its columns are {self.names}")

    def numbers(self, names: list[Any], order: Indices) -> _Numbers:
        if len(set(names)) < len(names):
            raise ValueError(f"a column is named twice in {names}")
        columns = [as_floats(f"the column {name!r}", self.column(name)) for name in names]
        return _Numbers(names, np.column_stack(columns)[order])

    def times(self, name: Hashable) -> Any:
        if name is not None:
            return _parsed(name, self.column(name))
        if self._is_pandas and self._frame.index.dtype.kind == "M":
            return self._frame.index
        raise ValueError("the model has an interval, so time must name the column of times")

    def keys(self, names: list[Any]) -> list[Any] | None:
        for name in names:
            column = self.column(name)
            if (column.isna() if self._is_pandas else column.is_null()).any():
                raise ValueError(f"the key {name!r} is missing in some rows")
        return fleet_keys([self.column(name).to_list() for name in names]) if names else None

    def like(self, labels: list[Any], columns: results.Named) -> Any:
        """The label columns as they are, then the results, in which a missing value is the frame's own."""
        named = results.distinct([*((name, np.empty(0)) for name in labels), *columns])
        added = {name: column for name, column in named.items() if name not in labels}
        if self._is_pandas:
            kept = {name: self._frame[name].array for name in labels}
            return require("pandas").DataFrame(kept | added, index=self._frame.index)
        polars = require("polars")
        series = [
            polars.Series(name, column.tolist(), polars.String)
            if column.dtype == object
            else polars.Series(name, column, nan_to_null=True)
            for name, column in added.items()
        ]
        return polars.DataFrame([*(self._frame[name] for name in labels), *series])


def _listed(names: Any) -> list[Any]:
    return (
        [] if names is None else [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    )


def _check_count(argument: str, names: list[Any], wanted: int) -> None:
    if len(names) != wanted:
        raise ValueError(f"{argument} names {names}, but the model was made for {wanted}")


def _in_models_order(template: Any, targets: _Numbers) -> _Numbers:
    """Results come in the order in which the model first met these names."""
    positions = template._names.positions("d" if isinstance(template, Supervised) else "values", targets)
    if isinstance(positions, slice):
        return targets
    order = np.argsort(positions)
    return _Numbers([targets.columns[index] for index in order], targets.values[:, order])


def _parsed(name: Hashable, column: Any) -> Any:
    """`read_csv` leaves times as text. ISO 8601 can be read in one way only."""
    if not (len(column) and isinstance(next(iter(column)), str)):
        return column
    try:
        return list(map(datetime.fromisoformat, column))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the column {name!r} holds text that is not all ISO 8601 ({error}). Convert it with to_datetime"
        ) from error


def _warn_of_disorder(column: Any, streams: Indices) -> None:
    zoned = universal_and_local(column)
    times = np.asarray(column) if zoned is None else zoned[0]
    if times.dtype.kind in "Miuf" and any(
        (times[own][1:] <= times[own][:-1]).any() for own in rows_by_stream(streams)
    ):
        warn(
            "the times go back or repeat, but each row is taken as the next tick. Sort the frame, or give key"
        )


def _future(plan: Floats, streams: Indices, ticks: Floats | None, horizon: int) -> Floats:
    future = np.empty((len(plan), horizon, plan.shape[1]))
    for own in rows_by_stream(streams):
        steps = np.arange(len(own), dtype=float) if ticks is None else np.round(ticks[own] - ticks[own[0]])
        future[own] = coming_values(steps, plan[own], steps, horizon)
    return future


def _stream_columns(template: Any, result: Any, names: list[str], readings: Floats) -> results.Named:
    if isinstance(template, Monitor):
        return results.monitor_columns(result, names, readings)
    design = template._design
    return results.forecast_columns(
        result, names, design.shown if design.has_horizon_axis else None, readings
    )


def _learner_columns(predicted: Floats, names: list[str], readings: Floats, is_class: bool) -> results.Named:
    if not is_class:
        return results.prediction_columns(predicted, names, readings)
    columns = results.class_columns(names[0], readings[:, 0], predicted.argmax(axis=1), predicted.max(axis=1))
    return columns + results.prediction_columns(predicted, names)
