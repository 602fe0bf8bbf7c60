"""A linear forecast of every step from the recent past of the channel, the inputs and other channels."""

import math

import numpy as np

from streamrnn.linalg import Matrix64, Vector64, clear, copy, fill
from streamrnn.linalg.views import Matrix32
from streamrnn.models.forecaster.steps import Steps
from streamrnn.models.forecaster.tuning import Adaptation
from streamrnn.rnn.optimizers.linear import Regression, ratio
from streamrnn.runtime.block import Block, constant, kernel, scratch, setting, state
from streamrnn.runtime.layout import shared_vector
from streamrnn.stream.moments import clipped, followed
from streamrnn.stream.scaler import Scaler, standardize, take_in


class Covariates(Block):
    """The channels and then the inputs, each as a standardised value and its latest changes."""

    scaler: Scaler = setting()
    n_channels: int = setting()
    n_lags: int = setting()
    # What each channel sees: the first inputs, and the channels after its own.
    n_seen_inputs: int = setting()
    n_seen_channels: int = setting()
    n_steps: int = setting()
    lagged: Matrix64 = state("scaler.n_channels", "n_lags")
    values: Vector64 = scratch("scaler.n_channels")
    accepted: Vector64 = scratch("scaler.n_channels")
    moves: Matrix32 = scratch("n_channels", "n_steps")  # that the network expects of each, in its own scale

    @kernel
    def take(self, is_frozen: bool) -> None:
        """Take in `values`. One that is missing or wild holds."""
        if self.n_seen_inputs + self.n_seen_channels:
            take_in(self.scaler, self.values, self.accepted, is_frozen)
            for j in range(len(self.values)):
                own, reading = self.lagged[j], self.accepted[j]
                value = own[0] if math.isnan(reading) else standardize(self.scaler, j, reading)
                for lag in range(self.n_lags - 1, 1, -1):
                    own[lag] = own[lag - 1]
                own[0], own[1] = value, value - own[0]

    @kernel
    def show(self, channel: int, features: Vector64) -> None:
        for k in range(self.n_seen_inputs + self.n_seen_channels):
            onward = k - self.n_seen_inputs
            other = self.n_channels + k if onward < 0 else (channel + 1 + onward) % self.n_channels
            copy(features[k * self.n_lags : (k + 1) * self.n_lags], self.lagged[other])

    @kernel
    def forget(self) -> None:
        clear(self.lagged)


class Autoregression(Block):
    """A tick's features wait until the longest step has passed, and then teach all steps at once.

    Its own are the changes between lags, those between running means, and 1. Differences keep them far from
    collinear.
    """

    rules: Adaptation = setting()
    lags: Vector64 = constant()
    n_recent: int = setting()
    n_own: int = setting()
    regression: Regression = setting()
    size: int = setting()
    n_slots: int = setting()
    count: int = state()
    recent: Vector64 = state("n_recent")  # newest first
    squares: Vector64 = state("size")  # the features' mean squares, by which they are scaled
    waiting: Matrix32 = state("n_slots", "size")
    units: Vector64 = state("n_slots")  # of the changes
    features: Vector64 = scratch("size")  # those after its own are filled in from outside

    def __init__(self, rules: Adaptation, n_covariate_features: int, steps: Steps) -> None:
        n_own = len(rules.lags) + rules.n_means
        size = n_own + n_covariate_features
        super().__init__(
            rules=rules,
            lags=shared_vector(np.array(rules.lags, float)),
            n_recent=rules.lags[-1] + 1,
            n_own=n_own,
            regression=Regression([(rules.linear_variance, rules.linear_drift)] * size, steps.count),
            size=size,
            n_slots=steps.longest,
        )

    @kernel
    def take(self, value: float, means: Vector64, ticks: int, adapts: bool) -> None:
        """`ticks` counts from the last break, and is 1 at first."""
        recent, features, lags, slot = self.recent, self.features, self.lags, ticks % self.n_slots
        if ticks == 1:
            fill(recent, value)
        for lag in range(self.n_recent - 1, 0, -1):
            recent[lag] = recent[lag - 1]
        recent[0] = later = value
        for k in range(1, len(lags)):
            earlier = recent[int(lags[k])]
            features[k - 1], later = later - earlier, earlier
        for k in range(self.rules.n_means):
            features[len(lags) - 1 + k] = (means[k] if k else value) - means[k + 1]
        features[self.n_own - 1] = 1.0
        rate, largest = self.rules.linear_size_rate, self.rules.largest_feature
        self.count += adapts
        for k in range(self.size):
            if adapts:
                self.squares[k] = followed(self.squares[k], features[k] ** 2, rate, self.count)
            scaled = ratio(features[k], math.sqrt(self.squares[k]), 0.0)
            self.waiting[slot, k] = clipped(scaled, largest)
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
