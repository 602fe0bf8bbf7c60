from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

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


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64(), pa.decimal128(7, 1)], ids=str)
def test_a_missing_code_is_found_in_any_type(command, kind):
    values = pa.array([Decimal(text) for text in ("20.5", "-999.9", "-77.7")]).cast("string").cast(kind)
    pq.write_table(pa.table({"y": values}), "in.parquet")
    result = command("forecast in.parquet --target y --units 4 --missing=-77.7")
    assert result.texts("y") == ["20.5", "-999.9", ""]
    assert "add --missing -999.9" in result.err


@pytest.mark.parametrize("unit", ["ms", "ns"])
@pytest.mark.parametrize("key_type", [pa.uuid(), pa.binary(16)], ids=str)
def test_durations_are_seconds_and_a_uuid_is_a_key(command, unit, key_type):
    times = pa.array([timedelta(seconds=1.5 * row) for row in range(3)], pa.duration(unit))
    keys = pa.array([UUID(int=7).bytes] * 3, key_type)
    pq.write_table(pa.table({"time": times, "sensor": keys, "y": times}), "in.parquet")
    line = "forecast in.parquet --target y --time time --key sensor --units 4 --interval 1.5s"
    assert "no row" not in command(f"{line} --output out.parquet").err
    written = pq.read_table("out.parquet")
    assert written["time"].combine_chunks() == times
    assert written["y"].to_pylist() == [0, 1.5, 3]
    assert written["sensor"].to_pylist() == [str(UUID(int=7))] * 3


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
