"""The rows of a pandas or Polars frame, checked against a model and put in the order that it learns them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats, as_floats
from streamrnn.models.base.extras import require
from streamrnn.models.base.reports import warn
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.base.times import Times, tick_numbers, time_table, universal_and_local
from streamrnn.models.fleet import Fleet
from streamrnn.models.forecaster import Forecaster
from streamrnn.models.monitor import Monitor
from streamrnn.tables import results
from streamrnn.tables.streams import Indices, coming_values, fleet_keys, number_streams, rows_by_stream

Names = Hashable | Sequence[Hashable]


class FrameRows:
    """From the arguments of `run_frame`. `order` has the frame's row for each row of the other attributes."""

    def __init__(
        self, model: Any, frame: Any, targets: Names, inputs: Names, time: Hashable, key: Names, known: Names
    ) -> None:
        self.table = table = _Frame(frame)
        target_names, input_names, self.key_names, known_names = map(listed, (targets, inputs, key, known))
        self.template = template = model._template if isinstance(model, Fleet) else model
        if not isinstance(template, Supervised | Forecaster | Monitor):
            raise TypeError(f"model must be a streamrnn model or a Fleet, not {type(model).__name__}")
        if template is not model and not self.key_names:
            raise ValueError("a Fleet needs key: the column that says whose row it is")
        if not target_names or set(target_names) & {*input_names, *known_names}:
            raise ValueError("targets must name at least one column, and none that is an input too")
        if known_names and not isinstance(template, Forecaster):
            raise ValueError("known is for a Forecaster")
        has_classes = isinstance(template, Supervised) and template._loss() == "cross_entropy"
        self.is_class = has_classes and len(target_names) == 1
        _check_count("targets", target_names, 1 if self.is_class else template._root.n_targets)
        if input_names or isinstance(template, Supervised):
            _check_count("inputs", input_names, template._root.n_inputs)
        design: Any = template._design
        if known_names:
            _check_count("known", known_names, design.n_known)
        self.labels = [name for name in [*listed(time), *self.key_names] if name in table.names]

        keys = table.keys(self.key_names)
        streams = np.zeros(len(table), np.intp) if keys is None else number_streams(keys, {})
        self.interval = getattr(design, "interval", 0.0)
        with template._names.reading(keep=False) as read:
            times = None
            if self.interval:
                times = time_table(table.times(time), self.interval, len(table), known=read.known)
            elif time is not None:
                _warn_of_disorder(table.column(time), streams)
            order = np.arange(len(table)) if times is None else np.argsort(times[:, 0], kind="stable")
            self.order, self.streams = order, streams[order]
            self.keys = None if keys is None else [keys[row] for row in order.tolist()]
            self._times = None if times is None else times[order]
            self.targets = _in_models_order(template, table.numbers(target_names, order))
            self.inputs = table.numbers(input_names, order) if input_names else None
            self._future = None
            if known_names:  # Laid out for each row, the future has no names to match.
                plan = read.table("future", table.numbers(known_names, order), len(known_names))
                self._future = self._futures(plan, max(design.shown))
        self._names_read = read.known

    def keep_names(self) -> None:
        """Once the model has taken the rows: it does not see the future's names, or the times' zone."""
        names = self.template._names
        names.known = self._names_read | names.known

    def ticks(self, own: Indices) -> Floats:
        """Of one stream's rows."""
        if self._times is None:
            return np.arange(len(own), dtype=float)
        return tick_numbers(self._times[own, 0], self.interval)

    def arguments(self, rows: Indices | slice) -> dict[str, Any]:
        """Those of a Forecaster's or a Monitor's `run`."""
        times = None if self._times is None else Times(*self._times[rows].T)
        inputs = None if self.inputs is None else self.inputs[rows]
        found = {"values": self.targets[rows], "X": inputs, "times": times}
        return found if self._future is None else found | {"future": self._future[rows]}

    def _futures(self, plan: Floats, horizon: int) -> Floats:
        future = np.empty((len(plan), horizon, plan.shape[1]))
        for own in rows_by_stream(self.streams):
            ticks = self.ticks(own)
            future[own] = coming_values(ticks, plan[own], ticks, horizon)
        return future


@dataclass(frozen=True)
class _Numbers:
    """Enough of a frame for a model to match its columns with the names that it knows."""

    columns: list[Any]
    values: Floats

    def __array__(self, *_: Any, **__: Any) -> Floats:
        return self.values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices | slice) -> "_Numbers":
        return _Numbers(self.columns, self.values[rows])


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
        if self._is_pandas and (
            self._frame.index.dtype.kind == "M" or hasattr(self._frame.index, "start_time")
        ):
            return self._frame.index
        raise ValueError("the model has an interval, so time must name the column of times")

    def keys(self, names: list[Any]) -> list[Any] | None:
        for name in names:
            column = self.column(name)
            if (column.isna() if self._is_pandas else column.is_null()).any():
                raise ValueError(f"the key {name!r} is missing in some rows")
        return fleet_keys([self.column(name).to_list() for name in names]) if names else None

    def like(self, labels: list[Any], columns: results.Named, rows: Indices | None = None) -> Any:
        """The label columns as they are, then the results, in which a missing value is the frame's own.

        With `rows`, the labels are those rows', and a pandas frame is numbered afresh.
        """
        named = results.distinct([*((name, np.empty(0)) for name in labels), *columns])
        added = {name: column for name, column in named.items() if name not in labels}
        chosen = slice(None) if rows is None else rows
        if self._is_pandas:
            kept = {name: self.column(name).array[chosen] for name in labels}
            return require("pandas").DataFrame(
                kept | added, index=self._frame.index if rows is None else None
            )
        polars = require("polars")
        series = [
            polars.Series(name, column.tolist(), polars.String)
            if column.dtype == object
            else polars.Series(name, column, nan_to_null=True)
            for name, column in added.items()
        ]
        return polars.DataFrame([*(self._frame[name][chosen] for name in labels), *series])


def listed(names: Any) -> list[Any]:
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
        return [datetime.fromisoformat(text + "-01" * (text[4:-2] == "-")) for text in column]  # or a month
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
