"""What a channel usually reads at this point of its cycle: the median of its values whole seasons ago.

The seasons are the lowest dips of the distance profile, the mean distance between values at each lag. So
days, weeks and a machine's own cycle are all found with no clock.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, at_least, at_most, fill, lanes
from streamrnn.linalg.views import Vector32
from streamrnn.models.monitor.chart import Chart
from streamrnn.models.monitor.history import FROZEN, History, Workspace, value_at
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.history import slot_of
from streamrnn.stream.moments import clipped
from streamrnn.stream.search import lowest


class Seasons(Block):
    rules: MonitorSettings = setting()
    history: History = setting()
    chart: Chart = setting()
    workspace: Workspace = setting()
    jitter: int = setting()
    window_size: int = setting()
    longest_season: int = setting()
    n_profiled: int = state()  # the history's length at the last fit
    n_lags: int = state(most="rules.n_seasons")  # zero if there is no season
    unit: float = state()
    expected: float = state(initial=math.nan)
    score: float = state()
    lags: Vector64 = state("rules.n_seasons")  # the best first
    profile: Vector32 = state("history.capacity")  # entry i is for a lag of i + 1
    window: Matrix64 = scratch(2, "window_size")
    found: Vector64 = scratch("rules.n_seasons")

    @kernel
    def observe(self) -> None:
        """Take the history's newest cell, and judge the one that now has its later neighbours."""
        values, expected = self.window[0], self.window[1]
        for age in range(len(values)):
            values[age] = value_at(self.history, age)
            expected[age] = self.expected_at(age) if self.n_lags else math.nan
        self.expected = expected[0]
        self.score = self.chart.observe(_departure(self, values, expected) / self.unit)

    @kernel
    def expected_at(self, age: int) -> float:
        history, found, count = self.history, self.found, 0
        known = min(history.n_unbroken, history.n_current)
        for k in range(self.n_lags):
            lag = lag_of(self, k)
            back = age + lag
            while back < known and history.labels[slot_of(history, back)] > FROZEN:
                back += lag  # a fault is not expected again
            value = value_at(history, back) if back < known else math.nan
            if not math.isnan(value):
                for at in range(count):
                    found[at], value = min(found[at], value), max(found[at], value)
                found[count], count = value, count + 1
        return (found[count // 2] + found[(count - 1) // 2]) / 2 if 2 * count > self.n_lags else math.nan

    @kernel
    def fit(self) -> None:
        rules, history, workspace = self.rules, self.history, self.workspace
        values = workspace.values[: history.n_unbroken]
        history.copy_healthy(values, rules.off_delay // history.stride)
        workspace.screen(values, False)
        if not workspace.width > 0:
            return
        self.unit = workspace.width
        self.extend_profile()
        self.choose_lags()
        scaled, expected, gross = workspace.signal, workspace.spare, rules.gross
        size, width = len(values) if self.n_lags else 0, self.window_size
        sizes = errors = variance = total = count = 0.0
        for age in range(size):
            usual = math.nan if math.isnan(values[age]) else self.expected_at(age)
            scaled[age] = value = (values[age] - workspace.centre) / self.unit
            expected[age] = usual = (usual - workspace.centre) / self.unit
            if abs(usual) < gross:
                errors, variance, total = errors + (value - usual) ** 2, variance + value**2, total + value
                sizes, count = sizes + abs(value - usual), count + 1
        is_useful = errors < (1 - rules.explained) * (variance - total**2 / count)
        residuals = workspace.signal[: max(size - width + 1, 0) if is_useful else 0]
        for age in range(len(residuals)):  # in place, as each needs only itself and older cells
            departure = _departure(self, scaled[age : age + width], expected[age : age + width])
            residuals[age] = departure if abs(departure) < gross else math.nan
        self.chart.fit(residuals, rules.precision, sizes / count, 0.0)

    @kernel
    def extend_profile(self) -> None:
        """By the cells that have come since the last fit."""
        history, count = self.history, self.history.n_unbroken
        values, sums, value = self.workspace.spare[:count], self.workspace.signal[:count], 0.0
        for age in range(count - 1, -1, -1):
            if not math.isnan(value_at(history, age)):
                value = clipped((value_at(history, age) - self.workspace.centre) / self.unit, 1.0)
            values[age] = value
        n_new, self.n_profiled = min(history.length - self.n_profiled, count), history.length
        fill(sums, 0.0)
        for age in range(n_new):
            earlier, own = values[age + 1 :], values[age]
            for i in lanes(earlier):
                difference = earlier[i] - own
                sums[i] += at_most(at_least(difference, -difference), 1.0)
        for at in range(count - 1 if n_new > 0 else 0):
            pairs = min(n_new, count - 1 - at)
            all_pairs = max(min(history.length - 1 - at, history.capacity // 2), pairs)
            self.profile[at] += (sums[at] - pairs * self.profile[at]) / all_pairs

    @kernel
    def choose_lags(self) -> None:
        """Among those that the history holds twice, and that are nearly as good as the best."""
        rules, profile, known = self.rules, self.profile, self.history.n_unbroken
        first, stop, total = 0, min(known // 2, self.longest_season), 0.0
        # Near values are alike in any smooth stream, so a season starts where the profile has fallen again.
        while first < stop and (
            first + 1 < rules.shortest_season or profile[first] * first >= rules.regularity * total
        ):
            first, total = first + 1, total + profile[first]
        if total < first * rules.least_distance:  # a constant with a few flickers
            first = stop
        tilted = self.workspace.spare[: stop - first]  # long lags have been tried less, and may be lucky
        for at in range(len(tilted)):
            tilted[at] = profile[first + at] * (1 + rules.lag_penalty * (first + at) / known)
        count, self.n_lags = lowest(tilted, self.lags, self.found, True), 0
        for k in range(count):
            self.lags[k] += first + 1
            self.n_lags += rules.regularity * self.found[k] <= self.found[0]


@inline
def lag_of(seasons: Seasons, k: int) -> int:
    """Safe to index by, even if the stored one is damaged."""
    return int(seasons.lags[k]) if 1 <= seasons.lags[k] < 2**31 else 1


@inline
def _departure(seasons: Seasons, values: Vector64, expected: Vector64) -> float:
    """Of the middle value from what was expected, less what being a little early, late or large explains."""
    value, usual = float(values[seasons.jitter]), float(expected[seasons.jitter])
    if math.isnan(value - usual):
        return math.nan
    side, unexpected, unmet, swing = 1.0 if value > usual else -1.0, math.inf, math.inf, 0.0
    for at in range(len(values)):
        beyond, short = side * (value - expected[at]), side * (values[at] - usual)
        move = abs(expected[at] - usual)
        unexpected, unmet = beyond if beyond < unexpected else unexpected, short if short < unmet else unmet
        swing = move if move > swing else swing
    return side * max(max(unexpected, unmet) - seasons.rules.tolerance * swing, 0.0)
