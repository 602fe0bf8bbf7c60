"""One-step forecast errors, from an autoregression on a channel's steps, and charts of them and their size.

Steps are in units of the mode's usual step, so one model serves every mode, and a level that wanders is fine.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, add_scaled, copy, dot, fill
from streamrnn.models.monitor.chart import LARGEST_SCORE, Chart
from streamrnn.models.monitor.history import Workspace
from streamrnn.models.monitor.modes import Modes, nearest_mode, step_scale
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import clipped


class Innovations(Block):
    rules: MonitorSettings = setting()
    errors: Chart = setting()
    sizes: Chart = setting()
    modes: Modes = setting()
    workspace: Workspace = setting()
    last: float = state(initial=math.nan)
    forecast: float = state(initial=math.nan)
    error_score: float = state()
    size_score: float = state()
    n_steps: int = state()  # since the last gap or change of mode
    steps: Vector64 = state("rules.order")  # the latest first
    weights: Vector64 = state("rules.order")
    covariances: Vector64 = scratch("rules.order")
    spare: Vector64 = scratch("rules.order")

    @kernel
    def observe(self, value: float, mode: int) -> None:
        rules, modes, steps, scale = self.rules, self.modes, self.steps, step_scale(self.modes, mode)
        step, error = _step(modes, mode, value, self.last), math.nan
        self.forecast, self.last = self.last, value
        if value == self.forecast:  # a repeat, as between an analyser's samples, is no step
            self.error_score = self.errors.single_score = self.size_score = 0.0
            return
        if math.isnan(step):
            self.n_steps = 0
        else:
            if self.n_steps >= rules.order:
                expected = dot(self.weights, steps)
                self.forecast, error = self.forecast + scale * expected, step - expected
            for lag in range(rules.order - 1, 0, -1):
                steps[lag] = steps[lag - 1]
            steps[0], self.n_steps = clipped(step, rules.clip), self.n_steps + 1
        self.error_score = self.errors.observe(error)
        self.size_score = self.sizes.observe(_size(error, modes.resolution / step_scale(modes, 0)))

    @kernel
    def fit(self, values: Vector64, longest_gap: float) -> None:
        """`values` is by age, with NaN for what is not healthy."""
        rules, modes, order = self.rules, self.modes, self.rules.order
        errors, steps = self.workspace.signal, self.workspace.spare  # by reading, not by tick
        count, newer, newer_age = 0, math.nan, 0
        for age in range(len(values)):
            value = values[age]
            if not math.isnan(value):
                if not math.isnan(newer) and newer != value:
                    step = _step(modes, nearest_mode(modes.centres, modes.count, newer), newer, value)
                    errors[count] = step if age - newer_age <= longest_gap + 1 else math.nan
                    steps[count] = 0.0 if math.isnan(errors[count]) else clipped(step, rules.clip)
                    count += 1
                newer, newer_age = value, age
        if count <= 2 * order:
            self.errors.scale = self.sizes.scale = math.nan
            return
        for lag in range(order):
            self.covariances[lag] = dot(steps[: count - lag - 1], steps[lag + 1 : count])
        self.solve(dot(steps[:count], steps[:count]) * (1 + rules.precision**2))
        for at in range(count):
            steps[at] += 0 * errors[at]  # so that no error is taken while a gap is among the lags
        errors = errors[: count - order]
        for lag in range(order):
            add_scaled(errors, -self.weights[lag], steps[lag + 1 :])
        least = modes.resolution / step_scale(modes, 0)
        self.errors.fit(errors, rules.precision * rules.deviations, 0.0, 0.0)
        for at in range(len(errors)):
            errors[at] = _size(errors[at], least)
        self.sizes.fit(errors, math.sqrt(rules.precision), 0.0, 0.0)

    @kernel
    def solve(self, variance: float) -> None:
        """The Yule-Walker equations, by Levinson and Durbin's recursion."""
        weights, earlier = self.weights, self.spare
        fill(weights, 0.0)
        for k in range(self.rules.order if variance > 0 else 0):
            reflection = self.covariances[k]
            for lag in range(k):
                reflection -= weights[lag] * self.covariances[k - 1 - lag]
            reflection /= variance
            if not abs(reflection) < 1:
                return
            copy(earlier, weights)
            for lag in range(k):
                weights[lag] -= reflection * earlier[k - 1 - lag]
            weights[k], variance = reflection, variance * (1 - reflection**2)


@inline
def _step(modes: Modes, mode: int, value: float, before: float) -> float:
    if nearest_mode(modes.centres, modes.count, before) != mode:
        return math.nan
    step = (value - before) / step_scale(modes, mode)
    return step if math.isnan(step) else clipped(step, LARGEST_SCORE)


@inline
def _size(error: float, resolution: float) -> float:
    """The root makes it nearly normal. A coarse sensor cannot show a size under its resolution."""
    return math.sqrt(resolution if abs(error) < resolution else abs(error))
