"""The promises of every model, as a monitor keeps them, and its mathematics against NumPy."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
from feeds import ONSET, TICKS, drifting, since, wave

import streamrnn
from streamrnn import Fleet, Monitor
from streamrnn.checkpoint import to_bytes


def eventful(seed=0):
    """Two channels, an input and times, with a spike, a gap, a stuck stretch and a row out of order."""
    values, times = np.c_[wave(seed, 900), wave(seed + 1, 900)], 60.0 * np.arange(900)
    values[400, 0], values[600:640, 1], values[500:520, 0] = 70, 50, np.nan
    times[700:] += 7200
    times[800] = times[700]
    return values, drifting(seed, 900), times


def new():
    return Monitor(2, n_inputs=1, interval="1min")


def with_key(incident, key):
    return replace(incident, key=key, events=tuple(event._replace(key=key) for event in incident.events))


def fields(monitor):
    return monitor._layout.values(monitor._buffer)


def test_run_equals_the_loop_with_restarts_anywhere(tmp_path):
    (values, X, times), whole, looped = eventful(), new(), new()
    expected, reports = whole.run(values, X, times=times), []
    for row in range(900):
        reports.append(looped.update(values[row], X[row], time=times[row]))
        if row in (0, 400, 510, 620):
            looped.save(tmp_path / "monitor.npz")
            looped = pickle.loads(pickle.dumps(copy.deepcopy(streamrnn.load(tmp_path / "monitor.npz"))))
    np.testing.assert_array_equal([report.scores for report in reports], expected.scores)
    assert [event for report in reports for event in report.events] == expected.events
    assert [row for row, report in enumerate(reports) for _ in report.events] == expected.rows
    np.testing.assert_array_equal([report.bands for report in reports], expected.bands)
    numbered = [replace(it, row=row) for row, report in enumerate(reports) for it in report.incidents]
    assert numbered == expected.incidents != [] and looped.incidents == whole.incidents
    assert to_bytes(looped) == to_bytes(whole)

    stats = whole.stats
    assert (whole.ticks, stats.late, stats.missing_readings) == (1020, 1, 20 + 2 * 121)
    assert stats.events == len(expected.events) and stats.events_by_kind["silent"] == 3
    assert {"spike", "stuck"} < {event.kind for event in expected.events}
    assert np.isnan(expected.scores[800]).all() and np.isfinite(np.delete(expected.scores, 800, 0)).all()


def test_a_fleet_gives_each_key_its_own_monitor_and_names_it():
    feeds, fleet = {"a": eventful(0), 7: eventful(5)}, Fleet(new())
    values, X, times = (np.stack(pair, 1).reshape(1800, -1) for pair in zip(*feeds.values(), strict=True))
    report = fleet.run(["a", 7] * 900, values, X, times=times[:, 0])
    for index, (key, (values, X, times)) in enumerate(feeds.items()):
        alone_monitor = new()
        alone = alone_monitor.run(values, X, times=times)
        np.testing.assert_array_equal(report.scores[index::2], alone.scores)
        assert [e for e in report.events if e.key == key] == [e._replace(key=key) for e in alone.events]
        assert fleet[key].incidents == [with_key(it, key) for it in alone_monitor.incidents]
    events = fleet.update(7, [50, 50], 0, time=1e7).events
    assert [(event.key, event.kind) for event in events] == [(7, "silent")] * 2 and " of 7 " in str(events[0])


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e20, -1e149, 1e200, -9999, 1e-40])
@pytest.mark.parametrize("where", [slice(1), slice(1, 2), slice(40), slice(1000, 1001), slice(1000, 1100)])
def test_bad_readings_leave_it_finite_and_alert(bad, where):
    values, X = wave(0)[:, None] + 0.02 * np.random.default_rng(1).normal(size=(5000, 2)), drifting(0)
    values[where, 0] = X[where] = bad
    values[4000, 0] += 2
    monitor = Monitor(2, n_inputs=1)
    report = monitor.run(values, X)
    assert np.isfinite(report.scores).all()
    assert not any(np.isinf(place.view(monitor._buffer)).any() for place in monitor._layout.saved.values())
    assert [(e.reading, e.kind) for e in since(report, ONSET)] == [(values[4000, 0], "spike")]


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (-1, 1e9)])
def test_units_do_not_matter(factor, offset):
    values = wave(0) + 2 * (TICKS == ONSET)
    plain, scaled = Monitor().run(values), Monitor().run(factor * values + offset)
    assert [event[:4] for event in scaled.events] == [event[:4] for event in plain.events] != []
    assert np.corrcoef(plain.scores[:, 0], scaled.scores[:, 0])[0, 1] > 0.95


def test_a_frozen_monitor_learns_nothing_and_accepts_no_new_normal():
    monitor = Monitor(2, n_inputs=1)
    values, X = np.c_[wave(0), wave(1)], drifting(0)
    monitor.run(values[:ONSET], X[:ONSET])
    monitor.freeze()
    learned = "centres", "spreads", "limits", "weights", "gains", "lags", "profile", "novelty.states"
    places = [place for name, place in monitor._layout.saved.items() if name.endswith(learned)]
    assert len(places) > 20
    before = [place.view(monitor._buffer).copy() for place in places]
    values[ONSET + 500 :, 0] += 20
    report = monitor.run(values[ONSET:], X[ONSET:])
    for place, earlier in zip(places, before, strict=True):
        np.testing.assert_array_equal(place.view(monitor._buffer), earlier, place.name)
    assert [(event.channel, event.kind) for event in report.events] == [(0, "shift")]
    assert (report.scores[500:, 0] > 1).all() and monitor.stats.in_incident == (True, False)


def test_pieces_of_a_wave_between_resets_raise_nothing():
    monitor, values = Monitor(), wave(0, 20_000)
    monitor.run(values[:3000])
    for start in np.random.default_rng(0).integers(0, 19_000, 30):
        monitor.reset()
        assert not monitor.run(values[start : start + 150]).events
    values[3100] += 2
    monitor.reset()
    assert [event.kind for event in monitor.run(values[3000:3200]).events] == ["spike"]


def test_an_impossible_time_costs_little_and_does_not_stop_the_clock():
    times = np.arange(5000) / 1000
    times[1000] = 1e300
    monitor = Monitor(interval="1ms")
    events = monitor.run(wave(0) + 2 * (TICKS == ONSET), times=times).events
    assert (events[-1].kind, events[-1].time, monitor.stats.late) == ("spike", 3.001, 0)


def test_the_lags_are_whole_seasons_and_the_profile_is_the_mean_distance():
    values = np.resize(np.random.default_rng(0).normal(size=37), 9000) + 0.01 * drifting(1, 9000, 0)
    monitor = Monitor()
    monitor.run(values)
    seasons = fields(monitor).channels[0].seasons[0]
    assert seasons.n_lags == 5 and (seasons.lags % 37 == 0).all()
    for lag in 1, 37, 50:
        mean = np.abs(values[lag:] - values[:-lag]).mean()
        assert seasons.profile[lag - 1] * seasons.unit == pytest.approx(mean, rel=0.03)


def test_each_channel_is_fitted_on_the_others_by_least_squares():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 5)) + 0.2 * rng.normal(size=(2000, 5)) + 7
    monitor = Monitor(5)
    monitor.run(values)
    relations = fields(monitor).relations
    for channel in range(5):
        others = np.c_[np.delete(values, channel, 1), np.ones(2000)]
        fit = others @ np.linalg.lstsq(others, values[:, channel], rcond=None)[0]
        own = relations.constants[channel] + values @ relations.weights[channel]
        np.testing.assert_allclose(own, fit, atol=0.03)


def test_the_autoregression_is_that_of_least_squares_and_its_band_holds_the_readings():
    values, monitor = drifting(0, 6000, 0.6), Monitor()
    forecast, lower, upper = monitor.run(values).bands[1000:, :, 0].T
    steps = np.diff(values)
    lagged = np.column_stack([steps[8 - lag : -lag] for lag in range(1, 9)])
    weights = np.linalg.lstsq(lagged, steps[8:], rcond=None)[0]
    np.testing.assert_allclose(fields(monitor).channels[0].innovations.weights, weights, atol=0.02)
    error = np.std(steps[8:] - lagged @ weights)
    assert np.std(values[1000:] - forecast) == pytest.approx(error, rel=0.03)
    assert np.median(upper - lower) == pytest.approx(2 * 5.6 * error, rel=0.05)


def test_limits_are_students_quantiles_for_each_running_mean():
    monitor = Monitor()
    monitor.run(np.random.default_rng(0).normal(size=7000))
    spans = np.array([1, 5, 20])
    expected = scipy.stats.t.isf(scipy.stats.norm.sf(5.6), 6144 / (2 * spans - 1)) / np.sqrt(2 * spans - 1)
    np.testing.assert_allclose(fields(monitor).channels[0].level.limits, [expected, expected], rtol=0.12)


def test_modes_are_found_with_their_own_centres_and_spreads():
    rng, monitor = np.random.default_rng(0), Monitor()
    mode = np.repeat(np.resize([0, 2, 1, 2, 0, 1], 100), 40)
    monitor.run(np.array([0, 60, 100])[mode] + np.array([0.2, 1, 2])[mode] * rng.normal(size=4000))
    modes = fields(monitor).channels[0].modes
    np.testing.assert_allclose(modes.centres[: modes.count], [0, 60, 100], atol=0.7)
    np.testing.assert_allclose(modes.spreads[:3], [0.2, 1, 2], rtol=0.1)


@pytest.mark.parametrize("interval", [None, "1s", "15min"])
def test_one_channel_fits_in_335_kb(interval):
    assert Monitor(interval=interval)._layout.nbytes <= 335_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Monitor(0), "n_channels must be"),
        (lambda: Monitor(10**6), "from 1 to 1000"),
        (lambda: Monitor(sensitivity=0), "sensitivity must be"),
        (lambda: Monitor(interval="soon"), "interval must be"),
        (lambda: Monitor(max_bytes=1000), "fewer channels"),
        (lambda: Monitor(2).update([1.0]), r"values must have shape \(2,\)"),
        (lambda: Monitor().run([1.0], times=[0]), "made with an interval"),
        (lambda: Monitor(interval=60).update(1.0), "time is missing"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_no_rows_and_named_columns():
    monitor = Monitor(2)
    assert monitor.run([]).scores.shape == (0, 2)
    monitor.run({"a": wave(0), "b": wave(1)})
    assert monitor.update({"b": 90, "a": None}).scores.argmax() == 1
