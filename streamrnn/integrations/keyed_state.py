"""One key's work in one batch of any stream processor: (state, rows) to (state, outputs)."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrnn import checkpoint
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.times import Times
from streamrnn.models.forecaster import Forecaster
from streamrnn.models.monitor import Monitor, Report
from streamrnn.models.monitor.monitor import check_has_incidents
from streamrnn.tables import results

LATEST_TIME = 253_402_300_800  # the year 10000. A model with a clock refuses to start there
MOST_JOURNAL_ROWS = 100  # running this many again costs about as much as storing a model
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
    incidents: bool = False
    """Whether a Monitor's incidents get columns."""


def advance(state: bytes, rows: Rows) -> tuple[bytes, Columns]:
    """Learn from the rows in order of time. A new key's state is `checkpoint.to_bytes(template)`.

    The outputs line up with `rows`. Their "status" is "ok", "invalid", or "late" for a row that is no newer
    than one already learned. Only "ok" rows are learned; the others' outputs are NaN, false or empty.
    """
    state, _, outputs = advance_with_journal(state, b"", rows, 0)
    return state, outputs


def advance_with_journal(
    state: bytes, journal: bytes, rows: Rows, most_rows: int = MOST_JOURNAL_ROWS
) -> tuple[bytes, bytes, Columns]:
    """As `advance`, but the state stays as it is while the rows since it fit in the journal.

    A journal is empty, or the latest time as a line of JSON, then `_table`'s rows as little-endian doubles.
    What has not changed is returned as the same object.
    """
    model, notes = checkpoint.from_bytes(state_at_start := state)
    time_line, _, body = journal.partition(b"\n")
    last_time = json.loads(time_line) if journal else notes.get("last_time")
    names = {"inputs": list(rows.inputs), "targets": list(rows.targets)}
    names |= {"known": list(rows.known)} if rows.known else {}
    if notes.get("columns", names) != names:
        raise ValueError(f"the saved models were trained on the columns {notes['columns']}, not {names}")
    if rows.incidents:
        check_has_incidents(model, "incidents")
    try:
        rows = _prepared(model, rows)
        table = _table(rows)
        earlier = np.frombuffer(body, "<f8").reshape(-1, table.shape[1])
        if len(earlier):
            _run(model, rows, earlier)
        order = _learning_order(rows, table, None if rows.clock else last_time)
        if "columns" not in notes and len(order) and rows.clock and model._has_time:  # It is the template.
            model._begin_stream(rows.clock.seconds[order[0]])
            state_at_start = checkpoint.to_bytes(model)
        n_late, found = _late_rows(model), _run(model, rows, table[order])
        is_learned = np.ones(len(order), bool)
        if _late_rows(model) > n_late:
            is_learned = _on_time(state_at_start, rows, earlier, table[order])
    except ValueError as error:
        raise ValueError(f"the columns {names} do not suit {model!r}: {error}") from error

    learned, length = order[is_learned], len(rows.times)
    outputs = {name: _spread(values[is_learned], learned, length) for name, values in found}
    outputs["status"] = np.where(rows.valid, "late", "invalid")
    outputs["status"][learned] = "ok"
    if not len(order):
        return state, journal, outputs
    last_time = rows.times[order[-1]].item()
    # A new key's model is stored at once, as the template may be another one after a restart.
    if "columns" in notes and len(earlier) + len(order) <= most_rows:
        return (
            state,
            f"{json.dumps(last_time)}\n".encode() + body + table[order].astype("<f8").tobytes(),
            outputs,
        )
    return checkpoint.to_bytes(model, {"columns": names, "last_time": last_time}), b"", outputs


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
    return Rows(rows.times, valid, ordered(rows.inputs, "x"), targets, known, clock, rows.incidents)


def _windows(column: NDArray[Any], steps: int) -> Floats:
    windows = np.full((len(column), steps), np.nan)
    for window, given in zip(windows, column, strict=True):
        if given is not None:
            window[: len(given)] = np.asarray(given[:steps], float)
    return windows


def _table(rows: Rows) -> Floats:
    """Each row's clock, if it has one, its known inputs, its inputs and its targets."""
    columns = [
        *(rows.clock or ()),
        *(rows.known or {}).values(),
        *rows.inputs.values(),
        *rows.targets.values(),
    ]
    return np.column_stack(columns).astype(float)


def _learning_order(rows: Rows, table: Floats, last_time: float | None) -> NDArray[np.intp]:
    """The positions of one row for each new time, oldest first."""
    new = np.flatnonzero(rows.valid if last_time is None else rows.valid & (rows.times > last_time))
    # Readings settle which row of a shared time is learned, so that a replayed batch makes the same choice.
    new = new[np.lexsort(table[new].T)]
    return new[np.unique(rows.times[new], return_index=True)[1]]


def _late_rows(model: Any) -> int:
    has_clock = getattr(model._design, "interval", 0)
    return int(model._layout.values(model._buffer).clock.late) if has_clock else 0


def _on_time(state: bytes, rows: Rows, earlier: Floats, table: Floats) -> NDArray[np.bool_]:
    """A model's clock only counts the rows that it turns away, so this gives it them one by one."""
    model, counts = checkpoint.from_bytes(state)[0], []
    for part in earlier, *table[:, None]:
        _run(model, rows, part)
        counts.append(_late_rows(model))
    return np.asarray(np.diff(counts) == 0)


def _run(model: Any, rows: Rows, table: Floats) -> results.Named:
    """`table` has the columns that `_table(rows)` has."""
    names = list(rows.targets)
    edges = [2 if rows.clock else 0, -len(names) - len(rows.inputs), -len(names)]
    clock, known, inputs, targets = np.hsplit(table, edges)
    if not isinstance(model, Forecaster | Monitor):
        return results.prediction_columns(model.run(inputs, targets), names)
    times = Times(clock[:, 0], clock[:, 1]) if rows.clock else None
    if isinstance(model, Monitor):
        report = model.run(targets, inputs, times=times)
        incidents = results.incident_columns(report, names) if rows.incidents else []
        return [*results.monitor_columns(report, names), *_event_columns(report, names), *incidents]
    steps = model._design.shown
    future = known.reshape(len(table), len(rows.known), max(steps)).swapaxes(1, 2) if rows.known else None
    forecast = model.run(targets, inputs, times=times, future=future)
    return results.forecast_columns(forecast, names, steps if model._design.has_horizon_axis else None)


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
