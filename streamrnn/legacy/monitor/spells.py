"""Spells of equal readings, or of none, against how long they ordinarily last."""

from streamrnn.legacy.monitor.peaks import Peaks, limit, score_of, take
from streamrnn.legacy.monitor.schedule import Schedule
from streamrnn.runtime.block import Block, kernel, setting, state


class Spell(Block):
    peaks: Peaks = setting()
    schedule: Schedule = setting()
    shortest: float = setting()  # of those that may be abnormal
    start: float = state()
    length: float = state()

    @kernel
    def longest(self) -> float:
        return limit(self.peaks, 0.0) + self.shortest

    @kernel
    def lengthen(self, ticks: float, now: float, learns: bool) -> float:
        """Returns the score. An abnormal spell is counted when it ends, or it would soon excuse itself."""
        if not self.length:
            self.start = now - ticks
        self.length += ticks
        longest = self.longest()
        if self.length > longest:
            longest = max(longest, self.schedule.allowance(self.start))
        elif learns:
            take(self.peaks, self.length)
        return score_of(self.length, longest)

    @kernel
    def end(self, learns: bool) -> None:
        if learns:
            if self.length > self.shortest and self.length > self.longest():
                self.schedule.note(self.start, self.length)
            take(self.peaks, self.length)
        self.length = 0.0
