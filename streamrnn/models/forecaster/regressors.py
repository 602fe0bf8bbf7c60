"""What is known of a tick in advance, as features for a regression: the calendar, and the known inputs.

A known input acts through a bent line, as demand rises with both heat and cold; through running means and
lags, as a building warms slowly; and differently at different times of day.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.clock import DAY
from streamrnn.stream.dates import FRIDAY, MONDAY, SATURDAY, day_of_week, is_weekend
from streamrnn.stream.moments import followed
from streamrnn.stream.scaler import Scaler, Scaling, take_in

N_BENDS, N_MEANS, N_LAGS = 4, 4, 3  # each mean is four times as slow as the one before
N_CROSSED_BENDS = 3
LARGEST_KNOWN = 6.0  # in deviations
MOMENT_RATE = 1e-4


class Regressors(Block):
    """Features are 1; the day of the week; waves over the cycle; some of those on weekends, and on Mondays,
    Fridays and Saturdays; each known input's trail; and some waves times the known inputs."""

    cycle: float = setting()  # a day or a year
    n_weekdays: int = setting()
    n_waves: int = setting()
    n_weekend_waves: int = setting()
    n_weekday_waves: int = setting()
    n_crossed_waves: int = setting()
    n_known: int = setting()
    n_bends: int = setting()
    n_trails: int = setting()
    size: int = setting()
    n_rows: int = setting()
    scaler: Scaler = setting()  # only to tell wild values
    counts: Vector64 = state("n_known")
    centres: Vector64 = state("n_known")
    variances: Vector64 = state("n_known")
    ticks: int = state()
    trails: Vector64 = state("n_trails")  # up to the present tick
    coming: Vector64 = scratch("n_trails")
    accepted: Vector64 = scratch("n_known")
    # A row for the present tick, and one for each step.
    table: Matrix64 = scratch("n_rows", "size")
    known: Matrix64 = scratch("n_rows", "n_known")  # standardised

    def first_known(self) -> int:
        """The features from this one on are the known inputs'."""
        return 1 + self.n_weekdays + self.n_waves + self.n_weekend_waves + 3 * self.n_weekday_waves

    @kernel
    def take(self, known: Vector64, learns: bool) -> None:
        take_in(self.scaler, known, self.accepted, not learns)
        for j in range(self.n_known if learns else 0):
            value, spread = self.accepted[j], self.scaler.spreads[j]
            if not math.isnan(value):
                came_from_junk = spread > 0 and self.variances[j] > 1e4 * spread**2
                count = 1.0 if came_from_junk else self.counts[j] + 1
                self.counts[j] = count
                self.centres[j] = followed(self.centres[j], value, MOMENT_RATE, count)
                square = (value - self.centres[j]) ** 2
                self.variances[j] = followed(self.variances[j], square, MOMENT_RATE, count)
        self.ticks += 1
        self.extend(self.trails, self.accepted, self.ticks)

    @kernel
    def extend(self, trails: Vector64, known: Vector64, ticks: int) -> None:
        """Add a tick to the trails. A missing input holds its value."""
        n_means = self.n_bends * N_MEANS
        for j in range(self.n_known):
            trail = trails[j * (n_means + N_LAGS) :]
            value = trail[0] if ticks > 1 else 0.0
            for lag in range(N_LAGS - 1, -1, -1):
                trail[n_means + lag] = trail[n_means + lag - 1] if lag and ticks > 1 else value
            if not math.isnan(known[j]):
                value = ratio(known[j] - self.centres[j], math.sqrt(self.variances[j]), 0.0)
                value = min(max(value, -LARGEST_KNOWN), LARGEST_KNOWN)
            for bend in range(self.n_bends):
                rate = 1.0
                for at in range(bend * N_MEANS, (bend + 1) * N_MEANS):
                    trail[at], rate = followed(trail[at], bent(value, bend), rate, ticks), rate / 4

    @kernel
    def fill_row(self, row: int, time: float) -> None:
        """For the tick that `coming` has reached."""
        features, weekday = self.table[row], day_of_week(time)
        fill(features, 0.0)
        features[0] = 1.0
        if self.n_weekdays:
            features[1 + weekday] = 1.0
        waves = features[1 + self.n_weekdays :]
        if self.n_waves:
            angle = math.tau * (time % self.cycle / self.cycle)
            waves[0], waves[1] = cos, sin = math.cos(angle), math.sin(angle)
            for k in range(2, self.n_waves, 2):
                waves[k] = waves[k - 2] * cos - waves[k - 1] * sin
                waves[k + 1] = waves[k - 1] * cos + waves[k - 2] * sin
        at = self.n_waves
        if is_weekend(time):
            copy(waves[at : at + self.n_weekend_waves], waves)
        at += self.n_weekend_waves
        for day in (MONDAY, FRIDAY, SATURDAY):
            if weekday == day:
                copy(waves[at : at + self.n_weekday_waves], waves)
            at += self.n_weekday_waves
        copy(waves[at : at + self.n_trails], self.coming)
        at += self.n_trails
        for j in range(self.n_known):
            self.known[row, j] = value = self.coming[j * (self.n_bends * N_MEANS + N_LAGS)]
            for bend in range(N_CROSSED_BENDS):
                for k in range(self.n_crossed_waves):
                    waves[at + k] = bent(value, bend) * waves[k]
                at += self.n_crossed_waves


@inline
def bent(value: float, bend: int) -> float:
    if bend < 2:
        return abs(value) if bend else value
    return max((value if bend == 2 else -value) - 1, 0.0)


def regressors_and_variances(
    interval: float, n_known: int, n_rows: int, scaling: Scaling
) -> tuple[Regressors, list[float]]:
    """The block, and the first variance of each feature's weight, in units of the noise."""
    is_daily = 0 < interval < DAY
    n_weekdays = 7 if 0 < interval <= DAY else 0
    cycle = DAY if is_daily else 365.25 * DAY
    n_waves = 2 * min(10 if is_daily else 4, max(int(cycle / interval - 1) // 2, 0)) if interval else 0
    n_weekend, n_weekday = (min(most, n_waves) * is_daily for most in (12, 4))
    # The cost is the square of the features, so many inputs get fewer each.
    n_crossed = min(8, n_waves) if is_daily and n_known <= 4 else 0
    n_bends = N_BENDS if n_known <= 8 else 1
    n_trails = n_known * (n_bends * N_MEANS + N_LAGS)
    variances = [100.0] + [1.0] * (n_weekdays + n_waves + n_weekend) + [0.3] * (3 * n_weekday)
    variances += [1.0] * n_trails + [0.3] * (n_known * N_CROSSED_BENDS * n_crossed)
    block = Regressors(
        cycle=cycle,
        n_weekdays=n_weekdays,
        n_waves=n_waves,
        n_weekend_waves=n_weekend,
        n_weekday_waves=n_weekday,
        n_crossed_waves=n_crossed,
        n_known=n_known,
        n_bends=n_bends,
        n_trails=n_trails,
        size=len(variances),
        n_rows=n_rows,
        scaler=Scaler(n_known, rules=scaling),
    )
    return block, variances
