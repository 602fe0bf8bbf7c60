"""--cumulative, --hold, --holidays, --quantiles and --total."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import streamrnn
from streamrnn import Forecaster, backtest, run_frame

LINE = "forecast meter.csv --target kWh --time time --interval 1h --horizon 1-3"


@pytest.fixture
def meter(tmp_path):
    times = pd.date_range("2025-12-22", periods=80, freq="1h")
    frame = pd.DataFrame({"time": times, "kWh": np.random.default_rng(0).poisson(9, 80).cumsum() % 500})
    (frame := frame.drop([30, 31]).reset_index(drop=True)).to_csv(tmp_path / "meter.csv", index=False)
    return frame


def test_the_columns_are_the_librarys(command, meter):
    result = command(
        f"{LINE} --cumulative --hold --holidays 2025-12-25,2025-12-24 --quantiles 0.1,0.9 --total"
    )
    options = {"cumulative": True, "hold": True, "holidays": ["2025-12-24", "2025-12-25"]}
    model = Forecaster(1, [1, 2, 3], interval="1h", **options)
    expected = run_frame(model, meter, targets="kWh", time="time", quantiles=[0.1, 0.9], total=True)
    assert list(pd.read_csv(io.StringIO(result.out))) == list(expected)
    for name in expected.columns[1:]:
        assert_array_equal(result.numbers(name), expected[name])
    assert f"total is {model.total().mean[0]:.6g}, from " in result.err


def test_the_summary_of_a_meter_leaves_its_restarts_out(command, meter):
    table = backtest(
        Forecaster(1, [1, 2, 3], interval="1h", cumulative=True), meter, targets="kWh", time="time"
    )
    error = np.average(table["mae"], weights=table["count"])
    assert error < 9
    assert f"mean absolute error {error:.4g}, " in command(f"{LINE} --cumulative").err


@pytest.mark.parametrize("name", ["forecast", "watch"])
def test_a_checkpoint_keeps_the_options_and_the_dates_of_a_file(command, meter, name):
    Path("days.csv").write_text('\ufeffDay;Name\r\n"2025-12-25";Christmas\r\n\r\n2025-12-24;Eve\r\n', "utf-8")
    line = f"{name} meter.csv --target kWh --time time --interval 1h --checkpoint a.npz"
    assert command(f"{line} --cumulative --holidays days.csv").status == 0
    Path("days.csv").unlink()
    assert command(line).status == 0
    design = streamrnn.load("a.npz")._design
    assert design.metering.cumulative == (True,) and design.holidays.days == (20446, 20447)
    assert "--cumulative --holidays 2025-12-24,2025-12-25" in command("inspect a.npz").out
    assert "made with no --hold, but this run has --hold." in command(f"{line} --hold").err


def test_new_columns_come_only_while_they_are_asked_for(command, meter):
    plain = command(LINE).lines[0]
    assert command(f"{LINE} --checkpoint a.npz --quantiles 0.5").lines[0].startswith(f"{plain},kWh_q0.5_1,")
    assert command(f"{LINE} --checkpoint a.npz").lines[0] == plain
    assert command(f"{LINE} --checkpoint a.npz --total").lines[0].startswith(f"{plain},kWh_total,")


def test_totals_for_the_new_rows_alone_are_those_of_one_run(command, meter, monkeypatch):
    meter[:-2].to_csv("meter.csv", index=False)
    command(f"{LINE} --cumulative --checkpoint a.npz")
    meter.to_csv("meter.csv", index=False)
    model = Forecaster(1, [1, 2, 3], interval="1h", cumulative=True)
    model.run(meter["kWh"], times=meter["time"])
    expected, asked, total = model.total().upper[0], [], Forecaster.total
    monkeypatch.setattr(Forecaster, "total", lambda model: asked.append(model) or total(model))
    found = command(f"{LINE} --checkpoint a.npz --total").numbers("kWh_total_upper")
    assert (len(found), found[-1]) == (2, expected)
    assert len(asked) < 10


def test_a_held_target_takes_the_last_value_of_its_tick(command):
    rows = ["0,2000,1", "10,0,3", "20,,5", "600,,1", "610,7,1"]
    Path("heater.csv").write_text("\n".join(["t,W,u", *rows, ""]))
    line = "forecast heater.csv --target W --input u --time t --time-format s --interval 1min"
    assert command(f"{line} --hold").numbers("W").tolist() == [0, 7]
    assert command(line).numbers("W").tolist() == [1000, 7]


def test_a_stream_that_only_climbs_is_pointed_out_once(command):
    Path("in.csv").write_text("y\n" + "".join(f"{n}\n" for n in range(300)))
    assert command("forecast in.csv --target y").err.count("--cumulative") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--quantiles 10,90", "between 0 and 1"),
        ("--total --units 4", "--total is for the default model"),
        ("--total --wrap 360", "angles"),
        ("--cumulative --wrap 360", "cumulative"),
        ("--holidays DE-XX", "no region"),
    ],
)
def test_mistakes_change_no_file(command, meter, flags, message):
    pytest.importorskip("holidays")
    Path("out.csv").write_text("earlier\n")
    result = command(f"{LINE} --output out.csv --checkpoint a.npz {flags}")
    assert result.status and message in result.err
    assert Path("out.csv").read_text() == "earlier\n" and not Path("a.npz").exists()
