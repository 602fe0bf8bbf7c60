"""What is known of a tick in advance, as features for a regression: the calendar, and the known inputs.

A known input acts piecewise linearly, as demand rises with both heat and cold; through running means and
lags, as a building warms slowly; and differently at different times of day.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.models.forecaster.tuning import Regressing
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.clock import DAY
from streamrnn.stream.dates import FRIDAY, JULIAN_YEAR, MONDAY, SATURDAY, day_of_week, is_weekend, share_of
from streamrnn.stream.moments import clipped, followed
from streamrnn.stream.scaler import Scaler, take_in

OWN_DAYS = MONDAY, FRIDAY, SATURDAY  # whose shapes differ most from those of their kind


class Regressors(Block):
    """Features are 1; the day of the week; sines and cosines over the cycle; some of those on weekends, and
    on each of OWN_DAYS; each known input's means and lags; and some sines and cosines times the inputs."""

    rules: Regressing = setting()
    cycle: float = setting()  # a day or a year
    n_weekdays: int = setting()
    n_waves: int = setting()
    n_weekend_waves: int = setting()
    n_weekday_waves: int = setting()
    n_crossed_waves: int = setting()
    n_known: int = setting()
    n_bases: int = setting()
    n_lagged: int = setting()
    size: int = setting()
    n_rows: int = setting()
    scaler: Scaler = setting()  # only to tell wild values
    counts: Vector64 = state("n_known")
    centres: Vector64 = state("n_known")
    variances: Vector64 = state("n_known")
    ticks: int = state()
    lagged: Vector64 = state("n_lagged")  # each input's means and then its lags, up to the present tick
    lagged_ahead: Vector64 = scratch("n_lagged")
    accepted: Vector64 = scratch("n_known")
    # A row for the present tick, and one for each step.
    table: Matrix64 = scratch("n_rows", "size")
    known: Matrix64 = scratch("n_rows", "n_known")  # standardised

    def __init__(self, rules: Regressing, scaler: Scaler, interval: float, n_rows: int) -> None:
        n_known, is_daily = scaler.n_channels, 0 < interval < DAY
        cycle, most = (DAY, rules.daily_harmonics) if is_daily else (JULIAN_YEAR, rules.yearly_harmonics)
        n_waves = 2 * min(most, max(int(cycle / interval - 1) // 2, 0)) if interval else 0
        n_weekend, n_weekday, n_crossed = (
            min(2 * count, n_waves) * is_daily
            for count in (rules.weekend_harmonics, rules.weekday_harmonics, rules.crossed_harmonics)
        )
        n_weekdays, n_crossed = 7 * (0 < interval <= DAY), n_crossed * (n_known <= rules.most_crossed_inputs)
        n_bases = rules.n_bases if n_known <= rules.most_nonlinear_inputs else 1
        n_lagged = n_known * (n_bases * rules.n_means + rules.n_lags)
        variances = [rules.level_variance] + [1.0] * (n_weekdays + n_waves + n_weekend)
        variances += [rules.crossed_variance] * (len(OWN_DAYS) * n_weekday)
        self.first_known = len(variances)  # the features from this one on are the known inputs'
        variances += [1.0] * n_lagged + [rules.crossed_variance] * (
            n_known * rules.n_crossed_bases * n_crossed
        )
        self._variances, self._pace = (
            variances,
            1.0 if n_known else min(interval / rules.drift_period, 1.0) ** 2,
        )
        super().__init__(
            rules=rules,
            cycle=cycle,
            n_weekdays=n_weekdays,
            n_waves=n_waves,
            n_weekend_waves=n_weekend,
            n_weekday_waves=n_weekday,
            n_crossed_waves=n_crossed,
            n_known=n_known,
            n_bases=n_bases,
            n_lagged=n_lagged,
            size=len(variances),
            n_rows=n_rows,
            scaler=scaler,
        )

    def priors(self, level_drift: float, drift: float) -> list[tuple[float, float]]:
        """Each weight's first variance, and its drift in a tick. `drift` is a share of that variance."""
        drifts = [level_drift, *(drift * variance for variance in self._variances[1:])]
        return [(variance, self._pace * each) for variance, each in zip(self._variances, drifts, strict=True)]

    @kernel
    def take(self, known: Vector64, learns: bool) -> None:
        rules = self.rules
        take_in(self.scaler, known, self.accepted, not learns)
        for j in range(self.n_known if learns else 0):
            value, spread = self.accepted[j], self.scaler.spreads[j]
            if not math.isnan(value):
                is_outdated = spread > 0 and self.variances[j] > rules.outdated_variance * spread**2
                self.counts[j] = count = 1.0 if is_outdated else self.counts[j] + 1
                self.centres[j] = followed(self.centres[j], value, rules.moment_rate, count)
                square = (value - self.centres[j]) ** 2
                self.variances[j] = followed(self.variances[j], square, rules.moment_rate, count)
        self.ticks += 1
        self.extend(self.lagged, self.accepted, self.ticks)

    @kernel
    def extend(self, lagged: Vector64, known: Vector64, ticks: int) -> None:
        """Add a tick to the means and lags. A missing input holds its value."""
        rules, n_means = self.rules, self.n_bases * self.rules.n_means
        for j in range(self.n_known):
            own = lagged[j * (n_means + rules.n_lags) :]
            value = own[0] if ticks > 1 else 0.0
            for lag in range(rules.n_lags - 1, -1, -1):
                own[n_means + lag] = own[n_means + lag - 1] if lag and ticks > 1 else value
            if not math.isnan(known[j]):
                value = ratio(known[j] - self.centres[j], math.sqrt(self.variances[j]), 0.0)
                value = clipped(value, rules.largest_known)
            for index in range(self.n_bases):
                rate, mapped = 1.0, basis(value, index)
                for at in range(index * rules.n_means, (index + 1) * rules.n_means):
                    own[at], rate = followed(own[at], mapped, rate, ticks), rate * rules.mean_slowing

    @kernel
    def fill_row(self, row: int, time: float) -> None:
        """For the tick that `lagged_ahead` has reached."""
        rules, features, weekday = self.rules, self.table[row], day_of_week(time)
        fill(features, 0.0)
        features[0] = 1.0
        if self.n_weekdays:
            features[1 + weekday] = 1.0
        waves = features[1 + self.n_weekdays :]
        if self.n_waves:
            angle = math.tau * share_of(self.cycle, time)
            waves[0], waves[1] = cos, sin = math.cos(angle), math.sin(angle)
            for k in range(2, self.n_waves, 2):
                waves[k] = waves[k - 2] * cos - waves[k - 1] * sin
                waves[k + 1] = waves[k - 1] * cos + waves[k - 2] * sin
        at = self.n_waves
        if is_weekend(time):
            copy(waves[at : at + self.n_weekend_waves], waves)
        at += self.n_weekend_waves
        for day in OWN_DAYS:
            if weekday == day:
                copy(waves[at : at + self.n_weekday_waves], waves)
            at += self.n_weekday_waves
        copy(waves[at : at + self.n_lagged], self.lagged_ahead)
        at += self.n_lagged
        for j in range(self.n_known):
            self.known[row, j] = value = self.lagged_ahead[j * (self.n_bases * rules.n_means + rules.n_lags)]
            for index in range(rules.n_crossed_bases):
                mapped = basis(value, index)
                for k in range(self.n_crossed_waves):
                    waves[at + k] = mapped * waves[k]
                at += self.n_crossed_waves


@inline
def basis(value: float, index: int) -> float:
    """Those of a linear spline with knots at 0, 1 and -1."""
    if index < 2:
        return abs(value) if index else value
    return max((value if index == 2 else -value) - 1, 0.0)
