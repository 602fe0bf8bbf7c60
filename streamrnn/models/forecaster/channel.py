"""One channel's path: the network's forecast, corrected and calibrated by what the channel has learned."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, dot, fill
from streamrnn.models.forecaster.autoregression import Autoregression, Covariates
from streamrnn.models.forecaster.effects import DateEffects, KnownEffects
from streamrnn.models.forecaster.error_paths import ErrorPaths
from streamrnn.models.forecaster.limits import Limits
from streamrnn.models.forecaster.outliers import OutlierFilter
from streamrnn.models.forecaster.predictor import (
    BEST_SEASONS,
    FIRST_LEVEL,
    FIRST_STACKED,
    MEAN,
    WEEK_BEFORE,
    Predictor,
)
from streamrnn.models.forecaster.pretrained.shape import LEVEL_SHARES, LEVELS, STACKED
from streamrnn.models.forecaster.series import Series
from streamrnn.models.forecaster.sites import SiteCheck
from streamrnn.models.forecaster.stacking import ISSUED, NETWORK, RECORD_SIZE, UNIT, HorizonBucket
from streamrnn.models.forecaster.steps import IS_HOLIDAY, Steps
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, Blocks, constant, item, kernel, scratch, setting, state

# The features that are stacked. After the network's own candidates come its forecasts of other channels.
LINEAR, KNOWN, SEASONS, HOLIDAY, DATE, BIAS, FIRST_CANDIDATE = range(7)
FIRST_OTHER = FIRST_CANDIDATE + len(STACKED)


@inline
def _within(value: float, floor: float, ceiling: float) -> float:
    return floor if value < floor else ceiling if value > ceiling else value


class Channel(Block):
    rules: Adaptation = setting()
    index: int = setting()
    steps: Steps = setting()
    covariates: Covariates = setting()
    series: Series = setting()
    predictor: Predictor = setting()
    autoregression: Autoregression = setting()
    known: Blocks[KnownEffects] = setting()  # one, if anything is known in advance
    n_known_effects: int = setting()
    dates: DateEffects = setting()
    buckets: Blocks[HorizonBucket] = setting()
    n_buckets: int = setting()
    error_paths: ErrorPaths = setting()
    positions: Vector64 = constant()  # of each level among the network's own
    n_levels: int = setting()
    n_features: int = setting()
    site: SiteCheck = setting()
    network_next: float = state()  # the value that the network alone expects next
    base: float = state()  # the present value, from which changes are forecast
    unread: int = state()  # ticks of a total that no reading has confirmed
    floor: float = state(initial=math.nan)  # of the latest forecasts. NaN for none
    ceiling: float = state(initial=math.nan)
    means: Vector64 = state("steps.count")
    quantiles: Matrix64 = state("steps.count", "n_levels", initial=math.nan)
    changes: Vector64 = scratch("steps.count")
    features: Vector64 = scratch("n_features")
    offsets: Vector64 = scratch("n_levels")
    # For a running total, these add up over the steps.
    sums: Vector64 = scratch("n_features")
    spread: Vector64 = scratch(len(LEVELS))
    record: Vector64 = scratch(RECORD_SIZE)

    @kernel
    def take_reading(self, screen: OutlierFilter, is_frozen: bool) -> None:
        if self.series.take(screen, self.predictor.features.summary, not is_frozen):
            self.predictor.restart()
            self.site.accept()
            self.restart()
        elif self.site.has_changed():
            self.restart()

    @kernel
    def learn(self, screen: OutlierFilter, is_frozen: bool) -> None:
        """Take the series' newest value."""
        series, steps, ticks = self.series, self.steps, self.series.ticks
        learns = not (is_frozen or screen.alarm.is_idle(0) or self.site.is_unlike)
        value = math.nan if series.age else series.value
        for index in range(self.n_buckets if learns else 0):
            bucket = item(self.buckets, index)
            start = ticks - bucket.steps
            if start > 0:
                change = series.change(start, start + int(steps.lengths[bucket.row_at(start)]))
                if not math.isnan(change):
                    bucket.learn(start, change)
        start = ticks - steps.longest
        if learns and start > 0 and series.age < steps.longest:
            for row in range(steps.count):
                self.changes[row] = series.change(start, start + int(steps.lengths[row]))
            self.autoregression.learn(start, self.changes, 1 + series.ages[start % series.n_slots])
        if learns and ticks > 1:
            self.dates.take(steps.time_of(0.0), value - self.network_next)
        self.site.review()
        self.predictor.take(value, not is_frozen)
        self.covariates.show(self.index, self.autoregression.features[self.autoregression.n_own :])
        self.autoregression.take(
            series.value, self.predictor.features.summary.means, ticks, learns and not series.age
        )
        for index in range(self.n_known_effects):
            item(self.known, index).take(value, not is_frozen)

    @kernel
    def set_base(self, latest: float, age: int) -> None:
        """`age` is that of the meter's latest reading. A total goes on by the gains that were expected."""
        series = self.series
        value, self.unread = series.origin + series.value, age
        if series.accumulates:
            self.base = self.base + max(value, 0.0) if age else latest
        else:
            self.base = value if series.age else latest

    @kernel
    def run_network(self) -> None:
        """Comes for every channel before `project` does for any."""
        predictor, shown = self.predictor, self.covariates.moves[self.index]
        fill(shown, 0.0)
        if self.series.ticks:
            predictor.project()
            for row in range(len(shown)):
                shown[row] = predictor.moves[MEAN, row] * predictor.features.per_scale
            for index in range(self.n_known_effects):
                item(self.known, index).predictor.project()

    @kernel
    def project(self, screen: OutlierFilter, latest: float) -> None:
        """Forecast from `base`. It may be called again in a tick, with other known inputs."""
        series, predictor, features, offsets = self.series, self.predictor, self.features, self.offsets
        self.autoregression.predict(series.ticks, self.changes)
        self.network_next = predictor.features.summary.recent[0] + predictor.moves[MEAN, 0]
        base = self.base
        for sums in (self.sums, self.spread, self.record):
            fill(sums, 0.0)
        self.set_limits(screen.limits, latest)
        weight = 0.0 if self.site.is_unlike else 1.0
        for index in range(self.n_buckets):
            bucket = item(self.buckets, index)
            bucket.prepare(weight)
            kept = bucket.row_at(series.ticks)
            for row in range(bucket.first_row, bucket.first_row + bucket.n_rows):
                self.describe(row)
                change = self.record[NETWORK] + weight * dot(bucket.regression.weights[0], features)
                mean = base + change if abs(change) < math.inf else base
                bucket.calibrate(offsets, self.record[UNIT])
                self.issue(row, mean)
                if row == kept:
                    self.record[ISSUED] = self.means[row] - base
                    for k in range(self.n_levels):
                        offsets[k] = self.quantiles[row, k] - base
                    bucket.keep(series.ticks, features, offsets, self.record)
        screen.expected = max(self.means[0] - base, 0.0) if series.accumulates else self.means[0]

    @kernel
    def describe(self, row: int) -> None:
        """For one step, set the network's change, the features to stack, and its quantiles' offsets."""
        series, moves, steps, sums = self.series, self.predictor.moves, self.steps, self.sums
        move, features, spread, record = moves[MEAN, row], self.features, self.spread, self.record
        # In a gap, the network still forecasts from the latest reading.
        value = self.predictor.features.summary.recent[0] + move
        keep, unread = (1.0, self.unread) if series.accumulates else (0.0, 0)
        record[NETWORK] = keep * record[NETWORK] + value + (series.origin if keep else -series.value)
        features[KNOWN] = item(self.known, 0).value_at(row) - value if self.n_known_effects else 0.0
        is_holiday = steps.table[IS_HOLIDAY, row]
        features[SEASONS] = (1 - is_holiday) * (moves[BEST_SEASONS, row] - move)
        features[HOLIDAY] = is_holiday * (moves[WEEK_BEFORE, row] - move)
        features[DATE] = self.dates.effect(steps.time_of(steps.lengths[row])) if self.dates.n_dates else 0.0
        features[LINEAR] = features[BIAS] = unit = 0.0
        for k in range(len(STACKED)):
            features[FIRST_CANDIDATE + k] = moves[FIRST_STACKED + k, row] - move
        for k in range(self.n_features - FIRST_OTHER):
            other = self.covariates.moves[(self.index + 1 + k) % self.covariates.n_channels, row]
            features[FIRST_OTHER + k] = other * self.predictor.features.summary.scale
        for k in range(len(LEVELS)):
            ticks = 1 + unread if row == 0 else 1
            spread[k] = keep * spread[k] + ticks * (moves[FIRST_LEVEL + k, row] - move)
            unit += LEVEL_SHARES[k] * abs(spread[k])
        # Seasons that have fitted far worse than the network does are none, as on a random walk.
        features[SEASONS] *= min(ratio(unit, self.predictor.seasonal_error, 0.0), 1.0) ** 2
        if keep:
            for k in range(self.n_features):
                features[k] = sums[k] = sums[k] + features[k]
        # The errors of a total's gains partly cancel. Calibration finds by how much.
        cancelling = (steps.lengths[row] + unread) ** -self.rules.cancellation if keep else 1.0
        record[UNIT] = cancelling * unit
        features[LINEAR], features[BIAS] = self.changes[row] - record[NETWORK], cancelling * unit
        for k in range(self.n_levels):
            below = min(max(int(self.positions[k]), 0), len(LEVELS) - 2)
            share = self.positions[k] - below
            self.offsets[k] = cancelling * (spread[below] + share * (spread[below + 1] - spread[below]))

    @kernel
    def set_limits(self, limits: Limits, latest: float) -> None:
        floor, ceiling = (latest, math.inf) if self.series.accumulates else (limits.floor(), limits.ceiling())
        self.floor = floor if floor > -math.inf and not limits.wrap else math.nan
        self.ceiling = ceiling if ceiling < math.inf and not limits.wrap else math.nan

    @kernel
    def issue(self, row: int, mean: float) -> None:
        """Keep a step's forecast within its limits. A total never falls."""
        floor, ceiling, climbs = self.floor, self.ceiling, self.series.accumulates and row > 0
        self.means[row] = _within(mean, self.means[row - 1] if climbs else floor, ceiling)
        for k in range(self.n_levels):
            least = self.quantiles[row - 1, k] if climbs else floor
            self.quantiles[row, k] = _within(mean + self.offsets[k], least, ceiling)

    @kernel
    def restore_scratch(self) -> None:
        """Set again what `learn` left in scratch for `project`."""
        self.predictor.features.describe_tick()
        for index in range(self.n_known_effects):
            item(self.known, index).predictor.features.describe_tick()

    @kernel
    def forget(self) -> None:
        """A break in the stream: no forecast that is waiting will be learned from."""
        self.series.forget()
        self.error_paths.is_following = False

    @kernel
    def reset(self, learns: bool) -> None:
        self.site.begin(learns)
        self.predictor.reset(learns)
        for index in range(self.n_known_effects):
            item(self.known, index).predictor.reset(learns)

    @kernel
    def restart(self) -> None:
        """Forget all that was learned on top of the network."""
        self.autoregression.restart()
        self.dates.restart()
        self.error_paths.restart()
        for index in range(self.n_known_effects):
            item(self.known, index).restart()
        for index in range(self.n_buckets):
            item(self.buckets, index).restart()
