"""The tick that joins scalers, a network, a gradient algorithm and an optimiser.

The trailing activity learns, `max_delay` ticks behind the leading one, which only predicts. With no delay
they are the same.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Matrix64, Vector, Vector64, copy, dot, fill
from streamrnn.rnn.network.algorithm import AlgorithmBlock
from streamrnn.rnn.network.cell import Activity, Weights
from streamrnn.rnn.network.delay import SupervisedBlock, note_loss, oldest_slot
from streamrnn.rnn.network.learning import apply_link, learn_from_targets, update_if_due
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.rnn.network.optimizer import OptimizerBlock
from streamrnn.rnn.network.readout import Network
from streamrnn.runtime.block import kernel, scratch, setting, state
from streamrnn.runtime.status import TARGET_OUT_OF_RANGE
from streamrnn.stream.health import Health, note_familiar, note_input
from streamrnn.stream.scaler import (
    BEGAN,
    MOVED,
    REPLACED,
    STARTED_UP,
    Scaler,
    has_settled_scale,
    restore_units,
    standardize,
    take_in,
)

# A tick's context. Unless the first entry is above zero, the others are taken to be 1.
IS_GIVEN, ELAPSED, FIRST_IMPORTANCE = range(3)


class LearnerBlock(SupervisedBlock):
    weights: Weights = setting()
    network: Network = setting()
    algorithm: AlgorithmBlock = setting()
    optimizer: OptimizerBlock = setting()
    loss: LossBlock = setting()
    input_scaler: Scaler = setting()
    target_scaler: Scaler = setting()
    health: Health = setting()
    trailing: Activity = setting()
    leading: Activity = setting()
    is_float32: bool = setting()
    loss_needs_units: bool = setting()  # the user's, where the targets are scaled
    holds_scales: bool = setting()  # of the inputs, while no target comes
    clip_room: float = setting()
    has_one_target: bool = setting()
    longest_sequence: int = setting()  # zero for no limit
    lowest_target: float = setting()
    highest_target: float = setting()
    target_slack: float = setting()  # a target this far outside that range is wild

    sums_gradient: bool = state()  # for `gradient`: gradients add up, and the weights stay
    sequence_ticks: int = state()
    unapplied_targets: int = state()
    skipped_updates: int = state()
    warned: int = state()
    scaled_loss: float = state()
    baseline_loss: float = state(initial=1)
    held_inputs: Vector64 = state("n_inputs")
    inputs_seen: Vector64 = state("n_inputs")
    past_inputs: Matrix64 = state("n_slots", "n_inputs")
    past_seen: Matrix64 = state("n_slots", "n_inputs")
    past_contexts: Matrix64 = state("n_slots", "n_context", since=2)
    # Ticks that begin a sequence are flagged, with the activity that they begin from.
    reset_is_due: bool = state()
    past_resets: Vector64 = state("n_slots")
    past_starts: Matrix = state("n_slots", "trailing.n_state")
    accepted_inputs: Vector64 = scratch("n_inputs")
    accepted_targets: Vector64 = scratch("n_targets")
    scaled_outputs: Vector64 = scratch("n_targets")
    unscaled_outputs: Vector64 = scratch("n_targets")
    errors: Vector = scratch("n_targets")
    spare_record: Vector = scratch("network.cell.record_size")

    def own_dtype(self) -> str:
        return "float32" if self.is_float32 else "float64"

    @kernel
    def has_room(self) -> bool:
        return self.longest_sequence == 0 or self.sequence_ticks < self.longest_sequence

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        slot, accepted = self.newest, self.accepted_inputs
        events = take_in(self.input_scaler, x, accepted, self.is_frozen)
        if events:
            self.follow_input_scales(events)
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
            if self.past_resets[slot]:
                self.end_sequence()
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
            self.follow_target_scales(events)
        self.algorithm.advance()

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
            if not self.is_frozen:
                for j in range(self.health.n_inputs):
                    if self.past_seen[slot, j]:
                        note_familiar(self.health, j, self.past_inputs[slot, j])
                flags |= learn_from_targets(self, issued_loss)
            for unit in range(activity.n_forced):
                if abs(targets[unit]) < 1e30:  # it must fit float32
                    activity.units[unit], activity.forced[unit] = targets[unit], 1.0
        update_if_due(self, False)

        flags &= ~self.warned
        self.warned |= flags
        return flags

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
        update_if_due(self, True)
        self.algorithm.forget()
        clear_activity(self.trailing)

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
def context_of(learner: LearnerBlock, slot: int, entry: int) -> float:
    return float(learner.past_contexts[slot, entry]) if learner.past_contexts[slot, IS_GIVEN] else 1.0


@inline
def clear_activity(activity: Activity) -> None:
    fill(activity.units, 0.0)
    fill(activity.forced, 0.0)
    fill(activity.features, 0.0)
    fill(activity.outputs, 0.0)
