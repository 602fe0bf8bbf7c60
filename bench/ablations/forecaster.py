"""Forecaster: whole paths and the next tick, and paths from a history of 7 horizons. FOLDER is paths.py's."""

from dataclasses import dataclass, fields, replace

import numpy as np
from path_scores import Stream, origins_of, read_streams, scores_of, short_scores

from streamrnn import Forecaster
from streamrnn.models.forecaster import channel
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.models.forecaster.pretrained import weights
from streamrnn.models.forecaster.pretrained.shape import N_UNITS
from streamrnn.runtime.layout import shared_vector
from train.simulator.noise import lagged, log_uniform, red_noise, standardized
from train.simulator.series import simulate

TICKS, UNSEEN = 4000, 1  # training draws its streams from the seeds [0, n]


@dataclass(frozen=True)
class Altered(PretrainedDesign):
    is_random: bool = False  # the network's weights
    is_stateless: bool = False  # the GRU's state is cut off from the rest
    unstacked: tuple[int, ...] = ()  # the features whose weights stay at zero

    def _build_shared(self):
        shared = super()._build_shared()
        values, start = shared.network.values.copy(), weights.STARTS[weights.CONTEXT]
        if self.is_random:
            values[:] = np.random.default_rng(0).normal(0, 0.05, len(values))
        if self.is_stateless:
            values[start : start + N_UNITS * weights.COLUMNS[weights.CONTEXT]] = 0
        shared.network.values = shared_vector(values)
        return shared

    def _build_bucket(self, steps):
        bucket = super()._build_bucket(steps)
        covariance = bucket.regression.covariance
        priors = covariance._priors() * ~np.isin(np.arange(covariance.size), self.unstacked)
        covariance._priors = lambda: priors
        return bucket


def altered(**changes):
    return lambda design: Altered(**{it.name: getattr(design, it.name) for it in fields(design)}, **changes)


def uncalibrated(design):
    return replace(design, adaptation=replace(design.adaptation, conformal_rate=0.0, prior_outcomes=1e12))


def unstacked(*features):
    return altered(unstacked=features)


VARIANTS = {
    "pretraining": altered(is_random=True),
    "the GRU's state": altered(is_stateless=True),
    "online learning": lambda design: unstacked(*range(channel.FIRST_OTHER + 1))(uncalibrated(design)),
    "the autoregression": unstacked(channel.LINEAR),
    "the best seasons": unstacked(channel.SEASONS),
    "the bias": unstacked(channel.BIAS),
    "the last value": unstacked(channel.FIRST_CANDIDATE),
    "the attention's candidates": unstacked(*range(channel.FIRST_CANDIDATE + 1, channel.FIRST_OTHER)),
    "other channels' forecasts": unstacked(channel.FIRST_OTHER),
    "calibration": uncalibrated,
}


@dataclass(frozen=True, eq=False)
class DrivenStream(Stream):
    """Its cause is not known in advance, but comes as an outside input or as a second channel."""

    cause: np.ndarray
    is_channel: bool

    def forecaster(self):
        sizes = {"n_channels": 1 + self.is_channel, "n_inputs": 1 - self.is_channel}
        return Forecaster(horizon=range(1, self.horizon + 1), interval=self.interval, **sizes)

    def run(self, model, start, stop):
        columns = np.column_stack([self.values, self.cause])[start:stop]
        rows = [columns] if self.is_channel else columns.T
        return model.run(*rows, times=self.times[start:stop] if self.interval else None)


def case_of(stream):
    def case(make, seed):
        origins, forecasts = origins_of(stream), stream.run(make(stream.forecaster()), 0, len(stream.values))
        error, interval, coverage = scores_of(stream, origins, [field[origins] for field in forecasts[:3]])
        ticks = np.arange(origins[0], origins[-1])
        next_tick = scores_of(replace(stream, horizon=1), ticks, [it[ticks, :1] for it in forecasts[:3]])[0]
        short = short_scores(stream, 7, make, every=20)[0]
        with np.errstate(divide="ignore"):
            logs = np.log([error, interval, next_tick, short])
        names = "error", "interval", "next tick's error", "short history's error"
        return {
            **dict(zip(names, np.where(np.isfinite(logs), logs, np.nan), strict=True)),
            "coverage": coverage,
        }

    return case


def simulated(i):
    rng = np.random.default_rng([UNSEEN, i])
    series = simulate(rng, TICKS)
    period = series.period if series.interval else 0
    horizon = min(round(period * (2 if period == 7 else 1)), 48) or int(log_uniform(rng, 1, 32))
    stream = Stream(
        series.family, horizon, series.interval, series.times, series.values, np.zeros((TICKS, 0))
    )
    if (chance := rng.random()) >= 0.4:
        return case_of(stream)
    # Weather, of which only the first column matters.
    weather = np.column_stack([red_noise(rng, TICKS, log_uniform(rng, 5, 200), True) for _ in range(2)])
    effect = lagged(np.abs(weather[:, 0] - rng.normal(0, 2)), log_uniform(rng, 0.2, 10))
    effect = log_uniform(rng, 0.1, 2) * np.nanstd(stream.values) * standardized(effect)
    stream = replace(stream, values=stream.values + effect)
    if chance < 0.2:
        return case_of(replace(stream, known=weather))
    return case_of(DrivenStream(**vars(stream), cause=weather[:, 0], is_channel=chance < 0.3))


def real(folder):
    return list(map(case_of, read_streams(folder)))
