"""streamrnn backtest, and times that are months."""

import io
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamrnn import Elman, Forecaster, OnlineLearner, backtest

MONTHS = Path(__file__).parent / "exports" / "months.csv"


@pytest.fixture
def history(tmp_path):
    """Two sites, with absent rows."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2025-03-04", periods=400, freq="1h").repeat(2)
    y = (np.sin(np.arange(800) * np.pi / 24) + rng.normal(0, 0.1, 800)).round(3)
    frame = pd.DataFrame({"time": times, "site": ["a", "b,c"] * 400, "hall": "x", "y": y, "z": y[::-1]})
    (frame := frame[rng.random(800) < 0.9]).to_csv(tmp_path / "history.csv", index=False)
    return frame


@pytest.mark.parametrize("interval", [None, "1h"])
def test_the_table_is_the_librarys(command, history, interval):
    result = command(
        "backtest history.csv --target y --target z --time time --key site --key hall --horizon 1,6 "
        f"--warmup 30 --season 12 --units 4 {f'--interval {interval}' if interval else ''}"
    )
    model = Forecaster(2, [1, 6], interval=interval, learner=partial(OnlineLearner, cell=Elman(4)))
    columns = {"targets": ["y", "z"], "time": "time", "key": ["site", "hall"]}
    expected = backtest(model, history, warmup=30, season=12, **columns)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.out)), expected)
    own = expected[expected["target"] == "z"]
    assert f"z: mean absolute error {np.average(own['mae'], weights=own['count']):.4g}, " in result.err


def test_a_terminal_gets_aligned_columns_and_a_file_every_digit(command, history, monkeypatch):
    line = "backtest history.csv --target y --horizon 1,10 --units 4"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = command(line).lines
    assert len(shown) == 3 and len(set(map(len, shown))) == 1
    assert command(f"{line} --output table.csv").out == ""
    assert float(shown[2].split()[3]) == float(f"{pd.read_csv('table.csv').at[1, 'mae']:.3g}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("history.csv --checkpoint a.npz", "no --checkpoint"),
        ("mqtt://localhost/a", "no broker"),
        ("history.csv --hold --units 4", "--hold is for the default model"),
        ("history.csv --holidays 2025-13-01", "not a region"),
        ("history.csv --holidays absent.txt", "No such file"),
    ],
)
def test_mistakes_are_refused(command, history, flags, message):
    result = command(f"backtest --target y {flags}")
    assert result.status == 2 and message in result.err


def test_months_are_ticks_in_one_run_or_two(command):
    line = "forecast --target Litres --time Month --interval 1mo --units 4"
    whole = command(line, MONTHS)
    assert len(whole.texts("Month")) == 24
    assert "averaged" not in whole.err and "no row" not in whole.err
    Path("first.csv").write_text("".join(MONTHS.read_text().splitlines(True)[:15]))
    for source in ("first.csv", MONTHS):
        command(f"{line} --checkpoint a.npz --output out.csv", source)
    assert Path("out.csv").read_text().splitlines() == whole.lines
    assert "--interval 1mo" in command("inspect a.npz").out
    assert "--interval 1mo, 3mo or 1y" in command(line.replace("1mo", "1d"), MONTHS).err


@pytest.mark.parametrize(
    ("interval", "times"),
    [
        ("1mo", ["2023/11", "12/2023", "Feb 2024", "2024M03", "202404"]),
        ("ME", ["2023-11-30", "2023-12-31", "2024-02-29", "2024-03-31", "2024-04-30"]),
        ("1mo", ["2023-11-15", "2023-12-15", "2024-02-15", "2024-03-15", "2024-04-15"]),
        ("1mo", ["2023,11", "2023,12", "2024,2", "2024,March", "2024,04"]),
        ("3mo", ["2023-Q3", "2023Q4", "Q2 2024", "2024-07", "2024 q4"]),
        ("1y", ["1968", "1969", "1971", "1972", "1973"]),
        ("W-MON", ["2024-01-01", "2024-01-08", "2024-01-22", "2024-01-29", "2024-02-05"]),
    ],
)
def test_periods_in_their_usual_forms_with_one_absent(command, interval, times):
    names = ["t", "u"][: times[0].count(",") + 1]
    Path("in.csv").write_text(f"{','.join(names)},y\n" + "".join(f"{time},1\n" for time in times))
    result = command(
        f"forecast in.csv --target y --time {' --time '.join(names)} --interval {interval} --units 4"
    )
    assert len(result.lines) == 6 and "1 tick with no row" in result.err
