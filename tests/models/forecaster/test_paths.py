"""The default forecaster's long memory, its times and known inputs, and its physical sense."""

import copy
import dataclasses
import json
import pickle
import runpy
import sys
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamrnn import AutoLearner, Fleet, Forecaster, OnlineLearner

HOUR = 3600
KINDS = pytest.mark.parametrize("learner", [None, OnlineLearner])


def noise(ticks, seed=0):
    return np.random.default_rng(seed).normal(size=ticks)


def wave(ticks, seed=0):
    return 20 + 2 * np.sin(np.arange(ticks) / 9) + 0.1 * noise(ticks, seed)


def rms(errors):
    return np.sqrt(np.nanmean(errors**2))


def assert_same(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(mine, other)


def test_every_step_of_a_seasonal_path_is_near_the_noise():
    """Steps share weights, and one that is a whole season ahead must not mislead its neighbours."""
    values = np.resize(3 * noise(24, 1), 3000) + 0.1 * noise(3000)
    means = Forecaster(horizon=range(1, 49)).run(values).mean[2000:2900, :, 0]
    outcomes = values[np.add.outer(np.arange(2000, 2900), np.arange(1, 49))]
    assert np.sqrt(np.mean((means - outcomes) ** 2, axis=0)).max() < 0.125


def test_the_week_is_found_with_no_clock():
    ticks = np.arange(672 * 10)
    load = 50.0 * ((ticks % 672 < 480) & (abs(ticks % 96 - 50) < 20)) + 3 * noise(len(ticks))
    ahead = Forecaster(horizon=96).run(load).mean[-2016 - 96 : -96, 0]
    assert rms(ahead - load[-2016:]) < rms(load[-2016:] - load[-2016 - 672 : -672])


def test_a_path_on_a_random_walk_is_no_worse_than_repeating():
    forecaster = Forecaster(horizon=range(1, 25), interval="1h")
    forecaster.run(noise(5000).cumsum(), times=HOUR * np.arange(5000))
    assert forecaster.stats.by_horizon.skill.min() > -0.03


@pytest.mark.filterwarnings("ignore:a channel's readings have only climbed")
@pytest.mark.parametrize("interval", [None, HOUR])
def test_a_meter_that_only_climbs_is_not_drawn_back_to_its_past(interval):
    meter = np.cumsum(1 + 0.1 * noise(3000))  # twelve steps add noise of 0.35
    times = interval and HOUR * np.arange(3000)
    ahead = Forecaster(horizon=[1, 12], interval=interval).run(meter, times=times).mean[-512:-12, 1, 0]
    assert rms(ahead - meter[-500:]) < 0.6


def test_stats_can_be_logged_as_plain_numbers_and_results_keep_their_pickled_names():
    forecaster = Forecaster(horizon=[1, 2])
    forecaster.run(wave(100))
    stats = forecaster.stats
    assert json.loads(json.dumps(dataclasses.asdict(stats))) == vars(stats)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stats)).by_horizon.error, stats.by_horizon.error)
    assert pickle.loads(b"cstreamrnn.forecaster\nForecastStats\n.") is type(stats)
    assert pickle.loads(b"cstreamrnn.forecaster\nForecast\n.") is type(forecaster.forecast())


def test_the_repr_has_the_whole_interval():
    assert repr(Forecaster(interval=1234567)) == "Forecaster(1, 1, n_inputs=0, interval=1234567)"


def test_a_template_that_was_reset_starts_each_key_at_its_own_time():
    template, times = Forecaster(interval=HOUR), HOUR * np.arange(400)
    template.run(wave(400), times=times)
    template.reset()
    fleet = Fleet(template)
    fleet.run(["early"] * 50 + ["later"] * 50, wave(100), times=np.r_[times[:50], 900 * HOUR + times[:50]])
    assert [(fleet[key].stats.late, fleet[key].ticks) for key in fleet] == [(0, 450)] * 2


def test_inputs_and_other_channels_help_beyond_the_first_step():
    x, leader = noise(2000), noise(2000, 1)
    forecaster = Forecaster(2, range(1, 11), n_inputs=1)
    forecaster.run(np.c_[np.roll(x, 7) + np.roll(leader, 9), leader], x)
    assert forecaster.stats.by_horizon.skill[5, 0] > 0.7


def test_a_date_that_is_special_every_year_is_foreseen():
    days = np.arange("2010-01-01", "2018-01-01", dtype="datetime64[D]")
    is_holiday = np.char.endswith(days.astype(str), "-04")  # the fourth of each month
    means = Forecaster(horizon=3, interval="1d").run(noise(len(days)) - 6 * is_holiday, times=days).mean
    assert means[np.flatnonzero(is_holiday)[-1] - 3, 0] < -3


@KINDS
def test_by_horizon_scores_the_forecasts_as_they_were_issued(learner):
    values, horizons = np.c_[wave(600), noise(600, 1)], [5, 1, 3]
    forecaster = Forecaster(2, horizons, learner=learner)
    assert np.isnan(forecaster.stats.by_horizon[1:]).all()
    forecast, scores = forecaster.run(values), forecaster.stats.by_horizon
    assert scores.horizon == (5, 1, 3)
    for row, steps in enumerate(horizons):
        mean, lower, upper = (field[:-steps, row] for field in forecast[:3])
        outcomes, has_band = values[steps:], ~np.isnan(lower)
        error, naive = (
            np.sqrt(np.mean((guess - outcomes) ** 2, axis=0)) for guess in (mean, values[:-steps])
        )
        coverage = ((lower <= outcomes) & (outcomes <= upper)).sum(axis=0) / has_band.sum(axis=0)
        np.testing.assert_allclose([field[row] for field in scores[1:]], [error, 1 - error / naive, coverage])


@KINDS
def test_absent_rows_jitter_and_stragglers_equal_a_clean_grid(learner):
    rng, values = np.random.default_rng(0), wave(400)
    rows = np.flatnonzero((rng.random(400) > 0.2) | np.isin(np.arange(400), [0, 399]))
    clean, rough = (Forecaster(1, [1, 4], interval="1h", learner=learner) for _ in range(2))
    expected = clean.run(np.where(np.isin(np.arange(400), rows), values, np.nan), times=HOUR * np.arange(400))
    for row in rows:
        forecast = rough.update(values[row], time=HOUR * (row + rng.uniform(-0.2, 0.2)))
        assert_same(forecast, [field[row] for field in expected])
        late = rough.update(99.0, time=HOUR * max(row - rng.integers(3), 0))
        assert_same(late, [*forecast[:3], np.nan, False])
    assert (rough.stats.late, rough.ticks) == (len(rows), 400)


def test_seasons_follow_the_local_clock_through_daylight_saving():
    start = datetime(2025, 2, 3, tzinfo=ZoneInfo("UTC"))
    times = [(start + timedelta(hours=hour)).astimezone(ZoneInfo("Europe/Berlin")) for hour in range(60 * 24)]
    load = np.array([50.0 * (8 <= time.hour < 18) for time in times]) + noise(len(times))
    errors = Forecaster(horizon=12, interval="1h").run(load, times=times).mean[:-12, 0] - load[12:]
    assert rms(errors[-4 * 24 :]) < 2  # an hour's slip would give 14


def test_one_impossible_time_and_a_vast_gap_cost_little():
    values, times = np.resize(3 * noise(24), 1500) + 0.1 * noise(1500), HOUR * np.arange(1500.0)
    times[900], times[1200:] = 4e9, times[1200:] + 24 * HOUR * 10_000
    forecaster = Forecaster(horizon=6, interval="1h")
    errors = forecaster.run(values, times=times).mean[:-6, 0] - values[6:]
    assert (forecaster.stats.late, forecaster.ticks) == (0, 1500)
    assert rms(errors[910:1100]) < 0.3 and rms(errors[1210:]) < 0.3


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"time": None}, "time is missing"),
        ({"time": "noon"}, "time must be Unix seconds"),
        ({"future": np.ones((2, 1))}, r"future must have shape \(3, 1\)"),
        ({"values": [1, 2]}, "values must have shape"),
    ],
)
def test_a_wrong_argument_changes_nothing(wrong, message):
    forecaster = Forecaster(1, 3, n_known=1, interval=60)
    forecaster.update(1.0, time=0)
    before = pickle.dumps(forecaster)
    with pytest.raises(ValueError, match=message):
        forecaster.update(**{"values": 1.0, "time": 600} | wrong)
    assert pickle.dumps(forecaster) == before


def heater(ticks):
    setting, heat = np.repeat(np.random.default_rng(0).random(ticks // 4 + 2), 4), 0.01 * noise(ticks)
    for t in range(1, ticks):
        heat[t] += 0.7 * heat[t - 1] + setting[t] ** 2
    return setting[: ticks + 8], heat


def test_a_known_plan_is_used_and_can_be_tried_out():
    (setting, heat), forecaster = heater(2000), Forecaster(horizon=range(1, 9), n_known=1)
    setting[::97] = np.nan
    means = forecaster.run(heat, future=setting).mean[:, :, 0]
    assert rms(means[1000:-8, 7] - heat[1008:]) < 0.15 * heat.std()
    before, twin = pickle.dumps(forecaster), copy.deepcopy(forecaster)
    assert forecaster.forecast(np.ones(8)).mean[7, 0] == pytest.approx(1 / 0.3, rel=0.2)
    np.testing.assert_array_equal(forecaster.forecast().mean[:, 0], means[-1])
    assert pickle.dumps(forecaster) == before
    forecaster.update(1.0, future=np.zeros(8))
    assert_same(forecaster.forecast(np.ones(8))[:3], twin.update(1.0, future=np.ones(8))[:3])


@KINDS
def test_a_schedule_the_loop_a_resumed_run_and_a_fleet_agree(learner):
    setting, heat = heater(300)
    rows = np.flatnonzero(np.arange(300) % 7 != 3)
    setting[:300][np.arange(300) % 7 == 3] = np.nan
    futures, times = setting[rows[:, None] + np.arange(1, 9), None], HOUR * rows
    template = Forecaster(1, [8, 2], n_known=1, interval="1h", bounds=(0, None), learner=learner)
    schedule = np.r_[setting[rows], setting[300:]]
    expected = copy.deepcopy(template).run(heat[rows], times=times, future=schedule)

    forecaster, looped = copy.deepcopy(template), []
    for value, time, future in zip(heat[rows], times, futures, strict=True):
        looped.append(forecaster.update(value, time=time, future=future))
        if len(looped) % 100 == 0:
            forecaster = pickle.loads(pickle.dumps(forecaster))
    assert_same(map(np.array, zip(*looped, strict=True)), expected)

    twice = {"times": np.repeat(times, 2), "future": np.repeat(futures, 2, axis=0)}
    keys, values = ["a", "b"] * len(rows), np.c_[heat[rows], noise(len(rows))].ravel()
    assert_same([field[::2] for field in Fleet(template).run(keys, values, **twice)], expected)
    with pytest.raises(ValueError, match="in a fleet"):
        Fleet(template).run(keys[: len(rows)], heat[rows], times=times, future=schedule)


def test_solar_power_rests_on_zero_with_a_narrow_band():
    sun = np.maximum(-np.cos(np.arange(48 * 40) * np.pi / 24), 0).round(6)
    forecast = Forecaster(horizon=6).run(sun * (1 + 0.1 * noise(len(sun))))
    widths = np.roll((forecast.upper - forecast.lower)[:, 0], 6).reshape(-1, 48)[20:].mean(axis=0)
    assert forecast.lower[200:].min() == 0 and widths[2] < 0.15 * widths[24]


@KINDS
def test_given_bounds_hold_for_each_channel(learner):
    forecast = Forecaster(2, 3, bounds=[(19, 21), (None, 21)], learner=learner).run(
        np.c_[wave(300), wave(300)]
    )
    bands = np.array(forecast[:3])
    assert np.nanmax(bands) == 21 and np.nanmin(bands[..., 0]) == 19 and np.nanmin(bands[..., 1]) < 18.5


def test_the_band_of_rain_leans_upwards():
    rain = np.maximum(np.convolve(noise(4009), np.ones(10), "valid") - 4, 0)
    forecaster = Forecaster(horizon=3)
    mean, lower, upper = (field[1000:, 0] for field in forecaster.run(rain)[:3])
    assert lower.min() == 0 and np.mean(upper - mean) > 2 * np.mean(mean - lower)
    assert 0.87 < forecaster.stats.coverage < 0.97


@KINDS
@pytest.mark.parametrize("start", [0, -180])
def test_angles_go_the_short_way_round(learner, start):
    degrees = (10 * np.sin(np.arange(1500) / 30) + 2 * noise(1500)) % 360 + start
    forecaster = Forecaster(wrap=360, learner=learner)
    mean, lower, upper = (field[500:-1, 0] for field in forecaster.run(degrees)[:3])
    assert start <= mean.min() and mean.max() < start + 360 and (upper - lower).max() < 20
    assert rms((mean - degrees[501:] + 180) % 360 - 180) < 2.8
    assert forecaster.stats.coverage == pytest.approx(0.9, abs=0.03)


@KINDS
def test_a_glitch_is_treated_as_missing_and_a_band_widens_in_a_gap(learner):
    glitched, gapped = noise(1200).cumsum(), noise(1200).cumsum()
    glitched[600], glitched[900:902], gapped[[600, 900, 901]] = 85, -300, np.nan
    glitched[1150:] = gapped[1150:] = np.nan
    ours, theirs = (Forecaster(learner=learner).run(values) for values in (glitched, gapped))
    np.testing.assert_allclose(ours.mean, theirs.mean, atol=0.2)
    widths = (ours.upper - ours.lower)[:, 0]
    assert ours.alarm[600] and widths[-1] > 4 * widths[1149]


@pytest.mark.parametrize(("step", "delay"), [(1.5, 64), (1e6, 3)])
def test_a_real_step_is_followed_at_every_horizon_and_so_is_its_end(step, delay):
    values = wave(1700)
    values[1500:1600] += step
    means = Forecaster(horizon=[1, 12]).run(values).mean[:, :, 0]
    for row, steps in enumerate([1, 12]):
        errors = means[:-steps, row] - values[steps:]
        assert abs(errors[1500 + delay : 1580]).max() < 0.6 and abs(errors[1600 + delay :]).max() < 0.6


def test_a_frozen_path_still_forecasts_and_keeps_nothing():
    values, forecaster = np.resize(3 * noise(50), 2000) + 0.1 * noise(2000), Forecaster(horizon=range(1, 13))
    forecaster.run(values[:1500])
    forecaster.freeze()
    twin = copy.deepcopy(forecaster)
    assert rms(forecaster.run(values[1500:]).mean[:-12, 11, 0] - values[1512:]) < 0.15
    twin.run(1000 + 30 * noise(700))
    forecaster.reset()
    twin.reset()
    np.testing.assert_allclose(forecaster.run(values[:200])[:3], twin.run(values[:200])[:3], atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"horizon": range(1, 49), "interval": "5min"}])
def test_one_channel_fits_in_little_room(options):
    Forecaster(max_bytes=400_000, **options)
    with pytest.raises(ValueError, match="max_bytes is 200,000"):
        Forecaster(max_bytes=200_000, **options)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_channels": 100, "horizon": range(1, 337), "learner": AutoLearner}, "max_bytes"),
        ({"n_channels": 5000, "learner": AutoLearner}, "max_bytes"),
        ({"n_channels": 10**9, "bounds": (0, 1)}, "max_bytes"),
        ({"n_known": 10**8}, "max_bytes"),
        ({"bounds": (1, 0)}, "low below high"),
        ({"bounds": [(0, 1)] * 3}, "or 1 such pairs"),
        ({"wrap": -360}, "wrap must be a whole turn"),
        ({"interval": "monthly"}, "interval must be a fixed length"),
    ],
)
def test_what_cannot_be_made_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(**settings)


def test_the_demo_beats_last_week(monkeypatch, capsys, tmp_path):
    pytest.importorskip("matplotlib")
    demos, picture = Path(__file__).parents[3] / "demos", tmp_path / "fan.png"
    monkeypatch.syspath_prepend(demos)
    monkeypatch.setattr(sys, "argv", ["day_ahead", "--weeks", "9", "--plot", str(picture)])
    runpy.run_path(str(demos / "day_ahead.py"), run_name="__main__")
    *_, day_ahead, last_week = (line.split() for line in capsys.readouterr().out.splitlines())
    assert float(day_ahead[2]) < 0.6 * float(last_week[-1]) and picture.read_bytes().startswith(b"\x89PNG")
