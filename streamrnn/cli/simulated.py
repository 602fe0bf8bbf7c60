"""A simulated sensor feed, for those who have no file yet."""

import io

import numpy as np

from streamrnn.cli.reader import Columns, Source

COLUMNS = Columns(targets=("temperature",), times=("time",))
NAME = "simulated sensor feed"

ROWS = 1500
FAULTS = {905: 5.0, 1412: -4.0}  # By row, how far the reading is off.
DESCRIPTION = (
    f"No FILE was given, so this is a {NAME}: a machine's temperature once a minute, with two faults.\n"
    "For your own data: streamrnn forecast FILE --target COLUMN\n"
)


def simulated_source() -> Source:
    """A duty cycle that slowly quickens, on a drifting ambient temperature, with noise."""
    minutes = np.arange(ROWS)
    phase = 2 * np.pi * np.cumsum(1 / np.linspace(70, 50, ROWS))
    temperature = (
        60 + 3 * np.sin(2 * np.pi * minutes / 1440) + 4 * np.sin(phase) + 1.5 * np.sin(2 * phase + 1)
    )
    temperature += np.random.default_rng(0).normal(0, 0.2, ROWS)
    temperature[list(FAULTS)] += list(FAULTS.values())
    times = np.datetime64("2025-03-03T00:00") + minutes
    rows = "".join(f"{time},{reading:.2f}\n" for time, reading in zip(times, temperature, strict=True))
    return Source(io.BytesIO(f"time,temperature\n{rows}".encode()), NAME)
