"""Revises an OnlineLearner, whether it stands alone or is a part of another model."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.models.learner.design import LearnerDesign
from streamrnn.models.revision import networks
from streamrnn.models.revision.arguments import Options, check_options
from streamrnn.models.revision.axes import Axis, same
from streamrnn.models.revision.transfer import Transfer, Tree, transfer_to
from streamrnn.rnn.network.state import FIRST_IMPORTANCE
from streamrnn.rnn.optimizers.filter import FilterBlock
from streamrnn.stream.moments import ANCHOR, COUNT, SUM
from streamrnn.stream.scaler import Scaling

CHANGEABLE = "optimizer", "algorithm", "trace_decay", "threads"
FIXED = "cell", "loss", "scale", "lags", "max_delay", "dtype"


def revise(old: Any, inputs: Axis, targets: Axis, options: Options) -> Any:
    if isinstance(options.get("dtype"), type):
        options = options | {"dtype": str(np.dtype(options["dtype"]))}
    design = redesigned(old._design, inputs, targets, options)
    with transfer_to(old, design) as (new, fields):
        carry(fields, (old._design, design), (old._root, new._root), inputs, targets)
    return new


def redesigned(old: LearnerDesign, inputs: Axis, targets: Axis, options: Options) -> LearnerDesign:
    check_options(options, CHANGEABLE, {name: getattr(old, name) for name in FIXED})
    check_columns(old.loss, inputs, targets)
    if not targets.is_same and old.cell is not None and old.cell._output_range():
        raise ValueError(f"targets cannot be changed, as the outputs of {old.cell} are its own first units")
    return replace(old, n_inputs=len(inputs), n_outputs=len(targets), **options)


def check_columns(loss: Any, inputs: Axis, targets: Axis) -> None:
    if not len(inputs):
        raise ValueError("inputs must have at least one column")
    if loss == "cross_entropy" and (targets.is_new.any() or len(targets.dropped)):
        raise ValueError("targets can only be put in another order, as they are the classes of one label")


def carry(
    fields: Transfer,
    designs: tuple[LearnerDesign, LearnerDesign],
    blocks: tuple[Any, Any],
    inputs: Axis,
    targets: Axis,
    lagged: Axis | None = None,
) -> None:
    """`designs` and `blocks` are the old and the new."""
    (before, after), (old, new) = designs, blocks
    axes = networks.network_axes(old.network, inputs, targets, lagged)
    for channel in inputs.dropped.tolist():
        usual = _scaled_mean(fields.old, channel, before.scale)
        networks.fold_into_biases(old.network, fields.old["weights"]["values"], channel, usual)
    networks.carry_weights(fields, axes)
    for name in ("trailing", "leading"):
        networks.carry_activity(fields.within(name), axes)
    carry_bookkeeping(fields, inputs, targets)
    fields.within("divergence").by_column(targets)
    fields.carry("held_inputs inputs_seen", inputs)
    fields.carry("past_inputs past_seen", None, inputs)
    fields.carry("past_contexts", None, same(FIRST_IMPORTANCE) + targets, fill=1.0)
    _check_levels(fields.within("loss"), targets, before.loss)

    # Sensitivities and tapes look back only a little way, so they are soon made again.
    if not inputs.is_same or after.algorithm != before.algorithm:
        fields.leave("algorithm")
    fields.leave("network.feedback")
    fields.carry("network.feedback", targets)
    fields.carry("trace", axes.weights)
    if not before.trace_decay:
        fields.leave("trace", "pending_error")
    _carry_optimizer(fields, designs, (old.optimizer, new.optimizer), axes)
    fields.whole()


def carry_bookkeeping(fields: Transfer, inputs: Axis, targets: Axis) -> None:
    """What an AutoLearner has too."""
    for name, axis in ("input_scaler", inputs), ("health", inputs), ("target_scaler", targets):
        fields.within(name).by_column(axis)
    fields.carry("pending", None, targets, fill=math.nan)
    fields.carry("issued", None, targets)


def _carry_optimizer(
    learner: Transfer, designs: tuple[LearnerDesign, ...], blocks: tuple[Any, Any], axes: networks.NetworkAxes
) -> None:
    fields, (before, after) = learner.within("optimizer"), (design.optimizer for design in designs)
    gains_momentum = getattr(after, "momentum", 0) and not getattr(before, "momentum", 0)
    if type(after) is not type(before) or gains_momentum:
        learner.leave("optimizer")
        return
    networks.carry_moments(fields, axes.weights)
    if isinstance(blocks[0], FilterBlock):
        networks.carry_filters(fields, *blocks, axes)


def _check_levels(loss: Transfer, targets: Axis, settings: Any) -> None:
    if "levels" in loss.new:
        loss.leave("levels")
        if any(loss.new["levels"][now] != loss.old["levels"][was] for now, was in targets.kept()):
            raise ValueError(f"targets cannot be changed, as each is one of the quantiles of {settings}")


def _scaled_mean(learner: Tree, channel: int, is_scaled: bool) -> float:
    """Of an input, as the network sees it. Without scaling, only its range is known."""
    if not is_scaled:
        health = learner["health"]
        ends = (health["lowest"][channel], health["highest"][channel]) if len(health["lowest"]) else (0, 0)
        return float(sum(ends) / 2)
    scaler = learner["input_scaler"]
    window, centre, spread = (scaler[name][channel] for name in ("window", "centres", "spreads"))
    if not (window[COUNT] and spread):
        return 0.0
    # The centre holds until it is far out, so it counts for only some of the latest readings.
    offsets = window[SUM] + window[COUNT] * (window[ANCHOR] - centre)
    return float(offsets / (window[COUNT] + Scaling().patience) / spread)
