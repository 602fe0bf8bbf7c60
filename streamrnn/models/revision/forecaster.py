"""Revises a Forecaster: what all have, and then the default model or the learners of `learner=`."""

import math
from dataclasses import replace
from typing import Any

from streamrnn.models.base.holidays import checked_holidays
from streamrnn.models.base.times import interval_seconds
from streamrnn.models.forecaster import arguments
from streamrnn.models.forecaster.design import ForecasterDesign
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.models.revision import horizons, paths
from streamrnn.models.revision.arguments import Options, check_kept, check_options, revised_metering
from streamrnn.models.revision.axes import NEW, Axis, leading, matched, same
from streamrnn.models.revision.transfer import Transfer, transfer_to

CHANGEABLE = "horizon", "coverage", "alarm_rate", "bounds", "wrap"


def revise(old: Any, inputs: Axis, channels: Axis, options: Options) -> Any:
    before = old._design
    if not old._root.filters:
        raise ValueError(
            "this Forecaster was saved in format 1, whose channels share an alarm: it cannot be revised"
        )
    is_default = isinstance(before, PretrainedDesign)
    if "interval" in options:
        options = options | {"interval": interval_seconds(options["interval"])}
    own = ("cumulative", "hold", "holidays") if is_default else ("learner",)
    check_options(options, CHANGEABLE + own, {"interval": before.interval, "n_known": before.n_known})
    changes = _shared_changes(before, inputs, channels, options)
    design: ForecasterDesign
    if is_default:
        changes["metering"] = revised_metering(before.metering, channels, options)
        changes["holidays"] = checked_holidays(options.get("holidays", before.holidays), before.interval)
        design = paths.with_same_lags(before, replace(before, **changes))
    else:
        design = horizons.redesigned(old, changes, inputs, channels, options.get("learner"))
    with transfer_to(old, design) as (new, fields):
        _carry_shared(fields, before, design, channels)
        (paths if is_default else horizons).carry(fields, old, new, inputs, channels)
    if is_default and not (design == before and inputs.is_same and channels.is_same):
        paths.forecast_again(new)
    return new


def _shared_changes(old: ForecasterDesign, inputs: Axis, channels: Axis, options: Options) -> Options:
    count, shown, has_axis = len(channels), old.shown, old.has_horizon_axis
    if "horizon" in options:
        shown, has_axis = arguments.checked_horizons(options["horizon"])
    bounds = tuple(channels.pick(old.bounds, (None, None))) if old.bounds else ()
    wrap = tuple(channels.pick(old.wrap, None)) if old.wrap else ()
    if "bounds" in options:
        bounds = arguments.checked_bounds(options["bounds"], count)
    if "wrap" in options:
        wrap = arguments.checked_wrap(options["wrap"], count)
        check_kept("wrap", old.wrap or [None] * old.n_channels, wrap or [None] * count, channels)
    rates = {name: options[name] for name in ("coverage", "alarm_rate") if name in options}
    sizes = {"n_channels": count, "n_inputs": len(inputs), "n_shown": len(shown)}
    return rates | sizes | {"horizons": shown, "has_horizon_axis": has_axis, "bounds": bounds, "wrap": wrap}


def _carry_shared(fields: Transfer, old: ForecasterDesign, new: ForecasterDesign, channels: Axis) -> None:
    # Readings are judged by the usual one-step error, which a new learner's would far exceed.
    is_afresh = not isinstance(new, PretrainedDesign) and 1 in new.shown and 1 not in old.shown
    for _, _, screen in fields.each("filters", Axis([NEW] * len(channels), 0) if is_afresh else channels):
        screen.whole()
    fields.carry("latest", channels)
    fields.carry("plan", leading(len(fields.old["plan"]), len(fields.new["plan"])))

    # Until the next tick, a forecast that is new is the latest reading, with no band.
    forecasts, issued = (
        matched(old.shown, new.shown) * channels,
        fields.new["issued"].reshape(3, new.n_shown, -1),
    )
    issued[1:] = math.nan
    for j, (latest, first) in enumerate(zip(fields.new["latest"], new.first_forecasts(), strict=True)):
        issued[0, :, j] = first if math.isnan(latest) else latest
    fields.carry("issued", same(3) * forecasts)

    scorecard = fields.within("scorecard")
    scorecard.carry("tallies", None, forecasts)
    if new.shown == old.shown:
        scorecard.carry("waiting", None, sum((channels * same(steps) for steps in old.shown), same(0)))
        scorecard.carry("past_latest", channels * same(max(old.shown)), fill=math.nan)
    else:  # the forecasts that are waiting go unscored
        scorecard.leave("ticks", "waiting", "past_latest")
