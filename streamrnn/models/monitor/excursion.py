"""A stretch in which one channel is abnormal: which events it raises, and whether its rows are learned."""

import math

from streamrnn.linalg import Vector64, copy
from streamrnn.models.monitor.history import HEALTHY, History
from streamrnn.models.monitor.incidents import (
    ACCEPTED,
    DRIFT,
    EVENT_SCORE,
    EVENT_SIZE,
    EXPECTED,
    FAULT,
    ID,
    JUDGED_NORMAL,
    KIND,
    PATTERN,
    READING,
    RECOVERED,
    RETIRED,
    SILENT,
    SPIKE,
    STUCK,
    TICK,
    TIME,
    Incidents,
)
from streamrnn.models.monitor.precedents import (
    FAMILY,
    HEALTHY_HIGHS,
    HEALTHY_LOWS,
    HIGHS,
    INCIDENT,
    IS_DUE,
    JUDGED,
    LENGTH,
    LOWS,
    NUMBER,
    Precedents,
)
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state


class Finding(Block):
    """What a channel's detectors make of one tick."""

    score: float = scratch()
    size: float = scratch()  # the score of this reading alone, with no running mean
    steady_score: float = scratch()  # the highest of a chart's slow mean
    holds: bool = scratch()  # it is of a kind that must not be learned
    family: int = scratch()  # SHIFT, PATTERN, STUCK or SILENT: which detectors found it
    kind: int = scratch()
    reading: float = scratch()
    expected: float = scratch()
    departure: float = scratch()
    run: float = scratch()  # ticks for which the reading has been missing or the same
    may_be_sticking: bool = scratch()


class Excursion(Block):
    rules: MonitorSettings = setting()
    channel: int = setting()
    finding: Finding = setting()
    precedents: Precedents = setting()
    incidents: Incidents = setting()
    histories: Blocks[History] = setting()
    n_histories: int = setting()
    patience: int = setting()
    is_bursty: bool = state()
    is_open: bool = state()
    is_excused: bool = state()  # so far it is like one that is allowed
    is_held: bool = state()  # its rows are not learned
    is_worse: bool = state()  # the event that waits calls for a new incident
    needs_fit: bool = state()
    has_new_normal: bool = state()  # so drift needs a new baseline
    ended_by: int = state()  # the reason, until the channel has acted on it
    n_readings: int = state()
    readings_before: int = state()
    onset: float = state()  # its first tick
    n_rows: int = state()
    n_quiet: int = state()
    since_event: int = state()
    waited: int = state()  # readings for which the event has waited for its kind, or zero
    last_kind: int = state()
    incident: int = state(most="rules.n_incidents")  # one more than its slot, or zero
    peak: float = state()
    earlier_peak: float = state()
    first_score: float = state()
    event: Vector64 = state(EVENT_SIZE)
    raised_in: int = scratch()  # the slot of its incident
    raised: Vector64 = scratch(EVENT_SIZE)  # on this row. The caller clears its kind

    @kernel
    def follow(self, now: float, learns: bool) -> None:
        """Take the finding for the latest tick, whose number by the wall clock is `now`."""
        rules, finding, precedents = self.rules, self.finding, self.precedents
        is_abnormal, has_reading = finding.score > 1, not math.isnan(finding.reading)
        self.n_readings += has_reading
        if not self.is_open:
            if not is_abnormal:
                return
            precedents.begin(now - finding.run, finding.family, finding.departure, self.incidents.n_opened)
            self.is_open = self.is_excused = True
            self.onset, self.readings_before = self.incidents.tick - finding.run, self.n_readings
            self.n_rows = self.last_kind = 0
            self.peak = self.earlier_peak = 0.0
        self.n_rows += 1
        # One that is held out ends only well inside the limits, or its milder stretches would be learned.
        is_near = self.is_held and finding.steady_score * rules.hysteresis > 1
        self.n_quiet = 0 if is_abnormal or is_near else self.n_quiet + has_reading
        if is_abnormal:
            precedents.extend(self.incidents.tick - self.onset + 1)
            self.is_excused = self.is_excused and precedents.is_excused()
        if self.is_excused:
            finding.score = min(finding.score, 1.0)
        else:
            self.raise_events()
        # A short past is little evidence against a new level.
        patience = self.patience * min(self.readings_before / rules.burn_in, 1.0) ** 2
        if self.n_quiet >= rules.off_delay and not self.waited:
            self.end(RECOVERED, learns)
        elif self.n_rows > patience and finding.family == SILENT:
            self.end(RETIRED, learns)
        elif self.n_rows > patience and learns and not precedents.is_known_fault():
            self.end(ACCEPTED, learns)

    @kernel
    def raise_events(self) -> None:
        rules, finding, is_abnormal = self.rules, self.finding, self.finding.score > 1
        is_run = finding.family in (STUCK, SILENT)
        newly_holds = is_abnormal and finding.holds and not self.is_held
        if newly_holds or (is_abnormal and is_run and finding.family != self.last_kind):
            self.is_held = True
            for k in range(self.n_histories):
                item(self.histories, k).hold_out(rules.off_delay + int(finding.run), self.label())
        self.since_event = 0 if is_abnormal and is_run else self.since_event + 1
        if self.waited:
            self.review()
        elif is_abnormal:
            is_old = self.since_event > rules.brief * rules.off_delay
            has_lasted = is_old and self.last_kind in (SPIKE, STUCK, SILENT)
            is_larger = finding.size > max(rules.far * self.earlier_peak, 1.0)
            is_worse = is_old and (is_larger or newly_holds)
            if not self.last_kind or has_lasted or is_worse or (is_run and finding.family != self.last_kind):
                self.is_worse = is_worse and not has_lasted
                self.begin_event(is_run, has_lasted)
        self.peak = max(self.peak, finding.size)
        self.earlier_peak += (self.peak - self.earlier_peak) / rules.slow_span
        if self.incident:
            size = self.peak if self.n_rows <= rules.off_delay else 0.0
            score = max(finding.score, self.first_score)
            self.incidents.note(self.incident - 1, self.channel, score, size, self.onset)

    @kernel
    def begin_event(self, is_run: bool, has_lasted: bool) -> None:
        """After a jump only the next readings tell the kind, so the event waits for them."""
        finding, event = self.finding, self.event
        event[KIND], event[EVENT_SCORE] = finding.kind, finding.score
        event[READING], event[EXPECTED] = finding.reading, finding.expected
        if not is_run and not has_lasted and finding.size > 1:
            self.waited = 1
        elif not is_run and finding.may_be_sticking:
            self.waited = self.rules.longest_wait
        else:
            self.release()

    @kernel
    def review(self) -> None:
        finding, event = self.finding, self.event
        is_back = abs(finding.reading - event[EXPECTED]) < abs(event[READING] - event[EXPECTED]) / 2
        if finding.family == STUCK and finding.score > 1:
            event[KIND] = STUCK
        elif finding.may_be_sticking:
            return
        elif (is_back and self.waited < self.rules.longest_wait) or finding.family == SILENT:
            event[KIND] = SPIKE
        elif self.waited < self.rules.longest_wait:
            self.waited += not math.isnan(finding.reading)
            return
        self.release()

    @kernel
    def release(self) -> None:
        incidents, event, raised = self.incidents, self.event, self.raised
        if raised[KIND]:  # a row has room for one, and this row's is the end of a gap
            self.waited = self.rules.longest_wait
            return
        if not 0 <= event[KIND] <= DRIFT:  # it serves as an index, and a stored one may be damaged
            event[KIND] = SPIKE
        event[TICK], event[TIME], self.last_kind = incidents.tick, incidents.time, int(event[KIND])
        self.waited, self.since_event, self.first_score = 0, 0, event[EVENT_SCORE]
        copy(raised, event)
        onset = float(incidents.tick) if self.incident else self.onset
        slot = incidents.add(self.channel, raised, self.incident - 1, self.is_worse, onset)
        self.incident, self.raised_in = slot + 1, slot
        self.precedents.records[self.precedents.slot, INCIDENT] = incidents.table[slot, ID]
        incidents.note(slot, self.channel, self.first_score, max(self.peak, self.finding.size), onset)

    @kernel
    def label(self) -> float:
        """For the row that has just come."""
        if not self.is_open:
            return HEALTHY
        return float(self.precedents.count if self.is_held else -self.precedents.count)

    @kernel
    def end(self, reason: int, learns: bool) -> None:
        rules = self.rules
        if not self.is_open:
            return
        precedents, records = self.precedents, self.precedents.records
        record = records[precedents.slot]
        is_flicker = record[HEALTHY_LOWS] == record[HEALTHY_HIGHS]  # of a constant's last digit
        is_flicker &= record[HIGHS] - record[LOWS] < rules.precision * abs(record[LOWS])
        # A broken pattern, such as a missed job, is no burst, unless it barely passed its limit.
        is_slight = max(self.peak, self.first_score) < rules.hysteresis
        is_tail = is_slight if record[FAMILY] == PATTERN else self.is_bursty
        is_burst = (is_tail or is_flicker) and record[LENGTH] <= rules.brief * rules.off_delay
        # Late in the burn-in only a change as large as a start or a stop is still believed.
        is_early = self.readings_before < (rules.burn_in if self.peak > rules.far else rules.early_burn_in)
        is_usual = reason == RECOVERED and (is_early or is_burst)
        is_due = self.is_excused and precedents.has_like(IS_DUE, 1.0)
        if is_due:
            for at in range(records.rows if learns else 0):
                if records[at, IS_DUE]:
                    self.set_held(records[at, NUMBER], False)
        elif self.is_excused and record[LENGTH] <= rules.off_delay:
            self.set_held(precedents.count, True)  # a short one that is allowed would only widen the limits
        elif reason == ACCEPTED or (learns and is_usual and not precedents.is_known_fault()):
            self.set_held(precedents.count, False)
        if reason == ACCEPTED and self.is_held and self.readings_before >= rules.burn_in:
            length = self.incidents.tick - self.onset
            for k in range(self.n_histories):  # the new normal replaces the old
                history, ticks = item(self.histories, k), int(length) if 0 <= length < 2**62 else 0
                history.n_current = min(ticks // history.stride, history.count)
        if self.incident:
            self.incidents.leave(self.incident - 1, reason)
        self.has_new_normal |= self.is_excused and (is_due or record[LENGTH] > rules.off_delay)
        self.has_new_normal |= reason == ACCEPTED and self.last_kind != DRIFT
        self.is_open = self.is_held = self.is_excused = False
        self.incident, self.waited, self.ended_by = 0, 0, reason

    @kernel
    def set_held(self, number: float, is_held: bool) -> None:
        self.needs_fit = True
        for k in range(self.n_histories):
            item(self.histories, k).relabel(-number if is_held else number, number if is_held else -number)

    @kernel
    def judge(self, incident: int, verdict: int) -> None:
        rules, precedents, records = self.rules, self.precedents, self.precedents.records
        for at in range(records.rows):
            if records[at, INCIDENT] == incident:
                is_going_on = self.is_open and at == precedents.slot
                is_abnormal = self.n_quiet < int(rules.ongoing * rules.off_delay)
                if is_going_on and self.last_kind != SPIKE and is_abnormal:
                    records[at, LENGTH] = 1e18  # who knows how long it would have lasted
                records[at, JUDGED] = verdict
                self.has_new_normal |= verdict != FAULT and records[at, LENGTH] > rules.off_delay
                self.set_held(records[at, NUMBER], verdict == FAULT or records[at, LENGTH] <= rules.off_delay)
                if verdict == FAULT:
                    self.is_held |= is_going_on
                    for k in range(self.n_histories):
                        item(self.histories, k).n_current = item(self.histories, k).count
                elif is_going_on:
                    self.end(JUDGED_NORMAL, False)
        precedents.set_bounds()
