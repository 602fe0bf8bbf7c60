"""Real PySpark on loopback, with a file source and a file sink."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from services import need, wait_for

from streamrnn import BPTT, AutoLearner, Elman, Fleet, Forecaster, Monitor, OnlineLearner
from streamrnn.checkpoint import to_bytes

ROOT = Path(__file__).parents[2]
MASTER = os.environ.get("STREAMRNN_SPARK_MASTER", "local[2]")
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "Europe/Berlin",  # its clocks go back during the example's rows
    "spark.sql.execution.arrow.maxRecordsPerBatch": "16",  # so that a key's rows come in several chunks
    "spark.sql.streaming.stateStore.providerClass": (
        "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
    ),
}

# The query stalls in its third batch, downstream of the models, so that the kill finds that batch half done.
QUERY = """
import sys, threading
from pathlib import Path
from pyspark.sql import SparkSession, functions
from streamrnn import AutoLearner
from streamrnn.integrations.spark import predict_stream

folder, stall_at = Path(sys.argv[1]), int(sys.argv[2])
spark = SparkSession.builder.getOrCreate()

@functions.udf("boolean")
def gate(time):
    if time == stall_at:
        (folder / "stalled").write_text("stalled")
        threading.Event().wait(20)
    return True

reader = spark.readStream.schema("id long, t long, x double, y double").option("maxFilesPerTrigger", 1)
rows = reader.json(str(folder / "in"))
results = predict_stream(rows, AutoLearner(1), key="id", time="t", inputs="x", targets="y")
writer = results.withColumn("gate", gate("t")).writeStream.trigger(availableNow=True)
writer.start(str(folder / "out"), checkpointLocation=str(folder / "checkpoint")).awaitTermination()
"""


@pytest.fixture(scope="module", autouse=True)
def environment():
    need(shutil.which("java"), "Java")
    pytest.importorskip("pyspark")  # which `.ci/run` makes sure of, on the Python that it has builds for
    options = " ".join(f"--conf {name}={value}" for name, value in SETTINGS.items())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYSPARK_SUBMIT_ARGS", f"--master {MASTER} {options} pyspark-shell")
        yield


@pytest.fixture(scope="module")
def spark(environment):
    from pyspark.sql import SparkSession

    with SparkSession.builder.getOrCreate() as session:
        yield session


def write_batch(folder, number, rows):
    folder.mkdir(exist_ok=True)
    path = folder / f"{number}.json"
    shuffled = [rows[index] for index in np.random.default_rng(number).permutation(len(rows))]
    path.write_text("".join(json.dumps(row) + "\n" for row in shuffled))
    os.utime(path, (1e9 + number, 1e9 + number))  # Spark takes files in order of age


def read_sink(folder):
    """The rows of the files that the sink has committed, as Spark itself would read them."""
    import pandas as pd
    import pyarrow.parquet

    logs = sorted((folder / "_spark_metadata").glob("[0-9]*"))
    entries = [json.loads(line) for log in logs for line in log.read_text().splitlines()[1:]]
    tables = [pyarrow.parquet.read_table(folder / Path(entry["path"]).name) for entry in entries]
    return pyarrow.concat_tables(tables).to_pandas(types_mapper={pyarrow.int64(): pd.Int64Dtype()}.get)


def test_a_killed_query_goes_on_and_equals_a_fleet(tmp_path):
    # Keys and times that a float could not tell apart.
    keys, start, rng = [2**60 + index for index in range(5)], 2**60, np.random.default_rng(0)
    rows = [
        {"id": key, "t": start + tick, "x": rng.normal(), "y": rng.normal() if tick % 7 else None}
        for tick in range(160)
        for key in keys
    ]
    late, no_key, no_time = rows[3] | {"x": 9.0}, rows[3] | {"id": None}, rows[3] | {"t": None}
    for number in range(4):
        strays = [late, no_key, no_time] if number == 3 else []
        write_batch(tmp_path / "in", number, rows[200 * number : 200 * (number + 1)] + strays)
    expected = Fleet(AutoLearner(1)).run(*([row[name] for row in rows] for name in ("id", "x", "y")))

    command = [sys.executable, "-c", QUERY, tmp_path]
    with subprocess.Popen([*command, str(start + 100)], start_new_session=True) as query:
        try:
            wait_for(lambda: (tmp_path / "stalled").exists() or query.poll() is not None, seconds=300)
        finally:
            assert query.poll() is None, "the query ended before it could be killed"
            os.killpg(query.pid, signal.SIGKILL)  # the driver and its JVM
    assert len(read_sink(tmp_path / "out")) == 400
    subprocess.run([*command, "-1"], check=True, timeout=300)

    results = read_sink(tmp_path / "out")
    learned = results[results.status == "ok"].sort_values(["t", "id"])
    assert list(zip(learned.id, learned.t, strict=True)) == [(row["id"], row["t"]) for row in rows]
    np.testing.assert_array_equal(learned.y_predicted, expected[:, 0])
    flagged = results[results.status != "ok"].sort_values(["status", "id"])
    assert list(flagged.status) == ["invalid", "invalid", "late"]
    assert (list(flagged.t.isna()), list(flagged.id.isna())) == ([True, False, False], [False, True, False])
    assert flagged.x.iloc[-1] == 9 and flagged.y_predicted.isna().all()


def test_the_example_in_the_docs(spark, tmp_path):
    from pyspark.sql import functions

    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/spark.md").read_text(), re.DOTALL)
    for folder in "readings", "forecasts", "checkpoint":  # a cluster's processes share no working directory
        example = example.replace(f'"{folder}"', repr(str(tmp_path / folder)))
    times = np.datetime64("2025-10-25T22:00:00") + np.arange(300) * np.timedelta64(1, "m")
    flows = np.sin(np.arange(600) / 9) + np.random.default_rng(0).normal(0, 0.05, 600)
    sensors = ["a", "b"] * 300
    rows = [
        {"sensor": sensor, "time": f"{time}Z", "flow": flow}
        for sensor, time, flow in zip(sensors, times.repeat(2), flows, strict=True)
    ]
    for number in range(2):
        write_batch(tmp_path / "readings", number, rows[300 * number : 300 * (number + 1)])
        exec(example, {})

    results = spark.read.parquet(str(tmp_path / "forecasts")).orderBy("time", "sensor")
    results = results.withColumn("time", functions.unix_seconds("time")).toPandas()
    outputs = ["flow_forecast", "flow_lower", "flow_upper", "score", "alarm"]
    assert list(results) == ["sensor", "time", "flow", *outputs, "status"]
    assert set(results.status) == {"ok"}
    np.testing.assert_array_equal(results.time, times.repeat(2).astype(np.int64))
    for name, expected in zip(outputs, Fleet(Forecaster(horizon=5)).run(sensors, flows), strict=True):
        np.testing.assert_array_equal(results[name], expected.ravel())


def test_awkward_names_and_types_and_a_large_template(spark, tmp_path):
    from streamrnn.integrations.spark import predict_stream

    template = OnlineLearner(1, cell=Elman(64))
    assert len(to_bytes(template)) > 2**20  # past which Spark ships a function in another way
    rows = [{"time": 3, "t.s": tick / 2, "key": tick % 2 == 0, "a.b c": tick % 5} for tick in range(20)]
    write_batch(tmp_path / "in", 0, [*rows, rows[0] | {"t.s": float("nan")}])
    schema = "time short, `t.s` double, key boolean, `a.b c` int"
    stream = spark.readStream.schema(schema).json(str(tmp_path / "in"))
    results = predict_stream(stream, template, key="time", time="t.s", inputs="key", targets=["a.b c"])
    assert results.dtypes[:2] == [("time", "smallint"), ("t.s", "double")]
    run_to_the_end(spark, results, tmp_path)

    results = read_sink(tmp_path / "out").sort_values("t.s")
    assert list(results.status) == ["ok"] * 20 + ["invalid"]
    expected = template.run([row["key"] for row in rows], [row["a.b c"] for row in rows])
    np.testing.assert_array_equal(results["a.b c_predicted"][:20], expected[:, 0])


def run_to_the_end(spark, results, folder):
    writer = results.writeStream.trigger(availableNow=True)
    writer.start(str(folder / "out"), checkpointLocation=str(folder / "checkpoint")).awaitTermination()
    return spark.read.parquet(str(folder / "out"))


def test_a_path_with_known_inputs_follows_the_sessions_clock(spark, tmp_path):
    import pandas as pd

    from streamrnn.integrations.spark import predict_stream

    times = pd.date_range("2025-10-20", periods=240, freq="h", tz="Europe/Berlin").delete([50, 51])
    rng, template = np.random.default_rng(0), Forecaster(horizon=range(1, 4), n_known=1, interval="1h")
    values, plans = times.hour + rng.normal(size=238), rng.normal(size=(238, 3))
    rows = [
        {"k": "a", "t": time.isoformat(), "v": value, "plan": plan}
        for time, value, plan in zip(times, values, plans.tolist(), strict=True)
    ]
    rows[5]["plan"], rows[6]["plan"][1], plans[5], plans[6, 1] = None, None, np.nan, np.nan
    write_batch(tmp_path / "in", 0, rows)
    stream = spark.readStream.schema("k string, t timestamp, v double, plan array<double>")
    options = {"key": "k", "time": "t", "targets": "v", "known": "plan"}
    results = predict_stream(stream.json(str(tmp_path / "in")), template, **options)
    found = run_to_the_end(spark, results, tmp_path).orderBy("t").collect()
    expected = template.run(values, times=times, future=plans[..., None])
    np.testing.assert_array_equal([row.v_forecast_3 for row in found], expected.mean[:, 2, 0])
    assert [row.plan for row in found] == [row["plan"] for row in rows]


def test_a_monitors_events_can_be_counted_in_windows_of_the_inputs_watermark(spark, tmp_path):
    from pyspark.sql import functions

    from streamrnn.integrations.spark import predict_stream

    values = np.sin(np.arange(600) / 9) + np.random.default_rng(0).normal(0, 0.05, 600)
    values[450] = 9
    times = np.datetime64("2025-01-01T00:00:00") + np.arange(600) * np.timedelta64(1, "m")
    rows = [{"k": 1, "t": f"{time}Z", "v": value} for time, value in zip(times, values, strict=True)]
    write_batch(tmp_path / "in", 0, rows[:300])
    write_batch(tmp_path / "in", 1, [*rows[300:], rows[0], rows[0] | {"t": None}])
    reader = spark.readStream.schema("k int, t timestamp, v double").option("maxFilesPerTrigger", 1)
    stream = reader.json(str(tmp_path / "in")).withWatermark("t", "10 minutes")
    results = predict_stream(stream, Monitor(interval="1min"), key="k", time="t", targets="v")
    spikes = functions.count_if(results.v_event == "spike").alias("spikes")
    hours = results.where("status = 'ok'").groupBy(functions.window("t", "1 hour")).agg(spikes)
    found = run_to_the_end(spark, hours, tmp_path).orderBy("window").collect()
    assert [row.spikes for row in found] == [0] * 7 + [1, 0]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"key": "sensr"}, ValueError, "no column called 'sensr'; the columns are sensor, t, x"),
        ({"key": "z"}, TypeError, "key must be a string or an integer, and 'z' is double"),
        ({"time": "note"}, TypeError, "time must be a timestamp"),
        ({"inputs": "note"}, TypeError, "'note' is string: cast it"),
        ({"inputs": ["x", "z"]}, ValueError, "do not suit AutoLearner"),
        ({"inputs": "y"}, ValueError, "two columns called 'y'"),
        ({"targets": []}, ValueError, "at least one column"),
        ({"template": OnlineLearner(1, algorithm=BPTT(None))}, ValueError, "cannot keep all history"),
        ({"known": "z"}, ValueError, "known must name 0 columns"),
        ({"template": AutoLearner}, TypeError, "template must be"),
    ],
)
def test_mistakes_are_named_before_the_query_starts(spark, tmp_path, change, error, message):
    from streamrnn.integrations.spark import predict_stream

    schema = "sensor string, t long, x double, y double, z double, note string"
    arguments = {"template": AutoLearner(1), "key": "sensor", "time": "t", "inputs": "x", "targets": "y"}
    with pytest.raises(error, match=message):
        predict_stream(spark.readStream.schema(schema).json(str(tmp_path)), **arguments | change)
