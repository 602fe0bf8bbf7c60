"""Quantiles, totals and peaks for each row, against a loop of updates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

from streamrnn import Fleet, Forecaster, Monitor, run_frame

COLUMNS = {"targets": ["y", "z"], "time": "time", "key": "site"}


@pytest.fixture
def long():
    y, z = np.random.default_rng(0).normal(10, 1, (2, 36))
    times = pd.date_range("2025-03-04", periods=18, freq="1h").repeat(2)
    return pd.DataFrame({"time": times, "site": ["a", "b"] * 18, "y": y, "z": z})


@pytest.mark.parametrize(("horizon", "suffixes"), [(2, [""]), ([1, 3], ["_1", "_3"])])
def test_each_row_gets_what_its_own_model_would_answer(long, horizon, suffixes):
    model = Forecaster(2, horizon, interval="1h")
    found = run_frame(model, long[::-1], quantiles=[0.9, 0.25], total=True, **COLUMNS)
    plain = run_frame(model, long[::-1], **COLUMNS)
    pd.testing.assert_frame_equal(found.iloc[:, : plain.shape[1]], plain)
    for index, row in long[long["site"] == "b"].iterrows():
        model.update([row["y"], row["z"]], time=row["time"])
        for level in (0.9, 0.25):
            names = [f"{name}_q{level}{suffix}" for suffix in suffixes for name in "yz"]
            assert_array_equal(found.loc[index, names].astype(float), model.quantiles([level]).ravel())
        for kind in ("total", "peak"):
            names = [f"{name}_{kind}{end}" for end in ("", "_lower", "_upper") for name in "yz"]
            assert_array_equal(found.loc[index, names].astype(float), np.ravel(getattr(model, kind)()))
    assert found.loc[index].drop("score").notna().all()
    empty = run_frame(model, long[:0], quantiles=[0.9, 0.25], total=True, **COLUMNS)
    assert list(empty.columns) == list(found.columns)


def test_a_question_with_no_answer_is_refused_before_anything_changes(long):
    for model, question, message in [
        (Forecaster(2, interval="1h"), {"quantiles": [0.5, 90]}, "between 0 and 1"),
        (Forecaster(2, interval="1h", wrap=360), {"total": True}, "angles"),
        (Monitor(2, interval="1h"), {"total": True}, "for a Forecaster"),
    ]:
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match=message):
            run_frame(model, long, targets=["y", "z"], time="time", **question)
        assert pickle.dumps(model) == before


def test_a_fleet_asks_the_keys_own_model_and_adds_no_key(long):
    fleet = Fleet(Forecaster(1, [1, 2], n_known=1))
    fleet.run(long["site"], long["y"], future=np.c_[long["z"], long["z"]])
    calls = {
        "quantiles": ([0.2], [9, 12]),
        "sample": (5, 3, [9, 12]),
        "total": ([9, 12],),
        "peak": (),
        "explain": (),
    }
    for name, arguments in calls.items():
        assert_equal(getattr(fleet, name)("b", *arguments), getattr(fleet["b"], name)(*arguments))
        getattr(fleet, name)("new", *arguments)
    assert list(fleet) == ["a", "b"]


@pytest.mark.parametrize("kind", [Forecaster, Monitor])
def test_a_model_remembers_that_its_frame_had_no_zone(long, kind):
    run_frame(model := kind(interval="1h"), long[::2], targets="y", time="time")
    model, zoned = pickle.loads(pickle.dumps(model)), pd.Timestamp("2025-03-05", tz="Asia/Tokyo")
    with pytest.raises(ValueError, match="has a zone"):
        model.update(1, time=zoned)
    with pytest.raises(ValueError, match="has a zone"):
        model.run([1], times=[zoned])
