"""Means and deviations over the examples so far, which no single value can upset."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, fill
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.scale import fading_rate

ENOUGH_VALUES = 8  # before a deviation is trusted to limit the next


class Moments(Block):
    """The nth value has a weight of about 2 / n, so that the start fades, and at least 1 / `horizon`."""

    size: int = setting()
    limit: float = setting()  # in deviations
    horizon: float = setting()
    counts: Vector64 = state("size")
    means: Vector64 = state("size")
    deviations: Vector64 = state("size")
    reaches: Vector64 = state("size")  # at least `limit` deviations, and more if rare values have been

    @kernel
    def take(self, values: Vector64, tamed: Vector64) -> None:
        """Give each value held within its reach, or the mean for one that is missing, and count it in."""
        for j in range(self.size):
            mean, deviation = self.means[j], self.deviations[j]
            if math.isnan(values[j]):
                tamed[j] = mean
                continue
            self.counts[j] += 1
            is_limited = self.counts[j] > ENOUGH_VALUES and deviation > 0
            tamed[j] = within(values[j], mean, self.reaches[j]) if is_limited else values[j]
            pull, rate = tamed[j] - mean, fading_rate(self.counts[j], self.horizon)
            self.means[j] = mean + rate * pull if rate < 1 else values[j]
            self.deviations[j] = math.sqrt((1 - rate) * (deviation * deviation + rate * pull * pull))
            furthest = max(self.reaches[j] * (1 - 0.5 / self.horizon), abs(tamed[j] - self.means[j]))
            self.reaches[j] = max(furthest, self.limit * self.deviations[j])

    @kernel
    def forget(self) -> None:
        fill(self.counts, 0.0)
        fill(self.means, 0.0)
        fill(self.deviations, 0.0)
        fill(self.reaches, 0.0)


@inline
def within(value: float, centre: float, reach: float) -> float:
    return min(max(value, centre - reach), centre + reach)
