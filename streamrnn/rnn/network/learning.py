"""The part of a learner's tick that turns targets into errors, and errors into updates."""

import math
from typing import TYPE_CHECKING, Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.rnn.network.optimizer import scale_clip
from streamrnn.runtime.status import DIVERGING
from streamrnn.stream.moments import followed
from streamrnn.stream.scaler import restore_units, standardize

if TYPE_CHECKING:
    from streamrnn.rnn.network.tick import LearnerBlock
else:
    LearnerBlock = Any  # its module imports this one, and the compiler evaluates annotations

# A learner is diverging when its loss stays this many times that of predicting nothing. It takes over
# 100 ticks, so that a burst of bad readings is not blamed on the learning rate.
DIVERGENCE_RATIO, DIVERGENCE_RATE, MOST_FROM_ONE_TICK = 5.0, 0.002, 25.0


@inline
def apply_link(loss: LossBlock, outputs: Vector, y: Vector64) -> None:
    if loss.has_link:
        loss.link(outputs, y)
    else:  # which saves a call
        for k in range(len(y)):
            y[k] = outputs[k]


@inline
def learn_from_targets(learner: LearnerBlock, issued_loss: float) -> int:
    scaler, errors, importances = learner.target_scaler, learner.errors, learner.optimizer.importances
    y, targets = learner.scaled_outputs, learner.accepted_targets
    apply_link(learner.loss, learner.trailing.outputs, y)
    if learner.loss_needs_units:
        differentiate_in_units(learner)
    loss, baseline_loss = 0.0, 0.0
    for k in range(len(y)):
        if not math.isnan(targets[k]):
            targets[k] = standardize(scaler, k, targets[k])
            loss += (y[k] - targets[k]) ** 2
            baseline_loss += max(targets[k] ** 2, 1.0)
    if not learner.loss_needs_units:
        learner.loss.derivative(y, targets, errors)
    importance = 0.0
    for k in range(len(y)):
        if math.isnan(targets[k]):
            errors[k] = 0.0
        else:
            errors[k], importance = importances[k] * errors[k], max(importance, importances[k])
    if learner.sums_gradient:
        learner.optimizer.add_gradient(learner.trailing, errors)
    else:
        learner.optimizer.observe(learner.trailing, errors, targets)
    learner.unapplied_targets += 1
    scale_clip(learner.optimizer, learner.clip_room * importance, learner.unapplied_targets)
    if learner.targets_need_check:  # they are probabilities
        n_choices = 1 if learner.has_one_target else len(y)
        loss, baseline_loss = issued_loss, 2 * n_choices * math.log(len(y) + 1.0)
    return watch_for_divergence(learner, loss, baseline_loss)


@inline
def differentiate_in_units(learner: LearnerBlock) -> None:
    """The derivative of loss / spread^2 by the scaled outputs, which for squares is the scaled error."""
    scaler, y = learner.target_scaler, learner.unscaled_outputs
    for k in range(len(y)):
        y[k] = restore_units(scaler, k, learner.scaled_outputs[k])
    learner.loss.derivative(y, learner.accepted_targets, learner.errors)
    for k in range(len(y)):
        spread = scaler.spreads[k]
        learner.errors[k] = learner.errors[k] / spread if spread > 0 else learner.scaled_outputs[k]


@inline
def update_if_due(learner: LearnerBlock, ends_sequence: bool) -> None:
    is_due = learner.algorithm.end_tick(learner.optimizer.gradient, ends_sequence)
    if is_due and learner.unapplied_targets and not learner.is_frozen:
        learner.unapplied_targets = 0
        if not learner.sums_gradient and not learner.optimizer.update():
            learner.skipped_updates += 1
            learner.algorithm.forget()  # exploding sensitivities are the likely cause


@inline
def watch_for_divergence(learner: LearnerBlock, loss: float, baseline_loss: float) -> int:
    loss = min(loss, MOST_FROM_ONE_TICK * max(baseline_loss, learner.baseline_loss))
    learner.scaled_loss += DIVERGENCE_RATE * (loss - learner.scaled_loss)
    learner.baseline_loss = followed(
        learner.baseline_loss, baseline_loss, DIVERGENCE_RATE, learner.scored_ticks
    )
    return DIVERGING if learner.scaled_loss > DIVERGENCE_RATIO * learner.baseline_loss else 0
