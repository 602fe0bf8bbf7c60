from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from streamrnn.cli import parquet

FLAGS = "--target y --input u --time time --key sensor --units 4 --interval 1min"


@pytest.fixture
def table(log, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 64)
    times = [datetime(2025, 3, 4, tzinfo=UTC) + timedelta(minutes=row) for row in range(600)]
    keys = [len(key) for key in log.keys]
    columns = {
        "time": times,
        "sensor": keys,
        "u": list(map(str, log.u)),
        "y": pa.array(log.y, from_pandas=True),
    }
    return pa.table(columns | {"unused": [[1]] * 600})


def test_a_long_file_gives_what_its_csv_gives_and_keeps_its_types(command, table):
    pq.write_table(table, "in.parquet")
    table.drop_columns("unused").to_pandas().to_csv("in.csv", index=False)
    expected = command(f"forecast in.csv {FLAGS}")
    assert command(f"forecast in.parquet {FLAGS} --output out.parquet").status == 0
    written = pq.read_table("out.parquet")
    assert written.column_names == expected.lines[0].split(",")
    assert written.select(["time", "sensor", "y"]) == table.select(["time", "sensor", "y"])
    assert_array_equal(written["y_upper"].to_numpy(), expected.numbers("y_upper"))
    assert written["y_upper"].null_count == np.isnan(expected.numbers("y_upper")).sum() > 0


def test_a_resumed_run_adds_to_its_parquet(command, table):
    for end in (250, 250, 600):
        pq.write_table(table[:end], "in.parquet")
        command(f"forecast in.parquet {FLAGS} --output out.parquet --checkpoint model.npz")
    command(f"forecast in.parquet {FLAGS} --output whole.parquet")
    assert pq.read_table("out.parquet") == pq.read_table("whole.parquet")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("in.parquet --target z", "no column 'z'"),
        ("in.parquet --target unused", "'unused' holds list"),
        ("in.parquet --target time", "row 1: "),
        ("cut.parquet --target y", "cut.parquet cannot be read as Parquet"),
    ],
)
def test_a_mistake_leaves_no_file(command, table, line, message):
    pq.write_table(table, "in.parquet")
    Path("cut.parquet").write_bytes(Path("in.parquet").read_bytes()[:-20])
    assert message in command(f"forecast {line} --output out.parquet").err
    assert not list(Path().glob("out*"))
