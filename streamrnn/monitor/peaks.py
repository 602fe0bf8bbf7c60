"""How high a quantity ordinarily gets, from its peak in each of the latest stretches of readings.

Ranks assume no distribution, so a bursty stream gets a high limit and a steady one a low limit. The two
highest peaks are passed over, so that an incident does not hide the next one.
"""

import math

from streamrnn.jit.compiler import inline
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state

LARGEST_SCORE = 1e6


class Peaks(Block):
    capacity: int = setting()
    last_slot: int = setting()
    fewest: int = setting()  # stretches before there is a limit
    rank: int = setting()  # of the highest peak that is taken for ordinary
    margin: float = setting()  # over that peak
    floor: float = setting()  # over the median peak. It keeps streams with light tails quiet
    n_recent: int = setting()
    recent_margin: float = (
        setting()
    )  # caps that peak by the recent ones, so the past fades. Zero if it must not
    ordinary: float = state(initial=math.nan)  # that peak
    count: int = state(most="capacity")
    next_slot: int = state(most="last_slot")
    peak: float = state(initial=math.nan)  # of the open stretch
    by_age: Vector64 = state("capacity")
    by_size: Vector64 = state("capacity")

    @kernel
    def close_stretch(self) -> None:
        peak, ranked, at = self.peak, self.by_size, 0
        if math.isnan(peak):
            return
        if self.count < self.capacity:
            at, self.count = self.count, self.count + 1
        else:
            while at < self.last_slot and ranked[at] != self.by_age[self.next_slot]:
                at += 1
        while at > 0 and ranked[at - 1] > peak:
            ranked[at], at = ranked[at - 1], at - 1
        while at < self.count - 1 and ranked[at + 1] < peak:
            ranked[at], at = ranked[at + 1], at + 1
        ranked[at] = self.by_age[self.next_slot] = peak
        self.next_slot = self.next_slot + 1 if self.next_slot < self.last_slot else 0
        self.peak = math.nan
        if self.count >= self.fewest:
            self.ordinary = ranked[self.count - 1 - min(self.rank - 1, self.count // 4)]
        if self.recent_margin and self.count > self.n_recent:
            first = second = 0.0
            for age in range(1, self.n_recent + 1):
                peak = self.by_age[self.next_slot - age + (self.capacity if age > self.next_slot else 0)]
                first, second = max(first, peak), max(second, min(first, peak))
            self.ordinary = min(self.ordinary, self.recent_margin * second)


@inline
def take(peaks: Peaks, value: float) -> None:
    if value > peaks.peak or math.isnan(peaks.peak):
        peaks.peak = value


@inline
def forget(peaks: Peaks) -> None:
    peaks.count, peaks.next_slot, peaks.peak, peaks.ordinary = 0, 0, math.nan, math.nan


@inline
def quantile(peaks: Peaks, share: float) -> float:
    """NaN while there are too few peaks, as is all that follows from it."""
    return float(peaks.by_size[int(share * (peaks.count - 1) + 0.5)]) if is_ready(peaks) else math.nan


@inline
def is_ready(peaks: Peaks) -> bool:
    return peaks.count >= peaks.fewest


@inline
def limit(peaks: Peaks, least: float) -> float:
    if not is_ready(peaks):
        return math.nan
    return max(peaks.margin * peaks.ordinary, peaks.floor * quantile(peaks, 0.5), least)


@inline
def score_of(value: float, limit: float) -> float:
    """Above 1 is abnormal. It is zero if either is not known."""
    ratio = value / limit
    return min(ratio, LARGEST_SCORE) if ratio > 0 else 0.0


@inline
def judge(peaks: Peaks, value: float, least_limit: float, learns: bool) -> float:
    if learns:
        take(peaks, value)
    return score_of(value, limit(peaks, least_limit))
