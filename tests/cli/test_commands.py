import csv
import os
import re
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamrnn
from streamrnn.cli import simulated
from streamrnn.cli.reader import lines

RAW = Path(__file__).resolve().parents[3] / "shared" / "data" / "raw"
FORECAST = "forecast log.csv --target y"


def reported_errors(result):
    return [float(text) for text in re.search(r"RMS error (\S+), against (\S+)", result.err).groups()]


def expected_errors(reading, predicted, keys, lead, age):
    """The slow way: the model's error and that of the latest reading `age` rows back, key by key."""
    errors = []
    for key in set(keys):
        rows = [row for row, other in enumerate(keys) if other == key]
        for index in range(age, len(rows)):
            known = [value for value in reading[rows[: index - age + 1]] if not np.isnan(value)]
            if known and not np.isnan(actual := reading[rows[index]]):
                errors.append([predicted[rows[index - lead]] - actual, known[-1] - actual])
    return pytest.approx(np.sqrt(np.mean(np.square(errors), axis=0)), rel=1e-3)


def test_forecast_writes_what_the_forecaster_gives(command, log):
    result = command(f"{FORECAST} --input u --time time --horizon 3 --coverage 0.8 --alarm-rate 0.01")
    expected = streamrnn.Forecaster(1, 3, n_inputs=1, coverage=0.8, alarm_rate=0.01).run(log.y, log.u)
    assert result.status == 0
    assert result.lines[0] == "time,y,y_forecast,y_lower,y_upper,score,alarm"
    assert result.texts("time") == [f"t{row}" for row in range(600)]
    assert_array_equal(result.numbers("y"), log.y)
    for name, values in zip(["y_forecast", "y_lower", "y_upper", "score", "alarm"], expected, strict=True):
        assert_array_equal(result.numbers(name), values.ravel())

    assert f"600 rows read, 3 values missing, 0 lines skipped, {expected.alarm.sum()} alarm" in result.err
    lower, upper, later = expected.lower[:-3, 0], expected.upper[:-3, 0], log.y[3:]
    coverage = np.mean(((lower <= later) & (later <= upper))[~np.isnan(lower + later)])
    assert f"coverage {coverage:.1%} for the 80% band" in result.err


def test_several_targets_keep_their_columns_together(command, log):
    result = command(f"{FORECAST} --target u")
    assert result.lines[0] == "y,y_forecast,y_lower,y_upper,u,u_forecast,u_lower,u_upper,score,alarm"
    assert_array_equal(
        result.numbers("u_upper"), streamrnn.Forecaster(2).run(np.c_[log.y, log.u]).upper[:, 1]
    )


def test_learn_writes_what_the_learner_gives(command, log):
    result = command("learn log.csv --target y --input u --delay 2")
    expected = streamrnn.AutoLearner(1, max_delay=2).run(log.u, log.y)[:, 0]
    assert result.lines[0] == "y,y_predicted"
    assert_array_equal(result.numbers("y_predicted"), expected)
    assert reported_errors(result) == expected_errors(log.y, expected, [0] * 600, lead=0, age=3)


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ("--units 4 --optimizer kalman", {"cell": streamrnn.Elman(4), "optimizer": streamrnn.Kalman()}),
        (
            "--cell GRU --algorithm bptt --window 5 --optimizer sgd --learning-rate 0.01",
            {"cell": streamrnn.GRU(16), "algorithm": streamrnn.BPTT(5), "optimizer": streamrnn.SGD(0.01)},
        ),
    ],
)
def test_flags_choose_a_single_network(command, log, flags, parts):
    expected = streamrnn.Forecaster(learner=partial(streamrnn.OnlineLearner, **parts)).run(log.y)
    assert_array_equal(command(f"{FORECAST} {flags}").numbers("y_forecast"), expected.mean[:, 0])


def test_each_key_gets_what_a_model_of_its_own_would(command, log):
    result = command(f"{FORECAST} --key sensor --time time")
    assert result.lines[0].startswith("time,sensor,y,")
    assert result.texts("sensor") == log.keys
    assert "for 3 keys" in result.err
    for key in set(log.keys):
        rows = np.array(log.keys) == key
        assert_array_equal(
            result.numbers("y_forecast")[rows], streamrnn.Forecaster().run(log.y[rows]).mean[:, 0]
        )


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("read_bytes", [40, 700, 1 << 16])
def test_rows_and_errors_do_not_depend_on_the_chunks(command, log, monkeypatch, keyed, read_bytes):
    line = f"{FORECAST} --horizon 4" + " --key sensor" * keyed
    whole = command(line)
    monkeypatch.setattr(lines, "READ_BYTES", read_bytes)
    result = command(line)
    assert result.out == whole.out
    keys = log.keys if keyed else [0] * 600
    assert reported_errors(result) == expected_errors(log.y, result.numbers("y_forecast"), keys, 4, 4)


def test_a_european_export_gives_the_rows_of_the_clean_file(command, log):
    text = log.text().replace(",", ";").replace(".", ",").replace("\n", ";\r\n").replace(";y", "; Y ")
    Path("export.csv").write_bytes(f"Messung 3 in °C\r\n\r\n{text}".encode("cp1252"))
    result = command("forecast export.csv --target y --time time --encoding cp1252")
    assert result.out == command(f"{FORECAST} --time time").out


def test_text_stays_text_and_never_becomes_a_formula(command):
    times = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "-0.50", "007", "a;=1", 'say "hi", twice', "nan"]
    with open("odd.csv", "w", newline="") as file:
        csv.writer(file).writerows([["t", "=y"], *([time, -1] for time in times)])
    result = command("forecast odd.csv --time t --target", "=y")
    assert result.texts("t") == [f"'{time}" for time in times[:4]] + times[4:]
    assert result.texts("'=y") == ["-1"] * len(times)
    assert '"a;=1"' in result.out


def test_a_wild_reading_leaves_the_summary_and_the_plot_whole(command, log):
    Path("log.csv").write_text(log.text() + "t600,a,0,1.7e308\nt601,a,0,-1e200\n")
    result = command(f"{FORECAST} --plot run.png")
    assert result.status == 0
    assert "warning" not in result.err


def test_no_file_runs_the_simulated_feed_briefly(command):
    result = command("forecast")
    assert result.status == 0
    assert "simulated" in result.err
    assert len(result.lines) < 15
    assert result.texts("time")[-1] == str(simulated.START + np.timedelta64(simulated.ROWS + 23, "h"))
    assert (result.numbers("temperature_lower") < result.numbers("temperature_forecast")).all()
    error, baseline = reported_errors(result)
    assert error < baseline


def test_the_simulated_faults_raise_alarms(command):
    command("forecast --output all.csv")
    header, *rows = Path("all.csv").read_text().splitlines()
    assert header == "time,temperature,temperature_forecast,temperature_lower,temperature_upper,score,alarm"
    assert len(rows) == simulated.ROWS
    assert all(rows[fault].endswith(",1") for fault in simulated.FAULTS)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("forecast absent.csv --target y", "absent.csv: No such file"),
        ("forecast . --target y", "directory"),
        ("forecast log.csv", "--target"),
        ("forecast --target y", "name a FILE"),
        ("forecast log.csv --target z", "no column 'z'. The columns are 'time', 'sensor', 'u', 'y'"),
        ("forecast log.csv --target sensor", "not a number"),
        ("learn log.csv --target y", "--input"),
        ("learn log.csv --target y --input Y", "both a --target and an --input"),
        (f"{FORECAST} --target y", "named twice"),
        (f"{FORECAST} --horizon 0", "at least 1"),
        (f"{FORECAST} --horizon 1000000000000", "error"),
        (f"{FORECAST} --horizon 1-99999999999", "up to 1,000"),
        (f"{FORECAST} --interval 1h", "--time"),
        (f"{FORECAST} --time time --interval 1moon", "fixed length"),
        (f"{FORECAST} --time time --interval 1h", "line 2: 't0'"),
        (f"{FORECAST} --time time --interval 1h --timezone Mars/Base", "not a zone"),
        (f"{FORECAST} --time time --time-format dmy", "only with --interval"),
        (f"{FORECAST} --bounds 5 1", "bounds"),
        (f"{FORECAST} --wrap 360 --wrap 24", "once for each --target"),
        (f"{FORECAST} --max-bytes 1kB", "--max-bytes"),
        (f"{FORECAST} --max-bytes lots", "not a size"),
        (f"{FORECAST} --freeze --checkpoint new.npz", "does not exist"),
        ("learn log.csv --target y --input u --classes", "over 100 classes"),
        ("learn log.csv --target y --input u --units 4 --coverage 0.9", "default model"),
        ("watch mqtt://127.0.0.1/a#", "wildcard"),
        ("watch mqtt://127.0.0.1", "a host and a topic"),
        (f"{FORECAST} --coverage 90", "between 0 and 1"),
        (f"{FORECAST} --encoding klingon", "not a known text encoding"),
        (f"{FORECAST} --window 5", "--window is for"),
        (f"{FORECAST} --optimizer kalman --learning-rate 1", "no learning rate"),
        (f"{FORECAST} --optimizer kalman --algorithm uoro", "Kalman"),
        (f"{FORECAST} --units 5000", "bytes"),
        (f"{FORECAST} --plot run.txt", "must end in"),
        (f"{FORECAST} --plot nowhere/run.png", "no folder"),
        (f"{FORECAST} --checkpoint .", "is a folder"),
        (f"{FORECAST} --checkpoint ./kept.csv", "would overwrite"),
    ],
)
def test_a_mistake_gives_a_message_and_touches_nothing(command, log, line, message):
    Path("kept.csv").write_text("earlier results")
    result = command(f"{line} --output kept.csv")
    assert result.status != 0
    assert message in result.err
    assert Path("kept.csv").read_text() == "earlier results"


def test_a_header_alone_is_an_error(command, log):
    Path("log.csv").write_text(log.header)
    result = command(FORECAST)
    assert (result.status, result.out) == (1, "")
    assert "no rows of data" in result.err


@pytest.mark.parametrize("flag", ["--output", "--checkpoint", "--plot"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_input_is_never_overwritten(command, log, flag, link):
    link("log.csv", "alias.png")
    assert "would overwrite the input" in command(f"{FORECAST} {flag} alias.png").err
    assert Path("log.csv").read_text() == log.text()


def test_nor_is_it_when_it_comes_as_standard_input(command, log, monkeypatch):
    with open("log.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "would overwrite the input" in command("forecast - --target y --output log.csv").err


def test_a_terminal_gets_a_progress_bar(command, log, monkeypatch):
    monkeypatch.setattr("streamrnn.cli.progress.DELAY_SECONDS", 0)
    assert "%|" not in command(FORECAST).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "%|" in command(FORECAST).err


def test_without_tqdm_the_run_goes_on(command, log, monkeypatch):
    monkeypatch.setattr("streamrnn.cli.progress.BYTES_WORTH_A_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setitem(sys.modules, "tqdm", None)
    result = command(FORECAST)
    assert len(result.lines) == 601
    assert "pip install tqdm" in result.err


@pytest.mark.skipif(not RAW.is_dir(), reason="the raw logger exports are not in ../shared/data")
@pytest.mark.parametrize(
    ("name", "flags", "rows"),
    [
        ("AirQualityUCI.csv", "--target CO(GT) --missing -200 --time Date --time Time", 2000),
        ("201205101519-LAC-1-T-222-6.csv", "--target x --target y --target z --time Timestamp", 2221),
        ("surfrad-slv16001.dat", "--no-header --target 39 --time 7 --missing -9999.9", 800),
    ],
)
def test_real_exports_are_learned_once(command, name, flags, rows):
    line = f"forecast {flags} --checkpoint model.npz --horizon 2"
    first, second = command(f"{line} --", RAW / name), command(f"{line} --", RAW / name)
    assert (first.status, len(first.lines)) == (0, 1 + rows)
    assert (second.status, len(second.lines)) == (0, 1)


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_a_packed_file_is_not_blamed_on_its_encoding(command, log, kind):
    path = shutil.make_archive("packed", kind, base_dir="log.csv")
    result = command("forecast --target y", path)
    assert result.status == 1
    assert "is compressed" in result.err
