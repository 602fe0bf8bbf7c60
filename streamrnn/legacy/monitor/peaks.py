"""How high a quantity ordinarily gets, from its peak in each of the latest stretches of readings.

Ranks assume no distribution, so a bursty stream gets a high limit and a steady one a low limit. The two
highest peaks are passed over, so that an incident does not hide the next one.
"""

import math

from streamrnn.compiler.kernels import inline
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
    headroom: float = setting()  # over the peak of twice the rank, so that equal peaks stay ordinary
    n_recent: int = setting()
    recent_margin: float = setting()  # caps both by the recent peaks, so the past fades. Zero if it must not
    shedding: int = setting()  # stretches after which the oldest peak goes early, as first errors should
    closed: int = state()
    ordinary: float = state(initial=math.nan)  # the peak of that rank
    limit: float = state(initial=math.nan)
    count: int = state(most="capacity")
    next_slot: int = state(most="last_slot")
    peak: float = state(initial=math.nan)  # of the open stretch
    by_age: Vector64 = state("capacity")
    by_size: Vector64 = state("capacity")

    @kernel
    def close_stretch(self) -> None:
        peak, ranked = self.peak, self.by_size
        if math.isnan(peak):
            return
        self.closed += 1
        is_shedding = self.shedding and self.count > self.fewest and self.closed % self.shedding == 0
        if self.count == self.capacity or is_shedding:
            oldest = at_age(self, self.count)
            self.count -= 1
            for at in range(self.count):
                if ranked[at] >= oldest:
                    ranked[at] = ranked[at + 1]
        at = self.count
        while at > 0 and ranked[at - 1] > peak:
            ranked[at], at = ranked[at - 1], at - 1
        ranked[at] = self.by_age[self.next_slot] = peak
        self.count, self.peak = self.count + 1, math.nan
        self.next_slot = self.next_slot + 1 if self.next_slot < self.last_slot else 0
        if self.count >= self.fewest:
            self.set_limit()

    @kernel
    def set_limit(self) -> None:
        """While there are few peaks, fewer are passed over."""
        cap, top = math.inf, self.count - 1
        if self.recent_margin and self.count > self.n_recent:
            first = second = 0.0
            for age in range(1, self.n_recent + 1):
                peak = at_age(self, age)
                first, second = max(first, peak), max(second, min(first, peak))
            cap = self.recent_margin * second
        self.ordinary = min(self.by_size[top - min(self.rank - 1, self.count // 4)], cap)
        common = min(self.by_size[top - min(2 * self.rank - 1, self.count // 2)], cap)
        typical = min(quantile(self, 0.5), cap)
        self.limit = max(self.margin * self.ordinary, self.headroom * common, self.floor * typical)


@inline
def at_age(peaks: Peaks, age: int) -> float:
    """The newest is of age 1."""
    return float(peaks.by_age[peaks.next_slot - age + (peaks.capacity if age > peaks.next_slot else 0)])


@inline
def take(peaks: Peaks, value: float) -> None:
    if value > peaks.peak or math.isnan(peaks.peak):
        peaks.peak = value


@inline
def forget(peaks: Peaks) -> None:
    peaks.count = peaks.next_slot = 0
    peaks.peak = peaks.ordinary = peaks.limit = math.nan


@inline
def quantile(peaks: Peaks, share: float) -> float:
    """NaN while there are too few peaks, as is all that follows from it."""
    return float(peaks.by_size[int(share * (peaks.count - 1) + 0.5)]) if is_ready(peaks) else math.nan


@inline
def is_ready(peaks: Peaks) -> bool:
    return peaks.count >= peaks.fewest


@inline
def limit(peaks: Peaks, least: float) -> float:
    return least if least > peaks.limit else peaks.limit


@inline
def score_of(value: float, most: float) -> float:
    """Above 1 is abnormal. It is zero if either is not known."""
    ratio = value / most
    return min(ratio, LARGEST_SCORE) if ratio > 0 else 0.0


@inline
def judge(peaks: Peaks, value: float, least_limit: float, learns: bool) -> float:
    if learns:
        take(peaks, value)
    return score_of(value, limit(peaks, least_limit))
