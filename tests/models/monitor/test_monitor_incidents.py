"""Incidents, what is and is not learned, and the operator's calls."""

import pickle
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from feeds import drifting, since, wave

import streamrnn
from streamrnn import Fleet, Monitor

MONDAY = 1_736_121_600


def noise(length, seed=0, channels=()):
    return np.random.default_rng(seed).normal(size=(length, *channels))


def opened(report, first=1000):
    return [incident for incident in report.incidents if incident.is_open and incident.start >= first]


def with_fault(length, start, stop, size, seed=1):
    values = noise(length, seed)
    values[start:stop] += size
    return values


def trained(**options):
    monitor = Monitor(**options)
    monitor.run(noise(2000))
    return monitor


def test_a_fault_that_spreads_over_a_plant_is_one_incident_with_its_cause_first():
    values = np.column_stack([drifting(j % 4, 2500, 0.8) for j in range(20)]) + 0.3 * noise(2500, 9, [20])
    for order, channel in enumerate([7, 2, 11, 16, 3, 9]):
        values[1500 + 25 * order : 2000, channel] += 6 + 2 * order
    monitor = Monitor(20)
    report = monitor.run(values)
    first, last = [incident for incident in report.incidents if incident.start >= 1000]
    assert (first.is_open, first.channels, first.end, first.row) == (True, (7,), None, first.start)
    assert (last.id, last.reason, last.channels[0]) == (first.id, "recovered", 7) and 2000 < last.end < 2120
    assert set(last.channels) == {7, 2, 11, 16, 3, 9} and list(last.events) == since(report, 1000)
    assert last.score == report.scores[1500:].max() and monitor.incidents[-1].events == last.events
    assert str(last) == (
        f"Incident {last.id} opened at tick {last.start}, on channel 7 (shift) and 5 more channels, "
        f"and closed at tick {last.end}: recovered."
    )


def test_a_new_channel_or_a_far_larger_score_in_an_old_incident_is_a_new_one():
    values, monitor = noise(3500, 0, [3]), Monitor(3)
    values[2000:, 0] += 8
    values[2500:, 2] -= 8
    values[3000:, 0] += 60
    assert [(it.start // 100, it.channels) for it in opened(monitor.run(values))] == [
        (20, (0,)),
        (25, (2,)),
        (30, (0,)),
    ]
    assert [it.reason for it in monitor.incidents[-3:]] == ["superseded", None, None]


@pytest.mark.parametrize("length", [1, 300])
def test_a_fault_is_not_learned_however_often_it_recurs(length):
    starts = 2000 + np.random.default_rng(0).integers(500, 1100, 20).cumsum()
    values = noise(starts[-1] + 400)
    values[starts[:, None] + np.arange(length)] -= 10
    report = Monitor().run(values)
    np.testing.assert_allclose([it.start for it in opened(report)], starts, atol=5)
    assert (report.scores[starts[:, None] + np.arange(length)] > 1).all()


@pytest.mark.parametrize("values", [noise(7000), wave(0, 7000)], ids=["noise", "wave"])
def test_a_new_level_is_accepted_after_the_stated_time_and_watched_as_closely(values):
    step = np.diff(values).std()
    report = Monitor().run(
        values + 12 * step * (np.arange(7000) >= 3000) - 9 * step * (np.arange(7000) == 6000)
    )
    closed = [
        (it.start // 10, it.end, it.reason) for it in report.incidents if not it.is_open and it.start > 1000
    ]
    assert closed[0] == (300, 5000, "accepted") and [start for start, *_ in closed[1:]] == [600]


def test_a_retired_sensor_leaves_its_incident_and_may_come_back():
    values, monitor = noise(5000, 0, [2]), Monitor(2)
    values[1500:4500, 1] = np.nan
    report = monitor.run(values)
    assert [it.reason for it in monitor.incidents if it.start > 1000] == ["retired"]
    assert (report.scores[3600:] < 1).all()


@pytest.mark.parametrize("when", [150, 600], ids=["open", "closed"])
@pytest.mark.parametrize("length", [1, 300])
def test_the_like_of_a_normal_incident_is_no_news_but_others_are(when, length):
    monitor, values = trained(), with_fault(600, 100, 100 + length, 10)
    (incident,) = opened(monitor.run(values[:when]))
    monitor.judge(incident.id, "normal")
    assert not monitor.incidents[-1].is_open and monitor.incidents[-1].verdict == "normal"
    monitor = pickle.loads(pickle.dumps(monitor))
    later = monitor.run(np.r_[values[when:], with_fault(8000, 7500, 7500 + length, 11, 2)])
    assert not opened(later)
    assert [it.reason for it in later.incidents] == ["judged normal"] * (when < 100 + length)
    for size in -10, 60:
        assert opened(monitor.run(with_fault(700, 300, 300 + length, size, 3)))


def test_a_level_judged_a_fault_is_never_accepted():
    monitor = trained()
    monitor.judge(opened(monitor.run(noise(100, 1) + 8))[0].id, "fault")
    report = monitor.run(noise(9000, 2) + 8)
    assert (report.scores > 1).all() and not report.incidents
    assert [it.reason for it in monitor.run(noise(1500, 3)).incidents] == ["recovered"]


@pytest.mark.parametrize("later", [2500, 12_000])
def test_a_verdict_long_after_takes_back_an_accepted_level(later):
    monitor = trained()
    first, last = monitor.run(noise(later, 1) + 8).incidents
    assert last.reason == "accepted"
    monitor.judge(first.id, "fault")
    report = monitor.run(noise(3000, 2) + 8)
    assert len(opened(report)) == 1 and (report.scores[20:] > 1).all()


def daily_job(days, first_day, seed=0):
    values, rng = 10 + noise(288 * days, seed), np.random.default_rng(seed)
    for start in 288 * np.arange(first_day, days) + 72 + rng.integers(0, 2, days - first_day):
        values[start : start + rng.integers(3, 6)] += 60 * rng.uniform(0.9, 1.1)
    return values, MONDAY + 300 * np.arange(len(values))


@pytest.mark.parametrize("seed", range(3))
def test_a_daily_job_becomes_normal_and_then_its_absence_is_not(seed):
    values, times = daily_job(40, 10, seed)
    values[-288:] = 10 + noise(288, 9)
    days = [it.start // 288 for it in opened(Monitor(interval="5min").run(values, times=times))]
    assert days[:2] == [10, 11] and days[-1] == 39 and len(days) <= 5


def test_a_daily_fault_that_was_judged_is_never_taken_for_a_job():
    (values, times), monitor = daily_job(40, 10), Monitor(interval="5min")
    first = opened(monitor.run(values[: 288 * 30], times=times[: 288 * 30]))[0]
    monitor.judge(first.id, "fault")
    report = monitor.run(values[288 * 30 :], times=times[288 * 30 :])
    assert [it.start // 288 for it in opened(report)] == list(range(30, 40))


@pytest.mark.parametrize("idle_noise", [0, 0.3])
@pytest.mark.parametrize("change", ["spread", "level"])
@pytest.mark.parametrize("seed", range(2))
def test_a_pump_that_starts_and_stops_is_judged_within_each_mode(idle_noise, change, seed):
    is_on = np.repeat(np.arange(80) % 2, np.random.default_rng(seed).integers(60, 200, 80))[:7000] == 1
    is_faulty = is_on & (np.arange(7000) >= 6000)
    values = np.where(is_on, 100 + noise(7000, seed), idle_noise * noise(7000, 7))
    values[is_faulty] = 100 + 3 * (values[is_faulty] - 100) if change == "spread" else values[is_faulty] - 3
    first = opened(Monitor().run(values))[0]
    assert 0 < is_faulty[: first.start].sum() < 40


@pytest.mark.parametrize("per_tick", [1e-4, 2e-3])
@pytest.mark.parametrize("has_input", [False, True])
def test_slow_wear_raises_a_drift_event_and_shows_in_the_stats(per_tick, has_input):
    length = 4000 + round(3 / per_tick)
    wear, outside = -per_tick * np.maximum(np.arange(length) - 4000, 0), drifting(1, length, 0.99)
    monitor = Monitor(n_inputs=1)
    report = monitor.run(0.1 * (wear + noise(length) + 20 * has_input * outside), outside)
    first = since(report, 1000)[0]
    assert first.kind == "drift" and -1.6 < wear[first.tick] < 0
    assert monitor.stats.drift[0] == pytest.approx(-0.3, abs=0.08)


def test_a_muted_channel_raises_nothing_and_learns_nothing():
    monitor, values = Monitor(2, interval="1min"), noise(4000, 0, [2])
    frame, times = pd.DataFrame(values, columns=["flow", "level"]), 60 * np.arange(4000)
    frame.loc[2000:2599, "flow"] += 10
    frame.loc[2300, "level"] = frame.loc[3000, "flow"] = 10
    monitor.run(frame[:2000], times=times[:2000])
    monitor.mute(timedelta(hours=10), "flow")
    monitor = pickle.loads(pickle.dumps(monitor))
    assert monitor.stats.muted == (True, False)
    kept = np.r_[2000:2100, 2104:4000]
    report = monitor.run(frame.loc[kept], times=times[kept])
    assert [(event.tick, event.channel) for event in report.events] == [(2301, 1), (3001, 0)]
    assert not report.scores[:596, 0].any() and report.scores[596:600, 0].all()


def test_muting_closes_an_incident_and_lasts_until_unmute():
    monitor = trained()
    monitor.run(noise(50, 1) + 10)
    monitor.mute()
    assert [it.reason for it in monitor.run(noise(9000, 2) + 10).incidents] == ["muted"]
    monitor.unmute()
    assert len(opened(monitor.run(noise(50, 3) + 10))) == 1


def test_sensitivity_takes_effect_at_once_and_is_saved():
    plain, keen = trained(), trained()
    keen.sensitivity = 16
    keen = pickle.loads(pickle.dumps(keen))
    assert keen.sensitivity == 16 and "sensitivity=16" in repr(keen)
    assert keen.update(4).scores == pytest.approx(2 * plain.update(4).scores)


def test_a_fleet_passes_an_operators_calls_to_each_key():
    fleet = Fleet(trained())
    report = fleet.run(["a", "b"] * 50, noise(100, 1) + 10)
    assert [(it.key, it.is_open) for it in report.incidents] == [("a", True), ("b", True)]
    fleet.judge("a", report.incidents[0].id, "normal")
    fleet.mute("b", 5)
    fleet.sensitivity = 2
    fleet = pickle.loads(pickle.dumps(fleet))
    assert [(it.key, it.reason) for it in fleet.incidents if it.start >= 2000] == [
        ("a", "judged normal"),
        ("b", "muted"),
    ]
    fleet.update("c", 0)
    assert [fleet[key].sensitivity for key in "abc"] == [2, 2, 2]


def test_a_restarting_counter_is_judged_by_its_gains():
    totals = np.random.default_rng(0).poisson(np.where(np.arange(4000) < 3500, 300, 75)).cumsum()
    totals[1500:] -= totals[1500]
    assert [it.start // 10 for it in opened(Monitor(cumulative=True).run(totals))] == [350]


def test_a_sensor_that_reports_only_changes_is_neither_silent_nor_stuck():
    values, times = np.round(20 + 0.7 * drifting(0, 6000, 0.99)), 60 * np.arange(6000)
    values[4000:5000], values[5500:] = values[3999], 40
    changes = np.flatnonzero(np.diff(values, prepend=0) + (times > 60 * 5500))
    report = Monitor(interval=60, hold=True).run(values[changes], times=times[changes])
    assert [event.tick // 10 for event in since(report, 1500)] == [550]


def test_a_quiet_holiday_is_no_news_to_a_monitor_that_was_told():
    times = pd.date_range("2025-03-03", "2025-05-10", freq="30min")
    is_open = (
        (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 17) & (times.date != date(2025, 5, 1))
    )
    values = 10 + 30 * is_open + noise(len(times))
    for holidays, count in (None, 1), ([date(2025, 5, 1)], 0):
        assert (
            len(opened(Monitor(interval="30min", holidays=holidays).run(values, times=times), 2000)) == count
        )


def test_the_services_own_outage_is_no_silence():
    monitor = Monitor(interval=60)
    monitor.run(noise(2000), times=60 * np.arange(2000))
    monitor._excuse_gap()
    report = monitor.run(noise(200, 1), times=60 * np.r_[2500:2600, 3000:3100])
    assert [(event.tick, event.kind) for event in report.events] == [(3000, "silent")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.judge(99, "fault"), "no incident 99: .* from 1 to 1"),
        (lambda it: it.judge(0, "fault"), "no incident 0"),
        (lambda it: it.judge("1", "fault"), "no incident '1'"),
        (lambda it: it.judge(1, "fine"), "'fault' or 'normal'"),
        (lambda it: it.mute(-1), "length"),
        (lambda it: it.mute("2h"), "has no interval"),
        (lambda it: it.mute(channels=[0, 1]), "a channel must be"),
        (lambda it: it.mute(channels="flow"), "no channel 'flow'"),
        (lambda it: setattr(it, "sensitivity", 0), "sensitivity must be"),
    ],
)
def test_an_operators_mistake_is_named_and_changes_nothing(call, message):
    monitor = Monitor()
    monitor.run(with_fault(1200, 1100, 1200, 10))
    before = pickle.dumps(monitor)
    with pytest.raises(ValueError, match=message):
        call(monitor)
    assert pickle.dumps(monitor) == before


def test_a_stored_monitor_of_the_earlier_design_points_to_its_upgrade():
    old = streamrnn.load(Path(__file__).parents[2] / "stored" / "v3" / "monitor-timed.npz")
    for call in old.mute, old.unmute, lambda: old.incidents, lambda: old.judge(1, "fault"):
        with pytest.raises(ValueError, match=r"upgraded\(\)"):
            call()
    new, time = old.upgraded(), old._layout.values(old._buffer).clock.time + 3600
    assert (new.ticks, new.sensitivity, repr(new)) == (old.ticks, old.sensitivity, repr(old))
    assert new.update(1e3, 0, time=float(time)).scores > 1 and new.stats.late == old.stats.late
