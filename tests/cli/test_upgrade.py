"""upgraded(), streamrnn upgrade, and what inspect says of a design that has been superseded."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import streamrnn
from streamrnn import Fleet, OnlineLearner
from streamrnn.cli.paths import claimed
from streamrnn.models.learner.design import LearnerDesign

STORED = Path(__file__).parents[1] / "stored"
LEARN = "learn log.csv --target y --input x --time t --key k --units 4"
LOG = "t,k,x,y\n" + "".join(f"{t},{'ab'[t % 2]},{t % 7},{100 + t % 5}\n" for t in range(60))


@pytest.fixture
def stand_in(monkeypatch):
    """Learners of 4 units are superseded by ones of 5, which have had as many ticks."""

    def upgrade(design, model):
        new = OnlineLearner(1, cell=replace(design.cell, n_hidden=5))
        new.run(np.arange(model.ticks), np.arange(model.ticks))
        return new

    monkeypatch.setattr(LearnerDesign, "SUPERSEDED", property(lambda design: design.cell.n_hidden == 4))
    monkeypatch.setattr(LearnerDesign, "upgrade", upgrade)


def old_fleet():
    fleet = Fleet(OnlineLearner(1, cell=streamrnn.Elman(4)), threads=1)
    fleet.run(["b", 7, "b"], {"flow": [1, 2, 3]}, [1, 2, 3])
    fleet[7].freeze()
    return fleet


def test_a_fleet_upgrades_each_model_and_its_template(stand_in):
    old = old_fleet()
    before, new = streamrnn.checkpoint.to_bytes(old), old.upgraded()
    assert [(key, new[key].ticks, new[key].frozen) for key in new] == [("b", 2, False), (7, 1, True)]
    assert new.step("b", {"flow": 1.0}) == old["b"].upgraded().step(1.0)
    assert new.step("c", 1.0) == OnlineLearner(1, cell=streamrnn.Elman(5)).step(1.0)
    with pytest.raises(ValueError, match="flow"):
        new.step("b", {"other": 1.0})
    assert streamrnn.checkpoint.to_bytes(old) == before
    with pytest.raises(ValueError, match=r"earlier design: use model\.upgraded"):
        new["d"] = old["b"]
    with pytest.raises(ValueError, match=r"use fleet\.upgraded"):
        old["d"] = new["b"]


@pytest.mark.parametrize("cut", [0, -2], ids=["whole", "half a line"])
def test_the_command_line_goes_on_from_its_place(stand_in, command, cut):
    Path("log.csv").write_text(LOG[: LOG.index("\n40,") + 1 + cut])
    assert command(f"{LEARN} --checkpoint old.npz --output out.csv").status == 0
    before = Path("old.npz").read_bytes()
    assert "streamrnn upgrade" in command("inspect old.npz").out
    assert command("upgrade old.npz new.npz").status == 0
    assert "streamrnn upgrade" not in command("inspect new.npz").out
    Path("log.csv").write_text(LOG)
    assert command(f"{LEARN} --checkpoint new.npz --output out.csv").status == 0
    rows = np.genfromtxt("out.csv", delimiter=",", names=True)
    assert (rows["t"].tolist(), rows["y"].tolist()) == (list(range(60)), [100, 101, 102, 103, 104] * 12)
    new = streamrnn.load("new.npz")
    assert [(new[key].ticks, new[key]._design.cell.n_hidden) for key in new] == [(30, 5)] * 2
    assert Path("old.npz").read_bytes() == before


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_a_released_checkpoint_appends_the_same_rows_once_upgraded(command, version):
    old = STORED / version / "command-with-output.npz"
    following, before = json.loads(old.with_suffix(".json").read_text()), old.with_suffix(".csv").read_text()
    Path("log.csv").write_text(following["log"])
    shutil.copy(old.with_suffix(".csv"), "out.csv")
    assert command("upgrade", shutil.copy(old, "old.npz"), "new.npz").status == 0
    assert "streamrnn upgrade" not in command("inspect new.npz").out
    flags = "log.csv", "--checkpoint", "new.npz", "--output", "out.csv"
    assert command("", *following["command"], *flags).status == 0
    after = Path("out.csv").read_text()
    assert after.startswith(before)
    found, expected = after.removeprefix(before).splitlines(), following["appended"]
    assert [row.split(",")[:2] for row in found] == [row.split(",")[:2] for row in expected]


def test_a_services_journal_goes_along_and_todays_design_is_copied(command):
    old_fleet().upgraded().save("old.npz")
    Path("old.npz.journal").write_bytes(journal := b'"name"\n\n[1, 2.0, "t", "3"]')
    assert "today's design already" in command("upgrade old.npz new.npz").err
    assert Path("new.npz.journal").read_bytes() == journal


def test_a_refused_upgrade_changes_no_file(stand_in, command):
    fleet = old_fleet()
    fleet.max_bytes = 2 * fleet["b"]._layout.nbytes
    fleet.save("old.npz")
    shutil.copy("old.npz", "busy.npz")
    Path("text").write_text("no checkpoint")
    with claimed("busy.npz.lock", "", is_lock_file=True):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        for line, words in {
            "old.npz old.npz": "exists",
            "old.npz text": "exists",
            "none.npz new.npz": "none.npz: No such file",
            "text new.npz": "no checkpoint",
            "old.npz none/new.npz": "no folder",
            "busy.npz new.npz": "in use",
            "old.npz new.npz": "--max-bytes",
        }.items():
            result = command(f"upgrade {line}")
            assert result.status == 1 and words in result.err
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert command("upgrade old.npz new.npz --max-bytes 1MB").status == 0


def test_a_python_without_the_gil_gets_one_line_and_no_file_is_blamed(command, monkeypatch):
    old_fleet().save("old.npz")
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False, raising=False)
    for line in ("forecast", "compile", "inspect old.npz", "upgrade old.npz new.npz"):
        result = command(line)
        assert (result.status, result.err.count("\n")) == (1, 1) and "PYTHON_GIL=1" in result.err
    with pytest.raises(RuntimeError, match="PYTHON_GIL=1"):
        streamrnn.load("old.npz")
