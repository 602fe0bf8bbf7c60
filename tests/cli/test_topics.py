"""A broker's messages, without the broker: what one topic sends has no bearing on another."""

import json
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from streamrnn import load
from streamrnn.cli import setup
from streamrnn.cli.mqtt import payloads
from streamrnn.cli.mqtt.journal import Message
from streamrnn.cli.mqtt.source import MqttFeed

START = 1_741_964_400


@pytest.fixture
def serve(command, monkeypatch):
    """Each message is a topic, a payload and perhaps a time. With no topic, only time passes."""

    def run(line, messages, started=START):
        now = [started]

        class Replay(MqttFeed):
            open = close = lambda self: None

            def _batches(self):
                for number, (topic, payload, *arrival) in enumerate(messages, 1):
                    now[0] = arrival[0] if arrival else now[0]
                    if topic:
                        yield [Message(number, now[0], topic, json.dumps(payload))]
                    else:
                        self.waited += 100
                        self.on_wait()

        monkeypatch.setattr(setup, "MqttFeed", Replay)
        monkeypatch.setattr(time, "time", lambda: now[0])
        return command(f"{line} --checkpoint model.npz mqtt://127.0.0.1/#")

    return run


@pytest.mark.parametrize("other", ["Online", 5, {"value": 5}])
@pytest.mark.parametrize("flags", ["", "--target value"])
def test_another_topics_spelling_changes_nothing(serve, other, flags):
    result = serve(f"forecast --units 2 {flags}", [("a", {"Value": 1}), ("b", other), ("a", {"Value": 2})])
    rows = zip(result.texts("topic"), result.texts("value"), strict=True)
    assert [row for row in rows if row[0] != "b"] == [("a", "1"), ("a", "2")]


def test_each_topic_has_its_own_style_of_time_and_keeps_it(serve):
    styles = {"unix": "%s", "digits": "%Y%m%d%H%M%S", "day": "%Y%m%d", "dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"}
    for days in (range(17, 20), range(20, 23)):  # From 31 March, and then dates that could be either way.
        moments = [datetime.fromtimestamp(START + 86_400 * day, UTC) for day in days]
        messages = [
            (topic, {"ts": moment.timestamp() if topic == "unix" else f"{moment:{style}}", "value": 1})
            for moment in moments
            for topic, style in styles.items()
        ]
        result = serve("forecast --units 2 --time ts --interval 1d", messages)
        assert "15 rows read for 5 keys, 0 values missing, 0 messages skipped, 0 alarms" in result.err


def test_no_timestamp_gets_a_model(serve):
    times = {"ts": START, "minute_ts": START, "createdAt": START * 1000, "timestamp": {"nanos": 5}}
    readings = {"response_time": 0.2, "bytes": 2 * START}
    result = serve("forecast --units 2", [("a", {"params": times | readings})])
    assert result.texts("topic") == [f"a/params.{name}" for name in readings]


def test_each_field_of_a_message_is_visited_a_few_times(monkeypatch):
    class Counting(dict):
        def __or__(self, other):
            raise AssertionError("the record is copied")

        def __iter__(self):
            passes.append(1)
            return super().__iter__()

    passes, record = [], Counting({f"f{number}": "1" for number in range(8000)})
    monkeypatch.setattr(payloads, "as_record", lambda _: record)
    columns = payloads.Columns(("value",), times=("time",), keys=("topic",))
    rows = payloads.Payloads(columns, is_stamped=True, splits_fields=True).rows(Message(1, 0, "a", "{}"))
    assert len(rows) == 8000
    assert len(passes) < 5


def test_after_a_restart_only_the_sensor_that_stopped_is_silent(serve):
    noise = np.random.default_rng(0).normal

    def messages(seconds, periods):
        for second in seconds:
            yield from ((topic, noise(), START + second) for topic, n in periods.items() if second % n == 0)
            yield None, None, START + second + 0.4

    periods = {"quick": 1, "slow": 5}
    serve("watch --interval 1s", messages(range(300), periods | {"stops": 1}))
    result = serve("watch", messages(range(901, 1000), periods), started=START + 900.6)
    events = zip(result.texts("topic"), result.texts("kind"), strict=True)
    assert [topic for topic, kind in events if kind == "silent"] == ["stops"]
    fleet = load("model.npz")  # So the others have no incident either.
    assert [key for key in fleet if fleet[key].stats.events_by_kind["silent"]] == ["stops"]
