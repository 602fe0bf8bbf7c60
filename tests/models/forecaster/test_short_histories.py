"""A forecaster that is young, back from a gap, copied from another site, or upgraded."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import streamrnn
from streamrnn import Forecaster

HOUR, DAY, MONDAY = 3600, 86_400, 1_736_121_600
STORED = Path(__file__).parents[2] / "stored"


def rms(errors):
    return np.sqrt(np.nanmean(errors**2))


def load_of(hours, seed=0):
    rng, t = np.random.default_rng(seed), np.arange(hours)
    return 50 + 20 * np.sin(2 * np.pi * t / 24) * np.where(t % 168 < 120, 1, 0.4) + 2 * rng.normal(size=hours)


def path_errors(forecast, values, rows):
    steps = np.arange(1, forecast.mean.shape[1] + 1)
    return forecast.mean[rows, :, 0] - values[np.add.outer(rows, steps)]


def hourly(model, values, start=0):
    return model.run(values, times=MONDAY + HOUR * (start + np.arange(len(values))))


def day_ahead():
    return Forecaster(horizon=range(1, 25), interval="1h")


def test_the_third_day_is_no_worse_than_repeating_the_second():
    values, rows = load_of(120), np.arange(48, 90)
    assert rms(path_errors(hourly(day_ahead(), values), values, rows)) < 1.1 * rms(values[24:] - values[:-24])


def test_noise_has_a_band_from_its_second_reading_and_is_soon_forecast_by_its_mean():
    held, errors = [], []
    for seed in range(20):
        values = 7 + np.random.default_rng(seed).normal(size=60)
        forecast = Forecaster(horizon=[1, 10]).run(values)
        assert np.isnan(forecast.lower[0]).all() and (forecast.lower[1:] < forecast.upper[1:]).all()
        held.append((forecast.lower[8:50, 1, 0] < values[18:]) & (values[18:] < forecast.upper[8:50, 1, 0]))
        errors.append(forecast.mean[20:, :, 0] - 7)
    assert 0.85 < np.mean(held) < 0.98 and rms(np.array(errors)) < 0.45


@pytest.mark.filterwarnings("ignore:a channel's readings have only climbed")
def test_steady_growth_is_carried_on_over_a_long_horizon():
    values = 0.5 * np.arange(700) + 2 * np.random.default_rng(0).normal(size=700)
    forecast = Forecaster(horizon=[50, 300]).run(values[:400])
    np.testing.assert_allclose(forecast.mean[-1, :, 0] - 199.5, [25, 150], rtol=0.2)


def test_four_weeks_means_of_intermittent_demand_add_up_to_what_sells():
    rng, sums = np.random.default_rng(5), np.zeros(2)
    for _ in range(8):
        sales = (rng.random(730) < 0.15) * (1.0 + rng.poisson(3, 730))
        means = Forecaster(horizon=range(1, 29), interval="1d").run(sales, times=DAY * np.arange(730)).mean
        sums += means[180:702].mean(), sales[194:716].mean()
    assert sums[0] / sums[1] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("weeks", [1, 20])  # the longer gap is a break
def test_the_first_day_after_a_gap_is_near_an_unbroken_twins(weeks):
    values, back = load_of(168 * (weeks + 5) + 48), 168 * (weeks + 5)
    hourly(model := day_ahead(), values[: 168 * 5])
    hourly(twin := copy.deepcopy(model), values[168 * 5 : back], 168 * 5)
    ours, theirs = (
        rms(path_errors(hourly(each, values[back:], back), values[back:], np.arange(24)))
        for each in (model, twin)
    )
    assert ours < 1.25 * theirs


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_a_template_from_a_site_of_another_scale_does_no_harm(scale):
    hourly(template := day_ahead(), scale * np.roll(load_of(2000, 1), 7) ** 2 / 50)
    template.reset()
    values, rows = load_of(264), np.arange(240)
    ours, new = (
        rms(path_errors(hourly(each, values, 168 * 20), values, rows)) for each in (template, day_ahead())
    )
    assert ours < 1.1 * new


def test_a_model_that_is_frozen_from_the_start_still_finds_the_season():
    (model := day_ahead()).freeze()
    values = load_of(500)
    assert rms(path_errors(hourly(model, values), values, np.arange(340, 470))) < 3.5


def test_a_frozen_model_keeps_its_seasons_for_longer_than_its_history():
    values = load_of(168 * 50)
    hourly(model := day_ahead(), values[:1680])
    model.freeze()
    forecast = hourly(model, values[1680:], 1680)
    assert rms(path_errors(forecast, values[1680:], np.arange(6600))) < 2.6


def test_the_default_of_format_1_is_upgraded_and_one_with_its_own_learners_is_kept():
    own = streamrnn.load(STORED / "v1" / "forecaster.npz")
    assert own.upgraded()._design == own._design
    blend = streamrnn.load(STORED / "v1" / "auto-two-outputs.npz")._design
    old = copy.copy(own)
    old._design = replace(own._design, learners=(blend, *own._design.learners[1:]))
    new = old._design.upgrade(own)
    assert old._design.SUPERSEDED and (repr(new), new.ticks) == (repr(own), own.ticks)
    assert new.total().mean == pytest.approx(2 * own._layout.values(own._buffer).latest)


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_an_upgraded_forecaster_has_the_old_ones_past_and_clock(version):
    old = streamrnn.load(STORED / version / "forecaster-path-timed.npz")
    with pytest.raises(ValueError, match=r"earlier design: use upgraded\(\)"):
        old.total()
    new = old.upgraded()
    assert (repr(new), new.ticks) == (repr(old), old.ticks) and not new._design.SUPERSEDED
    history = new._layout.values(new._buffer).channels[0].predictor.features.history
    assert history.count == old._layout.values(old._buffer).channels[0].analogues.ticks
    assert (new.total().lower < new.total().upper).all()
    new.update(0.5, 0.0, time=1_700_000_000)
    assert new.stats.late == 1
