"""A simulated sensor feed, for those who have no file yet."""

from collections import deque
from typing import Any

import numpy as np

from streamrnn.cli.columns import Columns
from streamrnn.cli.jobs import Settings
from streamrnn.cli.messages import say
from streamrnn.cli.output import Sink
from streamrnn.tables.results import Named

COLUMNS = Columns(targets=("temperature",), times=("time",))
NAME = "simulated sensor feed"

START, HOUR = np.datetime64("2025-03-03T00:00"), np.timedelta64(1, "h")
ROWS, DAY = 58 * 24, 24
FAULTS = {905: 9.0, 1290: -8.0}  # By row, how far the reading is off.
DESCRIPTION = (
    f"No FILE was given, so this is a {NAME}: a workshop's temperature once an hour, with two faults.\n"
    "For your own data: streamrnn {command} FILE --target COLUMN\n"
)
EXCERPT_ROWS = 12


def text() -> str:
    """Machines warm it through each working day, and the weather moves it slowly."""
    hours, random = np.arange(ROWS), np.random.default_rng(0)
    is_working = (hours // DAY % 7 < 5) & (abs(hours % DAY - 12) <= 5)
    machines = np.convolve(is_working, 2 * 0.6 ** np.arange(12))[:ROWS]
    weather = np.convolve(random.normal(0, 0.08, ROWS), 0.98 ** np.arange(200))[:ROWS]
    temperature = (
        17 + machines + weather - np.cos(2 * np.pi * (hours - 3) / DAY) + random.normal(0, 0.15, ROWS)
    )
    temperature[list(FAULTS)] += list(FAULTS.values())
    rows = zip(START + hours * HOUR, temperature, strict=True)
    return "time,temperature\n" + "".join(f"{time},{reading:.2f}\n" for time, reading in rows)


def settings(command: str, typed: Settings, *, writes_rows: bool) -> Settings:
    """A day-ahead path, unless a flag asks for something else. --output keeps its columns."""
    shows_path = not typed and (command == "backtest" or (command == "forecast" and not writes_rows))
    return {"--interval": 3600.0} | ({"--horizon": list(range(1, DAY + 1))} if shows_path else typed)


class Excerpt(Sink):
    """Only the latest path or the last rows, rounded, so that a first try does not flood the terminal."""

    def __init__(self, shown: Sink) -> None:
        self._shown = shown
        self._names: list[str] = []
        self._last: deque[tuple[Any, ...]] = deque(maxlen=EXCERPT_ROWS)

    def write(self, columns: Named) -> None:
        self._names = [name for name, _ in columns]
        self._last.extend(zip(*(column[-EXCERPT_ROWS:].tolist() for _, column in columns), strict=True))

    def finish(self) -> None:
        names, rows, what = self._names, list(self._last), "the last rows"
        if steps := [int(name.rpartition("_")[2]) for name in names if "_forecast_" in name]:
            time, _, *bands = rows[-1]
            names, what = ["time", *(name.rpartition("_")[0] for name in names[2:5])], "the latest forecast"
            rows = [
                (str(np.datetime64(time) + h * HOUR), *bands[3 * i : 3 * i + 3]) for i, h in enumerate(steps)
            ]
            rows = rows[::-1][:: -(-len(rows) // EXCERPT_ROWS)][::-1]
        columns = [
            np.array(column, object if isinstance(column[0], str) else float)
            for column in zip(*rows, strict=True)
        ]
        named = [
            (name, c if c.dtype == object else c.round(2)) for name, c in zip(names, columns, strict=False)
        ]
        if named:
            self._shown.start(named, adds=False, position=None, replays=False)
            self._shown.write(named)
            say(f"\nShown: {what}. --output PATH writes every row; --plot PATH draws them.")
