import io
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from streamrnn import Elman, Fleet, Forecaster, Monitor, OnlineLearner, cli, run_frame

SMALL = partial(OnlineLearner, cell=Elman(4))


@pytest.fixture
def long():
    random = np.random.default_rng(0)
    times = pd.date_range("2025-03-04", periods=300, freq="1min", tz="Europe/Berlin").repeat(2)
    y = np.sin(np.arange(600) / 9) + random.normal(0, 0.05, 600)
    y[[5, 500]] = np.nan, 9
    columns = {"time": times, "sensor": ["a", "b"] * 300, "u": random.normal(size=600), "y": y}
    return pd.DataFrame(columns, index=np.arange(600)[::-1] // 2)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("make", "options", "flags"),
    [
        (lambda: SMALL(1), {"inputs": "u"}, "learn --input u"),
        (
            lambda: Forecaster(1, [1, 3], n_known=1, interval="1min", learner=SMALL),
            {"known": ["u"]},
            "forecast --known u --horizon 1,3 --interval 1min",
        ),
    ],
)
def test_a_long_frame_gets_the_command_lines_columns(long, tmp_path, capsys, kind, make, options, flags):
    long.to_csv(path := tmp_path / "long.csv", index=False)
    cli.main([*f"{flags} --target y --time time --key sensor --units 4".split(), str(path)])
    expected = pd.read_csv(io.StringIO(capsys.readouterr().out), float_precision="round_trip")
    result = run_frame(fleet := Fleet(make()), kind(long), targets="y", time="time", key="sensor", **options)
    assert isinstance(result, kind)
    assert list(result.columns) == list(expected.columns)
    assert result["time"].to_list() == long["time"].to_list()
    for name in expected.columns[1:]:
        assert_array_equal(result[name].to_numpy(), expected[name].to_numpy())
    assert fleet["a"].ticks == 300


def test_a_wide_frame_newest_first_is_learned_oldest_first_on_its_own_index(long):
    wide = long.pivot(index="time", columns="sensor", values="y")
    make = partial(Forecaster, 2, interval="1min", learner=SMALL)
    result = run_frame(make(), wide[::-1], targets=["a", "b"])
    assert result.index.equals(wide.index[::-1])
    assert_array_equal(result["b_forecast"][::-1], make().run(wide, times=wide.index).mean[:, 1])


def test_a_monitors_events_stand_on_their_rows(long):
    result = run_frame(Monitor(), long, targets="y", key="sensor")
    report = Fleet(Monitor()).run(long["sensor"], long["y"])
    assert result.index.equals(long.index)
    assert np.flatnonzero(result["y_event"] != "").tolist() == report.rows != []
    assert_array_equal(result["y_score"], report.scores[:, 0])


def test_a_monitors_incidents_get_columns_if_asked_for(long):
    result = run_frame(Monitor(), long, targets="y", key="sensor", incidents=True).reset_index()
    incidents = Fleet(Monitor()).run(long["sensor"], long["y"]).incidents
    marked = result[result["incident_state"] != ""]
    assert marked.index.tolist() == [incident.row for incident in incidents] != []
    assert marked["incident"].tolist() == [incident.id for incident in incidents]
    assert (marked["incident_state"] == "opened").tolist() == [incident.is_open for incident in incidents]
    with pytest.raises(ValueError, match="for a Monitor"):
        run_frame(Forecaster(), long, targets="y", incidents=True)


def test_classes(long):
    long["y"] = np.digitize(long["u"], [-0.5, 0.5])
    result = run_frame(SMALL(1, 3, loss="cross_entropy"), long, targets="y", inputs="u")
    expected = SMALL(1, 3, loss="cross_entropy").run(long["u"], long["y"])
    assert_array_equal(result["y_predicted"], expected.argmax(axis=1))
    assert_array_equal(result["y_predicted_2"], expected[:, 2])


def test_columns_in_another_order_are_matched_by_name(long):
    long["v"] = long["u"] ** 2
    ours, twin = SMALL(2), SMALL(2)
    results = [
        [run_frame(model, long, targets="y", inputs=inputs) for inputs in (["u", "v"], later)][1]
        for model, later in [(ours, ["v", "u"]), (twin, ["u", "v"])]
    ]
    pd.testing.assert_frame_equal(*results)


@pytest.mark.parametrize("key", [None, "sensor"])
@pytest.mark.parametrize(
    ("make", "others"),
    [
        (partial(SMALL, 2, 2), "inputs"),
        (partial(Forecaster, 2, n_known=2, learner=SMALL), "known"),
        (partial(Monitor, 2, n_inputs=2), "inputs"),
    ],
)
def test_so_are_targets_with_their_results_and_known_columns(long, make, others, key):
    long["v"], long["z"] = long["u"] ** 2, long["u"] + 100
    results = []
    for step in (1, -1):
        model = Fleet(make()) if key else make()
        run_frame(model, long, targets=["y", "z"], key=key, **{others: ["u", "v"]})
        later = {"targets": ["y", "z"][::step], others: ["u", "v"][::step]}
        results.append(run_frame(model, long, key=key, **later))
    pd.testing.assert_frame_equal(*results)


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_times_may_be_iso_text(long, tmp_path, read_csv):
    long = long.round({"y": 3})
    long.to_csv(path := tmp_path / "long.csv", index=False)
    from_text, expected = (
        run_frame(Forecaster(interval="1min"), frame, targets="y", time="time", key="sensor")
        for frame in (read_csv(path), long)
    )
    assert_array_equal(from_text["y_forecast"].to_numpy(), expected["y_forecast"])


def test_no_rows_and_a_target_called_score(long):
    frame = long.rename(columns={"y": "score"})[:0]
    result = run_frame(Forecaster(learner=SMALL), frame, targets="score", key="sensor")
    assert list(result.columns[[1, -2]]) == ["score", "score_"]


@pytest.mark.filterwarnings("error::DeprecationWarning")  # pandas deprecates some reads of zoned times
def test_times_that_repeat_get_a_warning(long):
    with pytest.warns(RuntimeWarning, match="go back or repeat"):
        run_frame(Forecaster(learner=SMALL), long, targets="y", time="time")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "z"}, "no column 'z'"),
        ({"targets": "sensor"}, "'sensor' must hold real numbers"),
        ({"targets": "y", "inputs": "y"}, "an input too"),
        ({"targets": ["y", "u"]}, "targets names .* made for 1"),
        ({"targets": "y", "inputs": "u"}, "inputs names .* made for 0"),
        ({"targets": "y", "known": "u"}, "known names .* made for 0"),
        ({"targets": "y", "time": "sensor"}, "not all ISO 8601"),
        ({"targets": "u", "key": "y"}, "'y' is missing"),
        ({"targets": "y", "time": None}, "time must name"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(long, options, message):
    model = Forecaster(interval=60, learner=SMALL)
    with pytest.raises(ValueError, match=message):
        run_frame(model, long, **{"time": "time"} | options)
    assert model.ticks == 0
