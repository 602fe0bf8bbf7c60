"""Forecaster: its shapes, its causality, its bands and its alarms."""

import re
from functools import partial

import numpy as np
import pytest

from streamrnn import BPTT, GRU, Forecaster, OnlineLearner

TICKS = 12_000


def signal(noise="normal", seed=0, ticks=TICKS):
    """A sine, and noise of deviation 0.1 or, with heavy tails, of that scale."""
    rng = np.random.default_rng(seed)
    errors = rng.standard_t(3, ticks) if noise == "heavy" else rng.normal(size=ticks)
    if noise == "tripling":
        errors[ticks // 2 :] *= 3
    return np.sin(np.arange(ticks) / 8) + 0.1 * errors


def test_shapes():
    one, several = Forecaster(2, 3), Forecaster(2, [1, 5, 2], n_inputs=1)
    first = one.update([1, 2])
    assert first.mean.tolist() == [1, 2] and np.isnan([*first.lower, *first.upper, first.score]).all()
    assert first.alarm is False and type(first.score) is float
    assert several.update([1, 2], 0.5).upper.shape == (3, 2)
    rows = several.run(np.ones((7, 2)), np.ones(7))
    assert (rows.mean.shape, rows.score.shape, rows.alarm.dtype) == ((7, 3, 2), (7,), bool)
    assert Forecaster(horizon=[4]).run([]).lower.shape == (0, 1, 1)


def test_with_a_learner_each_horizon_is_learned_as_if_it_were_alone():
    values = signal(ticks=500)
    together = Forecaster(1, [6, 1], learner=OnlineLearner).run(values)
    for index, steps in enumerate([6, 1]):
        alone = Forecaster(1, steps, learner=OnlineLearner).run(values)
        np.testing.assert_array_equal(together.upper[:, index], alone.upper)


def test_a_forecast_is_learned_from_exactly_when_its_time_comes():
    values = signal(ticks=300)
    learner = partial(OnlineLearner, cell=GRU(4))
    by_hand = learner(1, 1, max_delay=4).run(values, np.append(values[5:] - values[:-5], [np.nan] * 5))
    np.testing.assert_array_equal(
        Forecaster(1, 5, learner=learner).run(values).mean, values[:, None] + by_hand
    )


def test_later_readings_change_no_earlier_forecast_band_or_score():
    values, other = signal(ticks=600), signal(ticks=600)
    other[400:] += 1
    for ours, theirs in zip(
        Forecaster(1, [1, 12]).run(values), Forecaster(1, [1, 12]).run(other), strict=True
    ):
        np.testing.assert_array_equal(ours[:400], theirs[:400])


@pytest.mark.parametrize("noise", ["normal", "tripling", "heavy"])
@pytest.mark.parametrize("seed", range(2))
def test_bands_cover_and_false_alarms_are_rare(noise, seed):
    values, forecaster = signal(noise, seed), Forecaster(1, [1, 12])
    forecast = forecaster.run(values)
    for index, steps in enumerate([1, 12]):
        lower, upper = forecast.lower[:-steps, index, 0], forecast.upper[:-steps, index, 0]
        inside = (lower <= values[steps:]) & (values[steps:] <= upper)
        for stretch in (inside[200:], inside[TICKS // 2 : TICKS // 2 + 2000]):
            assert 0.88 <= stretch.mean() <= 0.92
    assert forecaster.stats.alarms == forecast.alarm.sum() <= 2e-3 * TICKS
    assert forecaster.stats.coverage == pytest.approx(0.9, abs=0.01)


def test_other_rates_are_honoured_with_several_channels():
    values = np.column_stack([signal(seed=seed, ticks=6000) for seed in range(3)])
    forecaster = Forecaster(3, coverage=0.5, alarm_rate=0.02)
    assert 0.01 < forecaster.run(values).alarm.mean() < 0.03
    assert forecaster.stats.coverage == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("horizon", [1, 12])
@pytest.mark.parametrize("walks", [False, True])
def test_a_ten_sigma_spike_alarms_on_its_own_tick(horizon, walks):
    values = np.cumsum(np.random.default_rng(0).normal(0, 0.1, 5000)) if walks else signal(ticks=5000)
    values[[500, 2000, 4500]] += [1, -1, 1]
    assert Forecaster(1, horizon).run(values).alarm[[500, 2000, 4500]].all()


def test_a_stuck_sensor_alarms_and_the_bands_recover():
    values = np.column_stack([signal(ticks=5000), signal(seed=1, ticks=5000)])
    values[2000:3000, 1] = values[1999, 1]
    forecast = Forecaster(2).run(values)
    assert forecast.alarm[2010:3000].all() and forecast.alarm[3050:].mean() < 0.005
    assert (
        abs(
            np.mean(
                abs(values[3101:, 1] - forecast.mean[3100:-1, 1])
                < (forecast.upper - forecast.mean)[3100:-1, 1]
            )
            - 0.9
        )
        < 0.03
    )


def test_a_coarse_sensors_repeats_are_not_taken_for_being_stuck():
    values = np.round(3 * np.sin(np.arange(TICKS) / 50) + np.random.default_rng(0).normal(0, 0.15, TICKS))
    assert Forecaster().run(values).alarm[1000:].mean() < 2e-3


@pytest.mark.parametrize("junk", [1e20, -9999.0])
@pytest.mark.parametrize("at", [0, 1000])
def test_junk_spoils_neither_the_bands_nor_the_skill(junk, at):
    values, clean, spoiled = signal(ticks=2000), Forecaster(1, 3), Forecaster(1, 3)
    expected = clean.run(values)
    values[at : at + 3] = junk
    forecast = spoiled.run(values)
    width, expected_width = ((f.upper - f.lower)[1500:].mean() for f in (forecast, expected))
    assert width == pytest.approx(expected_width, rel=0.25)
    assert spoiled.stats.skill == pytest.approx(clean.stats.skill, abs=0.1)
    if at:
        assert forecast.alarm[at] and abs(forecast.mean).max() < 3


def test_a_real_jump_is_followed_within_a_few_ticks():
    values = signal(ticks=1500)
    values[1000:] += 500
    assert abs(Forecaster().run(values).mean[1003:-1, 0] - values[1004:]).max() < 3


@pytest.mark.parametrize("horizon", [1, 12])
@pytest.mark.parametrize("seed", range(3))
def test_on_a_random_walk_it_is_near_repeating_the_last_value(horizon, seed):
    values, forecaster = np.cumsum(np.random.default_rng(seed).normal(size=8000)), Forecaster(1, horizon)
    errors = (forecaster.run(values).mean[:-horizon, 0] - values[horizon:])[1600:]
    assert np.sqrt(np.mean(errors**2) / np.mean((values[horizon:] - values[:-horizon])[1600:] ** 2)) < 1.05
    assert abs(forecaster.stats.skill) < 0.06


def test_outside_inputs_help_and_missing_readings_are_bridged():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    values = np.where(rng.random(3000) < 0.1, np.nan, np.roll(x, 2))
    forecaster = Forecaster(1, 2, n_inputs=1)
    forecast = forecaster.run(values, x)
    assert np.nanstd((forecast.mean[:-2, 0] - values[2:])[-500:]) < 0.1
    assert forecaster.stats.missing_readings == np.isnan(values).sum() and forecaster.stats.skill > 0.7
    assert np.isnan(forecast.score[np.isnan(values)]).all() and not forecast.alarm[np.isnan(values)].any()


def test_nothing_is_learned_or_scored_across_a_reset():
    forecaster = Forecaster(1, 4)
    forecaster.run(signal(ticks=500))
    forecaster.reset()
    coverage = forecaster.stats.coverage
    assert np.isnan(forecaster.run(signal(ticks=4) + 2).score[0]) and forecaster.stats.coverage == coverage


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"horizon": []}, "horizon must hold from 1 to 1000"),
        ({"horizon": range(1, 10**9)}, "horizon must hold from 1 to 1000"),
        ({"horizon": 10**10}, "max_bytes"),
        ({"coverage": 90}, "coverage must be a finite number above 0 and below 1"),
        ({"alarm_rate": 0}, "alarm_rate must"),
        ({"learner": partial(OnlineLearner, algorithm=BPTT(None))}, "cannot keep all history"),
        ({"learner": partial(OnlineLearner, loss="binary")}, "loss='squared'"),
        ({"horizon": 3, "learner": lambda m, k, **_: OnlineLearner(m, k)}, "must keep the n_inputs"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_reason(settings, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        Forecaster(**settings)
