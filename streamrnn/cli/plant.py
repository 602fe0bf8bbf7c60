"""A simulated plant that runs in real time, for a first look at the status page."""

import time
from collections.abc import Iterator

import numpy as np

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, Feed, ReadOptions
from streamrnn.cli.jobs import Settings
from streamrnn.cli.output import Sink
from streamrnn.cli.timing.parsing import as_time_text
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.results import Named

COLUMNS = Columns(targets=("value",), times=("time",), keys=("sensor",))
DESCRIPTION = "No SOURCE was given, so this is a simulated plant, with a fault now and then. Ctrl-C stops it."
HISTORY_SECONDS, FAULT_EVERY_SECONDS = 1500, 600
# The level, the swing of the machine's cycle, that cycle's seconds, and the noise.
SENSORS = {
    "boiler/pressure": (6.2, 0.0, 60, 0.05),
    "boiler/temperature": (158.0, 3.0, 60, 0.3),
    "compressor/current": (41.0, 6.0, 24, 0.6),
    "cooling/flow": (120.0, 8.0, 45, 1.2),
    "pump/bearing temperature": (64.0, 0.0, 30, 0.25),
    "pump/vibration": (2.4, 0.4, 30, 0.06),
    "tank/level": (72.0, 11.0, 90, 0.4),
    "turbine/speed": (3000.0, 0.0, 60, 4.0),
}
# The first second, counted from the start of the command, the length, and the offset.
FAULTS = {
    "pump/bearing temperature": (-30, 120, 3.5),
    "compressor/current": (-75, 1, 22.0),
    "cooling/flow": (45, 90, -40.0),
    "boiler/pressure": (240, 60, 0.8),
}


def settings(command: str, typed: Settings) -> Settings:
    return {"--interval": 1.0} | ({"--horizon": list(range(1, 31))} if command == "forecast" else {}) | typed


def readings(seconds: Floats, random: np.random.Generator) -> Floats:
    level, swing, cycle, noise = np.array(list(SENSORS.values())).T
    values: Floats = random.normal(level + swing * np.sin(2 * np.pi * seconds[:, None] / cycle), noise)
    for name, (first, length, offset) in FAULTS.items():
        is_faulty = (seconds >= first) & ((seconds - first) % FAULT_EVERY_SECONDS < length)
        values[is_faulty, list(SENSORS).index(name)] += offset
    return values.round(3)


class PlantFeed(Feed):
    name, unit, live = "simulated plant", "row", True

    def cells(self, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> Iterator[Cells]:
        start, random, given = time.monotonic(), np.random.default_rng(0), -HISTORY_SECONDS
        zero = int(time.time())

        def has_tick(longest: float) -> bool:
            time.sleep(np.clip(start + given - time.monotonic(), 0, longest))
            return time.monotonic() >= start + given

        while True:
            seconds = np.arange(given, time.monotonic() - start, dtype=float)
            given += len(seconds)
            times = [text for text in map(as_time_text, zero + seconds) for _ in SENSORS]
            cells = [times, list(SENSORS) * len(seconds), readings(seconds, random).ravel()]
            yield Cells(range(len(times)), cells)
            self.wait_until(has_tick)


class Unwritten(Sink):
    """Forecasts would flood the terminal, and with them the page's address."""

    def write(self, columns: Named) -> None:
        pass
