"""Each flag and command gives what the library gives."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import streamrnn
from streamrnn.cli.reader import lines
from streamrnn.compiler import progress
from streamrnn.models.base.model import layout_of
from streamrnn.runtime import choice

LEARN = "learn log.csv --target y --input u --time time"


def test_a_path_with_bounds(command, log):
    result = command("forecast log.csv --target y --horizon 1-2,5 --bounds -0.5 none")
    expected = streamrnn.Forecaster(1, [1, 2, 5], bounds=(-0.5, None)).run(log.y)
    assert result.lines[0].startswith("y,y_forecast_1,y_lower_1,y_upper_1,y_forecast_2,")
    assert_array_equal(result.numbers("y_lower_5"), expected.lower[:, 2, 0])


def write_plan(log, n_readings, n_rows):
    rows = (f"{t},{log.u[t]},{log.y[t] if t < n_readings else ''}\n" for t in range(n_rows))
    Path("plan.csv").write_text("".join(["time,u,y\n", *rows]))


@pytest.mark.parametrize("interval", [None, 1])
def test_the_last_rows_hold_the_plan_and_get_their_readings_later(command, log, monkeypatch, interval):
    monkeypatch.setattr(lines, "READ_BYTES", 700)
    line = "forecast plan.csv --target y --known u --time time --horizon 1-3 --checkpoint model.npz"
    line += " --interval 1s" * bool(interval)
    write_plan(log, 200, 205)
    first = command(line)
    assert "5 rows of plan" in first.err
    write_plan(log, 400, 403)
    model = streamrnn.Forecaster(1, range(1, 4), n_known=1, interval=interval)
    future = np.array([log.u[t + 1 : t + 4, None] for t in range(400)])
    expected = model.run(log.y[:400], future=future, times=interval and np.arange(400)).mean[:, 2, 0]
    assert_array_equal(np.r_[first.numbers("y_forecast_3"), command(line).numbers("y_forecast_3")], expected)


def test_bands_for_learn(command, log):
    result = command(f"{LEARN} --coverage 0.8 --key sensor")
    assert result.lines[0] == "time,sensor,y,y_predicted,y_lower,y_upper"
    rows = np.array(log.keys) == "a"
    expected = streamrnn.AutoLearner(1, coverage=0.8).estimates(log.u[rows], log.y[rows])
    assert_array_equal(result.numbers("y_upper")[rows], expected.upper[:, 0])
    assert "for the 80% band" in result.err


def test_a_frozen_model_needs_no_target_and_learns_again_without_the_flag(command, log):
    Path("log.csv").write_text(log.text(0, 300))
    command(f"{LEARN} --checkpoint model.npz")
    twin = streamrnn.load("model.npz")
    twin.freeze()
    Path("log.csv").write_text(log.text(300, 400).replace("u,y", "u,other"))
    result = command(f"{LEARN} --checkpoint model.npz --freeze")
    assert_array_equal(result.numbers("y_predicted"), twin.run(log.u[300:400])[:, 0])
    Path("log.csv").write_text(log.text(400))
    command(f"{LEARN} --checkpoint model.npz")
    assert not streamrnn.load("model.npz").frozen


def write_classes(log, rows=slice(None)):
    labels = np.where(log.u > 0.5, "high", np.where(log.u < -0.5, "none", "mid")).astype(object)
    labels[:200][labels[:200] == "none"], labels[7] = "mid", ""
    text = "".join(f"t{t},{log.u[t]},{labels[t]}\n" for t in range(600)[rows])
    Path("log.csv").write_text(f"time,u,y\n{text}")
    return labels


def test_named_classes(command, log):
    labels, names = write_classes(log), ["none", "mid", "high"]
    result = command(f"{LEARN} --classes", *names)
    numbers = [names.index(label) if label else np.nan for label in labels]
    expected = streamrnn.AutoLearner(1, 3, loss="cross_entropy").run(log.u, numbers)
    assert_allclose(result.numbers("y_predicted_mid"), expected[:, 1])
    assert result.texts("y_predicted") == [names[index] for index in expected.argmax(axis=1)]


def test_classes_are_found_as_they_come_and_never_before(command, log):
    labels = write_classes(log)
    whole = command(f"{LEARN} --classes")
    predicted = np.array(whole.texts("y_predicted"))
    assert whole.lines[0] == "time,y,y_predicted,y_probability"
    assert predicted[0] == ""
    assert "none" not in predicted[:200]
    assert (predicted == labels)[400:].mean() > 0.8
    parts = []
    for rows in (slice(150), slice(150, None)):
        write_classes(log, rows)
        parts += command(f"{LEARN} --classes --checkpoint model.npz").lines[1:]
    assert parts == whole.lines[1:]


def test_watch_writes_a_row_for_each_event(command, log):
    result = command("watch log.csv --target u --target y --time time")
    events = streamrnn.Monitor(2).run(np.c_[log.u, log.y]).events
    assert result.lines[0] == "time,tick,channel,kind,reading,expected,score"
    assert result.texts("time") == [f"t{event.tick}" for event in events]
    assert result.texts("kind") == [event.kind for event in events]
    assert ("y", str(log.y[500])) in zip(result.texts("channel"), result.texts("reading"), strict=True)


def test_a_full_fleet_is_refused_and_the_limit_can_be_raised(command, log):
    line = "forecast log.csv --target y --key sensor --units 4 --checkpoint model.npz"
    Path("log.csv").write_text(log.text(0, 1))
    command(line)
    nbytes = streamrnn.load("model.npz")._template._layout.nbytes
    Path("log.csv").write_text(log.text())
    assert "Raise --max-bytes" in command(line, "--max-bytes", 2 * nbytes).err
    assert command(line, "--max-bytes", "0.1GB").status == 0
    assert streamrnn.load("model.npz").max_bytes == 10**8


def test_a_files_rows_count_towards_specializing_and_a_live_feeds_do_not(command, piped, log, monkeypatch):
    compiles = []
    monkeypatch.setattr(choice, "UNASKED", True)
    monkeypatch.setattr(choice, "TICKS_TO_REPAY", 20)
    monkeypatch.setattr(choice.CodeChoice, "specialize", lambda code: compiles.append(code))
    layout_of.cache_clear()
    options = "--target y --input u --units 13"  # which no cache has the code for
    assert piped("u,y\n" + "1,2\n" * 30, f"learn - {options}").status == 0 and not compiles
    assert command(f"learn log.csv {options}").status == 0 and len(compiles) == 1
    layout_of.cache_clear()


def test_specializing_changes_no_result(command, log, monkeypatch):
    specialized, specialize = [], streamrnn.OnlineLearner.specialize
    monkeypatch.setattr(streamrnn.OnlineLearner, "specialize", lambda it: specialized.append(specialize(it)))
    assert command(f"{LEARN} --units 4 --specialize").out == command(f"{LEARN} --units 4").out
    assert len(specialized) == 1


@pytest.mark.parametrize("line", ["forecast --horizon 1-3", "learn --input u", "watch"])
def test_inspect_shows_each_model(command, log, line):
    Path("log.csv").write_text(log.text().replace(",a,", ",a\x1b[2J,"))
    command(f"{line} --target y --time time --key sensor --checkpoint model.npz log.csv")
    shown = command("inspect model.npz")
    assert f"streamrnn {line.split()[0]} --target y" in shown.out
    assert "\x1b" not in shown.out
    assert next(line for line in shown.lines if line.startswith("007")).split()[1] == str(
        log.keys.count("007")
    )
    streamrnn.load("model.npz")["7"].save("one.npz")
    assert ["ticks:", str(log.keys.count("7"))] in map(str.split, command("inspect one.npz").lines)
    assert "cannot load log.csv" in command("inspect log.csv").err


def test_inspect_gives_json_with_names(command):
    values = np.random.default_rng(0).normal(size=(420, 2))
    values[400:, 1] += 30
    np.savetxt("log.csv", values, delimiter=",", header="flow,pressure", comments="")
    for line in "watch --checkpoint w.npz", "forecast --units 4 --horizon 1,500 --checkpoint f.npz":
        command(f"{line} log.csv --target flow --target pressure")
    watch, forecast = (
        json.loads(command(f"inspect {name}.npz --json").out, parse_constant=int) for name in "wf"
    )
    assert (watch["command"], watch["flags"]["--target"]) == ("watch", ["flow", "pressure"])
    (monitor,) = watch["models"]
    assert (monitor["ticks"], monitor["stats"]["in_incident"]) == (420, {"flow": False, "pressure": True})
    assert [(each["channels"], each["is_open"]) for each in monitor["incidents"]] == [(["pressure"], True)]
    assert ["in", "incident:", "pressure=yes"] in map(str.split, command("inspect w.npz").lines)
    first, *_, last = forecast["models"][0]["by_horizon"]
    assert first["error"] == streamrnn.load("f.npz").stats.by_horizon.error[0, 0]
    assert (last["horizon"], last["channel"], last["error"]) == (500, "pressure", None)


def test_compile_makes_the_models_and_a_terminal_sees_its_progress(command, monkeypatch):
    made = []
    for name in ("Fleet", "Forecaster", "Monitor", "AutoLearner", "OnlineLearner"):
        monkeypatch.setattr(
            streamrnn, name, lambda *_, name=name, **__: made.append(name) or progress.report(1, 4)
        )
    assert "1 of 4" not in command("compile").err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "1 of 4" in command("compile").err
    assert len(set(made)) == 5


@pytest.mark.parametrize("key", ["", "--key site"])
def test_watch_writes_a_row_as_each_incident_opens_and_closes(command, key):
    values = np.random.default_rng(0).normal(size=(1600, 2))
    values[1200:1300, 1] += 12
    values[1220:1300, 0] += 12
    rows = [f"t{tick},north,{a},{b}\n" for tick, (a, b) in enumerate(values)]
    line = f"watch log.csv --target flow --target a,b --time time --incidents {key} --checkpoint model.npz"
    found = []
    for stop in 1250, 1600:
        Path("log.csv").write_text('time,site,flow,"a,b"\n' + "".join(rows[:stop]))
        result = command(line, "--plot", "plot.svg")
        found += zip(*map(result.texts, ["time", "state", "cause", "channels", "reason"]), strict=True)
        assert "#fbdcd9" in Path("plot.svg").read_text()
    first, last = streamrnn.Monitor(2).run(values).incidents[-2:]
    assert found[-2:] == [
        (f"t{first.row}", "opened", "a,b", '["a,b"]', ""),
        (f"t{last.row}", "closed", "a,b", '["a,b", "flow"]', "recovered"),
    ]
