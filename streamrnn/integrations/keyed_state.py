"""One key's work in one batch of any stream processor: (state, rows) to (state, outputs)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrnn import checkpoint
from streamrnn.base.arguments import Floats
from streamrnn.base.times import Times
from streamrnn.forecaster import Forecaster
from streamrnn.monitor import Monitor, Report
from streamrnn.tables import results

LATEST_TIME = 253_402_300_800  # the year 10000. A model with a clock refuses to start there
Columns = dict[str, NDArray[Any]]


class Rows(NamedTuple):
    """A key's rows, in any order."""

    times: NDArray[Any]
    valid: NDArray[np.bool_]
    """False where a row has no place in the stream, for want of a time or a key."""
    inputs: Columns
    targets: Columns
    known: Columns | None = None
    """For each row, a sequence with the values of the ticks after it, or None."""
    clock: Times | None = None
    """The times in seconds, for a model with an interval. By default, `times` are taken for Unix seconds."""


def advance(state: bytes, rows: Rows) -> tuple[bytes, Columns]:
    """Learn from the rows in order of time. A new key's state is `checkpoint.to_bytes(template)`.

    The outputs line up with `rows`. Their "status" is "ok", "invalid", or "late" for a row that is no newer
    than one already learned. Only "ok" rows are learned; the others' outputs are NaN, false or empty.
    """
    model, notes = checkpoint.from_bytes(state)
    names = {"inputs": list(rows.inputs), "targets": list(rows.targets)}
    names |= {"known": list(rows.known)} if rows.known else {}
    if notes.get("columns", names) != names:
        raise ValueError(f"the saved models were trained on the columns {notes['columns']}, not {names}")
    try:
        rows = _prepared(model, rows)
        order = _learning_order(rows, None if rows.clock else notes.get("last_time"))
        n_late, found = _late_rows(model), _run(model, rows, order)
        is_learned = np.ones(len(order), bool)
        if _late_rows(model) > n_late:
            is_learned = _on_time(checkpoint.from_bytes(state)[0], rows, order)
    except ValueError as error:
        raise ValueError(f"the columns {names} do not suit {model!r}: {error}") from error

    learned, length = order[is_learned], len(rows.times)
    outputs = {name: _spread(values[is_learned], learned, length) for name, values in found}
    outputs["status"] = np.where(rows.valid, "late", "invalid")
    outputs["status"][learned] = "ok"
    if len(order):
        state = checkpoint.to_bytes(model, {"columns": names, "last_time": rows.times[order[-1]].item()})
    return state, outputs


def _prepared(model: Any, rows: Rows) -> Rows:
    """With the columns in the model's order, if it knows their names, and only the clock that it wants."""

    def ordered(columns: Columns, argument: str) -> Columns:
        known = model._names.known.get(argument, ())
        return {name: columns[name] for name in known} if set(known) == set(columns) else columns

    n_known = getattr(model._design, "n_known", 0)
    if len(rows.known or ()) != n_known:
        raise ValueError(f"known must name {n_known} columns, as many as a Forecaster's n_known")
    clock, valid = None, rows.valid
    if getattr(model._design, "interval", 0):
        clock = rows.clock or Times(rows.times.astype(float), np.zeros(len(valid)))
        valid = valid & (abs(clock.seconds) < LATEST_TIME)
    targets = ordered(rows.targets, "values" if isinstance(model, Forecaster | Monitor) else "d")
    known = {
        name: _windows(column, max(model._design.shown))
        for name, column in ordered(rows.known or {}, "future").items()
    }
    return Rows(rows.times, valid, ordered(rows.inputs, "x"), targets, known, clock)


def _windows(column: NDArray[Any], steps: int) -> Floats:
    windows = np.full((len(column), steps), np.nan)
    for window, given in zip(windows, column, strict=True):
        if given is not None:
            window[: len(given)] = np.asarray(given[:steps], float)
    return windows


def _learning_order(rows: Rows, last_time: float | None) -> NDArray[np.intp]:
    """The positions of one row for each new time, oldest first."""
    new = np.flatnonzero(rows.valid if last_time is None else rows.valid & (rows.times > last_time))
    # Readings settle which row of a shared time is learned, so that a replayed batch makes the same choice.
    readings = np.column_stack([*(rows.known or {}).values(), *rows.inputs.values(), *rows.targets.values()])
    new = new[np.lexsort(readings[new].T)]
    return new[np.unique(rows.times[new], return_index=True)[1]]


def _late_rows(model: Any) -> int:
    has_clock = getattr(model._design, "interval", 0)
    return int(model._layout.values(model._buffer).clock.late) if has_clock else 0


def _on_time(model: Any, rows: Rows, order: NDArray[np.intp]) -> NDArray[np.bool_]:
    """A model's clock only counts the rows that it turns away, so this gives it them one by one."""
    counts = [_late_rows(model)]
    for at in range(len(order)):
        _run(model, rows, order[at : at + 1])
        counts.append(_late_rows(model))
    return np.asarray(np.diff(counts) == 0)


def _run(model: Any, rows: Rows, order: NDArray[np.intp]) -> results.Named:
    readings = np.column_stack([*rows.inputs.values(), *rows.targets.values()])[order]
    (inputs, targets), names = np.hsplit(readings, [len(rows.inputs)]), list(rows.targets)
    if not isinstance(model, Forecaster | Monitor):
        return results.prediction_columns(model.run(inputs, targets), names)
    times = rows.clock and Times(rows.clock.seconds[order], rows.clock.offsets[order])
    if isinstance(model, Monitor):
        report = model.run(targets, inputs, times=times)
        return [*results.monitor_columns(report, names), *_event_columns(report, names)]
    future = np.stack(list(rows.known.values()), axis=-1)[order] if rows.known else None
    forecast, design = model.run(targets, inputs, times=times, future=future), model._design
    return results.forecast_columns(forecast, names, design.shown if design.has_horizon_axis else None)


def _event_columns(report: Report, names: list[str]) -> results.Named:
    """An event may come a few rows after the reading that it is about."""
    details = np.full((len(names), 2, len(report.scores)), np.nan)
    for row, event in zip(report.rows, report.events, strict=True):
        details[event.channel, :, row] = event.reading, event.expected
    return [
        (f"{name}_event_{what}", column)
        for name, columns in zip(names, details, strict=True)
        for what, column in zip(("reading", "expected"), columns, strict=True)
    ]


def _spread(values: NDArray[Any], positions: NDArray[np.intp], length: int) -> NDArray[Any]:
    column = np.full(length, {"b": False, "O": ""}.get(values.dtype.kind, np.nan), values.dtype)
    column[positions] = values
    return column
