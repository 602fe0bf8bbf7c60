"""Reports and statistics from this design's rows and state."""

import math
from typing import Any

import numpy as np

from streamrnn.legacy.monitor import incidents as columns
from streamrnn.legacy.monitor.tick import N_ROW_RESULTS, ROW_TICK, ROW_TIME
from streamrnn.models.base.arguments import Floats
from streamrnn.models.monitor.events import KINDS, Event, MonitorStats, Report


def report_of(results: Floats, key_of: Any) -> Report:
    """From the kernels' rows. `key_of(row)` gives a row's key."""
    channels = results[:, N_ROW_RESULTS:].reshape(
        len(results), (results.shape[1] - N_ROW_RESULTS) // columns.N_RESULTS, columns.N_RESULTS
    )
    events, rows = [], []
    for row, channel in np.argwhere(
        channels[..., columns.KIND] + channels[..., columns.SILENCE_SCORE]
    ).tolist():
        own, time = channels[row, channel].tolist(), results.item(row, ROW_TIME)
        found: list[tuple[str, float, float, float]] = []
        if own[columns.SILENCE_SCORE]:
            found.append(("silent", math.nan, own[columns.BEFORE_SILENCE], own[columns.SILENCE_SCORE]))
        if kind := int(own[columns.KIND]):
            found.append(
                (KINDS[kind - 1], own[columns.READING], own[columns.EXPECTED], own[columns.EVENT_SCORE])
            )
        tick, when = int(results[row, ROW_TICK]), None if math.isnan(time) else time
        events += [Event(tick, when, channel, *what, key_of(row)) for what in found]
        rows += [row] * len(found)
    return Report(channels[..., columns.SCORE].copy(), events, rows)


def stats_of(root: Any) -> MonitorStats:
    by_kind = dict(zip(KINDS, map(int, root.events[1:]), strict=False))
    return MonitorStats(
        missing_readings=int(root.missing),
        late=int(root.clock.late),
        events=sum(by_kind.values()),
        events_by_kind=by_kind,
        in_incident=tuple(
            bool(each.is_silent or (each.incidents.rest_left and each.incidents.raised))
            for each in root.channels
        ),
        drift=(math.nan,) * root.n_targets,
        muted=(False,) * root.n_targets,
    )
