"""What a regression may know of the inputs' past: their trends, their lags and a bank of resonators."""

import math
from typing import Any

import numpy as np

from streamrnn.linalg import Matrix64, Vector64, copy, fill, lanes
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

LEVEL, CHANGE, SECOND_CHANGE = 0.0, 1.0, -1.0
"""Kinds of trend. Any number above 1 is the distance from a running mean of that span."""


class InputHistory(Block):
    """A row is [trends, kind by kind | lags, from the present back | resonators], in the user's units.

    Rows are kept for as long as their targets may come. An input with no reading in this sequence is NaN.
    """

    n_inputs: int = setting()
    n_slots: int = setting()
    n_kinds: int = setting()
    n_trends: int = setting()
    n_lagged: int = setting()
    n_poles: int = setting()  # over all the inputs
    size: int = setting()
    kinds: Vector64 = state("n_kinds")
    poles: Matrix64 = state(2, "n_poles")
    changes: Vector64 = state("n_inputs")
    latest: Vector64 = state("size", initial=math.nan)
    rows: Matrix64 = state("n_slots", "size", initial=math.nan)
    drives: Vector64 = scratch("n_poles")

    def __init__(
        self, n_inputs: int, n_slots: int, kinds: tuple[float, ...], n_lags: int, poles: tuple[complex, ...]
    ) -> None:
        """`kinds` starts with LEVEL."""
        n_trends, n_lagged, n_poles = (n_inputs * count for count in (len(kinds), n_lags, len(poles)))
        sizes = {"n_trends": n_trends, "n_lagged": n_lagged, "size": n_trends + n_lagged + 2 * n_poles}
        super().__init__(n_inputs=n_inputs, n_slots=n_slots, n_kinds=len(kinds), n_poles=n_poles, **sizes)
        self._kinds, self._poles = kinds, poles

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        poles = np.repeat(self._poles, self.n_inputs)
        values.kinds[:], values.poles[:] = self._kinds, (poles.real, poles.imag)

    @kernel
    def advance(self, readings: Vector64, slot: int) -> None:
        """A missing reading repeats the last."""
        n, latest, row = self.n_inputs, self.latest, self.rows[slot]
        for j in range(n):
            if math.isnan(latest[j]):
                self.begin_at(j, readings[j])
            change = 0.0
            if not math.isnan(readings[j]):
                change, latest[j] = readings[j] - latest[j], readings[j]
            for index in range(1, 1 if math.isnan(latest[j]) else self.n_kinds):
                kind, at = self.kinds[index], index * n + j
                if kind > CHANGE:
                    latest[at] = (kind - 1) / (kind + 1) * (latest[at] + change)
                else:
                    latest[at] = change if kind == CHANGE else change - self.changes[j]
            self.changes[j] = change
            for at in range(j, self.n_poles, n):
                self.drives[at] = change
        lags = latest[self.n_trends : self.n_trends + self.n_lagged]
        if self.n_lagged:
            copy(row[: len(lags)], lags)
            copy(lags[n:], row)
            copy(lags[:n], latest)
        real, imaginary = latest[self.size - 2 * self.n_poles :], latest[self.size - self.n_poles :]
        for i in lanes(imaginary):
            a, b = real[i], imaginary[i]
            real[i] = self.poles[0, i] * a - self.poles[1, i] * b + self.drives[i]
            imaginary[i] = self.poles[0, i] * b + self.poles[1, i] * a
        copy(row, latest)

    @kernel
    def begin_at(self, j: int, reading: float) -> None:
        """As if the input had always had this value."""
        self.changes[j] = 0.0
        for i in range(j, self.size, self.n_inputs):
            is_level = i == j or self.n_trends <= i < self.n_trends + self.n_lagged
            self.latest[i] = reading if is_level else 0 * reading

    @kernel
    def end_sequence(self) -> None:
        fill(self.latest, math.nan)


def resonators(count: int, shortest: float, longest: float) -> tuple[complex, ...]:
    """Poles whose periods are evenly spaced in their logarithm, and whose bands meet."""
    angles = 2 * np.pi / np.geomspace(shortest, longest, count)
    half_width = math.log(longest / shortest) / max(2 * count, 1)
    return tuple(np.exp(angles * (1j - half_width)).tolist())
