"""Gives a monitor of today's design the readings that an earlier one remembers."""

from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.times import Times
from streamrnn.models.monitor import Monitor


def _remembered(channel: Any, length: int) -> Floats:
    """The latest `length` ticks, oldest first."""
    extent, habit = channel.signs.extent, channel.signs.habits[0]
    by_age = np.roll(habit.history, -int(habit.newest))[:length].astype(float)
    by_age[int(habit.filled) :] = np.nan
    return np.asarray(extent.origin + extent.unit * by_age[::-1])


def upgraded(old: Any) -> Monitor:
    """It kept no inputs, so what they explain is learned again."""
    design, root = old._design, old._layout.values(old._buffer)
    new = Monitor(
        design.n_channels,
        n_inputs=design.n_inputs,
        interval=design.interval or None,
        sensitivity=design.sensitivity,
        max_bytes=old._max_bytes,
    )
    length = min(max(int(channel.signs.habits[0].filled) for channel in root.channels), old.ticks)
    fields, times = new._layout.values(new._buffer), None
    if design.interval:
        length = 0 if np.isnan(root.clock.time) else length
        times = Times(
            root.clock.time - design.interval * np.arange(length)[::-1], np.full(length, root.clock.zone)
        )
    fields.ticks[...] = old.ticks - length
    new.run(np.column_stack([_remembered(channel, length) for channel in root.channels]), times=times)
    fields.missing[...], fields.clock.late[...] = root.missing, root.clock.late
    fields.events[:] = np.r_[root.events, 0]
    return new
