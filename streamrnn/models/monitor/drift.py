"""Slow wear: the recent mean departure from a baseline, which is an early fit that is then kept."""

import math

from streamrnn.linalg import Vector64, copy
from streamrnn.models.monitor.modes import Modes, nearest_mode
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, setting, state


class Drift(Block):
    rules: MonitorSettings = setting()
    n_gains: int = setting()
    is_fixed: bool = state()
    window: int = state()  # ticks in the mean: whole seasons, so that they cancel
    n_modes: int = state(most="rules.most_modes")
    offset: float = state()  # the mean departure on the baseline's own rows
    limit: float = state(initial=math.nan)
    size: float = state()  # on the latest healthy rows
    whole_size: float = state()  # with those that are held out
    accepted: float = state()  # the size that was last accepted as normal
    centres: Vector64 = state("rules.most_modes")
    gains: Vector64 = state("n_gains")  # on the inputs, and last their constant

    @kernel
    def rebase(self, values: Vector64, modes: Modes, gains: Vector64, season: float, widening: float) -> None:
        """`values` is by age, less what the inputs explain, with NaN for what is not healthy."""
        rules = self.rules
        self.n_modes, self.accepted, self.limit = modes.count, 0.0, math.nan
        copy(self.centres, modes.centres)
        copy(self.gains, gains)
        self.window = int(season * math.ceil(rules.drift_window / season))
        self.offset, count, squares, noise = 0.0, 0, 0.0, max(modes.resolution, modes.noise / math.sqrt(2))
        self.offset = self.mean_departure(values)
        for age in range(0, len(values) - self.window, max(self.window // 2, 1)):
            mean = self.mean_departure(values[age : age + self.window])
            if not math.isnan(mean):
                count, squares = count + 1, squares + mean * mean
        self.is_fixed = len(values) >= max(rules.baseline, rules.n_windows * self.window) and count > 2
        if self.is_fixed:
            self.limit = max(widening * rules.deviations * math.sqrt(squares / count), noise)

    @kernel
    def mean_departure(self, values: Vector64) -> float:
        count, total = 0, 0.0
        for age in range(len(values)):
            value = values[age]
            if not math.isnan(value):
                count += 1
                total += value - self.centres[nearest_mode(self.centres, self.n_modes, value)]
        return total / count - self.offset if count else math.nan
