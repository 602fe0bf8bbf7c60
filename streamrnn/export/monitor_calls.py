"""A monitor's own C calls: the events and the incident of its latest step, and an operator's answers."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.export.calls import INVALID, OK, Call
from streamrnn.export.entry_points import Int32, Pointer
from streamrnn.linalg import Vector64
from streamrnn.linalg.views import vector_at
from streamrnn.models.monitor.incidents import (
    BLAME,
    END,
    END_TIME,
    EVENT_SCORE,
    EXPECTED,
    FAULT,
    FIRST_EVENT,
    ID,
    KIND,
    N_ACTIVE,
    NORMAL,
    PEAK,
    READING,
    REASON,
    START,
    START_TIME,
    TICK,
    TIME,
    VERDICT,
    part_of,
)
from streamrnn.models.monitor.monitor import UNTIL_UNMUTED
from streamrnn.models.monitor.tick import MonitorRoot
from streamrnn.runtime.block import item
from streamrnn.runtime.pyobjects import words_at

# The header's structs have members of 8 bytes only, so that every compiler lays them out alike.
EVENT_WORDS, INCIDENT_WORDS = 7, 9


def monitor_calls() -> dict[str, Call]:
    return {"get_events": get_events, "get_incident": get_incident, "judge": judge, "mute": mute}


def get_events(model: MonitorRoot, events: Pointer) -> Int32:
    record, count = model.result_row, 0
    if record[ID] and not record[N_ACTIVE]:  # a closing row repeats earlier events
        return 0
    for channel in range(model.n_targets):
        event, at = part_of(record, channel)[FIRST_EVENT:], events + 8 * EVENT_WORDS * count
        if event[KIND]:
            whole, real = words_at(at), vector_at(at, EVENT_WORDS)
            whole[0], real[1], whole[2], whole[3] = int(event[TICK]), event[TIME], channel, int(event[KIND])
            real[4], real[5], real[6] = event[READING], event[EXPECTED], event[EVENT_SCORE]
            count += 1
    return count


def get_incident(model: MonitorRoot, incident: Pointer) -> Int32:
    record, whole, real = model.result_row, words_at(incident), vector_at(incident, INCIDENT_WORDS)
    if not record[ID]:
        return 0
    is_open = record[N_ACTIVE] > 0
    whole[0], whole[1], whole[2] = int(record[ID]), is_open, 0 if is_open else int(record[REASON])
    whole[3], whole[4] = int(record[START]), -1 if is_open else int(record[END])
    real[5], real[6], real[7] = record[START_TIME], math.nan if is_open else record[END_TIME], record[PEAK]
    whole[8] = 0
    for channel in range(model.n_targets):
        if part_of(record, channel)[BLAME]:
            whole[8] += 1
            whole[INCIDENT_WORDS + _rank(record, channel, model.n_targets)] = channel
    return 1


@inline
def _rank(record: Vector64, channel: int, n_channels: int) -> int:
    blame, rank = part_of(record, channel)[BLAME], 0
    for other in range(n_channels):
        theirs = part_of(record, other)[BLAME]
        rank += theirs > blame or (theirs == blame and other < channel)
    return rank


def judge(model: MonitorRoot, id: int, is_fault: Int32) -> Int32:
    table = model.incidents.table
    for slot in range(table.rows):
        if id > 0 and table[slot, ID] == id:
            model.judged, model.verdict = id, FAULT if is_fault else NORMAL
            table[slot, VERDICT] = model.verdict
            model.settle()
            return OK
    return INVALID


def mute(model: MonitorRoot, channel: Int32, ticks: float) -> Int32:
    if not (0 <= channel < model.n_targets and ticks >= 0 and (ticks == math.inf or ticks % 1 == 0)):
        return INVALID
    item(model.channels, channel).muted_ticks = min(ticks, UNTIL_UNMUTED)
    model.settle()
    return OK
