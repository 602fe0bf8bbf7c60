"""The command line against a real Mosquitto on loopback."""

import contextlib
import getpass
import json
import os
import select
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from functools import partial
from queue import SimpleQueue

import numpy as np
import paho.mqtt.client as mqtt
import pytest
from services import ask, free_port, is_listening, need, plant_rows, wait_for

from streamrnn import Elman, Forecaster, Monitor, OnlineLearner, cli, load
from streamrnn.cli.messages import CommandError
from streamrnn.cli.mqtt.address import Address
from streamrnn.cli.mqtt.sink import MqttSink

SECRET = "s3cret/@word"


class Plant:
    """A broker, the service, and a client that plays the sensors and listens to the answers."""

    def __init__(self, folder, cleanup):
        search_path = os.environ["PATH"] + os.pathsep + "/usr/sbin"
        self.mosquitto = need(shutil.which("mosquitto", path=search_path), "mosquitto")
        self.folder, self.cleanup = folder, cleanup
        self.checkpoint, self.answers = folder / "plant.npz", []
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def spawn(self, *command, **options):
        process = self.cleanup.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.cleanup.callback(process.kill)
        return process

    def start_broker(self, settings="allow_anonymous true"):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.broker = self.spawn(self.mosquitto, "-c", config, stderr=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))

    def listen(self):
        subscribed = SimpleQueue()
        self.client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        client.on_subscribe = lambda *_: subscribed.put(True)
        client.on_message = lambda *given: self.answers.append(
            json.loads(given[2].payload, parse_constant=int)
        )
        properties = mqtt.Properties(mqtt.PacketTypes.CONNECT)
        properties.ReceiveMaximum = 60_000
        client.connect("127.0.0.1", self.port, properties=properties)
        client.subscribe("plant/results", 1)
        client.loop_start()
        self.cleanup.callback(client.loop_stop)
        self.cleanup.callback(client.disconnect)
        subscribed.get(timeout=60)

    def kill_broker(self):
        self.client.disconnect()
        self.broker.kill()
        self.broker.wait()

    def start(self, flags="forecast --units 4", name="plant", url=None, **environment):
        self.log, url = self.folder / f"{name}.log", url or self.url
        with self.log.open("w") as log:
            paths = "--checkpoint", self.folder / f"{name}.npz", "--output", f"{url}/plant/results"
            command = sys.executable, "-m", "streamrnn", *flags.split(), f"{url}/plant/#", *paths
            self.service = self.spawn(*command, stderr=log, env=os.environ | environment)

    def stop(self, number=signal.SIGTERM):
        self.service.send_signal(number)
        assert self.service.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
        assert "Traceback" not in self.log.read_text()

    def wait_for(self, condition):
        wait_for(lambda: condition() or self.service.poll() is not None, 180)
        assert self.service.poll() is None, self.log.read_text()

    def wait_for_log(self, text, times=1):
        self.wait_for(lambda: self.log.read_text().count(text) >= times)

    def wait_for_answers(self, count):
        self.wait_for(lambda: len(self.answers) >= count)

    def send(self, payloads, topic="plant/pump", **options):
        for message in [self.client.publish(topic, str(payload), 1, **options) for payload in payloads]:
            message.wait_for_publish(60)


@pytest.fixture
def plant(tmp_path):
    with contextlib.ExitStack() as cleanup:
        yield Plant(tmp_path, cleanup)


@pytest.fixture
def running(plant):
    plant.start_broker()
    plant.listen()
    return plant


def test_forecasts_go_on_through_restarts_of_the_broker_and_the_service(plant):
    values = np.sin(np.arange(700) / 8).tolist()
    plant.start()
    plant.wait_for_log("no broker")
    plant.start_broker()
    plant.listen()
    plant.wait_for_log("Subscribed")
    plant.send(values[:250])
    plant.wait_for_answers(250)
    plant.wait_for(lambda: plant.checkpoint.exists() and load(plant.checkpoint)["plant/pump"].ticks == 250)

    plant.kill_broker()
    plant.start_broker()
    plant.listen()
    plant.wait_for_log("Subscribed", times=2)
    assert "lost the session" in plant.log.read_text()
    plant.send(values[250:450], retain=True)
    plant.wait_for_answers(450)
    plant.stop()
    plant.send(values[450:500])  # While nobody listens.
    plant.start()
    plant.wait_for_log("Subscribed")
    plant.send([""], retain=True)
    plant.send(["garbled", b"\xff", "{"])
    plant.send(values[500:])
    plant.wait_for_answers(700)
    plant.kill_broker()
    plant.stop(signal.SIGINT)

    expected = Forecaster(learner=partial(OnlineLearner, cell=Elman(4))).run(values)
    for name, column in zip(
        ["value_forecast", "value_lower", "value_upper", "score", "alarm"], expected, strict=True
    ):
        np.testing.assert_array_equal(np.array([each[name] for each in plant.answers], float), column.ravel())
    assert "3 messages skipped" in plant.log.read_text()
    assert "lost the session" not in plant.log.read_text()


def test_every_reading_is_learned_and_answered_whenever_the_service_is_stopped(running):
    plant, sent = running, 0
    for number, burst in [(signal.SIGKILL, 1500), (signal.SIGTERM, 900), (signal.SIGKILL, 300)]:
        plant.start()
        plant.wait_for_log("Subscribed")
        plant.send([sent])
        plant.wait_for(lambda first=sent: plant.answers and plant.answers[-1]["value"] == first)
        plant.send(range(sent + 1, sent + burst))  # Most of it is still on its way through.
        plant.stop(number)
        sent += burst
    plant.start()
    plant.wait_for(lambda: {answer["value"] for answer in plant.answers[:]} == set(range(sent)))
    plant.stop()
    fleet = load(plant.checkpoint)
    assert list(fleet) == ["plant/pump"]
    assert sent <= fleet["plant/pump"].ticks < 2 * sent


def test_two_copies_and_every_kind_of_payload(running):
    plant, services = running, []
    for name in ("one", "two"):
        plant.start(name=name)
        plant.wait_for_log("Subscribed")
        services.append(plant.service)
    for topic, payload in enumerate(
        ["1.5", '{"value": 2, "rssi": -70}', '{"ts": 9, "air": {"t": 3}, "id": "x"}']
    ):
        plant.send([payload], f"plant/{topic}")
    plant.wait_for_answers(6)
    for plant.service in services:
        plant.stop()
    found = sorted((answer["topic"], answer["value"]) for answer in plant.answers)
    assert found == sorted([("plant/0", 1.5), ("plant/1", 2), ("plant/2/air.t", 3)] * 2)
    assert "lost" not in plant.log.read_text()


def test_a_topic_too_many_is_left_out_and_the_others_go_on(running):
    plant = running
    nbytes = Forecaster(interval=60, learner=partial(OnlineLearner, cell=Elman(4)))._layout.nbytes
    plant.start(f"forecast --units 4 --max-bytes {3 * nbytes} --time t --interval 1min")
    plant.wait_for_log("Subscribed")
    for time_, topic in [(0, "a"), (60, "a"), (0, "b"), (0, "c"), (0, "d"), (120, "a")]:
        plant.send([json.dumps({"t": time_, "value": 1})], f"plant/{topic}")
    plant.wait_for_answers(5)
    plant.wait_for_log("--max-bytes allows no more models")
    plant.stop()
    assert len(load(plant.checkpoint)) == 3


def test_watch_reports_a_spike_and_a_sensor_that_has_stopped(running):
    plant, values = running, np.sin(np.arange(500) / 8) + np.random.default_rng(0).normal(0, 0.02, 500)
    values[400] = 8
    plant.start("watch")
    plant.wait_for_log("Subscribed")
    plant.send(values.tolist())
    events = Monitor().run(values).events
    plant.wait_for_answers(len(events))
    plant.stop()
    assert [(each["topic"], each["tick"], each["kind"]) for each in plant.answers] == [
        ("plant/pump", event.tick, event.kind) for event in events
    ]
    assert 8 in [each["reading"] for each in plant.answers]

    plant.start("watch --interval 5ms", name="timed")
    plant.wait_for_log("Subscribed")
    for value in values[:300].tolist() * 2:
        plant.send([value])
        time.sleep(0.005)
    count = len(plant.answers)
    plant.wait_for(lambda: "silent" in [each["kind"] for each in plant.answers[count:]])


def test_tls_and_a_password(plant):
    key, certificate, passwords = (plant.folder / name for name in ("key.pem", "cert.pem", "passwords"))
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=plant -addext subjectAltName=IP:127.0.0.1"
    openssl = need(shutil.which("openssl"), "openssl")
    subprocess.run(
        [openssl, *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "gateway", SECRET], check=True)
    plant.start_broker(f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}")
    url, trust = f"mqtts://gateway@127.0.0.1:{plant.port}", {"SSL_CERT_FILE": str(certificate)}
    for password, trusted, message in [(SECRET, {}, "not trusted"), (f"{SECRET}!", trust, "refused")]:
        plant.start(url=url, STREAMRNN_MQTT_PASSWORD=password, **trusted)
        assert plant.service.wait(180) == 1
        assert message in plant.log.read_text()
        assert SECRET not in plant.log.read_text()
    plant.start(url=url, STREAMRNN_MQTT_PASSWORD=SECRET, **trust)
    plant.wait_for_log("Subscribed")


def publish_to(url, values=(1,)):
    with contextlib.closing(MqttSink(Address.parse(url, wildcards=False), lambda: False)) as sink:
        sink.start([], adds=False, position=None, replays=False)
        sink.write([("y", np.array(values))])
        wait_for(lambda: sink.is_safe(0))


def test_client_certificates_from_an_authority_with_no_key_usage(plant, monkeypatch):
    """Mosquitto's manual makes such an authority, and Python 3.13's default context refuses it."""
    monkeypatch.chdir(plant.folder)
    openssl, new = (
        need(shutil.which("openssl"), "openssl"),
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes",
    )
    commands = [
        f"req -x509 {new} -subj /CN={name} -keyout {name}.key -out {name}.crt" for name in ("ca", "odd")
    ]
    for name in ("localhost", "client"):
        commands += [f"req {new} -subj /CN={name} -keyout {name}.key -out {name}.csr"]
        commands += [f"x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out {name}.crt"]
    for command in [*commands, "pkey -in client.key -aes256 -passout pass:word -out locked.key"]:
        subprocess.run([openssl, *command.split()], check=True, capture_output=True)
    plant.start_broker(
        "cafile ca.crt\ncertfile localhost.crt\nkeyfile localhost.key\n"
        "require_certificate true\nuse_identity_as_username true"
    )

    def strict_context(usual=ssl.create_default_context):
        context = usual()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def connect(authority="ca.crt", certificate="client.crt", key="client.key", host="localhost"):
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        monkeypatch.setenv("STREAMRNN_MQTT_CERTIFICATE", certificate)
        monkeypatch.setenv("STREAMRNN_MQTT_KEY", key)
        publish_to(f"mqtts://{host}:{plant.port}/a", range(100))

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    connect()
    for words, changes in {
        "does not hold its authority": {"authority": "odd.crt"},
        "none.crt, which cannot be read": {"authority": "none.crt"},
        "as its certificate does": {"host": "127.0.0.1"},
        "certificate required.*STREAMRNN_MQTT_CERTIFICATE": {"certificate": "", "key": ""},
        "unknown ca.*STREAMRNN_MQTT_CERTIFICATE": {"certificate": "odd.crt", "key": "odd.key"},
        "not a certificate and its key": {"key": "odd.key"},
        "locked.key has a passphrase": {"key": "locked.key"},
        "none.key": {"key": "none.key"},
        "needs the key's certificate": {"certificate": ""},
    }.items():
        with pytest.raises((OSError, CommandError), match=words):
            connect(**changes)


@pytest.mark.parametrize("limit", ["max_inflight_messages 2", "max_qos 0", "max_packet_size 200"])
def test_mosquittos_limits_are_kept(plant, capsys, limit):
    plant.start_broker(f"allow_anonymous true\nmax_queued_messages 10000\n{limit}")
    plant.listen()
    publish_to(f"{plant.url}/plant/results", range(900))
    wait_for(lambda: [answer["y"] for answer in plant.answers] == list(range(900)))
    assert "trying again" not in capsys.readouterr().err


def test_a_password_in_the_address_is_refused_and_not_repeated(plant, capsys):
    with pytest.raises(SystemExit):
        cli.main(["watch", f"mqtt://gateway:{SECRET}@127.0.0.1:{plant.port}/a", "--no-such-flag"])
    messages = capsys.readouterr().err
    assert "STREAMRNN_MQTT_PASSWORD" in messages
    assert "s3cret" not in messages


def test_a_files_results_are_all_delivered_before_the_run_ends(running):
    (path := running.folder / "log.csv").write_text("y\n" + "".join(f"{row}\n" for row in range(500)))
    assert (
        cli.main(
            ["forecast", str(path), *f"--target y --units 4 --output {running.url}/plant/results".split()]
        )
        == 0
    )
    wait_for(lambda: [answer["y"] for answer in running.answers] == list(range(500)))


def test_results_keep_their_order_while_a_connection_is_being_made(running):
    """A relay holds back the broker's greeting, first at the start and then after a cut."""
    relay = running.cleanup.enter_context(socket.socket())
    relay.bind(("127.0.0.1", 0))
    relay.settimeout(60)
    address = Address.parse(f"mqtt://127.0.0.1:{relay.getsockname()[1]}/plant/results", wildcards=False)
    sink, numbers = MqttSink(address, lambda: False), iter(range(20))
    sink.start([], adds=False, position=None, replays=False)
    running.cleanup.callback(sink.close)

    def write_five():
        sink.write([("y", np.fromiter(numbers, int, 5))])

    def is_done_after_passing_on(near, far, count):
        for source in select.select([near, far], [], [], 0)[0]:
            (far if source is near else near).sendall(source.recv(2**16))
        return len(running.answers) >= count and sink.is_safe(0)

    for count in (10, 20):
        write_five()
        relay.listen()
        with relay.accept()[0] as near, socket.create_connection(("127.0.0.1", running.port)) as far:
            far.sendall(near.recv(2**16))
            write_five()
            wait_for(partial(is_done_after_passing_on, near, far, count))
    assert [answer["y"] for answer in running.answers] == list(range(20))


def test_verdicts_come_by_topic_outlive_a_kill_and_wait_for_a_broker_that_is_away(running):
    plant, port = running, free_port()
    flags = f"watch --target y --verdicts plant/verdicts --listen {port}"
    plant.start(flags)
    plant.wait_for_log("Subscribed", times=2)
    plant.send([row["y"] for row in plant_rows(["pump"], ["pump"])])
    plant.wait_for_answers(1)
    verdict = plant.answers[0] | {"incident": 1, "verdict": "fault"}
    plant.send(["{", json.dumps(verdict)], "plant/verdicts")
    plant.wait_for_log("Incident 1 of 'plant/pump' is judged fault")
    plant.stop(signal.SIGKILL)
    assert "a verdict is not taken: it must be a JSON object" in plant.log.read_text()
    assert load(plant.checkpoint)["plant/pump"].incidents[0].verdict == "fault"

    plant.send([json.dumps({"key": "plant/pump", "verdict": "mute"})], "plant/verdicts")  # Nobody listens.
    plant.start(flags)
    plant.wait_for_log("is muted")
    assert 'streamrnn_broker_connected{role="source"} 1.0' in ask(port, "/metrics")[1]
    assert ask(port, "/health") == (200, "ok\n")
    plant.kill_broker()
    plant.wait_for(lambda: "broker: " in ask(port, "/health")[1])
    assert ask(port, "/health")[0] == 503
    assert 'streamrnn_broker_connected{role="source"} 0.0' in ask(port, "/metrics")[1]
    plant.stop()
    fleet = load(plant.checkpoint)
    assert list(fleet) == ["plant/pump"] and fleet["plant/pump"].stats.muted == (True,)
    assert "0 messages skipped" in plant.log.read_text()
