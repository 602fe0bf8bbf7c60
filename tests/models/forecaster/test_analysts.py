"""Quantiles, whole paths, totals and reasons; meters, sensors that hold, and holidays."""

import pickle
import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

from streamrnn import Forecaster, OnlineLearner

HOUR, DAY, MONDAY = 3600, 86_400, 1_736_121_600


def noise(ticks, seed=0):
    return np.random.default_rng(seed).normal(size=ticks)


def hours(count):
    return MONDAY + HOUR * np.arange(count)


def answers_along(values, ask, horizon=12, every=13):
    """What is answered at origins in the later part of a stream, and the readings that follow each."""
    model, origins, start, answers = (
        Forecaster(horizon=range(1, horizon + 1)),
        range(1500, 6000, every),
        0,
        [],
    )
    for stop in origins:
        model.run(values[start:stop])
        start = stop
        answers.append(ask(model))
    return np.array(answers)[..., 0], values[np.add.outer(origins, np.arange(horizon))]


@pytest.mark.parametrize("persistence", [0.0, 0.9, -0.3])
def test_totals_and_peaks_hold_however_the_errors_hang_together(persistence):
    values = lfilter([1], [1, -persistence], noise(6020))
    bands, paths = answers_along(values, lambda model: [model.total(), model.peak()])
    for (mean, lower, upper), outcomes in zip(
        bands.transpose(1, 2, 0), [paths.sum(1), paths.max(1)], strict=True
    ):
        assert 0.85 < np.mean((lower <= outcomes) & (outcomes <= upper)) < 0.97
        assert abs(np.mean(mean - outcomes)) < 0.2 * outcomes.std()


def test_any_quantile_of_a_skewed_stream_is_near_its_level():
    levels = np.array([0.02, 0.1, 0.35, 0.5, 0.8, 0.97])
    quantiles, paths = answers_along(
        np.exp(0.7 * noise(6020)), lambda model: model.quantiles(levels), every=7
    )
    assert (np.diff(quantiles, axis=1) >= 0).all()
    np.testing.assert_allclose(np.mean(paths[:, None] < quantiles, axis=(0, 2)), levels, atol=0.03)


@pytest.mark.parametrize(("horizon", "shape"), [(3, (2,)), ([4, 1], (2, 2))])
def test_answers_have_the_shape_of_the_mean_agree_with_the_band_and_change_nothing(horizon, shape):
    model = Forecaster(2, horizon, coverage=0.8, bounds=(-1, None), wrap=[None, None])
    forecast = model.run(noise((300, 2)))
    before, paths = pickle.dumps(model), model.sample(4000)
    np.testing.assert_allclose(
        model.quantiles([0.1, 0.9]), [forecast.lower[-1], forecast.upper[-1]], atol=1e-9
    )
    np.testing.assert_allclose(np.quantile(paths, [0.3, 0.7], axis=0), model.quantiles([0.3, 0.7]), atol=0.08)
    assert paths.shape == (4000, *shape) and paths.min() == -1
    assert (model.sample(5, seed=1) == model.sample(5, seed=1)).all() and (
        model.sample(5, 2) != paths[:5]
    ).any()
    np.testing.assert_allclose(model.total().mean, forecast.mean[-1].reshape(-1, 2).sum(axis=0))
    np.testing.assert_allclose(sum(model.explain().values()), forecast.mean[-1])
    assert model.peak().upper.shape == (2,) and pickle.dumps(model) == before


def test_channels_that_go_wrong_together_are_drawn_together():
    model = Forecaster(2, 2)
    model.run(noise((900, 1)) + 0.3 * noise((900, 2), 1))
    assert np.corrcoef(model.sample(2000).T)[0, 1] > 0.7


def test_before_any_reading_the_mean_keeps_its_bounds_and_nothing_else_is_known():
    model = Forecaster(3, [1, 2], bounds=[(2, 5), (None, -3), None])
    assert model.forecast().mean.tolist() == [[2, -3, 0]] * 2
    assert np.isnan(model.quantiles([0.5])).all() and np.isnan(model.total().lower).all()
    np.testing.assert_allclose(sum(model.explain().values()), model.forecast().mean)


def test_the_parts_of_an_explanation_are_those_that_made_the_stream():
    t, heat = np.arange(1704), lfilter([0.3], [1, -0.95], noise(1704))
    daily, weekend = 10 * np.sin(2 * np.pi * t / 24), -7.0 * (t % 168 >= 120)
    values, now = 100 + daily + weekend + 8 * heat + 0.3 * noise(1704, 1), 1620
    model = Forecaster(horizon=range(1, 25), n_known=1, interval="1h")
    model.run(values[:now], times=hours(now), future={"heat": heat[: now + 24]})
    parts, ahead = model.explain(), slice(now, now + 24)
    assert list(parts) == ["level", "daily", "weekly", "heat", "recent"]
    np.testing.assert_allclose(sum(parts.values()), model.forecast().mean)
    truths = {
        "level": 98 + 0 * daily,
        "daily": daily,
        "weekly": weekend + 2,
        "heat": 8 * (heat - heat.mean()),
    }
    for name, truth in truths.items():
        np.testing.assert_allclose(parts[name][:, 0], truth[ahead], atol=2.5, err_msg=name)
    assert model.total(future={"heat": heat[ahead] + 1}).mean - model.total().mean > 24 * 5


@pytest.mark.parametrize("modulus", [np.inf, 5000], ids=["restarts", "wraps"])
def test_a_meter_is_forecast_as_well_as_its_gains_and_never_to_fall(modulus):
    gains = np.random.default_rng(0).poisson(20 + 15 * np.sin(2 * np.pi * np.arange(1500) / 24)).astype(float)
    total = gains.cumsum() % modulus
    total[700:] -= total[700] * np.isinf(modulus)
    options, rows = {"horizon": range(1, 25), "interval": "1h"}, np.arange(500, 1470)
    meter = Forecaster(cumulative=True, **options)
    forecast, of_gains = (
        meter.run(total, times=hours(1500)),
        Forecaster(**options).run(gains, times=hours(1500)),
    )
    used = gains[np.add.outer(rows, np.arange(1, 25))].sum(axis=1)
    mean, lower, upper = (field[rows, -1, 0] - total[rows] for field in forecast[:3])
    assert np.std(mean - used) < 1.1 * np.std(of_gains.mean[rows].sum(axis=(1, 2)) - used)
    assert 0.8 < np.mean((lower <= used) & (used <= upper)) < 0.98
    for paths in (
        *(field[5:] - total[5:, None, None] for field in forecast[:3]),
        meter.sample(50) - total[-1],
    ):
        assert (np.diff(paths, axis=1, prepend=0) >= 0).all()
    assert meter.total().mean == pytest.approx(forecast.mean[-1, -1] - total[-1])
    assert meter.stats.by_horizon.error[-1] < 2 * np.std(mean - used) and meter.stats.missing_readings == 0


def test_a_meters_use_is_the_same_in_a_gap_and_after_a_reset_but_its_total_is_less_sure():
    meter = Forecaster(horizon=[1, 4], cumulative=True)
    before = meter.run(1e6 + np.cumsum(3 + 0.1 * noise(500)))
    after = meter.run(np.full(50, np.nan))
    assert after.mean[-1] - before.mean[-1] == pytest.approx(150, abs=2)
    assert (after.upper - after.lower)[-1, 0] > 5 * (before.upper - before.lower)[-1, 0]
    assert meter.total().mean == pytest.approx(12, abs=0.3)
    meter.reset()
    assert meter.total().mean == pytest.approx(12, abs=0.3)


def test_a_stream_that_only_climbs_is_pointed_to_the_option_once():
    model = Forecaster()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for value in np.abs(noise(400)).cumsum():
            model.update(value)
    assert ["cumulative=True" in str(warning.message) for warning in caught] == [True]


def test_a_sensor_that_holds_gives_what_its_whole_record_would():
    values = np.repeat(np.random.default_rng(0).integers(0, 4, 60), 5).astype(float)
    sent = np.flatnonzero(np.diff(values, prepend=-1))
    held = Forecaster(horizon=3, interval="1h", hold=True).run(values[sent], times=hours(300)[sent])
    whole = Forecaster(horizon=3, interval="1h").run(values, times=hours(300))
    np.testing.assert_array_equal(held.mean, whole.mean[sent])


@pytest.mark.parametrize("is_open", [False, True], ids=["shut", "open"])
def test_a_holiday_is_a_weekend_until_the_stream_shows_otherwise(is_open):
    t, holidays = np.arange(24 * 7 * 30), np.arange(37, 205, 14)  # every other Wednesday
    works = (t % 168 < 120) & (is_open | ~np.isin(t // 24, holidays))
    values = 40 + 50 * works * (abs(t % 24 - 13) < 5) + 2 * noise(len(t))
    model = Forecaster(horizon=12, interval="1h", holidays=np.datetime64("2025-01-06") + holidays)
    noons = model.run(values, times=hours(len(t))).mean[24 * holidays + 1, 0]
    assert noons[0] < 60
    assert noons[-1] == pytest.approx(90 if is_open else 40, abs=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cumulative": True, "wrap": 360}, "no wrap or bounds"),
        ({"cumulative": True, "bounds": (0, 9)}, "no wrap or bounds"),
        ({"cumulative": True, "horizon": 5000}, "up to 1000 ticks"),
        ({"cumulative": [True, False]}, "each of 1 channels"),
        ({"hold": True, "learner": OnlineLearner}, "cannot go with learner="),
        ({"holidays": ["2025-01-01"]}, "need an interval"),
        ({"n_channels": 2, "bounds": ([0, 0], [9, 9])}, r"zip\(lows, highs\)"),
    ],
)
def test_options_that_contradict_each_other_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(**options)


def test_two_pairs_that_could_be_lows_and_highs_are_read_as_pairs_with_a_warning():
    with pytest.warns(RuntimeWarning, match="pair for each channel"):
        assert Forecaster(2, bounds=((1, 2), (10, 20))).forecast().mean.tolist() == [1, 10]


@pytest.mark.parametrize(
    ("options", "ask", "message"),
    [
        *(
            ({}, lambda model, bad=bad: model.quantiles([0.5, bad]), "between 0 and 1")
            for bad in (0, 1, 90, np.nan)
        ),
        ({}, lambda model: model.sample(0), "n must be"),
        ({}, lambda model: model.sample(10**12), "n must be"),
        ({"wrap": 360}, Forecaster.total, "angles have no total"),
        ({"learner": OnlineLearner}, Forecaster.peak, "needs the default forecaster"),
    ],
)
def test_a_question_with_no_answer_is_refused(options, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(Forecaster(**options))
