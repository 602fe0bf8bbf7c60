"""A scale for models that remember examples. `Scaler` follows the stream, and this covers its whole past."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, at_least, at_most, fill, lanes
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import clipped

FURTHEST = 1e6  # in spreads, so that float32 holds a square


class ExampleScale(Block):
    """Running moments, and the centres and spreads in use, which hold still until they are clearly wrong."""

    size: int = setting()
    n_centred: int = setting()  # the others are measured from zero
    horizon: float = setting()
    slack: float = setting()  # in spreads
    counts: Vector64 = state("size")
    means: Vector64 = state("size")
    deviations: Vector64 = state("size")
    centres: Vector64 = state("size")
    spreads: Vector64 = state("size")
    # After a move, old standardised value = gain * new + shift.
    gains: Vector64 = scratch("size")
    shifts: Vector64 = scratch("size")

    @kernel
    def take(self, values: Vector64) -> bool:
        """Count in those that are not NaN. True if any scale has moved."""
        has_moved = False
        for j in range(self.size):
            self.gains[j], self.shifts[j] = 1.0, 0.0
            if math.isnan(values[j]):
                continue
            self.counts[j] += 1
            pull, rate = values[j] - self.means[j], fading_rate(self.counts[j], self.horizon)
            self.means[j] = self.means[j] + rate * pull if rate < 1 else values[j]
            self.deviations[j] = math.sqrt((1 - rate) * (self.deviations[j] ** 2 + rate * pull * pull))
            centre, spread = self.means[j] if j < self.n_centred else 0.0, self.deviations[j]
            if abs(centre - self.centres[j]) + abs(spread - self.spreads[j]) > self.slack * spread:
                self.gains[j] = in_spreads(spread, self.spreads[j])
                self.shifts[j] = in_spreads(centre - self.centres[j], self.spreads[j])
                self.centres[j], self.spreads[j], has_moved = centre, spread, True
        return has_moved

    @kernel
    def standardize(self, values: Vector64, scaled: Vector64, missing: float) -> None:
        for j in range(self.size):
            offset = values[j] - self.centres[j]
            scaled[j] = missing if math.isnan(offset) else in_spreads(offset, self.spreads[j])

    @kernel
    def forget(self) -> None:
        fill(self.counts, 0.0)
        fill(self.deviations, 0.0)
        fill(self.spreads, 0.0)


@inline
def fading_rate(count: float, horizon: float) -> float:
    """The nth value has a weight of about 2 / n, so that the start fades, and at least 1 / `horizon`."""
    return max(2 / (count + 1), 1 / horizon)


@inline
def in_spreads(offset: float, spread: float) -> float:
    return clipped(offset / spread, FURTHEST) if spread > 0 else 0.0


@inline
def restate(stored: Vector, gain: float, shift: float) -> None:
    """Put standardised values in the scale after a move. With no gain, they had never varied."""
    factor = 1 / max(gain, 1 / FURTHEST) if gain > 0 else 0.0
    for i in lanes(stored):
        stored[i] = at_least(at_most(factor * (stored[i] - shift), FURTHEST), -FURTHEST)
