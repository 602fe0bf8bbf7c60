"""One model for each key of a Spark streaming DataFrame. Spark owns partitioning, state and recovery."""

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamrnn import checkpoint
from streamrnn.base.extras import require
from streamrnn.base.model import Model
from streamrnn.integrations.keyed_state import Rows, advance

require("pyspark", "'streamrnn[spark]'")

import pandas as pd  # noqa: E402
from pyspark.sql import Column, DataFrame, functions, types  # noqa: E402
from pyspark.sql.streaming import StatefulProcessor, StatefulProcessorHandle  # noqa: E402

__all__ = ["predict_stream"]

_OUTPUT_TYPES = {"f": types.DoubleType(), "b": types.BooleanType(), "U": types.StringType()}
_ALLOWED_TYPES = {
    "key": ("a string or an integer", (types.StringType, types.IntegralType)),
    "time": (
        "a timestamp, an integer or a double",
        (types.TimestampType, types.IntegralType, types.DoubleType),
    ),
    "reading": ("a number or a boolean", (types.NumericType, types.BooleanType)),
}


def predict_stream(
    stream: DataFrame,
    template: Model[Any],
    *,
    key: str,
    time: str,
    targets: str | Sequence[str],
    inputs: str | Sequence[str] = (),
) -> DataFrame:
    """Give each key a copy of `template`, and run it over that key's rows in order of time.

    Args:
        stream: A streaming DataFrame, in a session that uses the RocksDB state store.
        template: An OnlineLearner, AutoLearner or Forecaster, copied as it is now.
        key, time: The columns that say whose row it is, and when.
        targets: The columns to predict or to forecast.
        inputs: The columns to predict from, or a Forecaster's outside inputs.

    Returns:
        A row for each row of `stream`: the columns named here, the model's outputs, and `status`, which is
        "ok", "late" (no newer than a row already learned) or "invalid" (no key or no time).
    """
    if not isinstance(template, Model):
        raise TypeError(f"template must be an OnlineLearner, AutoLearner or Forecaster, not {template!r}")
    inputs, targets = ([names] if isinstance(names, str) else list(names) for names in (inputs, targets))
    if not targets:
        raise ValueError("targets must name at least one column")
    first_state = checkpoint.to_bytes(template)
    outputs = _output_types(first_state, inputs, targets)
    names = [key, time, *inputs, *targets, *outputs]
    if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise ValueError(f"the result would have two columns called {repeated[0]!r}: its columns are {names}")

    # On the way through pandas a timestamp loses its zone, and one null turns a column of integers into
    # floats. So keys travel as text, and times as numbers with their nulls marked apart.
    keys, times = _column(stream, key, "key"), _column(stream, time, "time")
    key_type, time_type = stream.schema[key].dataType, stream.schema[time].dataType
    is_timestamp = isinstance(time_type, types.TimestampType)
    ticks = functions.unix_micros(times) if is_timestamp else times
    has_time = functions.coalesce(functions.abs(ticks.cast("double")) < np.inf, functions.lit(False))
    rows = stream.select(
        keys.cast("string").alias("key"),
        functions.when(has_time, ticks).otherwise(0).alias("time"),
        has_time.alias("has_time"),
        *(
            _column(stream, name, "reading").cast("double").alias(f"reading_{index}")
            for index, name in enumerate([*inputs, *targets])
        ),
    )
    added = [types.StructField(f"output_{index}", kind) for index, kind in enumerate(outputs.values())]
    schema = types.StructType([*rows.schema, *added])
    learner = _KeyedLearner(stream.sparkSession.sparkContext.broadcast(first_state), inputs, targets)
    results = rows.groupBy("key").transformWithStateInPandas(learner, schema, "Append", "None")
    ticks = functions.when(results["has_time"], results["time"])
    times = functions.timestamp_micros(ticks) if is_timestamp else ticks.cast(time_type)
    return results.select(results["key"].cast(key_type), times, *results.columns[3:]).toDF(*names)


def _output_types(template: bytes, inputs: list[str], targets: list[str]) -> dict[str, types.DataType]:
    """From a run on no rows, which also refuses a template that does not suit the columns."""
    no_inputs, no_targets = (dict.fromkeys(names, np.empty(0)) for names in (inputs, targets))
    _, outputs = advance(template, Rows(np.empty(0), np.empty(0, bool), no_inputs, no_targets))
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
    def __init__(self, template: Any, inputs: list[str], targets: list[str]) -> None:
        self._template, self._inputs, self._targets = template, inputs, targets

    def __getstate__(self) -> dict[str, Any]:
        # Spark first unpickles a processor on the driver, in a process that cannot load a broadcast. So the
        # template's stays pickled until rows come. It cannot go inline, as Spark broadcasts anything of 1 MB.
        return {**vars(self), "_template": pickle.dumps(self._template)}

    def init(self, handle: StatefulProcessorHandle) -> None:
        schema = types.StructType([types.StructField("checkpoint", types.BinaryType())])
        self._state = handle.getValueState("model", schema)

    def handleInputRows(
        self, key: Any, rows: Iterator[pd.DataFrame], timerValues: Any
    ) -> Iterator[pd.DataFrame]:
        frame = pd.concat(rows, ignore_index=True)  # neither the chunks nor their rows come in any order
        readings = iter(frame.iloc[:, 3:].to_numpy(np.float64).T)
        inputs, targets = (
            {name: next(readings) for name in names} for names in (self._inputs, self._targets)
        )
        valid = (frame["has_time"] & frame["key"].notna()).to_numpy()
        saved = self._state.get()
        before = pickle.loads(self._template).value if saved is None else bytes(saved[0])
        after, outputs = advance(before, Rows(frame["time"].to_numpy(), valid, inputs, targets))
        if after is not before:
            self._state.update((after,))
        added = pd.DataFrame({f"output_{index}": column for index, column in enumerate(outputs.values())})
        # pandas 3 keeps joined text in Arrow chunks, which PySpark cannot send back.
        yield pd.concat([frame, added], axis="columns").astype({"key": object})
