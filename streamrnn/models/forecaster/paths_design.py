"""The settings of the default forecaster, and the blocks that they make."""

import bisect
import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from streamrnn.models.forecaster import channel
from streamrnn.models.forecaster.arguments import MOST_HORIZONS
from streamrnn.models.forecaster.autoregression import N_OWN_FEATURES, Autoregression, Covariates
from streamrnn.models.forecaster.design import ForecasterDesign, Screening
from streamrnn.models.forecaster.distribution import normal_scores, positions_among
from streamrnn.models.forecaster.effects import DateEffects, KnownEffects
from streamrnn.models.forecaster.error_paths import ErrorPaths
from streamrnn.models.forecaster.paths import PathsBlock
from streamrnn.models.forecaster.predictor import Predictor
from streamrnn.models.forecaster.pretrained.features import Features, clock_period
from streamrnn.models.forecaster.pretrained.network import PretrainedNetwork
from streamrnn.models.forecaster.pretrained.shape import LEVELS
from streamrnn.models.forecaster.pretrained.weights import LATEST, weights_named
from streamrnn.models.forecaster.regressors import N_MEANS, Regressors, regressors_and_variances
from streamrnn.models.forecaster.series import Series
from streamrnn.models.forecaster.sites import SiteCheck
from streamrnn.models.forecaster.stacking import HorizonBucket
from streamrnn.models.forecaster.steps import Steps
from streamrnn.rnn.optimizers.linear import Regression
from streamrnn.runtime.layout import Layout, shared_vector
from streamrnn.runtime.settings import Settings, whole_number
from streamrnn.stream.calendar import Holidays
from streamrnn.stream.clock import DAY
from streamrnn.stream.dates import N_DATES
from streamrnn.stream.meters import Metering
from streamrnn.stream.scaler import Scaler

MANY_KNOWN = 10_000  # too many even to list


@dataclass(frozen=True)
class Adaptation(Settings):
    """How a forecaster learns on its own stream. Variances are of first weights, and drifts for a tick."""

    # Correcting the network.
    all_buckets_up_to: int = 8  # steps
    bucket_width: float = 1.6  # its longest step over its shortest
    candidate_variance: float = 0.002
    rival_variance: float = 0.05  # of the autoregression, the known inputs, holidays and dates
    drift: float = 3e-6  # of those variances
    largest_error: float = 10.0
    own_share: float = 0.5
    season_drift: float = 5e-6  # which lags fit best changes, most of all as the history grows
    warmup: float = 300.0
    # Calibrating its quantiles.
    size_rate: float = 0.003
    caution: float = 200.0
    conformal_rate: float = 0.03
    n_error_paths: int = 48
    prior_paths: float = 3.0
    # The autoregression.
    linear_variance: float = 0.3
    linear_drift: float = 1e-7
    linear_size_rate: float = 1e-3
    largest_feature: float = 8.0
    most_seen_inputs: int = 32
    most_seen_channels: int = 8
    covariate_features: int = 48
    # Known inputs and dates.
    level_drift: float = 2e-3
    known_drift: float = 2e-5
    date_rate: float = 0.2
    # Vast steps, and other sites.
    foreign_scale: float = 3.0
    patience: int = 256
    vast_step: float = 30.0
    least_past: int = 512

    def __post_init__(self) -> None:
        for name, default in vars(Adaptation).items():
            if name in vars(self) and isinstance(default, float):
                self._check_number(name, zero=True)
            elif name in vars(self) and isinstance(default, int):
                self._keep(name, whole_number(name, getattr(self, name), 1, 2**24))


class _Shared(NamedTuple):
    """The blocks that a model's channels have in common, and the priors of the regressors' weights."""

    steps: Steps
    network: PretrainedNetwork
    covariates: Covariates
    regressors: Regressors
    priors: list[tuple[float, float]]


@dataclass(frozen=True)
class PretrainedDesign(ForecasterDesign):
    metering: Metering
    holidays: Holidays
    weights: str = LATEST
    adaptation: Adaptation = Adaptation()

    def __post_init__(self) -> None:
        super().__post_init__()
        parts = {"metering": Metering, "holidays": Holidays, "adaptation": Adaptation, "screening": Screening}
        for name, kind in parts.items():
            self._check_part(name, kind, f"{kind.__name__}()")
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
            return 8 * self.n_channels * (N_MEANS * self.n_known) ** 2
        shared = self._build_shared()
        own = Layout(self._build_channel(0, shared)).nbytes - sum(Layout(it).nbytes for it in shared[:-1])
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
        n_inputs = min(self.n_inputs, self.adaptation.most_seen_inputs)
        n_channels = self._n_seen_channels
        return Covariates(
            scaler=Scaler(self.n_channels + self.n_inputs, rules=self.scaling),
            n_channels=self.n_channels,
            n_lags=min(max(self.adaptation.covariate_features // max(n_inputs + n_channels, 1), 2), 16),
            n_seen_inputs=n_inputs,
            n_seen_channels=n_channels,
            n_steps=len(self.steps),
        )

    def _build_shared(self) -> _Shared:
        interval = self.interval if self._has_known_effects else 0.0
        n_rows = len(self.steps) * self._has_known_effects + 1
        regressors, variances = regressors_and_variances(interval, self.n_known, n_rows, self.scaling)
        # With no known inputs, the calendar's weights drift by the half hour, however many ticks that has.
        pace = 1.0 if self.n_known else (self.interval / (DAY / 48)) ** 2
        drifts = [
            self.adaptation.level_drift,
            *(self.adaptation.known_drift * each for each in variances[1:]),
        ]
        priors = [(variance, pace * drift) for variance, drift in zip(variances, drifts, strict=True)]
        steps = Steps(self.steps, self.interval, self.holidays.build())
        return _Shared(steps, PretrainedNetwork(self.weights), self._build_covariates(), regressors, priors)

    def _build_bucket(self, steps: list[int]) -> HorizonBucket:
        tuning, overlap = self.adaptation, math.sqrt(fmean(steps))  # feedback that comes late must be gentle
        variances = [tuning.rival_variance] * channel.BIAS
        variances += [tuning.candidate_variance] * (channel.FIRST_OTHER - channel.BIAS)
        variances += [tuning.rival_variance] * self._n_seen_channels
        variances[channel.FIRST_CANDIDATE] = tuning.rival_variance  # no change, as on a random walk
        priors = [(variance, tuning.drift * variance) for variance in variances]
        priors[channel.SEASONS] = tuning.rival_variance, tuning.season_drift
        return HorizonBucket(
            first_row=bisect.bisect_left(self.steps, steps[0]),
            n_rows=len(steps),
            steps=steps[-1],
            overlap=overlap,
            regression=Regression(priors),
            n_features=len(variances),
            warmup=tuning.warmup * overlap,
            own_share=tuning.own_share,
            largest_error=tuning.largest_error,
            levels=shared_vector(np.array(self.levels)),
            n_levels=len(self.levels),
            median=self.levels.index(0.5),
            size_rate=tuning.size_rate / overlap,
            caution=tuning.caution * overlap,
            conformal_rate=tuning.conformal_rate / overlap,
        )

    def _build_channel(self, j: int, shared: _Shared) -> channel.Channel:
        tuning, (steps, network, covariates, regressors, priors) = self.adaptation, shared
        size = N_OWN_FEATURES + (covariates.n_seen_inputs + covariates.n_seen_channels) * covariates.n_lags
        predictors = [
            Predictor(network=network, features=Features(self.interval), steps=steps) for _ in range(2)
        ]
        effects = KnownEffects(
            regressors=regressors,
            regression=Regression(priors),
            first=regressors.first_known() if self.n_known else 1,
            predictor=predictors[1],
            noise_rate=tuning.size_rate,
        )
        scores, own_scores = normal_scores(self.levels), normal_scores(LEVELS)
        return channel.Channel(
            index=j,
            site=SiteCheck(
                features=predictors[0].features, largest_ratio=tuning.foreign_scale, patience=tuning.patience
            ),
            covariates=covariates,
            n_features=channel.FIRST_OTHER + self._n_seen_channels,
            steps=steps,
            series=Series(
                n_slots=steps.longest + 1,
                accumulates=self.metering.cumulative[j],
                vast_step=tuning.vast_step,
                least_past=tuning.least_past,
            ),
            predictor=predictors[0],
            autoregression=Autoregression(
                regression=Regression([(tuning.linear_variance, tuning.linear_drift)] * size, steps.count),
                size=size,
                n_slots=steps.longest,
                rate=tuning.linear_size_rate,
                largest=tuning.largest_feature,
            ),
            known=(effects,) * self._has_known_effects,
            n_known_effects=int(self._has_known_effects),
            dates=DateEffects(n_dates=N_DATES * (self.interval == DAY), rate=tuning.date_rate),
            buckets=tuple(map(self._build_bucket, self._buckets)),
            n_buckets=len(self._buckets),
            error_paths=ErrorPaths(
                steps=steps.lengths,
                n_steps=steps.count,
                scores=shared_vector(scores),
                n_levels=len(scores),
                capacity=tuning.n_error_paths,
                last_slot=tuning.n_error_paths - 1,
            ),
            positions=shared_vector(positions_among(own_scores, scores)),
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
