"""Run lengths: how long a reading has been missing, or the same, against the longest healthy run."""

import math

from streamrnn.linalg import Vector64, fill
from streamrnn.models.monitor.history import HEALTHY, History
from streamrnn.models.monitor.modes import Modes, nearest_mode
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.history import slot_of


class Runs(Block):
    rules: MonitorSettings = setting()
    history: History = setting()
    modes: Modes = setting()
    holds: bool = setting()  # the sensor reports only changes, so repeats are no fault
    last_reading: float = state(initial=math.nan)
    gap: float = state()  # ticks since then
    repeats: float = state()
    longest_gap: float = state()
    longest_repeats: Vector64 = state("rules.most_modes", initial=math.nan)  # NaN until one has ended there

    @kernel
    def silence_score(self) -> float:
        return self.gap / (self.rules.shortest_run + self.rules.far * self.longest_gap)

    @kernel
    def stuck_score(self) -> float:
        mode = nearest_mode(self.modes.centres, self.modes.count, self.last_reading)
        score = self.repeats / (self.rules.shortest_run + self.rules.far * self.longest_repeats[mode])
        return float(score) if score > 0 and not self.holds else 0.0

    @kernel
    def fit(self) -> None:
        """Only runs that have ended count, or one that goes on would raise its own limit."""
        history, longest = self.history, self.longest_repeats
        last, gap, repeats, self.longest_gap = math.nan, 0.0, 0.0, 0.0
        fill(longest, math.nan)
        for age in range(history.n_current - 1, -1, -1):
            slot = slot_of(history, age)
            value = history.values[slot]
            if history.labels[slot] > HEALTHY:
                last, repeats = math.nan, 0.0
            elif math.isnan(value):
                gap += 1
            else:
                if not math.isnan(last):
                    self.longest_gap = max(self.longest_gap, gap)
                    mode = nearest_mode(self.modes.centres, self.modes.count, last)
                    if value != last and not longest[mode] >= repeats:
                        longest[mode] = repeats
                last, gap, repeats = value, 0.0, repeats + 1 if value == last else 0.0
