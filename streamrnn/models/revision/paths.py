"""Revises the default forecaster. A channel's history and its network's state carry over whole."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.models.base.reports import report
from streamrnn.models.forecaster.channel import FIRST_OTHER
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.models.revision.axes import NEW, Axis, leading, matched, ring, same
from streamrnn.models.revision.networks import carry_covariance
from streamrnn.models.revision.transfer import Transfer
from streamrnn.runtime.entries import SETTLE


def with_same_lags(old: PretrainedDesign, new: PretrainedDesign) -> PretrainedDesign:
    """Inputs and channels share their lags out, and a new one must not take any that are in use."""
    before, after = old._build_covariates(), new._build_covariates()
    if not before.n_seen_inputs + before.n_seen_channels or after.n_lags >= before.n_lags:
        return new
    count = before.n_lags * (after.n_seen_inputs + after.n_seen_channels)
    return replace(new, adaptation=replace(new.adaptation, covariate_features=count))


def carry(fields: Transfer, old: Any, new: Any, inputs: Axis, channels: Axis) -> None:
    before, after = old._root.covariates, new._root.covariates
    lags = leading(before.n_lags, after.n_lags)
    fields.within("covariates.scaler").by_column(channels + inputs)
    fields.carry("covariates.lagged", channels + inputs, lags)
    for _, _, meter in fields.each("meters", channels):
        meter.whole()
    seen_inputs = matched(range(before.n_seen_inputs), inputs.sources[: after.n_seen_inputs].tolist())
    for now, was, own in fields.each("channels", channels):
        others = matched(_others(before, was), channels.sources[_others(after, now)].tolist())
        features = same(old._root.channels[was].autoregression.n_own) + (seen_inputs + others) * lags
        _carry_channel(own, old._design, new._design, features, others, after.n_lags)
        own.leave("predictor.network")  # which all channels share, and which does not learn
        own.whole()


def forecast_again(model: Any) -> None:
    """So that `forecast()` and its kin answer for the new horizons before the next tick."""
    if model.ticks:
        model._layout.values(model._buffer).context_row[:] = math.nan
        report(model._command(model._buffer, SETTLE, 0))


def _others(covariates: Any, channel: int) -> list[int]:
    return [(channel + 1 + k) % covariates.n_channels for k in range(covariates.n_seen_channels)]


def _nearest(old: Any, new: Any, furthest: float = math.inf) -> Axis:
    """By their ratio, which may be up to `furthest`."""
    distances = abs(np.log(np.divide.outer(new, old)))
    return Axis(
        np.where(distances.min(axis=1) <= math.log(furthest), distances.argmin(axis=1), NEW), len(old)
    )


def _nearest_levels(old: list[float], new: list[float]) -> Axis:
    """On the same side of the median, whose own adjustment is of another kind."""
    return Axis([min(range(len(old)), key=lambda k: _apart(old[k], level)) for level in new], len(old))


def _apart(first: float, second: float) -> float:
    return abs(first - second) + float(np.sign(first - 0.5) != np.sign(second - 0.5))


def _carry_channel(
    fields: Transfer, old: PretrainedDesign, new: PretrainedDesign, features: Axis, others: Axis, n_lags: int
) -> None:
    # What was learned of one step holds for those near it. Further off, the network alone does better.
    width, ticks = old.adaptation.bucket_width, int(fields.old["series"]["ticks"])
    levels, longest = matched(old.levels, new.levels), (old.steps[-1], new.steps[-1])
    fields.carry("means", _nearest(old.steps, new.steps))
    fields.carry("quantiles", matched(old.steps, new.steps), levels)
    slots = ring(ticks, longest[0] + 1, longest[1] + 1)
    fields.carry("series.levels", slots, fill=math.nan)
    fields.carry("series.ages", slots)

    linear, slots = fields.within("autoregression"), ring(ticks, *longest)
    linear.carry("squares", features, fill=1.0)  # inputs and other channels come standardised
    linear.carry("waiting", slots, features)
    linear.carry("units", slots)
    linear.carry("regression.weights", _nearest(old.steps, new.steps, width), features)
    # A new column's lags share one weight's prior, or they would fit noise for a while.
    carry_covariance(
        linear.within("regression.covariance"), features, old.adaptation.linear_variance / n_lags
    )

    stacked = same(FIRST_OTHER) + others
    before, after = ([np.mean(steps) for steps in design._buckets] for design in (old, new))
    for now, was, bucket in fields.each("buckets", _nearest(before, after, width)):
        bucket.carry("regression.weights", None, stacked)
        carry_covariance(bucket.within("regression.covariance"), stacked)
        bucket.carry("adjustments", _nearest_levels(old.levels, new.levels))
        if new._buckets[now] == old._buckets[was]:
            bucket.carry("features", None, stacked)
            bucket.carry("quantiles", None, levels)
        else:
            bucket.leave("features", "quantiles", "records")
        bucket.whole()

    if (new.steps, new.levels) != (old.steps, old.levels):
        errors = fields.within("error_paths")
        errors.carry("paths", None, _nearest(old.steps, new.steps))
        errors.leave("quantiles", "is_following", "age", "row", "current")
