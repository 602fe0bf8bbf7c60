"""Tests that need a broker or a JVM skip without it, unless the environment says that it must be there."""

import json
import os
import shutil
import socket
import sys
import threading
import time
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import numpy as np
import pytest

from streamrnn.cli import main


def need(found, what):
    if not found:
        if os.environ.get("STREAMRNN_REQUIRE_SERVICES"):
            pytest.fail(f"{what} is not installed, and STREAMRNN_REQUIRE_SERVICES is set", pytrace=False)
        pytest.skip(f"{what} is not installed")
    return found


def chromium(folder):
    """Headless, with a phone's screen."""
    program, driver = (need(shutil.which(name), name) for name in ("chromium", "chromedriver"))
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in [*flags.split(), f"user-data-dir={folder / 'profile'}"]:
        options.add_argument(f"--{flag}")
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740}})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def wait_for(condition, seconds=60):
    """The limit only keeps a broken test from hanging."""
    for _ in range(20 * seconds):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail(f"still waiting after {seconds} s")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ask(port, path, body=None, **headers):
    """Returns the status and the text. A body that is no bytes is sent as JSON."""
    if not (body is None or isinstance(body, bytes)):
        body, headers = json.dumps(body).encode(), {"Content_Type": "application/json"} | headers
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, named)
        response = connection.getresponse()
        return response.status, response.read().decode()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Served:
    """A command with --listen in a thread of this process. `send` writes to its standard input."""

    def __init__(self, line, monkeypatch):
        self.port, self.status, self._n_sent = free_port(), None, 0
        reading_end, writing_end = os.pipe()
        self._stdin, self._pipe = open(reading_end), open(writing_end, "w")  # noqa: SIM115
        monkeypatch.setattr(sys, "stdin", self._stdin)
        arguments = [*line.split(), "--listen", str(self.port)]
        self._thread = threading.Thread(target=lambda: setattr(self, "status", main(arguments)), daemon=True)
        self._thread.start()
        self.wait_for(lambda: is_listening(self.port))
        self.ask = partial(ask, self.port)

    def wait_for(self, condition):
        wait_for(lambda: not self._thread.is_alive() or condition(), 300)
        assert self._thread.is_alive()

    def send(self, records, **headers):
        """And waits until the metrics count them."""
        self._pipe.write("".join(f"{json.dumps(record)}\n" for record in records))
        self._pipe.flush()
        self._n_sent += len(records)
        self.wait_for(lambda: self.metric("rows_read_total", **headers) == {(): self._n_sent})

    def metric(self, name, **headers):
        """Its samples, by their labels' values in the order of the labels' names."""
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.ask("/metrics", **headers)[1])
        samples = [each for family in families for each in family.samples if each.name == f"streamrnn_{name}"]
        return {tuple(value for _, value in sorted(each.labels.items())): each.value for each in samples}

    def close(self):
        self._pipe.close()
        self._thread.join(300)
        self._stdin.close()
        return self.status


def plant_rows(keys, faulty, ticks=420):
    """Noise, with a lasting fault in the last 20 ticks of those that are `faulty`."""
    noise = np.random.default_rng(0).normal(size=(ticks, len(keys))).round(3).tolist()
    return [
        {"t": 60 * tick + 1_700_000_040, "k": key, "y": y + 30 * (key in faulty and tick >= ticks - 20)}
        for tick, row in enumerate(noise)
        for key, y in zip(keys, row, strict=True)
    ]
