"""The C calls of Forecaster and Monitor, each against its Python twin."""

import copy
import json
import re
import shutil
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from devices import Device
from numpy.testing import assert_allclose, assert_array_equal
from services import need
from subjects import assert_same_state

from streamrnn import Forecaster, Monitor

START, HOUR = 1_741_500_000 // 3600 * 3600, 3600  # three weeks before Europe's clocks go forward
OPTIONS = {"n_inputs": 1, "interval": "1h", "holidays": ["2025-03-20"]}


def feed(length):
    """Zoned times with jitter, gaps and a late row; an input; a daily load, its meter, and a second load."""
    rng = np.random.default_rng(0)
    ticks = np.delete(np.arange(length + 24), [50, 51, 90, *range(300, 321)])
    ticks[70] = 60
    seconds = START + HOUR * ticks + rng.integers(-60, 60, length)
    inputs = rng.normal(size=(length, 1))
    load = 10 + 3 * np.sin(ticks * 2 * np.pi / 24) + 0.2 * inputs[:, 0] + 0.1 * rng.normal(size=length)
    values = np.c_[load, np.cumsum(load), 2 * load + 0.2 * rng.normal(size=length)]
    values[rng.random(values.shape) < 0.02] = np.nan
    values[[120, 130], 0] = -9999, np.inf
    return [datetime.fromtimestamp(int(each), ZoneInfo("Europe/Berlin")) for each in seconds], inputs, values


def clock(time):
    return time.timestamp(), time.utcoffset().total_seconds()


def fresh(exported):
    return copy.deepcopy(exported[0]), exported[1].restart()


@pytest.fixture(scope="module")
def forecasting(tmp_path_factory):
    forecaster = Forecaster(2, [3, 1], n_known=2, cumulative=[False, True], hold=[True, False], **OPTIONS)
    return forecaster, Device(forecaster, tmp_path_factory.mktemp("forecaster"))


@pytest.fixture(scope="module")
def watching(tmp_path_factory):
    monitor = Monitor(3, cumulative=[False, True, False], **OPTIONS)
    return monitor, Device(monitor, tmp_path_factory.mktemp("monitor"))


def assert_same_forecast(device, outputs, forecast):
    for start, expected in zip((device.MEAN, device.LOWER, device.UPPER), forecast, strict=False):
        assert_array_equal(outputs[start:][: device.N_HORIZONS * device.N_TARGETS], expected.ravel())
    assert_array_equal(outputs[[device.SCORE, device.ALARM]], forecast[3:])


def test_a_forecaster_equals_python_on_an_untidy_feed(forecasting):
    (forecaster, device), rng = fresh(forecasting), np.random.default_rng(1)
    assert (device.N_INPUTS, device.FUTURE, device.N_KNOWN, device.N_OUTPUTS) == (7, 1, 2, 14)
    for t, (time, x, values) in enumerate(zip(*feed(600), strict=True)):
        future = np.where(rng.random((3, 2)) < 0.1, np.nan, rng.normal(size=(3, 2)))
        outputs = device.step(np.append(x, future), values[:2], *clock(time))
        assert_same_forecast(device, outputs, forecaster.update(values[:2], x, time=time, future=future))
        if action := {200: "freeze", 250: "unfreeze", 400: "reset"}.get(t):
            getattr(forecaster, action)(), device.call(action)
            device.restart_from_storage()
    back = forecasting[0].with_state(device.stored)
    assert_same_state(back, forecaster)
    assert_array_equal(back.quantiles([0.2, 0.8]), forecaster.quantiles([0.2, 0.8]))
    assert back.stats.alarms and back.stats.late


def test_with_no_time_a_step_is_the_next_tick(forecasting):
    forecaster, device = fresh(forecasting)
    for t, seconds in enumerate([0, HOUR, 2 * HOUR, START, START + HOUR, START + 2 * HOUR]):
        outputs = device.step(None, [t % 2, t], *(seconds, 0) * (seconds == START))
        assert_same_forecast(device, outputs, forecaster.update([t % 2, t], time=seconds))
    assert_same_state(forecaster.with_state(device.stored), forecaster)


@pytest.mark.parametrize("time", [(np.nan, 0), (np.inf, 0), (1000 * START, 0), (START, np.nan), (START, 4e6)])
def test_a_time_that_cannot_be_one_changes_nothing(forecasting, time):
    device = fresh(forecasting)[1]
    before = device.stored
    assert (device.step(None, [1, 1], *time) == -7).all()
    assert device.result == device.INVALID and device.stored == before


def test_a_channel_that_only_climbs_is_flagged_once(forecasting):
    device = fresh(forecasting)[1]
    results = [device.call("step", None, [t, t], None) for t in range(120)]
    assert [result for result in results if result] == [device.ONLY_CLIMBS]


def test_a_monitor_gives_pythons_scores_events_and_incidents(watching):
    (monitor, device), (times, inputs, values) = fresh(watching), feed(1800)
    values[1000, 0] += 9
    values[1200:1260, 2] += 30
    values[1202:1260, 0] += 5
    values[1400:1500, 0] = 10.0
    values[1600:, 2] -= 40
    kinds, reasons, most_channels = set(), set(), 0
    for t, time in enumerate(times):
        outputs, report = (
            device.step(inputs[t], values[t], *clock(time)),
            monitor.update(values[t], inputs[t], time=time),
        )
        assert_array_equal(outputs, np.append(report.scores, report.bands))
        events = [(*e[:3], getattr(device, e.kind.upper()), *e[4:7]) for e in report.events]
        assert_array_equal(device.events(), np.reshape(events, (-1, 7)))
        kinds |= {event.kind for event in report.events}
        assert len(report.incidents) == bool(len(device.incident()))
        for it in report.incidents:
            reason = 0 if it.is_open else getattr(device, it.reason.upper().replace(" ", "_"))
            ticks, seconds = (it.start, it.end or -1), (it.start_time, it.end_time or np.nan)
            assert_array_equal(
                device.incident(), [it.id, it.is_open, reason, *ticks, *seconds, it.score, *it.channels]
            )
            reasons, most_channels = reasons | {it.reason}, max(most_channels, len(it.channels))
        if t in (1300, 1650):
            latest = monitor.incidents[-1].id
            monitor.judge(latest, "fault" if t == 1300 else "normal")
            assert device.call("judge", device.wide(latest), t == 1300) == device.OK
        if t == 1450:
            monitor.mute(channels=0), device.call("mute", 0, np.inf)
            monitor.mute(5, channels=1), device.call("mute", 1, 5.0)
        if t == 1520:
            monitor.unmute(0), device.call("mute", 0, 0.0)
            device.restart_from_storage()
    assert len(kinds) > 2 and most_channels > 1 and {"recovered", "muted", "judged normal"} <= reasons
    assert (device.SCORE, device.MEAN, device.LOWER, device.UPPER) == (0, 3, 6, 9)
    assert_same_state(watching[0].with_state(device.stored), monitor)


def test_an_answer_to_nothing_is_refused(watching):
    device = fresh(watching)[1]
    before = device.stored
    for id in 0, 1, -1:
        assert device.call("judge", device.wide(id), 1) == device.INVALID
    for channel, ticks in (-1, 1.0), (3, 1.0), (0, -1.0), (0, np.nan), (0, 0.5):
        assert device.call("mute", channel, ticks) == device.INVALID
    assert device.stored == before and not len(device.events()) and not len(device.incident())


WATCH_IN_NODE = """
const fs = require("fs"), [stateBytes, rows] = JSON.parse(fs.readFileSync(0));
const compiled = new WebAssembly.Module(fs.readFileSync("model.wasm"));
const model = new WebAssembly.Instance(compiled, {env: Math}).exports;
const state = model.__heap_base.value, at = state + stateBytes, found = [];
const real = new Float64Array(model.memory.buffer, at), whole = new BigInt64Array(model.memory.buffer, at);
model.model_init(state);
for (const [time, zone, ...row] of rows) {
    real.set(row.map(Number));
    model.model_step_at(state, Number(time), Number(zone), at, at + 8, 0);
    for (let n = model.model_get_events(state, at), e = 0; e < 7 * n; e += 7)
        found.push([whole[e], real[e + 1], whole[e + 2], real[e + 5]].map(Number));
}
fs.writeFileSync("state.bin", Buffer.from(model.memory.buffer, state, stateBytes));
console.log(JSON.stringify(found));
"""


def test_a_monitor_in_webassembly_raises_pythons_events(watching, tmp_path):
    (monitor, _), (times, inputs, values) = fresh(watching), feed(1300)
    values[1000, 0] += 9
    values[1200:1260, 2] += 30
    node = need(shutil.which("node"), "node")
    monitor.export(tmp_path, "wasm")
    state_bytes = int(re.search(r"STATE_BYTES (\d+)", (tmp_path / "model.h").read_text())[1])
    rows = np.c_[list(map(clock, times)), inputs, values].astype(str).tolist()
    given = json.dumps([state_bytes, rows]).encode()
    found = json.loads(subprocess.check_output([node, "-e", WATCH_IN_NODE], input=given, cwd=tmp_path))
    back, events = (
        monitor.with_state((tmp_path / "state.bin").read_bytes()),
        monitor.run(values, inputs, times=times).events,
    )
    assert len(events) > 1 and [each[:3] for each in found] == [list(event[:3]) for event in events]
    assert_allclose([each[3] for each in found], [event.expected for event in events], rtol=1e-4)
    assert back.stats.events_by_kind == monitor.stats.events_by_kind and back.ticks == monitor.ticks
