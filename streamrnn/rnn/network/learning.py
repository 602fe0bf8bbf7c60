"""The part of a learner's tick that turns targets or gradients into errors, and errors into updates."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64
from streamrnn.rnn.network.divergence import is_sampled
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.rnn.network.optimizer import scale_clip
from streamrnn.rnn.network.state import FIRST_IMPORTANCE, LearnerState, context_of
from streamrnn.runtime.block import rarely
from streamrnn.runtime.status import DIVERGING
from streamrnn.stream.health import note_familiar
from streamrnn.stream.moments import followed
from streamrnn.stream.scaler import LARGEST_READING, restore_units, standardize

# A learner is diverging when its loss stays this many times that of predicting nothing. It takes over
# 100 ticks, so that a burst of bad readings is not blamed on the learning rate. This catches one that never
# learned, and divergence.py one that did.
DIVERGENCE_RATIO, DIVERGENCE_RATE, MOST_FROM_ONE_TICK = 5.0, 0.002, 25.0


@inline
def apply_link(loss: LossBlock, outputs: Vector, y: Vector64) -> None:
    if loss.has_link:
        loss.link(outputs, y)
    else:  # which saves a call
        for k in range(len(y)):
            y[k] = outputs[k]


@inline
def learn_from_targets(learner: LearnerState, issued_loss: float) -> int:
    scaler, errors, importances = learner.target_scaler, learner.errors, learner.optimizer.importances
    y, targets = learner.scaled_outputs, learner.accepted_targets
    flags = rarely(learner.divergence).sample(targets, issued_loss) if is_sampled(learner.scored_ticks) else 0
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
        rarely(learner.optimizer).add_gradient(learner.trailing, errors)
    else:
        learner.optimizer.observe(learner.trailing, errors, targets)
    learner.unapplied_targets += 1
    scale_clip(learner.optimizer, learner.clip_room * importance, learner.unapplied_targets)
    if learner.targets_need_check:  # they are probabilities
        n_choices = 1 if learner.has_one_target else len(y)
        loss, baseline_loss = issued_loss, 2 * n_choices * math.log(len(y) + 1.0)
    return flags | watch_for_divergence(learner, loss, baseline_loss)


@inline
def differentiate_in_units(learner: LearnerState) -> None:
    """The derivative of loss / spread^2 by the scaled outputs, which for squares is the scaled error."""
    scaler, y = learner.target_scaler, learner.unscaled_outputs
    for k in range(len(y)):
        y[k] = restore_units(scaler, k, learner.scaled_outputs[k])
    learner.loss.derivative(y, learner.accepted_targets, learner.errors)
    for k in range(len(y)):
        spread = scaler.spreads[k]
        learner.errors[k] = learner.errors[k] / spread if spread > 0 else learner.scaled_outputs[k]


@inline
def note_supervision(learner: LearnerState, slot: int) -> None:
    """A tick's inputs become familiar once something is learned from it."""
    for j in range(learner.health.n_inputs):
        if learner.past_seen[slot, j]:
            note_familiar(learner.health, j, learner.past_inputs[slot, j])


@inline
def errors_from_gradient(learner: LearnerState, slot: int) -> float:
    """Take the caller's derivative back through the units and the link. Returns the largest importance."""
    scaler, gradient, largest = learner.target_scaler, learner.target_row, 0.0
    for k in range(len(gradient)):
        importance = context_of(learner, slot, FIRST_IMPORTANCE + k)
        if not (abs(gradient[k]) < LARGEST_READING and importance > 0):
            gradient[k] = 0.0
            continue
        if scaler.active:
            if scaler.spreads[k] == 0:  # no target has given it a scale, and without one it could not vary
                scaler.spreads[k] = 1.0
            gradient[k] *= scaler.spreads[k]
        gradient[k] *= importance
        learner.targets, largest = learner.targets + 1, max(largest, importance)
    learner.loss.pull_through_link(learner.issued[slot], gradient, learner.errors)
    if largest:
        learner.input_scaler.targets += learner.holds_scales
        learner.health.ticks_since_target = 0
        note_supervision(learner, slot)
    return largest


@inline
def update_if_due(learner: LearnerState, ends_sequence: bool) -> None:
    is_due = learner.algorithm.end_tick(learner.optimizer.gradient, ends_sequence)
    if is_due and learner.unapplied_targets and not learner.is_frozen:
        learner.unapplied_targets = 0
        if not learner.sums_gradient:
            update(learner)


@inline
def update(learner: LearnerState) -> None:
    if not learner.optimizer.update():
        learner.skipped_updates += 1
        rarely(learner.algorithm).forget()  # exploding sensitivities are the likely cause


@inline
def watch_for_divergence(learner: LearnerState, loss: float, baseline_loss: float) -> int:
    loss = min(loss, MOST_FROM_ONE_TICK * max(baseline_loss, learner.baseline_loss))
    learner.scaled_loss += DIVERGENCE_RATE * (loss - learner.scaled_loss)
    learner.baseline_loss = followed(
        learner.baseline_loss, baseline_loss, DIVERGENCE_RATE, learner.scored_ticks
    )
    if learner.scaled_loss > DIVERGENCE_RATIO * learner.baseline_loss:
        learner.divergence.declare()
        return DIVERGING
    return 0
