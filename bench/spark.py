"""Rows per second on Spark, in local mode, beside those of a Fleet on the same rows and cores.

Spark's time is that of its batches after the first, which starts the workers. It includes reading and writing
Parquet. Two batch sizes separate the cost of a row from the cost of a key in a batch. Eleven batches
of 10 rows are one round of a key's journal, so their mean includes one saving of each model.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession
from reporting import print_setup, print_table

from streamrnn import Fleet, Forecaster, Monitor, OnlineLearner
from streamrnn.checkpoint import to_bytes
from streamrnn.integrations.spark import predict_stream

ROCKSDB = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
SENSORS, PERIODS = 1_000_000, (60, 600)
NEEDS = [
    *([f"Spark: cores, at T = {period}", "N (r + k / T)"] for period in PERIODS),
    ["Spark: state, GB", "N S"],
    *([f"Spark: GB written a second before compression, at T = {period}", "N S / T"] for period in PERIODS),
    ["`Fleet`: cores", "N f"],
    ["`Fleet`: memory, GB", "N M"],
]


def simulated_batches(keys: int, rows_per_key: int, count: int) -> list[pd.DataFrame]:
    ticks, sensors = np.divmod(np.arange(count * rows_per_key * keys), keys)
    values = np.sin(ticks / 10 + sensors) + np.random.default_rng(0).normal(0, 0.1, len(ticks))
    table = pd.DataFrame({"sensor": sensors, "tick": ticks, "value": values})
    return [batch for _, batch in table.groupby(ticks // rows_per_key)]


def fleet_seconds(template: Forecaster | Monitor, batches: list[pd.DataFrame], cores: int) -> float:
    fleet, seconds = Fleet(template, threads=cores), []
    for batch in batches:
        start = time.perf_counter()
        fleet.run(batch["sensor"], batch["value"])
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))


def spark_seconds(spark: SparkSession, template: Forecaster | Monitor, batches: list[pd.DataFrame]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "in")).mkdir()
        for number, batch in enumerate(batches):
            batch.to_parquet(path := source / f"{number}.parquet", index=False)
            os.utime(path, (1e9 + number, 1e9 + number))  # Spark takes files in order of age
        reader = spark.readStream.schema("sensor long, tick long, value double")
        rows = reader.option("maxFilesPerTrigger", 1).parquet(str(source))
        results = predict_stream(rows, template, key="sensor", time="tick", targets="value")
        writer = results.writeStream.trigger(availableNow=True)
        query = writer.start(f"{folder}/out", checkpointLocation=f"{folder}/checkpoint")
        query.awaitTermination()
        if spark.read.parquet(f"{folder}/out").where("status = 'ok'").count() != sum(map(len, batches)):
            raise RuntimeError("Spark did not learn every row")
        milliseconds = [each.batchDuration for each in query.recentProgress[1 : len(batches)]]
        return float(np.mean(milliseconds)) / 1000


def local_session(cores: int) -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": cores,
        "spark.sql.streaming.stateStore.providerClass": ROCKSDB,
    }
    return SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()


def needs(memory: int, state: int, fleet_us: float, row_us: float, key_ms: float) -> list[object]:
    """For a million sensors at 1 Hz, from one template's costs."""
    cores = [SENSORS * (row_us / 1e6 + key_ms / 1e3 / period) for period in PERIODS]
    stored = SENSORS * state / 1e9
    written = [stored / period for period in PERIODS]
    return [*cores, stored, *written, SENSORS * fleet_us / 1e6, SENSORS * memory / 1e9]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs=2, default=[10, 600], help="for each key in a batch")
    parser.add_argument("--batches", type=int, nargs=2, default=[11, 2], help="how many of each are timed")
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()

    cases = [
        simulated_batches(args.keys, rows, n + 1) for rows, n in zip(args.rows, args.batches, strict=True)
    ]
    templates = {
        "Forecaster()": Forecaster(),
        "Forecaster(learner=OnlineLearner)": Forecaster(learner=OnlineLearner),
        "Monitor()": Monitor(),
    }
    # Before there is a JVM to compete.
    on_fleet = [
        [fleet_seconds(each, batches, args.cores) for batches in cases] for each in templates.values()
    ]
    with local_session(args.cores) as spark:
        on_spark = [[spark_seconds(spark, each, batches) for batches in cases] for each in templates.values()]

    speeds, costs, share = [], [], args.cores / args.keys
    for (name, template), fleet, spark in zip(templates.items(), on_fleet, on_spark, strict=True):
        for rows, *seconds in zip(args.rows, spark, fleet, strict=True):
            speeds.append([f"`{name}`", rows, *(rows * args.keys / each for each in seconds)])
        per_row, per_key = np.polyfit(args.rows, np.array(spark) * share, 1)
        sizes = template._layout.nbytes, len(to_bytes(template))
        costs.append(
            [f"`{name}`", *sizes, 1e6 * fleet[0] * share / args.rows[0], 1e6 * per_row, 1e3 * per_key]
        )
    print_setup("pyspark")
    columns = ["Template", "Rows for each key in a batch", "Spark", "`Fleet`"]
    print_table(f"Rows per second, with {args.keys:,} keys", columns, speeds)
    print_table("Costs on one core", ["Template", "M, bytes", "S, bytes", "f, µs", "r, µs", "k, ms"], costs)
    figures = zip(*(needs(*row[1:]) for row in costs), strict=True)
    rows = [[*need, *each] for need, each in zip(NEEDS, figures, strict=True)]
    print_table("A million sensors at 1 Hz", ["Need", "Formula", *(row[0] for row in costs)], rows)


if __name__ == "__main__":
    main()
