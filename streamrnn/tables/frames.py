"""run_frame: a pandas or Polars frame in, and one of the same kind out."""

from collections.abc import Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.model import Model
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.fleet import Fleet
from streamrnn.models.forecaster import Forecaster
from streamrnn.models.monitor import Monitor
from streamrnn.models.monitor.monitor import check_has_incidents
from streamrnn.tables import results
from streamrnn.tables.answers import Questions
from streamrnn.tables.rows import FrameRows, Names, listed

Frame = TypeVar("Frame")


def run_frame(
    model: Any,
    frame: Frame,
    *,
    targets: Names,
    inputs: Names = (),
    time: Hashable = None,
    key: Names = None,
    known: Names = (),
    quantiles: Any = (),
    total: bool = False,
    incidents: bool = False,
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
        quantiles: For a Forecaster, levels between 0 and 1 whose quantiles get columns.
        total: For a Forecaster, whether the sum and the largest of the horizons get columns, with bands.
        incidents: For a Monitor, whether the incidents that open and close get columns.
    """
    if isinstance(model, Model) and listed(key):
        model = Fleet(model)
    questions = Questions.of(quantiles, total)
    rows = FrameRows(model, frame, targets, inputs, time, key, known)
    if incidents:
        check_has_incidents(rows.template, "incidents")
    run = model.run if rows.keys is None else partial(model.run, rows.keys)
    names, readings = list(map(str, rows.targets.columns)), rows.targets.values
    if questions:
        if not isinstance(rows.template, Forecaster):
            raise ValueError("quantiles and total are for a Forecaster")
        forecast, answers = questions.run(model, rows.keys, names, rows.arguments(slice(None)))
        columns = _stream_columns(rows.template, forecast, names, readings) + answers
    elif isinstance(rows.template, Supervised):
        predicted = run(rows.inputs, readings if rows.is_class else rows.targets)
        columns = _learner_columns(predicted, names, readings, rows.is_class)
    else:
        result = run(**rows.arguments(slice(None)))
        columns = _stream_columns(rows.template, result, names, readings)
        columns += results.incident_columns(result, names) if incidents else []
    rows.keep_names()
    back = np.argsort(rows.order)
    return rows.table.like(rows.labels, [(name, column[back]) for name, column in columns])  # type: ignore[no-any-return]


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
