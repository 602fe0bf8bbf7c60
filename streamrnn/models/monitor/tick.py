"""The monitor's tick: the clock, each channel by itself, the channels together, and now and then a fit."""

import math

from streamrnn.linalg import Vector64, copy, fill
from streamrnn.models.monitor.channel import Channel
from streamrnn.models.monitor.history import FROZEN, HEALTHY, HOLIDAY
from streamrnn.models.monitor.incidents import (
    BLAME,
    DRIFT,
    FIRST_EVENT,
    HAS_NEWS,
    HEADER_SIZE,
    ID,
    KIND,
    MUTED,
    N_ACTIVE,
    RESET,
    SECOND_EVENT,
    Incidents,
    part_of,
)
from streamrnn.models.monitor.relations import Input, Relations
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting, state
from streamrnn.runtime.root import ModelBlock
from streamrnn.stream.calendar import Calendar
from streamrnn.stream.clock import LATE, TIME, Clock
from streamrnn.stream.scaler import usable

LONGEST_BREAK = 1e15  # in ticks, so that an impossible time leaves every count finite
INPUT_FEATURES = 3


class MonitorRoot(ModelBlock):
    """A row of results is laid out as an incident, with the row's events as parts, and then outputs."""

    rules: MonitorSettings = setting()
    clock: Clock = setting()
    calendar: Calendar = setting()
    channels: Blocks[Channel] = setting()
    inputs: Blocks[Input] = setting()
    relations: Relations = setting()
    incidents: Incidents = setting()
    first_sensitivity: float = setting()
    sensitivity: float = state()  # zero until it is changed
    missing: int = state()
    n_learned: int = state()
    next_fit: int = state()
    events: Vector64 = state(DRIFT + 1)  # how many there have been of each kind
    # An operator's verdict, which `settle` carries out.
    judged: int = state()
    verdict: int = state()
    excuses_gap: bool = state()  # the one before the next row was not the sensors' doing
    readings: Vector64 = scratch("n_targets")

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        clock, incidents, scores = self.clock, self.incidents, results[self.incidents.width :]
        fill(results, 0.0)
        zone, is_first = clock.zone, math.isnan(clock.time)
        passed = clock.advance(self.context_row)
        if passed == LATE:
            fill(scores, math.nan)
            return 0
        self.ticks += passed
        incidents.tick, now, n_opened = self.ticks - 1, float(self.ticks), incidents.n_opened
        # Gently, as halving the limits would make most noise abnormal.
        gain, is_holiday = math.sqrt(math.sqrt(self.sensitivity or self.first_sensitivity)), False
        n_held = 0
        for j in range(self.n_targets):
            n_held += item(self.channels, j).excursion.is_held
        # Channels that are at fault together confirm each other, so each must come well back to recover.
        margin = self.rules.margin
        held_gain = gain * (margin * margin if n_held > 2 else margin if n_held == 2 else 1.0)
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            channel.gain = held_gain if channel.excursion.is_held else gain
            channel.excursion.raised[KIND] = 0.0
        if self.n_context:
            incidents.time, now = self.context_row[TIME], clock.local_time(0) / clock.interval
            is_holiday = self.is_holiday(0)
            if not is_first and (clock.elapsed != 1 or clock.zone != zone):
                self.pass_gap(passed - 1, round((clock.zone - zone) / clock.interval), now, scores)
        # A fault on several channels is the machine's, and has touched the others too.
        label = HOLIDAY if is_holiday else FROZEN if self.is_frozen or n_held > 1 else HEALTHY
        self.read(inputs, targets, label)
        needs_fit = self.excuses_gap = False
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            scores[j] = max(scores[j], channel.conclude(now, not self.is_frozen))
            for k in range(len(channel.band)):
                scores[(1 + k) * self.n_targets + j] = channel.band[k]
            needs_fit |= channel.excursion.needs_fit
        self.report(results, n_opened)
        self.n_learned += 0 if self.is_frozen else passed
        if not self.is_frozen and (needs_fit or self.n_learned >= self.next_fit):
            self.fit(self.n_learned >= self.next_fit)
        return 0

    @kernel
    def is_holiday(self, ticks_ahead: int) -> bool:
        return self.calendar.is_holiday(self.clock.local_time(ticks_ahead))

    @kernel
    def read(self, inputs: Vector64, targets: Vector64, label: float) -> None:
        relations = self.relations
        for i in range(self.n_inputs):
            value, c = usable(inputs[i]), INPUT_FEATURES * i
            item(self.inputs, i).take(value, relations.centres[c], relations.spreads[c])
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            reading = channel.meter.take(targets[j])
            self.missing += math.isnan(usable(targets[j])) and not channel.meter.holds
            if channel.muted_ticks > 0:
                reading, channel.muted_ticks = math.nan, channel.muted_ticks - 1
                channel.remember(reading, HOLIDAY)
            else:
                channel.remember(reading, label)
            if math.isnan(reading):
                channel.miss(1.0)
            else:
                channel.read(reading, label == HOLIDAY, not self.is_frozen)
            self.readings[j], relations.own_scores[j] = reading, min(channel.finding.size, 1.0)
            is_at_fault = channel.finding.holds or channel.excursion.is_held
            relations.is_suspect[j] = math.isnan(reading) or is_at_fault
        if self.n_targets > 1:
            relations.compare(self.readings)
            for j in range(self.n_targets):
                item(self.channels, j).compare()

    @kernel
    def pass_gap(self, absent: int, clock_change: int, now: float, scores: Vector64) -> None:
        """The ticks between two rows. Histories follow the wall clock, so they also take its changes."""
        clock, label = self.clock, FROZEN if self.is_frozen else HEALTHY
        is_excused = self.excuses_gap
        elapsed = min(max(clock.elapsed - 1, 0.0), LONGEST_BREAK)
        for c in range(self.relations.n_features):
            item(self.relations.columns, c).skip(absent + clock_change, HEALTHY)
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            muted, holds = min(channel.muted_ticks, elapsed), channel.meter.holds
            channel.muted_ticks -= muted
            self.missing += 0 if holds else absent
            is_filled = holds and not muted and absent <= channel.history.capacity // 2
            for tick in range(absent if is_filled else 0):
                reading = channel.meter.take(math.nan)
                channel.remember(reading, label)
                if not math.isnan(reading):
                    channel.read(reading, self.is_holiday(tick - absent), not self.is_frozen)
                    scores[j] = max(scores[j], channel.conclude(now + tick - absent, not self.is_frozen))
            channel.meter.age += 0 if holds else absent
            for k in range(channel.n_histories):
                history = item(channel.seasons, k).history
                own = channel.label(HOLIDAY if muted or is_excused else label)
                history.skip(clock_change + (0 if is_filled else absent), own)
                if clock.is_break:
                    history.note_break()
            if clock.is_break:
                channel.meter.forget()
            if is_excused:
                channel.innovations.last = math.nan
            elif elapsed and not holds:
                channel.miss(elapsed)
                scores[j] = channel.conclude(now - 1, not self.is_frozen)

    @kernel
    def report(self, results: Vector64, n_opened_before: int) -> None:
        incidents, has_events = self.incidents, False
        for j in range(self.n_targets):
            excursion = item(self.channels, j).excursion
            if excursion.raised[KIND]:
                has_events = True
                self.events[int(excursion.raised[KIND])] += 1
                copy(part_of(results, j)[FIRST_EVENT:SECOND_EVENT], excursion.raised)
                incident = incidents.table[excursion.raised_in]
                if incident[ID] > n_opened_before:
                    copy(results[:HEADER_SIZE], incident)
                    results[N_ACTIVE] = 1.0  # even if it has closed again within a gap
                    part_of(results, j)[BLAME] = part_of(incident, j)[BLAME]
        results[HAS_NEWS] = has_events
        if incidents.n_unreported and not has_events:
            incidents.report_closed(results)

    @kernel
    def fit(self, is_due: bool) -> None:
        """All channels if it is due, which is often at first, and otherwise those whose labels changed."""
        rules, relations = self.rules, self.relations
        if is_due:
            wait = max(self.n_learned, rules.warm_up) // rules.early_fits
            self.next_fit = self.n_learned + min(wait, rules.warm_up)
        if is_due and relations.size > 1:
            for j in range(self.n_targets):
                channel = item(self.channels, j)
                is_gone = channel.runs.gap > rules.off_delay or math.isnan(channel.runs.last_reading)
                relations.is_suspect[j] = is_gone or channel.excursion.is_held
                relations.resolutions[j] = channel.modes.resolution
            relations.fit(min(item(self.channels, 0).history.count, rules.baseline))
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if is_due or channel.excursion.needs_fit:
                channel.fit()
                channel.measure_drift()

    @kernel
    def settle(self) -> int:
        """Carry out what an operator has asked for."""
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if self.judged:
                channel.excursion.judge(self.judged, self.verdict)
                channel.take_ending()
            if channel.muted_ticks > 0:
                channel.interrupt(MUTED)
        self.judged = self.verdict = 0
        return 0

    @kernel
    def reset(self) -> int:
        self.clock.reset()
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            channel.interrupt(RESET)
            channel.meter.forget()
            for k in range(channel.n_histories):
                item(channel.seasons, k).history.note_break()
        return 0
