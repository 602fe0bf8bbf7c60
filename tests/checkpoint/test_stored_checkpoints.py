"""Checkpoints of every format version must open and go on as they did. Never rewrite them to pass this."""

import csv
import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from stored.store import answer_of, arrays_of

import streamrnn
from streamrnn import checkpoint, cli
from streamrnn.integrations import keyed_state
from streamrnn.runtime.settings import Settings

STORED = Path(__file__).parents[1] / "stored"


def stored(key):
    """Runs a test on each checkpoint whose following ticks have this key."""
    paths = sorted([*STORED.glob("v*/*.npz"), *STORED.glob("v*/*.pickle")])
    cases = [(path, json.loads(path.with_suffix(".json").read_text())) for path in paths]
    chosen = [
        pytest.param(path, then, id=str(path.relative_to(STORED))) for path, then in cases if key in then
    ]
    assert chosen or not (STORED / f"v{checkpoint.VERSION}").exists()
    return pytest.mark.parametrize(("path", "following"), chosen)


def assert_close(outputs, expected):
    assert len(expected) == 20
    np.testing.assert_allclose(np.asarray(outputs, float), np.asarray(expected, float), rtol=0, atol=1e-6)


@stored("run")
def test_a_stored_model_gives_the_outputs_that_it_gave(path, following):
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else streamrnn.load(path)
    outputs = getattr(model, following.get("method", "run"))(**following["run"])
    for field, expected in zip(arrays_of(outputs), following["outputs"], strict=True):
        assert_close(field, expected)


@stored("flags")
def test_the_command_line_finds_its_place(path, following, tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text(following["log"])
    assert (
        cli.main(["learn", str(log), *following["flags"], "--checkpoint", shutil.copy(path, tmp_path)]) == 0
    )
    assert_close([line.split(",")[-1] for line in capsys.readouterr().out.split()[1:]], following["outputs"])


@stored("t")
def test_a_keys_state_remembers_its_last_row(path, following):
    t, x, d = (np.array(following[name]) for name in "txd")
    _, outputs = keyed_state.advance(path.read_bytes(), keyed_state.Rows(t, t >= 0, {"x": x}, {"d": d}))
    assert outputs["status"][0] == "late"
    assert_close(outputs["d_predicted"][1:], following["outputs"])


@stored("appended")
def test_the_command_line_goes_on_with_its_output(path, following, tmp_path):
    (log := tmp_path / "log.csv").write_text(following["log"])
    saved, output = (shutil.copy(path.with_suffix(suffix), tmp_path) for suffix in (".npz", ".csv"))
    assert cli.main([*following["command"], str(log), "--checkpoint", saved, "--output", output]) == 0
    before, after = path.with_suffix(".csv").read_text(), Path(output).read_text()
    assert after.startswith(before)
    appended = after.removeprefix(before).splitlines()
    assert_close(*(np.genfromtxt(rows, delimiter=",") for rows in (appended, following["appended"])))


@stored("events")
def test_the_command_line_goes_on_watching(path, following, tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text(following["log"])
    assert cli.main([*following["watch"], str(log), "--checkpoint", shutil.copy(path, tmp_path)]) == 0
    events, expected = (
        list(csv.DictReader(rows)) for rows in (capsys.readouterr().out.splitlines(), following["events"])
    )
    assert expected
    assert [(event["t"], event["kind"]) for event in events] == [
        (event["t"], event["kind"]) for event in expected
    ]


@stored("columns")
def test_a_keys_forecaster_gives_the_columns_that_it_gave(path, following):
    times = np.array(following["times"])
    rows = keyed_state.Rows(times, times >= 0, {}, {"d": np.array(following["d"])})
    columns, expected = keyed_state.advance(path.read_bytes(), rows)[1], dict(following["columns"])
    assert list(columns) == list(expected)
    assert columns.pop("status").tolist() == expected.pop("status")
    for name in expected:
        assert_close(columns[name], expected[name])


@stored("answers")
def test_a_pickled_estimator_gives_the_answers_that_it_gave(path, following):
    estimator, answers = pickle.loads(path.read_bytes()), []
    for feature, target in following["rows"]:
        answers.append(answer_of(estimator, {"x": feature}))
        estimator.learn_one(x={"x": feature}, y=target)
    assert_close(answers, following["answers"])


def test_every_exported_class_is_stored_in_the_present_format():
    names = set()
    for path in (STORED / f"v{checkpoint.VERSION}").glob("*.npz"):
        with np.load(path) as arrays:
            names.update(re.findall(r'"(?:kind|model)": "(\w+)"', arrays["header"].tobytes().decode()))
    classes = set(streamrnn.__all__) & {*Settings._kinds, *checkpoint.Saveable._kinds}
    assert not classes - names, "add a model to tests/stored/store.py, and run it"
