"""The status page, who may use it, and verdicts."""

import base64
import os
import re
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from services import ask, chromium, free_port, is_listening, plant_rows, wait_for

from streamrnn import load
from streamrnn.cli import main, plant
from streamrnn.cli.output import CsvFile
from streamrnn.cli.run import Run
from streamrnn.service import app, page
from streamrnn.service.access import TOKEN, Listen
from streamrnn.service.board import N_FIELDS, RECENT_TICKS
from streamrnn.service.chart import HEIGHT, chart_of

WATCH = "watch - --target y --key k --checkpoint m.npz --output out.csv"
MARKUP = "<img src=x onerror=\"document.title='run'\">\n&amp;"
FAULT = {"key": "b", "incident": 1, "verdict": "fault"}


def names(text):
    return re.findall(r"<h2><bdi>(.*?)</bdi>", text)


def test_sensors_are_listed_worst_first_by_pages_and_found_by_words(served, monkeypatch):
    monkeypatch.setattr(page, "PAGE_SENSORS", 2)
    run = served(WATCH)
    run.send(plant_rows(["Hall pump", "hall fan", "yard pump"], ["yard pump"]))
    first, second = (names(run.ask(f"/?page={number}")[1]) for number in ("x", 99))
    assert first[0] == "yard pump" and sorted([first[1], *second]) == ["Hall pump", "hall fan"]
    assert names(run.ask("/?q=PUMP+hall")[1]) == ["Hall pump"]
    assert "0 of" in run.ask("/?q=boiler")[1]


def test_a_verdict_is_in_the_checkpoint_when_it_is_confirmed_and_on_the_page_after_a_restart(served):
    run = served(WATCH)
    run.send(plant_rows(["a", "b"], ["b"]))
    assert run.ask("/verdicts", FAULT) == (200, "Incident 1 of 'b' is judged fault.\n")
    assert load("m.npz")["b"].incidents[0].verdict == "fault"
    assert run.ask("/verdicts", {"k": "a", "verdict": "mute", "channel": "y", "length": 50})[0] == 200
    assert load("m.npz")["a"].stats.muted == (True,)
    run.close()

    run = served(WATCH)
    run.send([{"k": "a", "y": 0}])
    assert run.metric("open_incidents") == {("a",): 0, ("b",): 1}
    assert re.findall(r'<article class="(\w+)', run.ask("/")[1]) == ["incident", "muted"]
    assert run.ask("/verdicts", FAULT | {"verdict": "normal"})[0] == 200
    assert run.metric("open_incidents") == {("a",): 0, ("b",): 0}


def test_a_wrong_verdict_is_refused_with_its_cause(served):
    run = served(WATCH)
    run.send(plant_rows(["a", "b"], ["b"]))
    for change, cause in [
        ({"incident": 7}, "no incident 7"),
        ({"incident": [1]}, "no incident [1]"),
        ({"incident": None}, 'number of an "incident"'),
        ({"key": "c"}, "no key 'c'"),
        ({"key": ["b"]}, 'needs a "key", or "k"'),
        ({"verdict": {}}, "one of fault, normal"),
        ({"verdict": "mute", "channel": "z"}, "no channel 'z'"),
        ({"verdict": "mute", "length": "2h"}, "no interval"),
        ({"verdict": "mute", "length": -1}, "length"),
    ]:
        status, text = run.ask("/verdicts", FAULT | change)
        assert status == 400 and cause in text
    assert run.ask("/verdicts", b"[" * 50_000, Content_Type="application/json")[0] == 400
    assert run.metric("verdicts_total") == {("refused",): 10, ("taken",): 0}
    assert run.close() == 0 and load("m.npz")["b"].incidents[0].verdict is None


def test_a_verdict_that_cannot_be_saved_is_not_taken(served, monkeypatch):
    run = served(WATCH)
    run.send(plant_rows(["b"], ["b"]))
    with monkeypatch.context() as patch:
        patch.setattr(app, "VERDICT_SECONDS", 0.6)
        patch.setattr(CsvFile, "is_safe", lambda *_: False)  # As a broker that has not confirmed the results.
        assert run.ask("/verdicts", FAULT)[0] == 503
    run.send([{"k": "b", "y": 30}])
    assert run.close() == 0 and load("m.npz")["b"].incidents[0].verdict is None


@pytest.mark.parametrize(("flags", "ending"), [("--interval 1min", "\n"), ("", "")])
def test_the_next_run_over_a_log_does_not_go_back_to_before_a_verdict(served, monkeypatch, flags, ending):
    lines = ["t,k,y", *("{t},{k},{y}".format(**row) for row in plant_rows(["b"], ["b"]))]
    Path("log.csv").write_text("\n".join(lines) + ending)
    line = f"watch log.csv --target y --key k --time t --checkpoint m.npz --output out.csv {flags}"
    take, answers, port = Run._take, [], free_port()

    def take_and_judge(run, chunk):
        take(run, chunk)
        if len(chunk) and chunk.labels[-1, 0] == lines[-1].split(",")[0]:
            threading.Thread(target=lambda: answers.append(ask(port, "/verdicts", FAULT))).start()
            wait_for(lambda: run._poll() or answers)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "_take", take_and_judge)
        assert main(f"{line} --listen {port}".split()) == 0 and answers[0][0] == 200
    Path("log.csv").write_text(
        "\n".join(lines) + "1\n" * (not ending) + f"\n{1_700_000_040 + 60 * 420},b,30\n"
    )
    assert main(line.split()) == 0
    assert (load("m.npz")["b"].ticks, load("m.npz")["b"].incidents[0].verdict) == (421, "fault")


def test_another_site_can_neither_read_nor_judge(served):
    run = served(WATCH)
    run.send(plant_rows(["b"], ["b"]))
    for headers in [
        {"Host": "other.example"},
        {"Host": f"localhost.other.example:{run.port}"},
        {"Host": "[", "Origin": "http://["},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "iframe"},
    ]:
        for path, body in ("/", None), ("/metrics", None), ("/verdicts", FAULT):
            assert run.ask(path, body, **headers)[0] == 403
    assert run.ask("/verdicts", b"{}", Content_Type="text/plain")[0] == 415
    assert run.metric("verdicts_total") == {("refused",): 0, ("taken",): 0}
    assert run.ask("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200  # A link.
    assert run.ask("/verdicts", FAULT, Host="localhost:9", Origin="http://localhost:9")[0] == 200  # A tunnel.


def test_with_a_token_every_route_but_health_needs_it(served, monkeypatch):
    monkeypatch.setenv(TOKEN, "sécret")
    run, basic = served(WATCH), "Basic " + base64.b64encode("anyone:sécret".encode()).decode()
    run.send(plant_rows(["b"], ["b"]), Authorization=basic)
    for path, body in ("/", None), ("/metrics", None), ("/static/page.js", None), ("/verdicts", FAULT):
        for wrong in {}, {"Authorization": "Bearer secret"}, {"Authorization": "Basic"}:
            assert run.ask(path, body, **wrong)[0] == 401
        assert run.ask(path, body, Authorization=basic, Host="plant.example")[0] == 200
    assert run.ask("/health")[0] == 200


def test_clients_that_stall_or_talk_nonsense_hold_up_nothing(served):
    run = served(WATCH)
    starts = b"", b"GET / HT", b"\x16\x03\r\n\r\n", b"POST /verdicts HTTP/1.1\r\nContent-Length: 99\r\n\r\n{"
    with ExitStack() as stack:
        for start in [*starts * 10, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20]:
            stack.enter_context(socket.create_connection(("127.0.0.1", run.port))).sendall(start)
        run.send(plant_rows(["b"], ["b"]))
        assert run.ask("/verdicts", FAULT)[0] == 200
        assert run.close() == 0 and not is_listening(run.port)


def test_what_cannot_be_served_is_refused_before_any_file_is_made(served, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(f"{WATCH} --listen {port}".split()) == 1
        assert f"error: --listen 127.0.0.1:{port}: Address already in use" in capsys.readouterr().err
        assert main(f"{WATCH} --listen 0.0.0.0:{port}".split()) == 1
        assert f"set {TOKEN}" in capsys.readouterr().err
    for flags in "--listen 65536", "--listen ::1:80", "--verdicts topic", "--verdicts mqtt://127.0.0.1/#":
        with pytest.raises(SystemExit):
            main(f"{WATCH} {flags}".split())
        assert flags.split()[0] in capsys.readouterr().err.splitlines()[-1]
    assert not os.listdir()
    assert [str(Listen.parse(text)) for text in ("80", ":80", "[::1]:80")] == ["127.0.0.1:80"] * 2 + [
        "[::1]:80"
    ]


def test_with_no_source_a_simulated_plant_has_a_fault_to_show(served, monkeypatch):
    cells = plant.PlantFeed.cells

    def for_a_while(feed, *arguments):
        for batch in cells(feed, *arguments):
            yield batch
            if seen.is_set():
                return

    seen = threading.Event()
    monkeypatch.setattr(plant.PlantFeed, "cells", for_a_while)
    run = served("watch")
    try:
        run.wait_for(lambda: run.metric("open_incidents").get(("pump/bearing temperature",)))
        assert sorted(names(run.ask("/")[1])) == sorted(plant.SENSORS)
    finally:
        seen.set()


@pytest.mark.parametrize("values", [[5.0, 5.0], [-1.7e308, 1.7e308], [np.nan, 1.0], [np.inf, 0.0]])
def test_any_readings_are_drawn_inside_the_picture(values):
    ticks = np.tile(values, (N_FIELDS, RECENT_TICKS // 2))
    chart = chart_of(ticks, np.full((3, 1), values[1]), [5000])
    heights = [int(y) for y in re.findall(r",(\S+) ", chart.readings + chart.band)]
    assert heights and 0 <= min(heights) <= max(heights) <= HEIGHT


@pytest.fixture
def browser(tmp_path):
    with chromium(tmp_path) as opened:
        yield opened


def test_on_a_phone_the_page_updates_itself_and_its_buttons_work(served, monkeypatch, browser):
    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent.trim())"
        return browser.execute_script(script, selector)

    def press(label):
        script = (
            "[...document.querySelectorAll('button')].find(each => each.textContent == arguments[0]).click()"
        )
        browser.execute_script(script, label)

    monkeypatch.setenv(TOKEN, "secret")
    run = served(f"{WATCH} --time t --interval 1min")
    browser.get(f"http://anyone:secret@127.0.0.1:{run.port}/")
    run.send(plant_rows(["long" * 40, MARKUP], [MARKUP]), Authorization="Bearer secret")
    wait_for(lambda: texts(".incident h2") == [MARKUP])
    assert not texts("img") and browser.title == "(1) streamrnn watch"
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    assert browser.execute_script("return document.querySelector('.band').getBBox().height") > 0

    press("Fault")
    wait_for(lambda: texts("[aria-pressed]") == ["Fault"])
    assert load("m.npz")[MARKUP].incidents[0].verdict == "fault"
    browser.find_element("name", "q").send_keys("LONG")
    wait_for(lambda: texts("h2") == ["long" * 40])
    press("Mute")
    wait_for(lambda: texts("button") == ["Unmute"])
    assert load("m.npz")["long" * 40].stats.muted == (True,)
    run.close()
    wait_for(lambda: browser.find_element("id", "lost").is_displayed())
