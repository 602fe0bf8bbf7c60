"""Backtests, against a loop over every forecast."""

import math
import pickle
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from streamrnn import Elman, Fleet, Forecaster, Monitor, OnlineLearner, backtest, run_frame
from streamrnn.stream.clock import DAY, MONTH, WEEK, YEAR
from streamrnn.stream.meters import Metering
from streamrnn.tables import backtesting
from streamrnn.tables.scores import Scores, score_columns, usual_season

SMALL = partial(OnlineLearner, cell=Elman(4))
HORIZONS = [1, 5, 30]


@pytest.fixture
def long():
    """Two sensors, with absent rows and missing readings, in no order."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2025-03-04", periods=300, freq="1h").repeat(2)
    y = np.sin(np.arange(600) * np.pi / 24) + rng.normal(0, 0.1, 600)
    y[rng.random(600) < 0.05] = np.nan
    frame = pd.DataFrame({"time": times, "sensor": [7, 3] * 300, "u": rng.normal(size=600), "y": y})
    return frame.sample(frac=0.9, random_state=0)


def by_hand(results, horizon, warmup):
    results = results.set_index("time").sort_index()
    y, hour, rows = results["y"].dropna().to_dict(), pd.Timedelta("1h"), []
    for time, latest in results["y"].ffill().items():
        due = time + horizon * hour
        if due in y and time >= results.index[0] + warmup * hour:
            mean, lower, upper = (
                results.at[time, f"y_{it}_{horizon}"] for it in ("forecast", "lower", "upper")
            )
            season = y.get(due - 24 * math.ceil(horizon / 24) * hour, np.nan)
            is_covered = np.nan if np.isnan(lower) else lower <= y[due] <= upper
            rows.append([mean - y[due], latest - y[due], season - y[due], is_covered])
    error, *baselines, covered = np.array([row for row in rows if not np.isnan(row[0])]).T
    ratios = [abs(error[~np.isnan(other)]).sum() / np.nansum(abs(other)) for other in baselines]
    return [
        len(error),
        abs(error).mean(),
        (error**2).mean() ** 0.5,
        error.mean(),
        np.nanmean(covered),
        *ratios,
    ]


@pytest.mark.parametrize(("kind", "piece", "warmup"), [(pd.DataFrame, 10**6, 0), (pl.from_pandas, 20, 50)])
def test_every_score_is_that_of_the_forecasts_as_they_were_issued(long, monkeypatch, kind, piece, warmup):
    monkeypatch.setattr(backtesting, "FORECASTS_IN_A_PIECE", piece)
    model = Forecaster(1, HORIZONS, n_known=1, interval="1h", learner=SMALL)
    before, columns = pickle.dumps(model), {"targets": "y", "time": "time", "key": "sensor", "known": "u"}
    table = backtest(model, kind(long), warmup=warmup, **columns)
    assert pickle.dumps(model) == before
    assert list(table.columns) == [
        *("sensor", "target", "horizon", "count", "mae", "rmse", "bias", "coverage"),
        *("mae_vs_last", "mae_vs_season"),
    ]
    results = run_frame(model, long, **columns)
    assert len(table) == 6
    for sensor, target, horizon, *scores in table.to_numpy():
        assert target == "y"
        assert_allclose(scores, by_hand(results[results["sensor"] == sensor], horizon, warmup))


def test_a_fleet_carries_on_from_what_each_key_learned_but_never_from_the_future(long):
    fleet, columns = Fleet(Forecaster(interval="1h", learner=SMALL)), {"targets": "y", "time": "time"}
    is_early = long["time"] < "2025-03-12"
    run_frame(fleet, long[is_early], key="sensor", **columns)
    table = backtest(fleet, later := long[~is_early], key="sensor", **columns).set_index("sensor")
    assert table.at[3, "mae"] == backtest(fleet[3], later[later["sensor"] == 3], **columns).at[0, "mae"]
    with pytest.raises(ValueError, match="already learned"):
        backtest(fleet, long, key="sensor", **columns)


def scored(readings, means, ticks=None, horizon=1, season=2, wrap=(), **options):
    metering = Metering.of(1, **options)
    design = SimpleNamespace(n_channels=1, shown=[horizon], interval=0, wrap=wrap, metering=metering)
    scores, means = Scores(design, season, 0), np.array(means, float)[:, None]
    ticks = np.arange(len(means)) if ticks is None else np.array(ticks)
    scores.add(1.0 * ticks, np.array(readings, float)[:, None], [means, means - 2, means + 2])
    scores.finish()
    return {name: column.item() for name, column in score_columns([scores], ["y"], [horizon])}


def test_a_held_reading_is_the_outcome_of_absent_ticks():
    row = scored([5, 8, 9], [6, 6, 6], ticks=[0, 4, 9], hold=True)
    assert (row["count"], row["bias"], row["mae"]) == (2, -0.5, 1.5)
    assert scored([5, 8, 9], [6, 6, 6], ticks=[0, 4, 9])["count"] == 0


def test_angles_err_the_short_way():
    row = scored([350, 359, 1], [0, 0, 0], wrap=[360])
    assert (row["mae"], row["coverage"], row["mae_vs_last"]) == (1, 1, 2 / 11)


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_total_is_judged_by_its_gains_and_not_across_restarts_or_glitches(horizon):
    true = 1000.0 + np.tile([1, 5], 50).cumsum()
    readings = np.where(np.arange(100) < 70, true, true - true[70])
    readings[[20, 21, 22, 23, 24, 25]], readings[50] = 0, 1e6
    means = readings + np.roll(true, -horizon) - true + 0.5
    means[20:26] = 0.5
    row = scored(readings, means, horizon=horizon, cumulative=True)
    assert (row["mae"], row["rmse"]) == pytest.approx((0.5, 0.5))
    assert 70 < row["count"] < 95
    clean = scored(true, np.roll(true, -horizon) + 0.5, horizon=horizon, cumulative=True)
    assert (clean["mae_vs_last"], clean["mae_vs_season"]) == (0.5 / {1: 4, 3: 8}[horizon], np.inf)


def test_the_season_follows_the_interval():
    assert [usual_season(it) for it in (0, 900, DAY, WEEK, MONTH, YEAR)] == [0, 96, 7, 52, 12, 0]


@pytest.mark.parametrize("as_months", [lambda index: index, lambda index: index.astype(str)])
def test_months_repeat_after_a_year(as_months):
    months = as_months(pd.period_range("2020-01", periods=40, freq="M", name="month"))
    frame = pd.DataFrame({"y": np.arange(40) % 12.0}, index=months)
    table = backtest(Forecaster(interval="1mo", learner=SMALL), frame, targets="y", time="month")
    assert (table.at[0, "count"], table.at[0, "mae_vs_season"]) == (39, np.inf)


def test_progress_shows_only_on_a_terminal(long, monkeypatch, capsys):
    monkeypatch.setattr(backtesting, "QUIET_SECONDS", 0)
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", partial(bool, is_terminal))
        backtest(Forecaster(learner=SMALL), long, targets="y")
        assert ("540 of 540 rows" in capsys.readouterr().err) == is_terminal


def test_refusals_and_an_empty_frame(long):
    model = Forecaster(learner=SMALL)
    assert backtest(model, long[:0], targets="y", key="sensor").shape == (0, 10)
    with pytest.raises(TypeError, match="must be a Forecaster"):
        backtest(Monitor, long, targets="y")
    for option in ({"season": 0}, {"warmup": "1d"}):
        with pytest.raises(ValueError, match="whole number"):
            backtest(model, long, targets="y", **option)
