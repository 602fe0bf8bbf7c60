"""Revises a Monitor. A channel's history and detectors carry over whole, and its relations are mapped."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.models.base.holidays import checked_holidays
from streamrnn.models.base.times import interval_seconds
from streamrnn.models.monitor.incidents import BLAME, HEADER_SIZE, N_CHANNELS, PART_SIZE
from streamrnn.models.monitor.tick import INPUT_FEATURES
from streamrnn.models.revision.arguments import Options, check_options, revised_metering
from streamrnn.models.revision.axes import Axis, same
from streamrnn.models.revision.transfer import Transfer, transfer_to

CHANGEABLE = "sensitivity", "cumulative", "hold", "holidays"


def revise(old: Any, inputs: Axis, channels: Axis, options: Options) -> Any:
    before, features = old._design, inputs * same(INPUT_FEATURES)
    if "interval" in options:
        options = options | {"interval": interval_seconds(options["interval"])}
    check_options(options, CHANGEABLE, {"interval": before.interval})
    design = replace(
        before,
        n_channels=len(channels),
        n_inputs=len(inputs),
        sensitivity=options.get("sensitivity", before.sensitivity),
        metering=revised_metering(before.metering, channels, options),
        holidays=checked_holidays(options.get("holidays", before.holidays), before.interval),
    )
    if len(channels.dropped) or len(inputs.dropped):
        if old.frozen:
            raise ValueError(
                "a frozen Monitor cannot drop inputs or targets, as it must fit its limits again"
            )
        _drop(old, features, channels)
    with transfer_to(old, design) as (new, fields):
        for _, _, own in fields.each("inputs", inputs):
            own.whole()
        for _, _, own in fields.each("channels", channels):
            own.carry("drift.gains", features + same(1))
            own.whole()
        n_rows = fields.old["channels"]["0"]["history"]["count"]
        for j in np.flatnonzero(channels.is_new):  # the first channel counts the rows for relations
            fields.new["channels"][str(j)]["history"]["count"][...] = n_rows
        _carry_relations(fields.within("relations"), features, channels)
        _carry_incidents(fields.within("incidents"), channels)
        if "sensitivity" in options:
            fields.leave("sensitivity")
    return new


def _drop(old: Any, features: Axis, channels: Axis) -> None:
    """In the old monitor: hold the dropped columns at their means, and pause what relied on them."""
    if len(channels.dropped):
        old.mute(channels=channels.dropped.tolist())  # which takes them out of their incidents
    root = old._layout.values(old._buffer)
    relations, gone = root.relations, (features + channels).dropped
    relations.constants[:] += relations.weights[:, gone] @ relations.centres[gone]
    root.next_fit[...] = 0
    for j, (channel, chart) in enumerate(zip(root.channels, relations.charts, strict=True)):
        if relations.weights[j, gone].any():
            chart.scale[...] = math.nan
        gains, drift = relations.gains[j], channel.drift
        if gains[features.dropped].any() or drift.gains[features.dropped].any():
            gains[-1] += gains[features.dropped] @ relations.centres[features.dropped]
            # What is left unexplained is now another signal, with other limits.
            channel.n_fitted[...], channel.excursion.needs_fit[...] = 0, True
            drift.is_fixed[...], drift.limit[...] = False, math.nan
            novelty = channel.novelty
            novelty.count[...], novelty.units[:] = 0, math.nan  # so the fit takes its states from the history
            novelty.floors[:] = novelty.ceilings[:] = novelty.features[:] = math.nan


def _carry_relations(fields: Transfer, features: Axis, channels: Axis) -> None:
    for _, _, chart in fields.each("charts", channels):
        chart.whole()
    fields.carry("centres spreads values trusted", features + channels)
    fields.carry("gains", channels, features + same(1))
    fields.carry("weights", channels, features + channels)
    fields.carry("constants units", channels)


def _carry_incidents(fields: Transfer, channels: Axis) -> None:
    """One that was only about dropped channels is forgotten."""
    fields.carry("table", None, same(HEADER_SIZE) + channels * same(PART_SIZE))
    if len(channels.dropped):
        table = fields.new["table"]
        table[:, N_CHANNELS] = np.count_nonzero(table[:, HEADER_SIZE + BLAME :: PART_SIZE], axis=1)
        table[table[:, N_CHANNELS] == 0] = 0
