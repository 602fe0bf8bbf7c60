"""Gives a new forecaster the past that an old one remembers."""

import warnings
from dataclasses import fields
from typing import Any

import numpy as np

from streamrnn.models.base.model import Model, Tables
from streamrnn.models.forecaster.design import ForecasterDesign
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.stream.calendar import Holidays
from streamrnn.stream.meters import Metering

# What both designs keep in the same fields: the clock, the counts, the alarms and the known inputs.
_CARRIED = "clock.", "filters.", "ticks", "missing", "alarms", "plan"


def upgraded(old: Any) -> Any:
    """It replays the analogues' history, which has readings and known inputs, but no outside input."""
    design, new, was = old._design, object.__new__(type(old)), old._layout.values(old._buffer)
    shared = {field.name: getattr(design, field.name) for field in fields(ForecasterDesign)}
    today = PretrainedDesign(**shared, metering=Metering.of(design.n_channels), holidays=Holidays())
    Model.__init__(new, today, 0, max(old._max_bytes, today.least_bytes() * 2))
    new._max_bytes = old._max_bytes
    pasts = [_past(channel.analogues) for channel in was.channels]
    length = max(past.shape[1] for past in pasts)
    readings, known = np.full((length, design.n_channels), np.nan), np.full((length, design.n_known), np.nan)
    for j, (channel, past) in enumerate(zip(was.channels, pasts, strict=True)):
        rows = slice(length - past.shape[1], length)
        readings[rows, j] = past[0] + channel.series.origin
        known[rows] = past[1:].T * np.sqrt(was.drivers.variances) + was.drivers.centres
    _replay(new, was, readings, known)
    for name, place in new._layout.saved.items():
        if name.startswith(_CARRIED):
            place.view(new._buffer)[...] = was.at(name)
    if not any(channel.series.ticks for channel in was.channels):  # it was at a break
        new.reset()
    return new


def _past(analogues: Any) -> Any:
    """The oldest first."""
    newest, count = int(analogues.newest), min(int(analogues.ticks), analogues.capacity)
    return analogues.past[:, newest : newest + count][:, ::-1].astype(float)


def _replay(new: Any, was: Any, readings: Any, known: Any) -> None:
    design, length = new._design, len(readings)
    ahead, n_known = max(design.horizons), design.n_known
    schedule = np.concatenate([known, was.plan[n_known:].reshape(ahead, n_known)])
    end = np.floor(was.time / design.interval) * design.interval - was.zone if design.interval else 0.0
    times = (
        np.where(np.isnan(was.clock.time), end, was.clock.time) - design.interval * np.arange(length)[::-1]
    )
    clock = np.column_stack([times, np.full(length, was.clock.zone)]) if design.interval else None
    rows = Tables(None, readings, clock)
    if length:
        with warnings.catch_warnings(action="ignore"):  # advice on readings that were given long ago
            new._run_schedule(rows, schedule if n_known else None)
