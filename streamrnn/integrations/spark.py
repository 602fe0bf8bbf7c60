"""One model for each key of a Spark streaming DataFrame. Spark owns partitioning, state and recovery."""

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamrnn import checkpoint
from streamrnn.integrations.keyed_state import Rows, advance, advance_with_journal
from streamrnn.models.base.extras import require
from streamrnn.models.base.model import Model
from streamrnn.models.base.times import Times

require("pyspark", "'streamrnn[spark]'")

import pandas as pd  # noqa: E402
from pyspark.sql import Column, DataFrame, functions, types  # noqa: E402
from pyspark.sql.streaming import StatefulProcessor, StatefulProcessorHandle  # noqa: E402

__all__ = ["predict_stream"]

_OUTPUT_TYPES = {
    "f": types.DoubleType(),
    "b": types.BooleanType(),
    "U": types.StringType(),
    "O": types.StringType(),
}
_ALLOWED_TYPES = {
    "key": ("a string or an integer", (types.StringType, types.IntegralType)),
    "time": (
        "a timestamp, an integer or a double",
        (types.TimestampType, types.IntegralType, types.DoubleType),
    ),
    "reading": ("a number or a boolean", (types.NumericType, types.BooleanType)),
    "known input": ("an array of the values to come", (types.ArrayType,)),
}
_WATERMARK = "spark.watermarkDelayMs"  # the mark that `withWatermark` leaves in its column's metadata


_N_LEADING = 4  # columns before the readings: key, time, has_time and zone


class _Names(NamedTuple):
    inputs: list[str]
    targets: list[str]
    known: list[str]


def predict_stream(
    stream: DataFrame,
    template: Model[Any],
    *,
    key: str,
    time: str,
    targets: str | Sequence[str],
    inputs: str | Sequence[str] = (),
    known: str | Sequence[str] = (),
    incidents: bool = False,
) -> DataFrame:
    """Give each key a copy of `template`, and run it over that key's rows in order of time.

    Args:
        stream: A streaming DataFrame, in a session that uses the RocksDB state store.
        template: An OnlineLearner, AutoLearner, Forecaster or Monitor, copied as it is now.
        key, time: The columns that say whose row it is, and when.
        targets: The columns to predict, forecast or watch.
        inputs: The columns to predict from, or the outside inputs of a Forecaster or Monitor.
        known: A Forecaster's known inputs. Each is an array with its values for the ticks after the row.
        incidents: For a Monitor, whether the incidents that open and close get columns.

    Returns:
        A row for each row of `stream`: the columns named here, the model's outputs, and `status`, which is
        "ok", "late" (no newer than a row already learned) or "invalid" (no key or no time).
    """
    if not isinstance(template, Model):
        raise TypeError(f"template must be a learner, a Forecaster or a Monitor, not {template!r}")
    if template._design.keeps_all_history():
        raise ValueError("a key's stream never ends, so its model cannot keep all history: use BPTT(h)")
    columns = _Names(*([it] if isinstance(it, str) else list(it) for it in (inputs, targets, known)))
    if not columns.targets:
        raise ValueError("targets must name at least one column")
    first_state = checkpoint.to_bytes(template)
    outputs = _output_types(first_state, columns, incidents)
    names = [key, time, *columns.inputs, *columns.targets, *columns.known, *outputs]
    if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise ValueError(f"the result would have two columns called {repeated[0]!r}: its columns are {names}")

    # On the way through pandas a timestamp loses its zone, and one null turns a column of integers into
    # floats. So keys travel as text, and times as numbers with their nulls marked apart.
    keys, times = _column(stream, key, "key"), _column(stream, time, "time")
    key_type, time_type = stream.schema[key].dataType, stream.schema[time].dataType
    is_timestamp = isinstance(time_type, types.TimestampType)
    ticks = functions.unix_micros(times) if is_timestamp else times
    has_time = functions.coalesce(functions.abs(ticks.cast("double")) < np.inf, functions.lit(False))
    local = functions.from_utc_timestamp(times, functions.current_timezone()) if is_timestamp else None
    zone = functions.lit(0) if local is None else functions.unix_micros(local) - ticks
    readings = [_column(stream, name, "reading").cast("double") for name in columns.inputs + columns.targets]
    readings += [_column(stream, name, "known input").cast("array<double>") for name in columns.known]
    rows = stream.select(
        keys.cast("string").alias("key"),
        functions.when(has_time, ticks).otherwise(0).alias("time"),
        has_time.alias("has_time"),
        functions.when(has_time, zone).otherwise(0).alias("zone"),
        *(reading.alias(f"reading_{index}") for index, reading in enumerate(readings)),
    )
    added = [types.StructField(f"output_{index}", kind) for index, kind in enumerate(outputs.values())]
    schema = types.StructType([*rows.schema, *added])
    template_bytes = stream.sparkSession.sparkContext.broadcast(first_state)
    learner = _KeyedLearner(template_bytes, columns, list(outputs), 1e6 if is_timestamp else 1.0)
    results = rows.groupBy("key").transformWithStateInPandas(learner, schema, "Append", "None")
    ticks = functions.when(results["has_time"], results["time"])
    times = functions.timestamp_micros(ticks) if is_timestamp else ticks.cast(time_type)
    # The watermark itself passes through, but later steps look for its column by this mark.
    marks = {name: mark for name, mark in stream.schema[time].metadata.items() if name == _WATERMARK}
    first = results["key"].cast(key_type), times.alias("time", metadata=marks)
    return results.select(*first, *results.columns[_N_LEADING:]).toDF(*names)


def _output_types(template: bytes, names: _Names, incidents: bool) -> dict[str, types.DataType]:
    """From a run on no rows, which also refuses a template that does not suit the columns."""
    no_inputs, no_targets, no_known = (dict.fromkeys(each, np.empty(0)) for each in names)
    no_rows = Rows(np.empty(0), np.empty(0, bool), no_inputs, no_targets, no_known, incidents=incidents)
    _, outputs = advance(template, no_rows)
    return {name: _OUTPUT_TYPES[column.dtype.kind] for name, column in outputs.items()}


def _column(stream: DataFrame, name: str, role: str) -> Column:
    if name not in stream.columns:
        raise ValueError(f"there is no column called {name!r}; the columns are {', '.join(stream.columns)}")
    description, allowed = _ALLOWED_TYPES[role]
    if not isinstance(kind := stream.schema[name].dataType, allowed):
        raise TypeError(
            f"a {role} must be {description}, and {name!r} is {kind.simpleString()}: cast it first"
        )
    return stream["`" + name.replace("`", "``") + "`"]  # unquoted, a dot would mean a nested field


class _KeyedLearner(StatefulProcessor):  # type: ignore[misc]
    def __init__(self, template: Any, names: _Names, outputs: list[str], per_second: float) -> None:
        self._template, self._names, self._outputs, self._per_second = template, names, outputs, per_second

    def __getstate__(self) -> dict[str, Any]:
        # Spark first unpickles a processor on the driver, in a process that cannot load a broadcast. So the
        # template's stays pickled until rows come. It cannot go inline, as Spark broadcasts anything of 1 MB.
        return {**vars(self), "_template": pickle.dumps(self._template)}

    def init(self, handle: StatefulProcessorHandle) -> None:
        schema = types.StructType([types.StructField("checkpoint", types.BinaryType())])
        self._state = handle.getValueState("model", schema)
        self._journal = handle.getValueState("journal", schema)

    def handleInputRows(
        self, key: Any, rows: Iterator[pd.DataFrame], timerValues: Any
    ) -> Iterator[pd.DataFrame]:
        # Each call of pandas costs as much as many ticks, so the work is done on NumPy's columns.
        frames = list(rows)  # neither these chunks nor their rows come in any order
        columns = {name: np.concatenate([frame[name].to_numpy() for frame in frames]) for name in frames[0]}
        _, times, has_time, zones, *rest = columns.values()
        readings = iter(rest)
        inputs, targets, known = ({name: next(readings) for name in names} for names in self._names)
        valid, clock = has_time & (key[0] is not None), Times(times / self._per_second, zones / 1e6)
        saved = self._state.get()
        state = pickle.loads(self._template).value if saved is None else bytes(saved[0])
        journal = b"" if saved is None else bytes((self._journal.get() or (b"",))[0])
        batch = Rows(times, valid, inputs, targets, known, clock, incidents="incident" in self._outputs)
        new_state, new_journal, outputs = advance_with_journal(state, journal, batch)
        if new_state is not state:
            self._state.update((new_state,))
        if new_state is not state or new_journal is not journal:
            self._journal.update((new_journal,))
        if outputs.keys() != set(self._outputs):
            raise ValueError(f"the saved models give the columns {list(outputs)}, not {self._outputs}")
        yield pd.DataFrame(columns | {f"output_{i}": outputs[name] for i, name in enumerate(self._outputs)})
