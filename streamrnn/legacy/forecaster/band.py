"""How far above and below its forecast a reading may fall, at the steps of one knot.

Each side's reach is the mean error, times a weighted mean of signs of doubt, times a factor. A miss raises
the factor and the weights of the signs that foresaw it, and a hit lowers them a little. So misses settle at
the rate asked for, as in adaptive conformal inference (Gibbs and Candes, 2021).
"""

import math

from streamrnn.linalg import Matrix64, Vector64, clear, dot, fill
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import followed

# A forecast's clues: some whose sign tilts the band; the age of its reading; the hour that it is for; the
# band's own errors of late and at that hour, as it knew them then; and from SIZES on, any that widen it.
N_TILTS = 3
AGE, HOUR, RECENT, HOURLY, SIZES = range(N_TILTS, N_TILTS + 5)
N_HOURS, ENOUGH_ERRORS = 24, 30
N_OWN_SIGNS = 3  # 1, the recent error, and that of the hour
SLOW_RATE, QUICK_RATE = 0.003, 0.1
LEAST_WEIGHT, LARGEST_SIGN, FACTOR_RANGE = 0.003, 100.0, 6.0


class Band(Block):
    steps: float = setting()
    n_clues: int = setting()
    n_signs: int = setting()
    miss_rate: float = setting()  # on each side
    normal_factor: float = setting()  # the right one for normal errors
    rate: float = setting()
    hour_rate: float = setting()
    count: int = state()
    mean_error: float = state()
    recent_error: float = state()
    hours: Vector64 = state(N_HOURS, initial=1)  # each one's error over the mean
    usual_clues: Vector64 = state("n_clues")
    weights: Vector64 = state("n_signs", initial=1)
    leanings: Matrix64 = state(2, N_TILTS + 1)  # of each side's logarithm on the tilts, and on 1
    gap_power: float = state(initial=0.5)  # the error grows as this power of the ticks since a reading
    signs: Vector64 = scratch("n_signs")
    tilts: Vector64 = scratch(N_TILTS + 1)
    below: float = scratch()
    above: float = scratch()

    @kernel
    def read(self, clues: Vector64) -> float:
        """Fill `signs` and `tilts`, and give the signs' weighted mean."""
        signs, usual = self.signs, self.usual_clues
        for k in range(N_TILTS):
            self.tilts[k] = ratio(clues[k], 2 * usual[k] + abs(clues[k]), 0.0)
        self.tilts[N_TILTS] = signs[0] = 1.0
        signs[1], signs[2] = clues[RECENT], clues[HOURLY]
        largest = min(1 + self.count / (2 * ENOUGH_ERRORS), LARGEST_SIGN)  # at first, what is usual is unsure
        for k in range(SIZES, self.n_clues):
            signs[N_OWN_SIGNS + k - SIZES] = min(ratio(clues[k], usual[k], 1.0), largest)
        return dot(self.weights, signs) / self.n_signs

    @kernel
    def hour(self, clues: Vector64) -> int:
        return int(clues[HOUR]) if 0 <= clues[HOUR] < N_HOURS else 0

    @kernel
    def growth(self, age: float) -> float:
        return float((1 + age / self.steps) ** self.gap_power) if age > 0 else 1.0

    @kernel
    def reach(self, clues: Vector64) -> None:
        """Set `below` and `above`. They are NaN until enough errors have been seen."""
        clues[RECENT] = ratio(self.recent_error, self.mean_error, 1.0)
        clues[HOURLY] = self.hours[self.hour(clues)]
        unit = self.normal_factor * self.mean_error * self.read(clues) * self.growth(clues[AGE])
        unit = unit if self.count >= ENOUGH_ERRORS else math.nan
        self.below = unit * math.exp(dot(self.leanings[0], self.tilts))
        self.above = unit * math.exp(dot(self.leanings[1], self.tilts))

    @kernel
    def take(self, clues: Vector64, error: float, below: float, above: float) -> None:
        """Take a reading less its forecast, with the clues and the reaches that were issued."""
        # A forecast that rests with its reading on a limit would be covered by any band.
        if error != 0 and not math.isnan(below + above):
            self.adapt(clues, (-error > below) - self.miss_rate, (error > above) - self.miss_rate)
        self.count += 1
        size, hour = abs(error) / self.growth(clues[AGE]), self.hour(clues)
        self.mean_error = followed(self.mean_error, size, SLOW_RATE, self.count)
        self.recent_error = followed(self.recent_error, size, QUICK_RATE, self.count)
        self.hours[hour] += self.hour_rate * (ratio(size, self.mean_error, 1.0) - self.hours[hour])
        for k in range(self.n_clues):
            self.usual_clues[k] = followed(self.usual_clues[k], abs(clues[k]), SLOW_RATE, self.count)

    @kernel
    def adapt(self, clues: Vector64, excess_below: float, excess_above: float) -> None:
        mean_sign, step, total = self.read(clues), self.rate * (excess_below + excess_above), 0.0
        for k in range(self.n_signs):
            foresight = min(ratio(self.signs[k], mean_sign, 1.0) - 1, 3.0)
            self.weights[k] = max(
                self.weights[k] * math.exp(3 * step * foresight), LEAST_WEIGHT * self.n_signs
            )
            total += self.weights[k]
        for k in range(self.n_signs):
            self.weights[k] *= self.n_signs / total
        for side in range(2):
            for k in range(N_TILTS + 1):
                excess, most = excess_above if side else excess_below, 2.0 if k < N_TILTS else FACTOR_RANGE
                moved = (
                    self.leanings[side, k] + self.rate * (2 if k < N_TILTS else 1) * excess * self.tilts[k]
                )
                self.leanings[side, k] = min(max(moved, -most), most)
        if clues[AGE] > 0:
            self.gap_power = min(max(self.gap_power + step / (1 + clues[AGE] / self.steps), 0.1), 1.0)

    @kernel
    def restart(self) -> None:
        self.count = 0
        clear(self.leanings)
        fill(self.hours, 1.0)
