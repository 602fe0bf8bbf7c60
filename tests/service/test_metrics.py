"""/metrics and /health."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from services import ask, free_port, is_listening, need, plant_rows, wait_for

from streamrnn import Monitor
from streamrnn.service import metrics
from streamrnn.service.access import TOKEN
from streamrnn.service.board import N_FIELDS, READING, RECENT_TICKS, Board
from streamrnn.service.vitals import Vitals

RULES = Path(__file__).resolve().parents[2] / "docs" / "alert-rules.yml"
WATCH = "watch - --target y --key k"
ODD = 'a"} 1\n\\<b>é'


def test_a_forecasts_series_are_those_of_its_output(served):
    run = served("forecast - --target y --key k --units 4 --horizon 2 --output out.csv --checkpoint m.npz")
    assert run.ask("/health") == (200, "ok\n") and "Starting" in run.ask("/")[1]
    rows = plant_rows(["a", "b"], [], 300)
    for part in rows[:7], rows[7:500], [*rows[500:], {"k": "a", "y": "junk"}]:
        run.send(part)
    written = np.genfromtxt("out.csv", delimiter=",", names=True)[1::2]
    columns = {"reading": "y", "forecast": "y_forecast", "score": "score"}
    for name, column in (columns | {"forecast_lower": "y_lower", "forecast_upper": "y_upper"}).items():
        assert run.metric(name)["b", "y"] == written[column][-1]
    y, forecast = written["y"], written["y_forecast"]
    own, naive = (np.linalg.norm((issued[:-2] - y[2:])[-RECENT_TICKS:]) for issued in (forecast, y))
    assert run.metric("skill")["b", "y"] == pytest.approx(1 - own / naive)
    assert (run.metric("rows_learned_total"), run.metric("rows_skipped_total")) == ({(): 600}, {(): 1})
    run.wait_for(lambda: run.metric("checkpoint_age_seconds"))
    assert Path("m.npz").exists()


def test_lateness_and_lag(served):
    run = served("learn - --target y --input u --time t --interval 1min --units 4")
    run.send([{"t": 1_700_000_040 + 60 * tick, "u": 1, "y": 2} for tick in (0, 1, 2, 3, 4, 1, 5, 6)])
    assert run.metric("rows_late_total") == {(): 1}
    assert run.metric("lag_seconds")[()] == pytest.approx(time.time() - 1_700_000_400, abs=3600)
    assert list(run.metric("forecast")) == [("y",)] and "Expected" in run.ask("/")[1]


def test_past_the_limit_keys_in_an_incident_come_first_and_the_rest_are_counted(served, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_SENSORS", 2)
    run = served(WATCH)
    run.send(plant_rows(["half \ud800", "b", "c", ODD], [ODD]))
    assert run.metric("open_incidents") == {(ODD,): 1, ("half \\ud800",): 0}
    assert len(run.metric("score")) == len(run.metric("forecast_upper")) == 2
    assert [run.metric(name)[()] for name in ("keys", "keys_left_out", "keys_in_incident")] == [4, 2, 1]


def test_the_board_keeps_each_keys_latest_ticks_however_they_come():
    board, rng = Board(Monitor(), ["u", "v"], [0], 0), np.random.default_rng(0)
    streams = board.numbers_of(rng.choice(["", "b", "c"], 900, p=[0.7, 0.25, 0.05]).tolist())
    values = rng.normal(size=(900, 2))
    for rows in np.split(np.arange(900), [1, 3, 500, 510, 800]):
        board.add_ticks(streams[rows], [values[rows]] * N_FIELDS)
    for number, ticks in enumerate(board.sensors(np.arange(6)).ticks):
        expected = np.r_[[np.nan] * RECENT_TICKS, values[streams == number // 2, number % 2]]
        np.testing.assert_array_equal(ticks[READING], expected[-RECENT_TICKS:])


def test_what_counts_as_a_stall():
    now = [0.0]
    vitals = Vitals(lambda: now[0])

    def stalled_after(seconds):
        now[0] += seconds
        return [part for part, cause in vitals.stalls().items() if cause]

    vitals.start(60, has_checkpoint=True)
    assert (stalled_after(179), stalled_after(2), stalled_after(86_400)) == ([], ["feed"], ["feed"])
    vitals.note_rows()  # It may be a feed that comes in batches, but a day's outage does not hide the next.
    assert (stalled_after(539), stalled_after(2)) == ([], ["feed"])
    for _ in range(100):
        vitals.note_rows()
        assert stalled_after(60) == []
    assert stalled_after(121) == ["feed"]

    vitals.note_rows()
    vitals.note_unsaved()
    assert (stalled_after(179), vitals.note_unsaved(), stalled_after(2)) == ([], None, ["saving"])
    vitals.note_saved()
    for away, expected in (None, []), (4, []), (6, ["broker"]):
        vitals.brokers["output"] = lambda away=away: away
        assert stalled_after(1) == expected


def test_health_fails_while_the_feed_is_quiet(served, monkeypatch):
    run = served(WATCH)
    run.send(plant_rows(["a"], [], 3))
    with monkeypatch.context() as patch:
        patch.setattr(Vitals, "_longest_quiet", 0.0)
        status, text = run.ask("/health")
        assert status == 503 and text.startswith("feed: no row") and "feed has stalled" in run.ask("/")[1]
        assert run.metric("stalled") == {("feed",): 1, ("broker",): 0, ("saving",): 0}
    assert run.ask("/health")[0] == 200


def test_a_real_prometheus_scrapes_with_a_token_and_raises_the_example_alert(served, monkeypatch):
    prometheus, promtool = (need(shutil.which(name), name) for name in ("prometheus", "promtool"))
    monkeypatch.setenv(TOKEN, "secret")
    run, port = served(f"{WATCH} --checkpoint m.npz"), free_port()
    run.send(plant_rows(["a", ODD], [ODD]), Authorization="Bearer secret")
    text = run.ask("/metrics", Authorization="Bearer secret")[1]
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
    subprocess.run([promtool, "check", "rules", RULES], check=True)
    in_rules = set(re.findall(r"streamrnn_\w+", RULES.read_text()))
    assert in_rules <= set(re.findall(r"# TYPE (\w+)", text))

    job = {"job_name": "streamrnn", "authorization": {"credentials": "secret"}}
    job["static_configs"] = [{"targets": [f"127.0.0.1:{run.port}"]}]
    often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": often, "rule_files": [str(RULES)], "scrape_configs": [job]}
    Path("prometheus.yml").write_text(json.dumps(config))
    flags = (
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    )

    def firing():
        status, text = ask(port, "/api/v1/query?query=" + quote('ALERTS{alertstate="firing"}'))
        return json.loads(text)["data"]["result"] if status == 200 else []

    with subprocess.Popen([prometheus, *flags]) as server:
        try:
            wait_for(lambda: is_listening(port) and firing())
            found = [(each["metric"]["alertname"], each["metric"]["key"]) for each in firing()]
            assert found == [("StreamrnnIncident", ODD)]
        finally:
            server.kill()
