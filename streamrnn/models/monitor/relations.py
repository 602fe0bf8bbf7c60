"""What the outside inputs explain of each channel, and what the other channels imply that it should read.

Gauss-Jordan elimination of the correlation matrix gives both. After the inputs' pivots it holds each
channel's regression on them. After all, it is the inverse P, and the fit of column j on the others has the
weights -P[j] / P[j, j].
"""

import math

from streamrnn.linalg import Matrix64, Vector64, add_scaled, dot, fill, lanes
from streamrnn.linalg.views import Matrix32
from streamrnn.models.monitor.chart import Chart
from streamrnn.models.monitor.history import HEALTHY, History, Workspace, value_at
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state


class Relations(Block):
    """The columns are the inputs' features and then the channels. Weights are in the columns' own units."""

    rules: MonitorSettings = setting()
    columns: Blocks[History] = setting()
    charts: Blocks[Chart] = setting()
    workspace: Workspace = setting()
    n_features: int = setting()
    n_gains: int = setting()
    n_channels: int = setting()
    size: int = setting()
    centres: Vector64 = state("size")
    spreads: Vector64 = state("size")  # zero for a column that the last fit left out
    gains: Matrix64 = state("n_channels", "n_gains")  # on the features alone, and last their constant
    weights: Matrix64 = state("n_channels", "size")
    constants: Vector64 = state("n_channels", initial=math.nan)
    units: Vector64 = state("n_channels")  # of the charts
    values: Vector64 = state("size")  # the latest that were given
    trusted: Vector64 = state("size")  # the same, with suspects replaced by their fits
    # Set by the caller: 1 for a channel that is missing or at fault, and each channel's score by itself.
    is_suspect: Vector64 = scratch("n_channels")
    own_scores: Vector64 = scratch("n_channels")
    resolutions: Vector64 = scratch("n_channels")
    residuals: Vector64 = scratch("n_channels")
    standard: Matrix32 = scratch("size", "rules.baseline")
    matrix: Matrix64 = scratch("size", "size")

    @kernel
    def compare(self, readings: Vector64) -> None:
        """Set `residuals`. A faulty channel would spoil the fits of the rest, so its own fit stands in."""
        rules, first, values, trusted = self.rules, self.n_features, self.values, self.trusted
        # One that drifts is suspect before it can trip the others.
        nearest, highest = -1, 1 / rules.hysteresis
        for j in range(self.n_channels):
            if item(self.charts, j).slow_score > highest and not self.is_suspect[j]:
                nearest, highest = j, item(self.charts, j).slow_score
        if nearest >= 0:
            self.is_suspect[nearest] = 1.0
        for c in range(self.size):
            value = readings[c - first] if c >= first else value_at(item(self.columns, c), 0)
            if not math.isnan(value):
                values[c] = value
                if c < first or not self.is_suspect[c - first] or math.isnan(self.constants[c - first]):
                    trusted[c] = value
            elif c < first and self.spreads[c]:
                fill(self.residuals, math.nan)
                return
        for _ in range(rules.n_sweeps):
            for _ in range(rules.n_sweeps):
                for j in range(self.n_channels):
                    if self.is_suspect[j] and not math.isnan(self.constants[j]):
                        trusted[first + j] = self.constants[j] + dot(self.weights[j], trusted)
            worst, largest = -1, rules.clip
            for j in range(self.n_channels):
                residual = readings[j] - self.constants[j] - dot(self.weights[j], trusted)
                if self.is_suspect[j]:  # suspects that agree with each other have not diverged
                    other = readings[j] - self.constants[j] - dot(self.weights[j], values)
                    residual = other if abs(other) < abs(residual) else residual
                self.residuals[j] = residual
                size = abs(residual) / (self.units[j] * item(self.charts, j).scale)
                # Two that diverge are equally far from each other, so their own scores decide.
                if size * (1 + self.own_scores[j]) > largest and size > rules.clip and not self.is_suspect[j]:
                    worst, largest = j, size * (1 + self.own_scores[j])
            if worst < 0:
                return
            self.is_suspect[worst] = 1.0

    @kernel
    def fit(self, count: int) -> None:
        """On the newest `count` ticks. A suspect is left out, and keeps the fit that it has."""
        rules, first, matrix, spreads = self.rules, self.n_features, self.matrix, self.spreads
        n_rows, n_columns = self.standardize(count), 0
        for c in range(self.size):
            n_columns += spreads[c] > 0
        if n_rows < rules.rows_per_weight * n_columns + rules.fewest_rows:
            return
        for c in range(self.size):
            for k in range(c):
                matrix[c, k] = matrix[k, c] = dot(self.standard[c][:count], self.standard[k][:count]) / n_rows
            matrix[c, c] = 1 + rules.precision**2
        for c in range(self.size):
            if c == first:
                self.keep_gains()
            self.pivot(c)
        for j in range(self.n_channels):
            if spreads[first + j]:
                self.keep_weights(j, count, n_rows, n_columns)

    @kernel
    def standardize(self, count: int) -> int:
        """Fill `standard`, with zeros in the rows that any column lacks. Returns how many rows are left."""
        rules, workspace = self.rules, self.workspace
        values, holes = workspace.values[:count], workspace.spare[:count]
        needed = min(rules.column_share * count, rules.fewest_rows)
        fill(holes, 0.0)
        for c in range(self.size):
            column, row = item(self.columns, c), self.standard[c][:count]
            column.copy_healthy(values, rules.off_delay)
            workspace.screen(values, False)
            is_suspect = c >= self.n_features and self.is_suspect[c - self.n_features] > 0
            is_used = workspace.width > 0 and workspace.count >= needed
            if c < self.n_features and column.n_current < count:
                is_used = False  # an input that was added later would cost every fit the rows before it
            self.centres[c], self.spreads[c] = workspace.centre, workspace.width
            if is_suspect or not is_used:
                self.centres[c] = self.spreads[c] = 0.0
                fill(row, 0.0)
                continue
            last, inverse, missing = math.nan, 1 / workspace.width, 0
            for age in range(count - 1, -1, -1):
                missing = missing + 1 if math.isnan(value_at(column, age)) else 0
                last = last if 0 < missing < rules.off_delay else (values[age] - workspace.centre) * inverse
                row[age] = last
            add_scaled(holes, 0.0, row)
        n_rows = 0
        for age in range(count):
            n_rows += holes[age] == 0
        for c in range(self.size if n_rows else 0):
            row, mean = self.standard[c][:count], 0.0
            for age in range(count):
                mean += row[age] if holes[age] == 0 else 0.0
            for age in range(count):
                row[age] = row[age] - mean / n_rows if holes[age] == 0 else 0.0
            deviation = math.sqrt(dot(row, row) / n_rows)
            inverse = 1 / deviation if deviation > rules.precision**2 else 0.0
            for i in lanes(row):
                row[i] *= inverse
            self.centres[c] += self.spreads[c] * mean / n_rows
            self.spreads[c] *= deviation if inverse else 0.0
        return n_rows

    @kernel
    def pivot(self, k: int) -> None:
        matrix = self.matrix
        row, inverse = matrix[k], 1 / max(matrix[k, k], self.rules.precision**2)
        row[k] = 1.0
        for i in lanes(row):
            row[i] *= inverse
        for c in range(self.size):
            if c != k:
                factor, matrix[c, k] = matrix[c, k], 0.0
                add_scaled(matrix[c], -factor, row)

    @kernel
    def keep_gains(self) -> None:
        for j in range(self.n_channels):
            gains, spreads, own = self.gains[j], self.spreads, self.n_features + j
            if spreads[own]:
                is_explained = 1 - self.matrix[own, own] > self.rules.explained
                for c in range(self.n_features):
                    gain = self.matrix[c, own] * spreads[own] / spreads[c] if spreads[c] else 0.0
                    gains[self.n_features] += (gains[c] - gain) * self.centres[c]  # the mean effect stays
                    gains[c] = gain
                if not is_explained:
                    fill(gains, 0.0)

    @kernel
    def keep_weights(self, j: int, count: int, n_rows: int, n_columns: int) -> None:
        optimism = n_rows / (n_rows - n_columns)  # how much larger errors will be on unseen rows
        own, weights, residuals = self.n_features + j, self.weights[j], self.workspace.signal[:count]
        row, spread = self.matrix[own], self.spreads[own]
        is_explained = self.n_channels > 1 and 1 - optimism / row[own] > self.rules.explained
        fill(residuals, 0.0)
        add_scaled(residuals, 1.0, self.workspace.spare)  # NaN in the rows that were left out
        for c in range(self.size):
            is_used = self.spreads[c] != 0 and c != own
            weights[c] = -row[c] / row[own] * spread / self.spreads[c] if is_used else 0.0
            if is_explained:
                add_scaled(residuals, optimism * row[c] / row[own], self.standard[c])
        self.constants[j], self.units[j] = self.centres[own] - dot(weights, self.centres), spread
        least = max(self.rules.precision, self.resolutions[j] / spread)
        item(self.charts, j).fit(residuals[: count if is_explained else 0], least, 0.0, n_columns)

    @kernel
    def remove_effect(self, gains: Vector64, values: Vector64) -> None:
        """Subtract what the inputs explain from `values`, which is by age."""
        for c in range(self.n_features):
            for age in range(len(values) if gains[c] else 0):
                values[age] -= gains[c] * value_at(item(self.columns, c), age)
        for age in range(len(values) if gains[self.n_features] else 0):
            values[age] -= gains[self.n_features]


class Input(Block):
    """An outside input's features: itself and two running means, through which it can act with a lag."""

    rules: MonitorSettings = setting()
    features: Blocks[History] = setting()
    last: float = state(initial=math.nan)
    fast: float = state(initial=math.nan)
    slow: float = state(initial=math.nan)
    gap: int = state()
    last_gap: int = state()

    @kernel
    def take(self, value: float, centre: float, spread: float) -> None:
        """A wild value counts as missing until it lasts, and a missing one is held for the usual gap."""
        rules = self.rules
        is_wild = spread > 0 and abs(value - centre) > rules.gross * spread
        if math.isnan(value) or (is_wild and self.gap < rules.slow_span):
            self.gap += 1
        elif is_wild:
            self.last = self.fast = self.slow = value
            self.last_gap = self.gap
        else:
            self.last, self.last_gap, self.gap = value, min(self.gap, 2 * self.last_gap + 1), 0
        # The means forget at once a value that only now proves to be wild.
        if math.isnan(self.slow) or (spread > 0 and abs(self.slow - centre) > rules.gross * spread):
            self.fast = self.slow = self.last
        self.fast += (self.last - self.fast) / rules.fast_span
        self.slow += (self.last - self.slow) / rules.slow_span
        item(self.features, 0).append(self.last if self.gap <= self.last_gap else math.nan, HEALTHY)
        item(self.features, 1).append(self.fast, HEALTHY)
        item(self.features, 2).append(self.slow, HEALTHY)
