"""The source and the sink against a mock broker: its limits, its refusals and its versions."""

import contextlib
import errno
import itertools
import json
import os
import stat

import numpy as np
import pytest
from mock_broker import DISCONNECT, PUBACK, UNSUBSCRIBE, MockBroker
from services import wait_for

from streamrnn import cli
from streamrnn.cli.mqtt import connection, link
from streamrnn.cli.mqtt.address import Address
from streamrnn.cli.mqtt.journal import Journal, Message
from streamrnn.cli.mqtt.sink import MqttSink
from streamrnn.cli.mqtt.source import MqttFeed

QUOTA = 0x97


class Rig:
    def __init__(self, folder, cleanup, capsys):
        self.path, self.cleanup, self.capsys = folder / "journal", cleanup, capsys
        self.taken, self._said = [], ""

    def serve(self, *scripts):
        self.broker = self.cleanup.enter_context(contextlib.closing(MockBroker(*scripts)))
        return self.broker.peers

    def address(self, topic="t"):
        return Address.parse(f"{self.broker.url}/{topic}", wildcards=True)

    def publish(self, values, source=None):
        with contextlib.closing(MqttSink(self.address(), lambda: False, source)) as sink:
            sink.write([("y", np.array(values))])
            sink.start([], adds=False, position=None, replays=False)
            wait_for(lambda: sink.is_safe(0))
        return [json.loads(payload)["y"] for payload in self.taken]

    def subscribe(self, times=1, topic="t"):
        """Runs until it has subscribed so many times, and returns what it said."""
        self._said = ""
        with self.path.open("a+b", 0) as file:
            feed = MqttFeed(self.address(topic), Journal(file, str(self.path)))
            with contextlib.closing(feed):
                feed.open()
                wait_for(lambda: feed._receive(0) or self.said().count("Subscribed") >= times)
        return self.said()

    def said(self):
        self._said += self.capsys.readouterr().err
        return self._said

    def taking(self, code=lambda: 0, **limits):
        return lambda peer: (peer.greet(**limits), peer.take(self.taken, code))


def granting(code=1, **limits):
    return lambda peer: (peer.greet(**limits), peer.grant(code), peer.wait())


def ending(code):
    return lambda peer: (peer.greet(), peer.grant(), peer.send(DISCONNECT, bytes([code])))


@pytest.fixture
def rig(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WAIT_SECONDS", 0.001)
    with contextlib.ExitStack() as cleanup:
        yield Rig(tmp_path, cleanup, capsys)


def test_the_receive_maximum_of_each_connection_is_kept(rig):
    peers = rig.serve(lambda peer: (peer.greet(window=10), peer.burst()), rig.taking(window=3))
    assert rig.publish(range(200)) == list(range(200))
    assert peers[0].most_in_flight <= 10
    assert peers[1].most_in_flight == 3


def test_results_in_flight_go_again_at_a_lower_qos(rig):
    published = []

    def unconfirming(peer):
        peer.greet(qos=0)
        while True:
            first, body = peer.read()
            published.append((first & 6, body[4:]))

    peers = rig.serve(lambda peer: (peer.greet(), peer.burst()), unconfirming)
    rig.publish(range(100))
    wait_for(lambda: peers[1].said_goodbye)
    assert published == [(0, b'{"y": %d}' % number) for number in range(100)]
    assert "only QoS 0" in rig.said()


@pytest.mark.parametrize("length", [5, 112, 113, 200])  # From 113 on, the packet's length takes two bytes.
def test_the_packet_size_is_kept_to_the_byte(rig, length):
    peers = rig.serve(rig.taking())
    rig.publish([fits := "x" * length])
    rig.taken.clear()
    peers = rig.serve(rig.taking(size=(size := peers[0].largest)))
    assert rig.publish([fits, fits + "x", "z"], source=rig.address()) == [fits, "z"]
    assert "is left out" in rig.said()
    with pytest.raises(ConnectionError, match=f"maximum packet size is {size}"):
        rig.publish([fits + "x"])
    assert max(peer.largest for peer in peers) == size


def test_results_over_a_quota_are_sent_again_in_order(rig):
    codes = itertools.chain([0] * 7, [QUOTA] * 13, itertools.cycle([0, 0, 0, QUOTA]))
    rig.serve(lambda peer: peer.greet(QUOTA), rig.taking(codes.__next__, window=10))
    assert rig.publish(range(40)) == list(range(40))
    assert "refused a result (Quota exceeded)" in rig.said()


def test_a_result_that_is_refused_for_good_is_never_counted_as_safe(rig):
    rig.serve(rig.taking(lambda: 0x87))
    with pytest.raises(ConnectionError, match=r"refused a result \(Not authorized\)"):
        rig.publish([1])


def test_a_broker_that_always_hangs_up_on_a_result_stops_the_run(rig):
    rig.serve(lambda peer: (peer.greet(), peer.burst()))
    with pytest.raises(ConnectionError, match="in a row with nothing confirmed"):
        rig.publish([1])


def test_a_broker_that_hangs_up_often_but_confirms_does_not(rig):
    def take_one(peer):
        peer.greet(window=1)
        ((identifier, payload),) = peer.burst()
        rig.taken.append(payload)
        peer.send(PUBACK, identifier)
        peer.burst()

    rig.serve(take_one)
    assert rig.publish(range(12)) == list(range(12))


@pytest.mark.parametrize(
    ("code", "words"), [(0x8B, "Server shutting down"), (QUOTA, "Quota exceeded"), (0x80, "Unspecified")]
)
def test_a_passing_disconnect_is_named_and_tried_again(rig, code, words):
    rig.serve(ending(code), granting(session=True))
    said = rig.subscribe(times=2)
    assert words in said
    assert "lost the session" not in said


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (ending(0x8E), "Session taken over"),
        (ending(0x87), "Not authorized"),
        (ending(0x9D), "Server moved"),
        (granting(0xA2), "Wildcard subscription not supported"),
        (lambda peer: peer.greet(0x85), "STREAMRNN_MQTT_CLIENT_ID"),
        (lambda peer: peer.greet(0x8A), "Banned"),
    ],
)
def test_a_lasting_refusal_is_named_and_stops_the_run(rig, script, words):
    peers = rig.serve(script)
    with pytest.raises(ConnectionError, match=words):
        rig.subscribe(times=2)
    assert len(peers) == 1


def test_a_subscription_over_a_quota_is_tried_again(rig):
    rig.serve(granting(QUOTA), granting())
    assert "Quota exceeded" in rig.subscribe()


def test_a_lost_session_is_told_from_a_first_one(rig):
    rig.serve(granting(), granting(session=True), granting(), ending(0x8B), granting())
    assert ["lost the session" in rig.subscribe() for _ in range(3)] == [False, False, True]
    rig.path.unlink()
    assert rig.subscribe(times=2).count("lost the session") == 1


def test_a_shortened_expiry_is_told(rig):
    rig.serve(granting(expiry=2**32 - 1), granting(expiry=7200, session=True), granting(expiry=0))
    assert "warning" not in rig.subscribe()
    assert "expiry to 7,200 seconds" in rig.subscribe()
    assert "expiry to 0 seconds" in rig.subscribe()


@pytest.mark.parametrize(
    "refuse",
    [lambda peer: peer.greet(1), lambda peer: peer.greet(0x84), lambda peer: None, lambda peer: peer.wait()],
)
def test_mqtt_311_is_spoken_however_5_is_refused(rig, monkeypatch, refuse):
    monkeypatch.setattr(link, "GREETING_SECONDS", 0.5)
    peers = rig.serve(refuse, rig.taking(), lambda peer: peer.greet(1), granting())
    assert rig.publish(range(50)) == list(range(50))
    assert "MQTT 3.1.1" in rig.subscribe()
    assert [(peer.version, peer.is_clean) for peer in peers] == [(5, True), (4, True), (5, False), (4, False)]


def test_a_broker_of_mqtt_5_that_is_restarting_is_not_taken_for_an_older_one(rig):
    peers = rig.serve(ending(0x8B), lambda peer: None, granting(session=True))
    rig.subscribe(times=2)
    assert [peer.version for peer in peers] == [5, 5, 5]


def test_a_chosen_identifier_is_used_and_its_former_topic_given_up(rig, monkeypatch):
    monkeypatch.setenv("STREAMRNN_MQTT_CLIENT_ID", "hall7")
    requests = []

    def resumed(peer):
        peer.greet(session=True)
        requests.append(peer.read())
        peer.grant()
        peer.wait()

    peers = rig.serve(granting(), resumed, rig.taking())
    rig.subscribe(topic="old/#")
    rig.subscribe(topic="new/#")
    rig.publish([1])
    rig.publish([1], source=rig.address())
    assert [peer.name for peer in peers] == ["hall7", "hall7", "hall7", "hall7out"]
    assert [(first >> 4, body[-5:]) for first, body in requests] == [(UNSUBSCRIBE, b"old/#")]


@pytest.mark.parametrize(
    ("source", "output"),
    [("mqtt://localhost../a", "-"), ("log.csv", "mqtt://localhost../a"), ("quiet", "mqtt://localhost../a")],
)
def test_an_impossible_host_ends_the_run(rig, monkeypatch, source, output):
    """That name cannot be encoded, so it is never looked up."""
    monkeypatch.chdir(rig.path.parent)
    (rig.path.parent / "log.csv").write_text("y\n1\n2\n")
    if source == "quiet":
        rig.serve(granting())
        source = f"{rig.broker.url}/b"
    assert cli.main(["forecast", source, "--target", "y", "--units", "4", "--output", output]) == 1
    assert "error: mqtt://localhost..:1883/a: " in rig.said()


def test_the_death_of_a_connections_thread_is_raised_in_ours(rig, monkeypatch):
    monkeypatch.setattr("paho.mqtt.client.Client.loop_misc", lambda client: 1 / 0)
    rig.serve(granting())
    with pytest.raises(ConnectionError, match="ZeroDivisionError"):
        rig.subscribe()


def test_the_journal_syncs_its_name_and_works_where_nothing_can_be_synced(tmp_path, monkeypatch):
    synced = []

    def unsupported(descriptor):
        synced.append(stat.S_ISDIR(os.fstat(descriptor).st_mode))
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", unsupported)
    monkeypatch.setattr("sys.platform", "linux")
    with (path := tmp_path / "journal").open("w+b", 0) as file:
        journal = Journal(file, str(path))
        journal.add([message := Message(1, 2.0, "t", "3")])
        assert synced == [False, True, False]
        journal.note_subscription({"topic": "t"})
        assert list(journal.messages()) == [message]
        journal.clear()
        assert (list(journal.messages()), Journal(file, str(path)).subscription) == ([], {"topic": "t"})
