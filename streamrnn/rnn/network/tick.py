"""The tick that joins scalers, a network, a gradient algorithm and an optimiser.

The trailing activity learns, `max_delay` ticks behind the leading one, which only predicts. With no delay
they are the same.
"""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, copy, dot, fill
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.delay import note_loss, oldest_slot
from streamrnn.rnn.network.learning import (
    apply_link,
    errors_from_gradient,
    learn_from_targets,
    note_supervision,
    update_if_due,
)
from streamrnn.rnn.network.optimizer import scale_clip
from streamrnn.rnn.network.state import ELAPSED, FIRST_IMPORTANCE, IS_GIVEN, LearnerState, context_of
from streamrnn.runtime.block import kernel, rarely
from streamrnn.runtime.status import TARGET_OUT_OF_RANGE
from streamrnn.stream.health import note_input
from streamrnn.stream.scaler import (
    BEGAN,
    MOVED,
    REPLACED,
    STARTED_UP,
    has_settled_scale,
    restore_units,
    standardize,
    take_in,
)


class LearnerBlock(LearnerState):
    def own_dtype(self) -> str:
        return "float32" if self.is_float32 else "float64"

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.pauses_when_frozen[...] = True

    @kernel
    def has_room(self) -> bool:
        return self.longest_sequence == 0 or self.sequence_ticks < self.longest_sequence

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        slot, accepted = self.newest, self.accepted_inputs
        events = take_in(self.input_scaler, x, accepted, self.is_frozen)
        if events:
            rarely(self).follow_input_scales(events)
        for j in range(self.n_inputs):
            if not math.isnan(accepted[j]):
                self.held_inputs[j], self.inputs_seen[j] = accepted[j], 1.0
            self.past_inputs[slot, j], self.past_seen[slot, j] = self.held_inputs[j], self.inputs_seen[j]
            if self.health.n_inputs:
                note_input(self.health, j, x[j])
        self.sequence_ticks += 1
        self.health.ticks_since_target += 1
        if self.context_row[IS_GIVEN] > 0:
            copy(self.past_contexts[slot], self.context_row)
        else:
            self.past_contexts[slot, IS_GIVEN] = 0.0

        if self.max_delay:
            self.past_resets[slot] = self.reset_is_due
            if self.reset_is_due:
                copy(self.past_starts[slot], self.leading.units)
            self.reset_is_due = False
            step_network(self, self.leading, slot, self.spare_record)
            slot = oldest_slot(self)
        if self.ticks > self.max_delay:
            if self.max_delay and self.past_resets[slot]:
                rarely(self).end_sequence()
                copy(self.trailing.units, self.past_starts[slot])
            step_network(self, self.trailing, slot, self.algorithm.record())

        apply_link(self.loss, self.leading.outputs, y)
        for k in range(self.n_targets):
            y[k] = restore_units(self.target_scaler, k, y[k])

    @kernel
    def learn(self, slot: int) -> int:
        targets, activity = self.accepted_targets, self.trailing
        pending, importances, has_come = self.pending[slot], self.optimizer.importances, False
        for k in range(self.n_targets):
            importances[k] = context_of(self, slot, FIRST_IMPORTANCE + k)
            if importances[k] == 0:
                pending[k] = math.nan
            elif not math.isnan(pending[k]):
                has_come = True
        self.input_scaler.targets += has_come and self.holds_scales and not self.is_frozen
        events = take_in(self.target_scaler, pending, targets, self.is_frozen)
        if events:
            rarely(self).follow_target_scales(events)
        if not (self.is_frozen and self.pauses_when_frozen):
            self.is_paused = False
            self.algorithm.advance()
        elif not self.is_paused:
            rarely(self).pause()

        n_targets, flags = 0, 0
        for k in range(self.n_targets):
            if targets[k] < self.lowest_target or targets[k] > self.highest_target:
                flags = TARGET_OUT_OF_RANGE
                if max(self.lowest_target - targets[k], targets[k] - self.highest_target) > self.target_slack:
                    targets[k] = math.nan
                    self.target_scaler.outliers += 1
            n_targets += not math.isnan(targets[k])
        if n_targets:
            issued_loss = self.loss.value(self.issued[slot], targets)
            note_loss(self, 0 if self.is_frozen else 1 if self.has_one_target else n_targets, issued_loss)
            self.health.ticks_since_target = 0
            if not self.is_frozen or (self.sums_gradient and not self.is_paused):
                note_supervision(self, slot)
                flags |= learn_from_targets(self, issued_loss)
            for unit in range(activity.n_forced):
                if abs(targets[unit]) < 1e30:  # it must fit float32
                    activity.units[unit], activity.forced[unit] = targets[unit], 1.0
        elif self.has_gradient and not self.is_frozen:
            rarely(self).learn_from_gradient(slot)
        if not self.is_paused:
            update_if_due(self, False)

        if flags:
            flags &= ~self.warned
            self.warned |= flags
        return flags

    @kernel
    def learn_from_gradient(self, slot: int) -> None:
        importance = errors_from_gradient(self, slot)
        if importance:
            fill(self.optimizer.importances, importance)
            self.optimizer.observe(self.trailing, self.errors, self.target_row)
            self.unapplied_targets += 1
            scale_clip(self.optimizer, importance, self.unapplied_targets)

    @kernel
    def pause(self) -> None:
        """On the first frozen tick. The gradient of a partial block waits for the next update."""
        self.algorithm.advance()
        self.algorithm.end_tick(self.optimizer.gradient, True)
        self.algorithm.forget()
        self.is_paused = True

    @kernel
    def reset(self) -> int:
        status = 0
        if self.max_delay:
            self.reset_is_due = True
        else:
            status = self.settle()
            self.end_sequence()
        clear_activity(self.leading)
        self.sequence_ticks = 0
        return status

    @kernel
    def end_sequence(self) -> None:
        close_sequence(self)

    @kernel
    def follow_input_scales(self, events: int) -> None:
        if events & REPLACED:
            self.optimizer.restart()
        for j in range(self.n_inputs if events & MOVED and not self.sums_gradient else 0):
            gain, shift = self.input_scaler.gains[j], self.input_scaler.shifts[j]
            if gain != 1 or shift != 0:
                self.network.rescale_input(j, gain, shift)
                self.network.rescale_history(self.trailing, j, gain, shift)
                if self.max_delay:
                    self.network.rescale_history(self.leading, j, gain, shift)

    @kernel
    def follow_target_scales(self, events: int) -> None:
        if events & (REPLACED | BEGAN):
            self.optimizer.restart()
        for k in range(self.n_targets if events & MOVED and not self.sums_gradient else 0):
            gain, shift = self.target_scaler.gains[k], self.target_scaler.shifts[k]
            self.network.rescale_output(k, gain, shift, self.optimizer.largest_output_bias())
            self.trailing.outputs[k] = (self.trailing.outputs[k] - shift) / gain
        if (
            events & STARTED_UP
            and not has_settled_scale(self.input_scaler)
            and not has_settled_scale(self.target_scaler)
        ):
            self.optimizer.unlearn()


@inline
def step_network(learner: LearnerBlock, activity: Activity, slot: int, record: Vector) -> None:
    for j in range(learner.n_inputs):
        scaled = standardize(learner.input_scaler, j, learner.past_inputs[slot, j])
        activity.inputs[j] = scaled * learner.past_seen[slot, j]
    learner.network.cell.elapsed = context_of(learner, slot, ELAPSED)
    learner.network.forward(activity, record)
    size = dot(activity.units, activity.units)
    for k in range(learner.n_targets):
        size += activity.outputs[k] ** 2
    if not size < math.inf:  # unbounded units or unscaled inputs have overflowed: start afresh
        clear_activity(activity)
        fill(record, 0.0)
        learner.skipped_updates += 1


@inline
def close_sequence(learner: LearnerBlock) -> None:
    if not (learner.is_paused and learner.is_frozen):
        update_if_due(learner, True)
        learner.algorithm.forget()
    clear_activity(learner.trailing)


@inline
def clear_activity(activity: Activity) -> None:
    fill(activity.units, 0.0)
    fill(activity.forced, 0.0)
    fill(activity.features, 0.0)
    fill(activity.outputs, 0.0)
