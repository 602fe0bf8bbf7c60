"""The settings of the default forecaster, and the blocks that they make."""

import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamrnn.models.forecaster import channel
from streamrnn.models.forecaster.arguments import MOST_HORIZONS
from streamrnn.models.forecaster.autoregression import Autoregression, Covariates
from streamrnn.models.forecaster.design import ForecasterDesign
from streamrnn.models.forecaster.distribution import normal_scores, positions_among
from streamrnn.models.forecaster.effects import DateEffects, KnownEffects
from streamrnn.models.forecaster.error_paths import ErrorPaths
from streamrnn.models.forecaster.paths import PathsBlock
from streamrnn.models.forecaster.predictor import Predictor
from streamrnn.models.forecaster.pretrained.features import Features, clock_period
from streamrnn.models.forecaster.pretrained.network import PretrainedNetwork
from streamrnn.models.forecaster.pretrained.shape import LEVELS
from streamrnn.models.forecaster.pretrained.weights import LATEST, weights_named
from streamrnn.models.forecaster.regressors import Regressors
from streamrnn.models.forecaster.series import Series
from streamrnn.models.forecaster.sites import SiteCheck
from streamrnn.models.forecaster.stacking import HorizonBucket
from streamrnn.models.forecaster.steps import Steps
from streamrnn.models.forecaster.tuning import Adaptation, Regressing
from streamrnn.rnn.optimizers.linear import Regression
from streamrnn.runtime.layout import Layout, shared_vector
from streamrnn.stream.calendar import Holidays
from streamrnn.stream.clock import DAY
from streamrnn.stream.dates import N_DATES
from streamrnn.stream.meters import Metering
from streamrnn.stream.scaler import Scaler

MANY_KNOWN = 10_000  # too many even to list


class _Shared(NamedTuple):
    """The blocks that a model's channels have in common."""

    steps: Steps
    network: PretrainedNetwork
    covariates: Covariates
    regressors: Regressors


@dataclass(frozen=True)
class PretrainedDesign(ForecasterDesign):
    metering: Metering
    holidays: Holidays
    weights: str = LATEST
    adaptation: Adaptation = Adaptation()
    regressing: Regressing = Regressing()

    def __post_init__(self) -> None:
        super().__post_init__()
        weights_named(self.weights)
        if len(self.metering.cumulative) != self.n_channels:
            raise ValueError("cumulative and hold must have an entry for each channel")
        for j in np.flatnonzero(self.metering.cumulative):
            if (self.wrap and self.wrap[j]) or (self.bounds and self.bounds[j] != (None, None)):
                raise ValueError(
                    "a cumulative channel takes no wrap or bounds: its total never falls, and a counter that "
                    "wraps round or restarts is followed without being told"
                )
            if max(self.horizons) > MOST_HORIZONS:
                raise ValueError(
                    f"a running total is forecast up to {MOST_HORIZONS} ticks ahead, and no further"
                )

    def cheaper_choice(self) -> str:
        return "fewer channels or inputs, or fewer or shorter horizons"

    def least_bytes(self) -> int:
        if self.n_known > MANY_KNOWN:
            return 8 * self.n_channels * (self.regressing.n_means * self.n_known) ** 2
        shared = self._build_shared()
        own = Layout(self._build_channel(0, shared)).nbytes - sum(Layout(it).nbytes for it in shared)
        return super().least_bytes() + self.n_channels * own

    @cached_property
    def steps(self) -> list[int]:
        """The horizons, and one tick. A total is the sum of the gains at every step up to its horizon."""
        if any(self.metering.cumulative):
            return list(range(1, max(self.horizons) + 1))
        return sorted({1, *self.horizons})

    @cached_property
    def rows(self) -> list[int]:
        return [bisect.bisect_left(self.steps, horizon) for horizon in self.shown]

    @cached_property
    def levels(self) -> list[float]:
        """Those of the quantiles that are calibrated: the network's own, and the band's ends."""
        return sorted({*LEVELS, *self._band_levels})

    @property
    def _band_levels(self) -> tuple[float, float]:
        tail = max(round((1 - self.coverage) / 2, 12), 1e-12)
        return tail, round(1 - tail, 12)

    @property
    def _has_known_effects(self) -> bool:
        """A day of short ticks is more than the network's history holds, so a regression has its shape."""
        return bool(self.n_known or (0 < self.interval < DAY and not clock_period(self.interval)))

    @cached_property
    def _buckets(self) -> list[list[int]]:
        """The steps of each."""
        are_few, buckets = len(self.steps) <= self.adaptation.all_buckets_up_to, [[1]]
        for step in self.steps[1:]:
            if are_few or step > self.adaptation.bucket_width * buckets[-1][0]:
                buckets.append([])
            buckets[-1].append(step)
        return buckets

    @property
    def _n_seen_channels(self) -> int:
        return min(self.n_channels - 1, self.adaptation.most_seen_channels)

    def _build_covariates(self) -> Covariates:
        rules, n_channels = self.adaptation, self._n_seen_channels
        n_inputs = min(self.n_inputs, rules.most_seen_inputs)
        n_lags = min(rules.covariate_features // max(n_inputs + n_channels, 1), rules.most_covariate_lags)
        return Covariates(
            scaler=Scaler(self.n_channels + self.n_inputs, rules=self.scaling),
            n_channels=self.n_channels,
            n_lags=max(n_lags, 2),
            n_seen_inputs=n_inputs,
            n_seen_channels=n_channels,
            n_steps=len(self.steps),
        )

    def _build_shared(self) -> _Shared:
        interval = self.interval if self._has_known_effects else 0.0
        n_rows = len(self.steps) * self._has_known_effects + 1
        return _Shared(
            Steps(self.adaptation, self.steps, self.interval, self.holidays.build()),
            PretrainedNetwork(self.weights),
            self._build_covariates(),
            Regressors(self.regressing, Scaler(self.n_known, rules=self.scaling), interval, n_rows),
        )

    def _build_bucket(self, steps: list[int]) -> HorizonBucket:
        rules = self.adaptation
        variances = [rules.base_variance] * channel.BIAS
        variances += [rules.candidate_variance] * (channel.FIRST_OTHER - channel.BIAS)
        variances += [rules.base_variance] * self._n_seen_channels
        variances[channel.FIRST_CANDIDATE] = rules.base_variance  # no change, as on a random walk
        priors = [(variance, rules.drift * variance) for variance in variances]
        priors[channel.SEASONS] = rules.base_variance, rules.season_drift
        first_row = bisect.bisect_left(self.steps, steps[0])
        return HorizonBucket(rules, first_row, steps, Regression(priors), self.levels)

    def _build_channel(self, j: int, shared: _Shared) -> channel.Channel:
        rules, (steps, network, covariates, regressors) = self.adaptation, shared
        n_covariates = covariates.n_seen_inputs + covariates.n_seen_channels
        predictor, of_residuals = (
            Predictor(rules=rules, network=network, features=Features(self.interval), steps=steps)
            for _ in range(2)
        )
        effects = KnownEffects(
            rules=rules,
            regressors=regressors,
            regression=Regression(regressors.priors(rules.level_drift, rules.known_drift)),
            first=regressors.first_known if self.n_known else 1,
            predictor=of_residuals,
        )
        scores = normal_scores(self.levels)
        return channel.Channel(
            rules=rules,
            index=j,
            site=SiteCheck(rules=rules, features=predictor.features),
            covariates=covariates,
            n_features=channel.FIRST_OTHER + self._n_seen_channels,
            steps=steps,
            series=Series(rules=rules, n_slots=steps.longest + 1, accumulates=self.metering.cumulative[j]),
            predictor=predictor,
            autoregression=Autoregression(rules, n_covariates * covariates.n_lags, steps),
            known=(effects,) * self._has_known_effects,
            n_known_effects=int(self._has_known_effects),
            dates=DateEffects(rules=rules, n_dates=N_DATES * (self.interval == DAY)),
            buckets=tuple(map(self._build_bucket, self._buckets)),
            n_buckets=len(self._buckets),
            error_paths=ErrorPaths(
                steps=steps,
                scores=shared_vector(scores),
                n_levels=len(scores),
                capacity=rules.n_error_paths,
                last_slot=rules.n_error_paths - 1,
            ),
            positions=shared_vector(positions_among(normal_scores(LEVELS), scores)),
            n_levels=len(scores),
        )

    def build(self) -> PathsBlock:
        shared = self._build_shared()
        lower, upper = map(self.levels.index, self._band_levels)
        return PathsBlock(
            **self._shared_settings(),
            channels=tuple(self._build_channel(j, shared) for j in range(self.n_channels)),
            meters=tuple(map(self.metering.build, range(self.n_channels))),
            steps=shared.steps,
            rows=shared_vector(np.array(self.rows, float)),
            lower=lower,
            upper=upper,
            covariates=shared.covariates,
            regressors=shared.regressors,
        )
