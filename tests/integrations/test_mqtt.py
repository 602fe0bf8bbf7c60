"""The MQTT demo against a real mosquitto on loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import paho.mqtt.client as mqtt
import pytest
from services import need, wait_for

from streamrnn import Forecaster, load

DEMO = Path(__file__).parents[2] / "demos/mqtt_sensor.py"
TOPIC = "plant/pump"


class Plant:
    """A broker, the demo, and a client that plays the sensor and listens to the answers."""

    def __init__(self, folder, cleanup):
        search_path = os.environ["PATH"] + os.pathsep + "/usr/sbin"
        self.mosquitto = need(shutil.which("mosquitto", path=search_path), "mosquitto")
        self.folder, self.cleanup = folder, cleanup
        self.checkpoint, self.log = folder / "pump.npz", folder / "demo.log"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.answers = {f"{TOPIC}/forecast": SimpleQueue(), f"{TOPIC}/alarm": SimpleQueue()}

    def spawn(self, *command, **options):
        process = self.cleanup.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.cleanup.callback(process.kill)
        return process

    def start_broker(self):
        config = self.folder / "mosquitto.conf"
        config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n")
        self.broker = self.spawn(self.mosquitto, "-c", config)
        subscribed = SimpleQueue()
        self.client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe(f"{TOPIC}/+", 1)
        client.on_subscribe = lambda *_: subscribed.put(True)
        client.on_message = lambda _, __, message: self.answers[message.topic].put(message.payload)
        client.connect_async("127.0.0.1", self.port)
        client.loop_start()
        self.cleanup.callback(client.loop_stop)
        self.cleanup.callback(client.disconnect)
        subscribed.get(timeout=60)

    def kill_broker(self):
        self.client.disconnect()
        self.broker.kill()
        self.broker.wait()

    def start_demo(self, *options):
        with self.log.open("w") as log:
            arguments = TOPIC, "--port", self.port, "--checkpoint", self.checkpoint, *options
            self.demo = self.spawn(sys.executable, DEMO, *arguments, stderr=log)

    def wait_for_log(self, text, times=1):
        wait_for(lambda: self.log.read_text().count(text) >= times or self.demo.poll() is not None, 300)
        assert self.demo.poll() is None, self.log.read_text()

    def send(self, readings, **options):
        for message in [self.client.publish(TOPIC, str(reading), 1, **options) for reading in readings]:
            message.wait_for_publish(60)

    def receive(self, subtopic, ticks):
        """The answers for these ticks. Delivery is at least once, so earlier ones may come again."""
        answers = {}
        while not answers.keys() >= set(ticks):
            answer = json.loads(
                self.answers[f"{TOPIC}/{subtopic}"].get(timeout=60), parse_constant=pytest.fail
            )
            answers[answer["tick"]] = answer
        return [answers[tick] for tick in ticks]


@pytest.fixture
def plant(tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Plant(tmp_path, cleanup)


def test_forecasts_go_on_through_restarts_of_the_broker_and_the_demo(plant):
    values = np.sin(np.arange(700) / 8) + np.random.default_rng(0).normal(0, 0.02, 700)
    values[50], values[650] = np.nan, 8
    readings = values.tolist()
    readings[50] = "garbled"
    expected = Forecaster().run(values)

    plant.start_demo()
    plant.wait_for_log("no broker")
    plant.start_broker()
    plant.wait_for_log("subscribing: Granted")
    plant.send(readings[:250])
    answers = plant.receive("forecast", range(250))
    assert load(plant.checkpoint).ticks == 200
    assert "b'garbled' is not a number" in plant.log.read_text()

    plant.kill_broker()
    plant.start_broker()
    plant.wait_for_log("subscribing: Granted", times=2)
    plant.send(readings[250:450], retain=True)  # the last is offered again when the demo comes back
    answers += plant.receive("forecast", range(250, 450))

    plant.demo.send_signal(signal.SIGTERM)
    assert plant.demo.wait(60) == 0
    assert load(plant.checkpoint).ticks == 450
    plant.send(readings[450:500])  # while nobody listens
    plant.start_demo()
    plant.wait_for_log("subscribing: Granted")
    plant.send(readings[500:])
    answers += plant.receive("forecast", range(450, 700))

    for name, column in zip(["forecast", "lower", "upper", "score", "alarm"], expected, strict=True):
        np.testing.assert_array_equal(np.array([each[name] for each in answers], float), column.ravel())
    assert plant.receive("alarm", [650])[0]["reading"] == 8

    plant.kill_broker()
    plant.demo.send_signal(signal.SIGINT)
    assert plant.demo.wait(60) == 0
    assert load(plant.checkpoint).ticks == 700


def test_a_checkpoint_for_another_horizon_is_refused_and_left_alone(plant):
    Forecaster().save(plant.checkpoint)
    before = plant.checkpoint.read_bytes()
    plant.start_demo("--horizon", 3)
    assert plant.demo.wait(300) == 1
    assert "change --horizon or --checkpoint" in plant.log.read_text()
    assert "Traceback" not in plant.log.read_text()
    assert plant.checkpoint.read_bytes() == before
