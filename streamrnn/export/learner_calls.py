"""The C calls of OnlineLearner and AutoLearner."""

import math
from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.export.calls import INVALID, Call, give, result_of, switch, take
from streamrnn.export.entry_points import Int32
from streamrnn.export.state import DeviceState
from streamrnn.linalg import Vector, Vector64, fill
from streamrnn.models.auto.estimator import Estimator
from streamrnn.models.base.arguments import PROBABILITY_SLACK
from streamrnn.models.base.supervised import Supervised
from streamrnn.rnn.network.delay import SupervisedBlock, slot_of
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.runtime.root import ModelBlock


def learner_calls(learner: Supervised[Any], state: DeviceState) -> dict[str, Call]:
    are_probabilities, are_classes = learner._loss() != "squared", learner._loss() == "cross_entropy"

    @inline
    def takes_targets(model: SupervisedBlock, targets: Vector) -> bool:
        take(model.target_row, targets, 0)
        return not are_probabilities or _holds_probabilities(model.target_row, are_classes)

    def step(model: SupervisedBlock, inputs: Vector, targets: Vector, outputs: Vector) -> Int32:
        if not takes_targets(model, targets):
            return INVALID
        take(model.input_row, inputs, 0)
        fill(model.context_row, math.nan)
        status = model.tick(model.input_row, model.target_row, model.result_row)
        give(outputs, model.result_row)
        return result_of(status)

    def learn(model: SupervisedBlock, targets: Vector, ticks_ago: Int32) -> Int32:
        if not (0 <= ticks_ago < model.ticks and takes_targets(model, targets)):
            return INVALID
        return result_of(model.deliver(model.target_row, model.ticks - 1 - ticks_ago))

    calls: dict[str, Call] = {"step": step, "learn": learn}
    if state.fixed:
        return calls | {"freeze": stay_frozen}
    if isinstance(learner._root, Estimator) and not are_probabilities:
        calls["band"] = band
    return calls | {"freeze": _freezing(learner._root, state), "unfreeze": switch(state, False)}


@inline
def _holds_probabilities(targets: Vector64, are_classes: bool) -> bool:
    """As in `as_target_table`, classes are given together or are all missing."""
    total, is_inside = 0.0, True
    for k in range(len(targets)):
        if math.isfinite(targets[k]):
            total, is_inside = total + targets[k], is_inside and 0 <= targets[k] <= 1
        elif are_classes:
            fill(targets, math.nan)
            return True
    return is_inside and not (are_classes and abs(total - 1) > PROBABILITY_SLACK)


def _freezing(root: SupervisedBlock, state: DeviceState) -> Call:
    """Python closes the open tick if that moves a weight. With no copy to try it on, this does if it may."""
    set_frozen = inline(switch(state, True))

    def freeze_network(model: LearnerBlock) -> None:
        if not model.is_frozen and (model.unapplied_targets or _has_targets(model)):
            model.settle()
        set_frozen(model)

    def freeze(model: SupervisedBlock) -> None:
        if not model.is_frozen and _has_targets(model):
            model.settle()
        set_frozen(model)

    return freeze_network if isinstance(root, LearnerBlock) else freeze


@inline
def _has_targets(model: SupervisedBlock) -> bool:
    pending, found = model.pending[slot_of(model, model.min_delay)], False
    for k in range(model.n_targets):
        found |= not math.isnan(pending[k])
    return found


def band(model: Estimator, lower: Vector, upper: Vector) -> None:
    for k in range(model.n_targets):
        mean = model.issued[model.newest, k]
        lower[k], upper[k] = mean - model.half_widths[k], mean + model.half_widths[k]


def stay_frozen(model: ModelBlock) -> None:
    """So that a program which was written for a learner builds with its frozen export too."""
