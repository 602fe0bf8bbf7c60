"""A linear forecast of every step from the recent past of the channel, the inputs and other channels."""

import math

from streamrnn.linalg import Matrix64, Vector64, clear, copy, fill
from streamrnn.linalg.views import Matrix32
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import followed
from streamrnn.stream.scaler import Scaler, standardize, take_in

# Its own features are the changes between these lags, those between running means, and 1. Differences keep
# them far from collinear.
LAGS = 0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 26, 31
N_RECENT, N_MEANS = LAGS[-1] + 1, 4
N_OWN_FEATURES = len(LAGS) + N_MEANS


class Covariates(Block):
    """The channels and then the inputs, each as a standardised value and its latest changes."""

    scaler: Scaler = setting()
    n_channels: int = setting()
    n_lags: int = setting()
    # What each channel sees: the first inputs, and the channels after its own.
    n_seen_inputs: int = setting()
    n_seen_channels: int = setting()
    n_steps: int = setting()
    trails: Matrix64 = state("scaler.n_channels", "n_lags")
    values: Vector64 = scratch("scaler.n_channels")
    accepted: Vector64 = scratch("scaler.n_channels")
    moves: Matrix32 = scratch("n_channels", "n_steps")  # that the network expects of each, in its own scale

    @kernel
    def take(self, is_frozen: bool) -> None:
        """Take in `values`. One that is missing or wild holds."""
        if self.n_seen_inputs + self.n_seen_channels:
            take_in(self.scaler, self.values, self.accepted, is_frozen)
            for j in range(len(self.values)):
                trail, reading = self.trails[j], self.accepted[j]
                value = trail[0] if math.isnan(reading) else standardize(self.scaler, j, reading)
                for lag in range(self.n_lags - 1, 1, -1):
                    trail[lag] = trail[lag - 1]
                trail[0], trail[1] = value, value - trail[0]

    @kernel
    def show(self, channel: int, features: Vector64) -> None:
        for k in range(self.n_seen_inputs + self.n_seen_channels):
            onward = k - self.n_seen_inputs
            other = self.n_channels + k if onward < 0 else (channel + 1 + onward) % self.n_channels
            copy(features[k * self.n_lags : (k + 1) * self.n_lags], self.trails[other])

    @kernel
    def forget(self) -> None:
        clear(self.trails)


class Autoregression(Block):
    """A tick's features wait until the longest step has passed, and then teach all steps at once."""

    regression: Regression = setting()
    size: int = setting()
    n_slots: int = setting()
    rate: float = setting()  # of the sizes of features and of errors
    largest: float = setting()  # feature, in its usual sizes
    count: int = state()
    recent: Vector64 = state(N_RECENT)  # newest first
    squares: Vector64 = state("size")  # the features' mean squares, by which they are scaled
    waiting: Matrix32 = state("n_slots", "size")
    units: Vector64 = state("n_slots")  # of the changes
    features: Vector64 = scratch("size")  # those after its own are filled in from outside

    @kernel
    def take(self, value: float, means: Vector64, ticks: int, adapts: bool) -> None:
        """`ticks` counts from the last break, and is 1 at first."""
        recent, features, slot = self.recent, self.features, ticks % self.n_slots
        if ticks == 1:
            fill(recent, value)
        for lag in range(N_RECENT - 1, -1, -1):
            recent[lag] = recent[lag - 1] if lag else value
        for k in range(len(LAGS) - 1):
            features[k] = recent[LAGS[k]] - recent[LAGS[k + 1]]
        for k in range(N_MEANS):
            features[len(LAGS) - 1 + k] = (means[k] if k else value) - means[k + 1]
        features[N_OWN_FEATURES - 1] = 1.0
        self.count += adapts
        for k in range(self.size):
            if adapts:
                self.squares[k] = followed(self.squares[k], features[k] ** 2, self.rate, self.count)
            scaled = ratio(features[k], math.sqrt(self.squares[k]), 0.0)
            self.waiting[slot, k] = min(max(scaled, -self.largest), self.largest)
        self.units[slot] = math.sqrt(self.squares[0])

    @kernel
    def select(self, ticks: int) -> float:
        """Put that tick's features in `features`, and give the unit of its changes."""
        slot = ticks % self.n_slots
        for k in range(self.size):
            self.features[k] = self.waiting[slot, k]
        return float(self.units[slot])

    @kernel
    def predict(self, ticks: int, changes: Vector64) -> None:
        unit = self.select(ticks)
        for row in range(len(changes)):
            changes[row] = unit * self.regression.predict(row, self.features)

    @kernel
    def learn(self, ticks: int, changes: Vector64, noise: float) -> None:
        """Take the change that followed that tick at each step, or NaN."""
        unit, regression = self.select(ticks), self.regression
        if unit > 1e-100:
            factor = regression.observe(self.features, noise, 1.0)
            for row in range(len(changes)):
                regression.correct(
                    row, factor * (changes[row] / unit - regression.predict(row, self.features))
                )

    @kernel
    def restart(self) -> None:
        self.count = 0
        self.regression.restart()
