"""Gathers the channels' events into incidents, and keeps the open ones and the latest closed ones."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, setting, state

SPIKE, SHIFT, PATTERN, STUCK, SILENT, DRIFT = range(1, 7)
# Why a channel left an incident. The highest among its channels is the incident's reason for closing.
SUPERSEDED, RECOVERED, RESET, MUTED, RETIRED, ACCEPTED, JUDGED_NORMAL = range(1, 8)
NORMAL, FAULT = 1, 2

# An event's columns. A channel's part in an incident is its blame and up to two events.
KIND, TICK, TIME, READING, EXPECTED, EVENT_SCORE, EVENT_SIZE = range(7)
BLAME, FIRST_EVENT, SECOND_EVENT, PART_SIZE = 0, 1, 1 + EVENT_SIZE, 1 + 2 * EVENT_SIZE
# An incident's columns, after which come its channels' parts.
ID, START, START_TIME, END, END_TIME, PEAK, REASON, VERDICT = range(8)
ONSET, LAST_JOINED, N_CHANNELS, N_ACTIVE, HAS_NEWS, HEADER_SIZE = range(8, 14)


class Incidents(Block):
    """A row of results is laid out as an incident is: the one that opened or closed there, if any."""

    rules: MonitorSettings = setting()
    width: int = setting()
    tick: int = state()  # the present, set by the caller
    time: float = state(initial=math.nan)
    n_opened: int = state()
    n_unreported: int = state()
    table: Matrix64 = state("rules.n_incidents", "width")

    @kernel
    def add(self, channel: int, event: Vector64, own: int, is_worse: bool, onset: float) -> int:
        """Returns the slot of the event's incident. `own` is that of the channel's present one, or -1.

        An incident takes in events for longer, the more channels it has, as a fault takes time to spread.
        If the channel has said enough in it already, the event's kind is set to zero.
        """
        table, slot = self.table, -1
        for at in range(self.table.rows):
            is_gathering = self.tick - table[at, LAST_JOINED] <= self.rules.gather * table[at, N_CHANNELS]
            if table[at, N_ACTIVE] and is_gathering and (slot < 0 or table[at, ID] > table[slot, ID]):
                slot = at
        if own >= 0 and not is_worse and not part_of(table[own], channel)[SECOND_EVENT + KIND]:
            slot = own
        if slot < 0:
            slot = self.open(onset)
        incident = table[slot]
        part = part_of(incident, channel)
        if slot != own:
            incident[N_ACTIVE] += 1
            if own >= 0:
                self.leave(own, SUPERSEDED)
        if not part[FIRST_EVENT + KIND]:
            incident[N_CHANNELS], incident[LAST_JOINED] = incident[N_CHANNELS] + 1, self.tick
            copy(part[FIRST_EVENT:SECOND_EVENT], event)
        elif part[SECOND_EVENT + KIND] or is_worse or event[KIND] == part[FIRST_EVENT + KIND]:
            event[KIND] = 0.0
        else:
            copy(part[SECOND_EVENT:], event)
        return slot

    @kernel
    def open(self, onset: float) -> int:
        """In place of the oldest closed one. If all are open, the newest has to serve."""
        table, oldest, newest = self.table, -1, 0
        for at in range(self.table.rows):
            if not table[at, N_ACTIVE] and (oldest < 0 or table[at, ID] < table[oldest, ID]):
                oldest = at
            newest = at if table[at, ID] > table[newest, ID] else newest
        if oldest < 0:
            return newest
        incident = table[oldest]
        self.n_opened += 1
        fill(incident, 0.0)
        incident[ID], incident[ONSET], incident[LAST_JOINED] = self.n_opened, onset, self.tick
        incident[START], incident[START_TIME] = self.tick, self.time
        return oldest

    @kernel
    def note(self, slot: int, channel: int, score: float, size: float, onset: float) -> None:
        """The likeliest cause went wrong first, and furthest."""
        incident = self.table[slot]
        part, delay = part_of(incident, channel), max(onset - incident[ONSET], 0.0)
        incident[PEAK] = max(incident[PEAK], score)
        part[BLAME] = max(part[BLAME], math.log(2 + size) / (1 + delay / self.rules.fast_span))

    @kernel
    def leave(self, slot: int, reason: int) -> None:
        incident = self.table[slot]
        incident[N_ACTIVE], incident[REASON] = incident[N_ACTIVE] - 1, max(incident[REASON], reason)
        if not incident[N_ACTIVE]:
            incident[END], incident[END_TIME], incident[HAS_NEWS] = self.tick, self.time, 1.0
            self.n_unreported += 1

    @kernel
    def report_closed(self, results: Vector64) -> None:
        """One on each row that has no event."""
        for at in range(self.table.rows):
            if self.table[at, HAS_NEWS]:
                copy(results[: self.width], self.table[at])
                self.table[at, HAS_NEWS] = 0.0
                return
        self.n_unreported = 0


@inline
def part_of(incident: Vector64, channel: int) -> Vector64:
    start = HEADER_SIZE + channel * PART_SIZE
    part: Vector64 = incident[start : start + PART_SIZE]
    return part
