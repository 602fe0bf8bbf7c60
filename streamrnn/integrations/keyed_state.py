"""One key's work in one batch of any stream processor: (state, rows) to (state, outputs)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrnn import checkpoint
from streamrnn.base.arguments import Floats
from streamrnn.forecaster import Forecaster

Columns = dict[str, NDArray[Any]]


class Rows(NamedTuple):
    """A key's rows, in any order."""

    times: NDArray[Any]
    valid: NDArray[np.bool_]
    """False where a row has no place in the stream, for want of a time or a key."""
    inputs: Columns
    targets: Columns


def advance(state: bytes, rows: Rows) -> tuple[bytes, Columns]:
    """Learn from the rows in order of time. A new key's state is `checkpoint.to_bytes(template)`.

    The outputs line up with `rows`. Their "status" is "ok", "invalid", or "late" for a row that is no newer
    than one already learned. Only "ok" rows reach the model; the others' outputs are NaN or false.
    """
    model, notes = checkpoint.from_bytes(state)
    names = {"inputs": list(rows.inputs), "targets": list(rows.targets)}
    if notes.get("columns", names) != names:
        raise ValueError(f"the saved models were trained on the columns {notes['columns']}, not {names}")

    readings = np.column_stack([*rows.inputs.values(), *rows.targets.values()])
    learned = _learning_order(rows, readings, notes.get("last_time"))
    inputs, targets = np.hsplit(readings[learned], [len(rows.inputs)])
    run = _forecast if isinstance(model, Forecaster) else _predict
    try:
        results = run(model, inputs, targets, names["targets"])
    except ValueError as error:
        raise ValueError(f"the columns {names} do not suit {model!r}: {error}") from error

    outputs = {name: _spread(values, learned, len(readings)) for name, values in results.items()}
    outputs["status"] = np.where(rows.valid, "late", "invalid")
    outputs["status"][learned] = "ok"
    if len(learned):
        state = checkpoint.to_bytes(model, {"columns": names, "last_time": rows.times[learned[-1]].item()})
    return state, outputs


def _learning_order(rows: Rows, readings: Floats, last_time: float | None) -> NDArray[np.intp]:
    """The positions of one row for each new time, oldest first."""
    new = np.flatnonzero(rows.valid if last_time is None else rows.valid & (rows.times > last_time))
    # Readings settle which row of a shared time is learned, so that a replayed batch makes the same choice.
    new = new[np.lexsort(readings[new].T)]
    return new[np.unique(rows.times[new], return_index=True)[1]]


def _predict(model: Any, inputs: Floats, targets: Floats, names: list[str]) -> Columns:
    predicted = model.run(inputs, targets).T
    if len(predicted) > len(names):  # the one target is a class index
        return {f"{names[0]}_predicted_{index}": column for index, column in enumerate(predicted)}
    return {f"{name}_predicted": column for name, column in zip(names, predicted, strict=True)}


def _forecast(model: Any, inputs: Floats, targets: Floats, names: list[str]) -> Columns:
    forecast, design = model.run(targets, inputs), model._design
    suffixes = [f"_{steps}" if design.has_horizon_axis else "" for steps in design.horizons[: design.n_shown]]
    bands = {"forecast": forecast.mean, "lower": forecast.lower, "upper": forecast.upper}
    columns = {
        f"{name}_{kind}{suffix}": band.reshape(-1, len(suffixes), len(names))[:, horizon, channel]
        for channel, name in enumerate(names)
        for horizon, suffix in enumerate(suffixes)
        for kind, band in bands.items()
    }
    return {**columns, "score": forecast.score, "alarm": forecast.alarm}


def _spread(values: NDArray[Any], positions: NDArray[np.intp], length: int) -> NDArray[Any]:
    column = np.full(length, False if values.dtype == bool else np.nan)
    column[positions] = values
    return column
