"""What the steady panels know of a tick: the inputs' earlier values, their levels and their trends.

A row is [lags, oldest first | levels | changes | changes of the changes | distances from running means], cut
short when inputs are many. Rows are in the user's units, and kept while their targets may still come.
"""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.auto.moments import Moments, within
from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.scale import fading_rate
from streamrnn.stream.scaler import Scaler

CHANGE, BEND, FIRST_MEAN = range(1, 4)  # kinds of feature, after the level


class Features(Block):
    n_inputs: int = setting()
    n_slots: int = setting()
    n_kinds: int = setting()
    n_lagged: int = setting()
    size: int = setting()
    moments: Moments = setting()
    target_moments: Moments = setting()
    examples: float = state()
    keeps: Vector64 = state("n_kinds")  # how much of itself each running mean keeps on a tick
    latest: Vector64 = state("size", initial=math.nan)  # NaN for an input with no reading in this sequence
    past_rows: Matrix64 = state("n_slots", "size", initial=math.nan)
    # The scale in use. It follows the moments only as a rehearsal begins, so that both share it.
    means: Vector64 = state("size")
    reaches: Vector64 = state("size")
    spreads: Vector64 = state("size")
    # The row at hand, held within the limit: in the user's units, and in spreads.
    tamed: Vector64 = scratch("size")
    standard: Vector64 = scratch("size")
    tamed_targets: Vector64 = scratch("target_moments.size")

    def __init__(self, n_inputs: int, n_lags: int, n_kinds: int, spans: tuple[float, ...], **own: Any):
        sizes = {"n_lagged": n_lags * n_inputs, "size": (n_lags + n_kinds) * n_inputs}
        super().__init__(n_inputs=n_inputs, n_kinds=n_kinds, **sizes, **own)
        self._spans = spans

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.keeps[FIRST_MEAN:] = [1 - 2 / (span + 1) for span in self._spans]

    @kernel
    def advance(self, readings: Vector64, slot: int) -> None:
        """Make a new tick's row the one at hand. A missing reading repeats the last."""
        n, row, trends = self.n_inputs, self.latest, self.latest[self.n_lagged :]
        copy(row[: self.n_lagged], row[n:])
        for j in range(n):
            if math.isnan(trends[j]):
                if not math.isnan(readings[j]):
                    self.begin_at(j, readings[j])
                continue
            change = 0.0
            if not math.isnan(readings[j]):
                change, trends[j] = readings[j] - trends[j], readings[j]
            if self.n_kinds > BEND:
                trends[BEND * n + j] = change - trends[CHANGE * n + j]
            if self.n_kinds > CHANGE:
                trends[CHANGE * n + j] = change
            for kind in range(FIRST_MEAN, self.n_kinds):
                trends[kind * n + j] = self.keeps[kind] * (trends[kind * n + j] + change)
        copy(self.past_rows[slot], row)
        for i in range(self.size):
            self.tamed[i] = (
                self.means[i] if math.isnan(row[i]) else within(row[i], self.means[i], self.reaches[i])
            )
        standardize_row(self)

    @kernel
    def begin_at(self, j: int, reading: float) -> None:
        """As if the input had always had this value."""
        for i in range(j, self.size, self.n_inputs):
            self.latest[i] = reading if i < self.n_lagged + self.n_inputs else 0.0

    @kernel
    def drop_bad_history(self, scaler: Scaler) -> None:
        """Bad readings that were believed at first would linger in the running means."""
        trends = self.latest[self.n_lagged :]
        for i in range(len(trends)):
            j = i % self.n_inputs
            limit = scaler.rules.extreme * scaler.spreads[j]
            if abs(trends[i] - (scaler.centres[j] if i == j else 0.0)) > limit > 0:
                self.begin_at(j, scaler.centres[j])

    @kernel
    def recall(self, slot: int, targets: Vector64, estimates: Vector64) -> float:
        """Make an earlier row the one at hand, as an example with these targets. Returns its weight.

        An output with no target takes the estimate that it was given.
        """
        self.examples += 1
        self.moments.take(self.past_rows[slot], self.tamed)
        self.target_moments.take(targets, self.tamed_targets)
        for k in range(len(targets)):
            if math.isnan(targets[k]) and self.target_moments.deviations[k] > 0:
                self.tamed_targets[k] = estimates[k]
        standardize_row(self)
        return fading_rate(self.examples, self.moments.horizon)

    @kernel
    def adopt_scale(self) -> None:
        copy(self.means, self.moments.means)
        copy(self.spreads, self.moments.deviations)
        copy(self.reaches, self.moments.reaches)

    @kernel
    def forget(self) -> None:
        self.examples = 0.0
        self.moments.forget()
        self.target_moments.forget()

    @kernel
    def end_sequence(self) -> None:
        fill(self.latest, math.nan)


@inline
def centre_of(features: Features, means: Vector64, i: int) -> float:
    """A trend is measured from zero, where plants tend to bend: friction turns with the direction."""
    return float(means[i]) if i < features.n_lagged + features.n_inputs else 0.0


@inline
def in_spreads(value: float, centre: float, spread: float, limit: float) -> float:
    return within((value - centre) / spread, 0.0, limit) if spread > 0 else 0.0


@inline
def standardize_row(features: Features) -> None:
    for i in range(features.n_lagged, features.size):
        features.standard[i] = in_spreads(
            features.tamed[i],
            centre_of(features, features.means, i),
            features.spreads[i],
            features.moments.limit,
        )
