"""What raises an event, of which kind, and what does not."""

import copy
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from feeds import NOISE, ONSET, TICKS, drifting, during, since, wave

from streamrnn import Event, Fleet, Monitor

ROOT = Path(__file__).parents[3]
FAULTS = {
    "a spike": ("spike", 2, lambda v: v + 10 * NOISE * (TICKS == ONSET)),
    "an absurd reading": ("spike", 2, lambda v: np.where(TICKS == ONSET, 1e20, v)),
    "a step": ("shift", 5, lambda v: v + 10 * NOISE * during(ONSET)),
    "a huge step": ("shift", 5, lambda v: v + 1000 * during(ONSET)),
    "a frozen value": ("stuck", 12, lambda v: np.where(during(ONSET, ONSET + 200), v[ONSET], v)),
    "a code for missing": ("stuck", 12, lambda v: np.where(during(ONSET, ONSET + 200), -9999, v)),
    "a stop for good": ("stuck", 12, lambda v: np.where(during(ONSET), 0, v)),
    "an outage": ("silent", 12, lambda v: np.where(during(ONSET, ONSET + 200), np.nan, v)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_raises_one_event_of_its_kind(fault, seed):
    kind, delay, alter = FAULTS[fault]
    report = Monitor().run(alter(wave(seed)))
    (event,) = [event for event in since(report) if event.tick < ONSET + 600]
    assert (event.kind, event.channel) == (kind, 0) and event.score > 1
    assert ONSET <= event.tick <= ONSET + delay
    assert np.isfinite(report.scores).all()
    assert (np.mean(report.scores[-500:] > 1) > 0.99) == (
        fault in ("a step", "a huge step", "a stop for good")
    )


def test_an_event_gives_the_reading_and_what_was_expected():
    clean = wave(0)
    report = Monitor(2).run(np.c_[wave(1)[::-1], clean + 3 * (TICKS == ONSET)])
    (event,) = since(report)
    assert (event.channel, event.reading, event.time, event.key) == (1, clean[ONSET] + 3, None, None)
    assert event.expected == pytest.approx(clean[ONSET], abs=4 * NOISE)
    assert report.scores[ONSET, 1] == event.score and report.rows[-1] == event.tick == ONSET + 1
    assert str(event._replace(reading=53.0, expected=50.25)) == (
        "At tick 3001, channel 1 spiked to 53, where 50.25 was expected."
    )


@pytest.mark.parametrize("seed", range(4))
def test_more_noise_is_a_shift_though_its_first_reading_may_pass_for_a_spike(seed):
    values = wave(seed) + 5 * NOISE * np.random.default_rng(seed + 9).normal(size=5000) * during(ONSET)
    kinds = [event.kind for event in since(Monitor().run(values)) if event.tick < ONSET + 400]
    assert kinds in (["shift"], ["spike", "shift"])


def test_noise_that_vanishes_is_a_shift():
    values = np.random.default_rng(0).normal(size=len(TICKS)) * np.where(during(ONSET), 0.1, 1)
    assert [event.kind for event in since(Monitor().run(values), ONSET)] == ["shift"]


def shop(times, seed):
    is_open = (times.day_of_week < 6) & (times.hour >= 9) & (times.hour < 17)
    return 10 + 30.0 * is_open + np.random.default_rng(seed).normal(size=len(times))


@pytest.mark.parametrize(("interval", "weeks"), [("30min", 9), ("2min", 5)])
def test_a_day_off_is_a_pattern_but_sundays_and_the_clock_change_are_not(interval, weeks):
    end = pd.Timestamp("2025-11-09", tz="Europe/Berlin")
    times = pd.date_range(end - pd.Timedelta(weeks=weeks), end, freq=interval)
    values = shop(times, 0)
    values[(times.day == 6) & (times.month == 11) & (values > 25)] -= 30
    kept = np.random.default_rng(1).random(len(times)) > 0.02
    events = Monitor(interval=interval).run(values[kept], times=times[kept]).events
    late = [event for event in events if event.time > pd.Timestamp("2025-10-25").timestamp()]
    opening = pd.Timestamp("2025-11-06 09:00", tz="Europe/Berlin").timestamp()
    assert [event.kind for event in late] == ["pattern"]
    assert opening <= late[0].time <= opening + 3 * 3600 and late[0].expected > late[0].reading + 10


@pytest.mark.parametrize("seed", range(3))
def test_the_sensor_that_drifts_from_its_twins_is_named(seed):
    values = drifting(seed)[:, None] + 0.02 * np.random.default_rng(seed + 9).normal(size=(len(TICKS), 4))
    values[:, 1] += 0.002 * np.maximum(TICKS - ONSET, 0)
    values[:800, 0] = values[2000:2005, 2] = values[ONSET - 100 :, 3] = np.nan
    patterns = [event for event in since(Monitor(4).run(values)) if event.kind == "pattern"]
    assert patterns[0].channel == 1 and ONSET < patterns[0].tick < ONSET + 100
    assert patterns[0].expected == pytest.approx(values[patterns[0].tick, 0], abs=0.1)


def test_of_two_twins_only_the_faulty_one_is_blamed():
    values = wave(0)[:, None] + 0.02 * np.random.default_rng(1).normal(size=(len(TICKS), 2))
    values[ONSET, 1] += 2
    values[4000:4200, 1] = values[4000, 1]
    assert [(e.channel, e.kind) for e in since(Monitor(2).run(values))] == [(1, "spike"), (1, "stuck")]


def test_an_input_explains_a_change_until_the_plant_stops_obeying_it():
    rng = np.random.default_rng(0)
    valve, flow = np.repeat(rng.uniform(-1, 1, 100), 50), 0.05 * rng.normal(size=len(TICKS))
    for tick in TICKS[1:]:
        flow[tick] += 0.7 * flow[tick - 1] + valve[tick - 1] * (0.2 if tick > 4000 else 1)
    assert 4000 < since(Monitor(n_inputs=1).run(flow, valve))[0].tick < 4110


@pytest.mark.parametrize("period", [96, 288, 1440, 7000])
def test_what_recurs_is_not_news_after_a_few_times(period):
    values = np.random.default_rng(0).normal(size=6 * period + 500)
    values[400::period] += 25
    spikes = [event.tick for event in Monitor().run(values).events if event.reading > 15]
    assert spikes[0] == 401 or period < 400
    assert not [tick for tick in spikes if tick > 400 + 3 * period]


def test_a_feed_that_closes_every_night_is_silent_only_at_first_or_for_longer():
    times = 10.0 * np.arange(6 * 8640)
    times = times[(times % 86400 < 0.8 * 86400) & ~((times > 4.7 * 86400) & (times < 5.5 * 86400))]
    events = Monitor(interval=10).run(wave(0, len(times)), times=times).events
    assert [event.time // 86400 for event in events if event.kind == "silent"] == [1, 2, 5]


@pytest.mark.parametrize("length", [1, 5, 200])
def test_an_incident_does_not_hide_a_small_one_soon_after(length):
    values = wave(0) + 500 * during(ONSET, ONSET + length) + 12 * NOISE * (TICKS == ONSET + 700)
    assert (ONSET + 701, "spike") in [(event.tick, event.kind) for event in Monitor().run(values).events]


def test_lone_spikes_at_odd_times_keep_raising_events():
    at = [1500, 1900, 2700, 3000, 3700, 4250, 4900]
    events = since(Monitor().run(wave(0) + 12 * NOISE * np.isin(TICKS, at)), 1000)
    assert [event.tick - 1 for event in events] == at


@pytest.mark.parametrize(
    ("values", "most"),
    [
        (np.zeros(5000), 0),
        (21.5 + 0.1 * np.isin(TICKS, [900, 2000, 3500]), 1),
        (TICKS * 1.0, 1),
        (np.sin(TICKS / 9), 0),
        (0.5 * np.round(np.sin(TICKS / 300) + TICKS / 4000), 2),
        (np.where(np.random.default_rng(0).random(5000) < 0.2, np.nan, wave(0)), 1),
        (np.where(TICKS % 10, np.nan, wave(0)), 1),
    ],
    ids=["constant", "flicker", "counter", "no noise", "coarse", "holes", "sparse"],
)
def test_plain_feeds_stay_quiet(values, most):
    assert len(Monitor().run(values).events) <= most


def test_ordinary_streams_stay_quiet_and_sensitivity_trades_that_away():
    rng = np.random.default_rng(5)
    streams = [wave(5, 22_000), rng.normal(size=22_000), rng.poisson(5, 22_000), drifting(5, 22_000)]
    counts = [
        sum(len(since(Monitor(sensitivity=level).run(values), 2000)) for values in streams)
        for level in (0.25, 1, 4)
    ]
    assert counts[0] <= counts[1] <= 16 < counts[2]


def test_the_score_on_numentas_benchmark(monkeypatch):
    if not (folder := ROOT.parent / "shared" / "data" / "alarms").exists():
        pytest.skip("the benchmark's files belong to others and are not distributed with the project")
    monkeypatch.syspath_prepend(ROOT / "bench")
    bench = runpy.run_path(str(ROOT / "bench" / "alarms.py"))
    assert bench["score_files"](bench["read_files"](folder), 1.0).score >= 72


def test_the_demo_names_each_fault_once(monkeypatch, capsys, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "demos")
    monkeypatch.setattr(sys, "argv", ["plant_events", "--plot", str(tmp_path / "plot.png")])
    runpy.run_path(str(ROOT / "demos" / "plant_events.py"), run_name="__main__")
    assert "5 of 5 faults raised an event of their kind" in capsys.readouterr().out
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_sentence_tells_its_numbers_apart_and_names_its_zone():
    event = Event(7, 3600.0, 0, "spike", 1e9 + 15, 1e9 + 9.25, 2.0)
    assert str(event) == (
        "At 1970-01-01 01:00:00 UTC (tick 7), channel 0 spiked to 1000000015, "
        "where 1000000009.2 was expected."
    )


def test_a_monitor_taken_out_of_its_fleet_has_no_key():
    fleet = Fleet(Monitor())
    fleet.run(["pump"] * 500, np.random.default_rng(0).normal(size=500))
    twin, removed = copy.deepcopy(fleet["pump"]), fleet["pump"]
    del fleet["pump"]
    for monitor in (twin, removed):
        assert [event.key for event in monitor.run([50.0, 0.1, -0.2, 0.3, 0.0]).events] == [None]
