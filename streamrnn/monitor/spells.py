"""Spells of equal readings, or of none, against how long they ordinarily last."""

from streamrnn.monitor.peaks import Peaks, limit, score_of, take
from streamrnn.runtime.block import Block, kernel, setting, state


class Spell(Block):
    peaks: Peaks = setting()
    shortest: float = setting()  # of those that may be abnormal
    length: float = state()

    @kernel
    def longest(self) -> float:
        return limit(self.peaks, 0.0) + self.shortest

    @kernel
    def lengthen(self, ticks: float, learns: bool) -> float:
        """Returns the score. An abnormal spell is counted when it ends, or it would soon excuse itself."""
        self.length += ticks
        score = score_of(self.length, self.longest())
        if learns and score <= 1:
            take(self.peaks, self.length)
        return score

    @kernel
    def end(self, learns: bool) -> None:
        if learns:
            take(self.peaks, self.length)
        self.length = 0.0
