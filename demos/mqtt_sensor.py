"""Forecast a sensor that publishes to an MQTT broker.

Each message on TOPIC is one reading, as a number in text. Forecasts go to TOPIC/forecast and alarms to
TOPIC/alarm, as JSON. The model is saved now and then, and on Ctrl-C or SIGTERM, and resumes from there.
"""

import argparse
import json
import logging
import math
import signal
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import streamrnn
from streamrnn.base.extras import require

log = logging.getLogger("mqtt_sensor")
AT_LEAST_ONCE = 1
MOST_UNSENT = 10_000  # forecasts kept for a broker that is away


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topic")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--horizon", type=int, default=1, help="how many readings ahead to forecast")
    parser.add_argument("--checkpoint", type=Path, default=Path("sensor.npz"))
    parser.add_argument("--save-every", type=int, default=100, metavar="READINGS")
    args = parser.parse_args()
    if {"+", "#"} & set(args.topic):
        parser.error("the topic must be one sensor's, with no wildcard")
    if args.save_every < 1:
        parser.error("--save-every must be at least 1")
    return args


def resume_or_start(path: Path, horizon: int) -> streamrnn.Forecaster:
    fresh = streamrnn.Forecaster(horizon=horizon)
    if not path.exists():
        fresh.save(path)  # a path that cannot be written fails now, with nothing to lose
        return fresh
    saved: streamrnn.Forecaster = streamrnn.load(path)
    if repr(saved) != repr(fresh):
        raise ValueError(f"{path} holds {saved!r}, not {fresh!r}: change --horizon or --checkpoint")
    return saved


def connect(args: argparse.Namespace, inbox: SimpleQueue[bytes | None]) -> Any:
    """A client whose own thread fills `inbox`, and reconnects whenever the broker goes away."""
    mqtt = require("paho.mqtt.client", "paho-mqtt")
    # With a lasting session, the broker keeps the readings that arrive while this program is stopped.
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, f"streamrnn/{args.topic}", clean_session=False)

    def on_connect(client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        log.info("connecting: %s", reason)
        client.subscribe(args.topic, AT_LEAST_ONCE)  # a restarted broker may have forgotten the session

    def on_message(client: Any, userdata: Any, message: Any) -> None:
        if not message.retain:  # an old reading, which the broker repeats at every subscription
            inbox.put(message.payload)

    client.on_connect, client.on_message = on_connect, on_message
    client.on_subscribe = lambda _, __, ___, reasons, ____: log.info("subscribing: %s", reasons[0])
    client.on_connect_fail = lambda *_: log.warning("no broker at %s:%d; trying again", args.host, args.port)
    client.max_queued_messages_set(MOST_UNSENT)
    client.reconnect_delay_set(max_delay=10)
    client.connect_async(args.host, args.port)
    client.loop_start()
    return client


def as_reading(payload: bytes) -> float:
    try:
        return float(payload)
    except ValueError:
        log.warning("%r is not a number, so it counts as a missing reading", payload[:40])
        return math.nan


def answer(forecaster: streamrnn.Forecaster, payload: bytes, client: Any, topic: str) -> None:
    tick, reading = forecaster.ticks, as_reading(payload)
    f = forecaster.update(reading)
    numbers = dict(reading=reading, forecast=f.mean[0], lower=f.lower[0], upper=f.upper[0], score=f.score)
    numbers = {name: value if math.isfinite(value) else None for name, value in numbers.items()}  # for JSON
    text = json.dumps({"tick": tick, **numbers, "alarm": f.alarm})
    client.publish(f"{topic}/forecast", text, AT_LEAST_ONCE)
    if f.alarm:
        client.publish(f"{topic}/alarm", text, AT_LEAST_ONCE)


def serve(args: argparse.Namespace) -> None:
    forecaster = resume_or_start(args.checkpoint, args.horizon)
    inbox: SimpleQueue[bytes | None] = SimpleQueue()
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda *_: inbox.put(None))
    client = connect(args, inbox)
    while (payload := inbox.get()) is not None:
        answer(forecaster, payload, client, args.topic)
        if forecaster.ticks % args.save_every == 0:
            forecaster.save(args.checkpoint)

    client.disconnect()
    client.loop_stop()
    while not inbox.empty():  # the broker counts these as delivered, and will not send them again
        if (payload := inbox.get()) is not None:
            forecaster.update(as_reading(payload))
    forecaster.save(args.checkpoint)
    log.info("saved %d readings' learning to %s", forecaster.ticks, args.checkpoint)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        serve(parse_arguments())
    except (ImportError, OSError, ValueError) as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
