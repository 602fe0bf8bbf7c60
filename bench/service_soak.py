"""Kills `streamrnn watch` at random moments, while readings, scrapes and verdicts keep coming.

    python bench/service_soak.py [--kills 200] [--life 0.8]

It needs Mosquitto. Each run is a fork of this process, so that its short life is not spent starting Python.
The exit status is 1 if a reading or a confirmed verdict is lost, or a run ends by itself.
"""

import argparse
import contextlib
import getpass
import html
import io
import itertools
import json
import multiprocessing
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import paho.mqtt.client as mqtt
from reporting import print_setup, print_table

import streamrnn.service.server
from streamrnn.cli import main as command

TOPICS = [f"plant/s{number}" for number in range(16)]
HEALTHY_TICKS, TICKS_A_SECOND, SPIKE_EVERY = 400, 25, 250
START = 1_700_000_000
FLAGS = ["--target", "y", "--time", "t", "--interval", "1s"]
FORK = multiprocessing.get_context("fork")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ask(port: int, path: str, verdict: dict | None = None, status: int = 200) -> str:
    """The empty text unless it is answered with that status."""
    link, body = HTTPConnection("127.0.0.1", port), verdict and json.dumps(verdict)
    with contextlib.suppress(OSError, HTTPException), contextlib.closing(link):
        link.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        response = link.getresponse()
        return response.read().decode() * (response.status == status)
    return ""


def wait_for(condition, what: str) -> None:
    for _ in range(15_000):
        if condition():
            return
        time.sleep(0.02)
    raise SystemExit(f"Gave up waiting for {what}.")


def play(broker_port: int, port: int, stop, results) -> None:
    """The sensors, Prometheus and an operator. It sends back what it had confirmed."""
    client, rng = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), random.Random(0)
    client.connect("127.0.0.1", broker_port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.loop_start()
    confirmed, scrapes = {}, []

    def scrape() -> None:
        while not stop.wait(0.1):
            scrapes.append(bool(ask(port, "/metrics")))

    def operate() -> None:
        while not stop.wait(0.1):
            buttons = [
                json.loads(html.unescape(each)) for each in re.findall("data-verdict='(.*?)'", ask(port, "/"))
            ]
            faults = [each for each in buttons if each["verdict"] == "fault"]
            for verdict in [each for each in faults if (each["key"], each["incident"]) not in confirmed][:2]:
                if (way := random.choice(["HTTP", "MQTT"])) == "MQTT":
                    client.publish("plant/verdicts", json.dumps(verdict), 1).wait_for_publish()
                elif not ask(port, "/verdicts", verdict):
                    break
                confirmed[verdict["key"], verdict["incident"]] = way

    for thread in (threads := [threading.Thread(target=scrape), threading.Thread(target=operate)]):
        thread.start()
    for tick in itertools.count():
        for number, topic in enumerate(TOPICS):
            is_spike = tick > HEALTHY_TICKS and (tick + 15 * number) % SPIKE_EVERY == 0
            reading = {"t": START + tick, "y": round(rng.gauss(40 * is_spike, 1), 3)}
            last = client.publish(topic, json.dumps(reading), 1)
        if stop.wait((tick > HEALTHY_TICKS) / TICKS_A_SECOND):
            break
    last.wait_for_publish()
    for thread in threads:
        thread.join()
    results.put((tick + 1, confirmed, sum(scrapes)))


def serve(arguments: list[str]) -> None:
    with open("service.log", "a") as log:
        os.dup2(log.fileno(), 2)
    sys.exit(command(arguments))


def soak(n_kills: int, life: float, broker_port: int) -> dict[str, int]:
    port, url = free_port(), f"mqtt://127.0.0.1:{broker_port}/plant"
    arguments = f"watch {url}/# --output {url}/events --checkpoint m.npz --keep 2 --verdicts plant/verdicts"
    arguments = [*arguments.split(), *FLAGS, "--listen", str(port)]

    def start():
        (service := FORK.Process(target=serve, args=[arguments], daemon=True)).start()
        return service

    (log := Path("service.log")).touch()
    service, stop, results = start(), FORK.Event(), FORK.SimpleQueue()
    wait_for(lambda: log.read_text().count("Subscribed") == 2, "the subscriptions")
    FORK.Process(target=play, args=[broker_port, port, stop, results], daemon=True).start()
    wait_for(lambda: "is judged" in log.read_text(), "a first verdict")
    n_crashes = 0
    for _ in range(n_kills):
        # Most runs first get through their journal, or it would only grow. A refusal shows that they have.
        if random.random() < 0.75:
            wait_for(
                lambda run=service: ask(port, "/verdicts", {"verdict": ""}, 400) or run.exitcode, "a run"
            )
            time.sleep(random.uniform(0, life))
        else:
            time.sleep(random.uniform(0, life / 2))
        service.kill()
        service.join()
        n_crashes += service.exitcode != -9
        service = start()
    stop.set()
    n_ticks, confirmed, n_scrapes = results.get()

    def is_idle() -> bool:
        age = re.search(r"^streamrnn_last_row_age_seconds (\S+)", text := ask(port, "/metrics"), re.MULTILINE)
        return bool(age and float(age[1]) > 4 and 'role="source"} 1' in text)

    wait_for(is_idle, "the last readings")
    service.terminate()
    service.join()
    fleet = streamrnn.load("m.npz")
    # A lost reading leaves a tick with none, or one tick too few.
    n_lost = sum(fleet[key].stats.missing_readings + max(n_ticks - fleet[key].ticks, 0) for key in TOPICS)
    kept = {(key, each.id) for key in fleet for each in fleet[key].incidents if each.verdict == "fault"}
    return {
        "Kills": n_kills,
        "Readings sent": n_ticks * len(TOPICS),
        "Scrapes answered": n_scrapes,
        **{f"Verdicts by {way}": list(confirmed.values()).count(way) for way in ("HTTP", "MQTT")},
        "Readings lost": n_lost,
        "Verdicts lost": len(confirmed.keys() - kept),
        "Runs that failed": n_crashes + log.read_text().count("Traceback"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--life", type=float, default=0.8, help="the most seconds that a run serves")
    flags = parser.parse_args()
    print_setup()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = "".join(f"{START + tick},{tick % 2},1\n" for tick in range(9))
        Path("warm.csv").write_text(f"t,k,y\n{rows}")
        with contextlib.redirect_stderr(io.StringIO()):  # This loads the kernels that the forks will need.
            command(["watch", "warm.csv", "--key", "k", "--output", os.devnull, *FLAGS])
        settings = f"listener {(port := free_port())} 127.0.0.1", f"user {getpass.getuser()}", "log_dest none"
        settings += "allow_anonymous true", "max_queued_messages 1000000", "set_tcp_nodelay true"
        Path("broker.conf").write_text("\n".join(settings))
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin") or "mosquitto"
        with subprocess.Popen([program, "-c", "broker.conf"]) as broker:
            try:
                found = soak(flags.kills, flags.life, port)
            finally:
                broker.kill()
        print_table("A service under SIGKILL", list(found), [list(found.values())])
        if found["Readings lost"] or found["Verdicts lost"] or found["Runs that failed"]:
            raise SystemExit(Path("service.log").read_text()[-4000:])
    if not (found["Verdicts by HTTP"] and found["Verdicts by MQTT"]):
        raise SystemExit("Too few verdicts were given to show anything. Raise --kills or --life.")


if __name__ == "__main__":
    main()
