"""The operating modes of a channel, such as stopped and running: well separated clusters of its values."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, fill
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.windows import scatter


class Modes(Block):
    """A sample is cut by Otsu's method into more clusters than are likely, and close ones are joined."""

    rules: MonitorSettings = setting()
    n_edges: int = setting()
    count: int = state(most="rules.most_modes")
    resolution: float = state()  # the smallest healthy step, or zero
    centres: Vector64 = state("rules.most_modes")
    # Deviations of the values, and of their steps other than repeats.
    spreads: Vector64 = state("rules.most_modes")
    steps: Vector64 = state("rules.most_modes")
    widest: float = state()  # of the spreads
    noise: float = state()  # the largest deviation of a mode's steps, with its repeats
    least_spread: float = state()
    least_step: float = state()
    sizes: Vector64 = scratch("rules.most_modes")
    n_steps: Vector64 = scratch("rules.most_modes")
    edges: Vector64 = scratch("n_edges")
    sample: Vector64 = scratch("rules.sample_size")

    @kernel
    def fit(self, values: Vector64) -> None:
        """`values` is by age, with NaN for what is not healthy."""
        known, self.resolution, last, size = self.resolution, math.inf, math.nan, 0
        for age in range(len(values)):
            value = values[age]
            if not math.isnan(value):
                if 0 < abs(value - last) < self.resolution:
                    self.resolution = abs(value - last)
                last = value
        self.resolution = self.resolution if self.resolution < math.inf else known
        # The draws are out of step with any season, and mostly recent, so that a new mode shows soon.
        for draw in range(len(values)):
            value, at = values[int(scatter(draw) ** 2 * len(values))], size
            if not math.isnan(value):
                while at and self.sample[at - 1] > value:
                    self.sample[at], at = self.sample[at - 1], at - 1
                self.sample[at], size = value, size + 1
                if size == len(self.sample):
                    break
        if not size:
            self.sample[0], size = last, 1
        self.count, self.edges[0], self.edges[1] = 1, 0, size
        while self.count < len(self.centres) and self.split():
            pass
        while self.count > 1 and self.join():
            pass
        self.measure(values)

    @kernel
    def split(self) -> bool:
        """Make the cut that explains the most variance."""
        sample, edges, best, cut = self.sample, self.edges, 0.0, 0
        for mode in range(self.count):
            start, stop, total, below = int(edges[mode]), int(edges[mode + 1]), 0.0, 0.0
            for at in range(start, stop):
                total += sample[at] - sample[start]
            for at in range(start + 1, stop):
                below += sample[at - 1] - sample[start]
                gain = (total * (at - start) - below * (stop - start)) ** 2
                gain /= (at - start) * (stop - at) * (stop - start)
                if gain > best and sample[at] > sample[at - 1]:
                    best, cut = gain, at
        if cut:
            at = self.count = self.count + 1
            while edges[at - 1] > cut:
                edges[at], at = edges[at - 1], at - 1
            edges[at] = cut
        return cut > 0

    @kernel
    def join(self) -> bool:
        """Join the two neighbours that are least well separated, unless all are."""
        rules = self.rules
        worst, least = 0, rules.separation
        for mode in range(1, self.count):
            lower, lower_range, n_lower = _summary(self, mode - 1)
            upper, upper_range, n_upper = _summary(self, mode)
            apart = (upper - lower) / max(lower_range + upper_range, self.resolution)
            if min(n_lower, n_upper) < rules.smallest_mode:  # small clusters go last, and to the nearer side
                apart = rules.separation * (1 - 0.1 / (1 + apart))
            if apart < least:
                worst, least = mode, apart
        if worst:
            for at in range(worst, self.count):
                self.edges[at] = self.edges[at + 1]
            self.count -= 1
        return worst > 0

    @kernel
    def measure(self, values: Vector64) -> None:
        """From mean absolute departures, which the rows between two modes inflate little."""
        for mode in range(self.count):
            self.centres[mode] = _summary(self, mode)[0]
        fill(self.spreads, 0.0)
        fill(self.steps, 0.0)
        fill(self.sizes, 0.0)
        fill(self.n_steps, 0.0)
        last, last_mode = math.nan, -1
        for age in range(len(values)):
            value = values[age]
            if not math.isnan(value):
                mode = nearest_mode(self.centres, self.count, value)
                self.sizes[mode] += 1
                self.spreads[mode] += abs(value - self.centres[mode])
                if mode == last_mode and value != last:
                    self.steps[mode] += abs(value - last)
                    self.n_steps[mode] += 1
                last, last_mode = value, mode
        to_deviation, largest_step, self.noise, self.widest = math.sqrt(math.pi / 2), 0.0, 0.0, 0.0
        for mode in range(self.count):
            size = max(self.sizes[mode], 1.0)
            self.noise = max(self.noise, to_deviation * self.steps[mode] / size)
            self.spreads[mode] *= to_deviation / size
            self.steps[mode] *= to_deviation / max(self.n_steps[mode], 1.0)
            self.widest = max(self.widest, self.spreads[mode])
            largest_step = max(largest_step, self.steps[mode])
        rounding = max(1e-12 * abs(self.centres[0]), 1e-150)
        self.least_spread = max(self.rules.precision * max(self.widest, self.resolution), rounding)
        self.least_step = max(self.rules.precision * max(largest_step, self.resolution), rounding)
        self.noise, self.widest = max(self.noise, self.least_spread), max(self.widest, self.least_spread)


@inline
def _summary(modes: Modes, mode: int) -> tuple[float, float, int]:
    """A cluster's median, interquartile range and size."""
    own = modes.sample[int(modes.edges[mode]) : int(modes.edges[mode + 1])]
    return own[len(own) // 2], own[3 * len(own) // 4] - own[len(own) // 4], len(own)


@inline
def nearest_mode(centres: Vector64, count: int, value: float) -> int:
    mode = 0
    while mode + 1 < count and value - centres[mode] > centres[mode + 1] - value:
        mode += 1
    return mode


@inline
def is_at_rest(modes: Modes, mode: int, value: float) -> bool:
    """A stopped machine's exact zeros say nothing of how noisy it should be."""
    return bool(
        modes.count > 1 and value == modes.centres[mode] and modes.spreads[mode] <= modes.least_spread
    )


@inline
def standard_level(modes: Modes, mode: int, value: float) -> float:
    if is_at_rest(modes, mode, value):
        return math.nan
    return float((value - modes.centres[mode]) / max(modes.spreads[mode], modes.least_spread))


@inline
def step_scale(modes: Modes, mode: int) -> float:
    return float(max(modes.steps[mode], modes.least_step))
