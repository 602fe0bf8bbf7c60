"""A channel's latest excursions, and whether the open one is like any that was judged, or that is due now."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.models.monitor.chart import SINGLE, SLOW
from streamrnn.models.monitor.incidents import FAULT, NORMAL, SHIFT
from streamrnn.models.monitor.novelty import N_FEATURES, Novelty
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, setting, state

SIDE_ONLY = 1e300  # stands for a departure that only a running mean has shown
# A record's columns. The last four are each feature's range in the excursion, and before it when healthy.
NUMBER, BEGAN, LENGTH, FAMILY, DEPARTURE, FROM, TO, INCIDENT, JUDGED, IS_DUE, LOWS = range(11)
HIGHS, HEALTHY_LOWS, HEALTHY_HIGHS, RECORD_SIZE = (LOWS + k * N_FEATURES for k in range(1, 5))


class Precedents(Block):
    rules: MonitorSettings = setting()
    novelty: Novelty = setting()
    day: float = setting()  # in ticks, or zero if the time of day is not known
    n_records: int = setting()
    last_slot: int = setting()
    count: int = state()
    slot: int = state(most="last_slot")  # of the latest
    records: Matrix64 = state("n_records", RECORD_SIZE)

    def __init__(self, rules: MonitorSettings, novelty: Novelty, day: float) -> None:
        size = rules.n_incidents + rules.n_spare_records
        super().__init__(rules=rules, novelty=novelty, day=day, n_records=size, last_slot=size - 1)

    @kernel
    def begin(self, began: float, family: int, departure: float, n_incidents: int) -> None:
        """It replaces the oldest record, but spares those that were judged or that still can be."""
        records, least = self.records, math.inf
        for at in range(self.n_records):
            is_listed = records[at, INCIDENT] > max(n_incidents - self.rules.n_incidents, 0)
            worth = records[at, NUMBER] + self.count * (2 if records[at, JUDGED] else int(is_listed))
            if worth < least:
                self.slot, least = at, worth
        record, novelty = records[self.slot], self.novelty
        self.count += 1
        fill(record, 0.0)
        record[NUMBER], record[BEGAN] = self.count, began
        record[FAMILY], record[DEPARTURE] = family, departure
        record[FROM], record[TO] = novelty.features[SLOW], novelty.features[SINGLE]
        for k in range(N_FEATURES):
            record[LOWS + k] = record[HEALTHY_LOWS + k] = novelty.lows[k]
            record[HIGHS + k] = record[HEALTHY_HIGHS + k] = novelty.highs[k]
        self.find_schedule(began)

    @kernel
    def find_schedule(self, began: float) -> None:
        rules, records, needed = self.rules, self.records, self.rules.n_repeats
        if self.day:  # not on each of the last days, as a job may pause at weekends
            if not self.mark_due(self.day, self.day, rules.n_days, needed):
                self.mark_due(7 * self.day, self.day, needed, needed)
            return
        needed += 1  # with no clock any period will do, so the first repeat only sets it
        longest_cycle = rules.most_slack * rules.off_delay / rules.slack
        for at in range(self.n_records):
            period = began - records[at, BEGAN]
            is_candidate = records[at, NUMBER] > 0 and period > rules.off_delay
            if is_candidate and self.mark_due(period, min(period, longest_cycle), needed, needed):
                return

    @kernel
    def mark_due(self, period: float, cycle: float, n_periods: int, needed: int) -> bool:
        """Mark the excursions that began whole periods before the latest, if there are enough."""
        records, latest, count = self.records, self.records[self.slot], 0
        for at in range(self.n_records):
            periods = (latest[BEGAN] - records[at, BEGAN]) / period
            is_near = abs((periods + 0.5) % 1.0 - 0.5) * period <= self.rules.slack * cycle + 0.5
            is_recent = 0.5 < periods < n_periods + 0.5
            is_due = is_near and is_recent and _began_alike(self, records[at], latest, True)
            records[at, IS_DUE] = is_due
            count += is_due
        for at in range(self.n_records if count < needed else 0):
            records[at, IS_DUE] = 0.0
        return count >= needed

    @kernel
    def extend(self, length: float) -> None:
        record, features = self.records[self.slot], self.novelty.features
        record[LENGTH] = length
        for k in range(N_FEATURES):
            if not math.isnan(features[k]):
                record[LOWS + k] = min(record[LOWS + k], features[k])
                record[HIGHS + k] = max(record[HIGHS + k], features[k])

    @kernel
    def has_like(self, column: int, value: float) -> bool:
        """Whether the latest has so far stayed within an earlier one that has this value in this column."""
        rules, latest = self.rules, self.records[self.slot]
        for at in range(self.n_records):
            earlier = self.records[at]
            is_candidate = earlier[column] == value and at != self.slot
            if is_candidate and (
                _began_alike(self, earlier, latest, column == IS_DUE) or _is_way_back(earlier, latest)
            ):
                low = min(earlier[LOWS], latest[HEALTHY_LOWS])
                high = max(earlier[HIGHS], latest[HEALTHY_HIGHS])
                room = rules.tolerance * (high - low)
                is_within = not (latest[LOWS] < low - room or latest[HIGHS] > high + room)
                if is_within and latest[LENGTH] <= rules.longer * earlier[LENGTH] + rules.off_delay:
                    return True
        return False

    @kernel
    def is_known_fault(self) -> bool:
        is_judged = self.records[self.slot, JUDGED] == FAULT
        return bool(is_judged or self.novelty.bounds_score() > 0 or self.has_like(JUDGED, FAULT))

    @kernel
    def is_excused(self) -> bool:
        return (self.has_like(JUDGED, NORMAL) or self.has_like(IS_DUE, 1.0)) and not self.is_known_fault()

    @kernel
    def set_bounds(self) -> None:
        """Halfway from the healthy range to each known fault that went well beyond it."""
        floors, ceilings = self.novelty.floors, self.novelty.ceilings
        fill(floors, math.nan)
        fill(ceilings, math.nan)
        for at in range(self.n_records):
            record = self.records[at]
            for k in range(N_FEATURES if record[JUDGED] == FAULT else 0):
                low, high = record[HEALTHY_LOWS + k], record[HEALTHY_HIGHS + k]
                floor, ceiling = (low + record[LOWS + k]) / 2, (high + record[HIGHS + k]) / 2
                if low - floor > self.rules.tolerance * (high - low) and not floors[k] > floor:
                    floors[k] = floor
                if ceiling - high > self.rules.tolerance * (high - low) and not ceilings[k] < ceiling:
                    ceilings[k] = ceiling


@inline
def _began_alike(precedents: Precedents, earlier: Vector64, latest: Vector64, is_due: bool) -> bool:
    """In the same way and the same direction, unless the earlier went both ways, as a wider spread does."""
    went_both_ways = earlier[LOWS] < earlier[HEALTHY_LOWS] and earlier[HIGHS] > earlier[HEALTHY_HIGHS]
    if is_due and latest[FAMILY] == SHIFT:  # a job that is half learned may seem too high or too low
        return bool(earlier[FAMILY] == SHIFT)
    least = precedents.rules.tolerance if abs(earlier[DEPARTURE]) < SIDE_ONLY else 0.0
    is_apart = latest[DEPARTURE] / earlier[DEPARTURE] < least and not went_both_ways
    return bool(earlier[FAMILY] == latest[FAMILY] and not is_apart)


@inline
def _is_way_back(earlier: Vector64, latest: Vector64) -> bool:
    low, high = earlier[HEALTHY_LOWS], earlier[HEALTHY_HIGHS]
    return bool(low <= latest[TO] <= high and (latest[FROM] < low or latest[FROM] > high))
