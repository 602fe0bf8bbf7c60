"""A blend of Kalman-trained learners as a panel: a row for each of them, and then one for the blend."""

import math

from streamrnn.auto.panels.panel import Panel
from streamrnn.auto.weighing import BlendBlock
from streamrnn.jit.compiler import inline
from streamrnn.linalg import Matrix64, Vector64, as_matrix, copy, dot, fill
from streamrnn.network.cell import Activity
from streamrnn.network.readout import Network
from streamrnn.network.scaler import Scaler, restore_units, standardize
from streamrnn.network.tick import LearnerBlock, clear_activity
from streamrnn.runtime.block import Block, Blocks, item, kernel, setting, state


class Understudy(Block):
    """A learner's network and scales as they were when the rehearsal began, which only runs forward."""

    learner: LearnerBlock = setting()
    network: Network = setting()
    activity: Activity = setting()
    input_scaler: Scaler = setting()
    target_scaler: Scaler = setting()

    def __init__(self, learner: LearnerBlock, twin: LearnerBlock) -> None:
        scalers = {"input_scaler": twin.input_scaler, "target_scaler": twin.target_scaler}
        super().__init__(learner=learner, network=twin.network, activity=twin.leading, **scalers)

    @kernel
    def take_over(self) -> None:
        learner = self.learner
        copy(self.network.weights.values, learner.weights.values)
        copy(self.activity.units, learner.leading.units)
        copy(self.activity.features, learner.leading.features)
        copy_scale(self.input_scaler, learner.input_scaler)
        copy_scale(self.target_scaler, learner.target_scaler)

    @kernel
    def follow(self, y: Vector64) -> None:
        """Take the tick that the learner has just taken."""
        learner, activity = self.learner, self.activity
        for j in range(learner.n_inputs):
            scaled = standardize(self.input_scaler, j, learner.held_inputs[j])
            activity.inputs[j] = scaled * learner.inputs_seen[j]
        self.network.cell.elapsed = 1.0
        self.network.forward(activity, learner.spare_record)
        if not dot(activity.outputs, activity.outputs) < math.inf:
            clear_activity(activity)
        learner.loss.link(activity.outputs, y)
        for k in range(len(y)):
            y[k] = restore_units(self.target_scaler, k, y[k])


class Tracker(Panel):
    blend: BlendBlock = setting()
    understudies: Blocks[Understudy] = setting()  # one for each of the blend's members
    rehearsed_shares: Matrix64 = state("blend.n_rows", "blend.n_targets")

    @kernel
    def vote(self, x: Vector64, slot: int, live: Matrix64, rehearsed: Matrix64) -> None:
        blend, last = self.blend, self.n_rows - 1
        fill(blend.target_row, math.nan)
        blend.tick(x, blend.target_row, live[last])
        votes = as_matrix(blend.votes[blend.newest], last, blend.n_targets)
        for row in range(last):
            copy(live[row], votes[row])
        for index in range(blend.n_members if self.rehearsal.is_on else 0):
            member = item(blend.members, index)
            outputs = rehearsed[member.row, member.first_output :]
            item(self.understudies, index).follow(outputs[: member.learner.n_results])
        for k in range(blend.n_targets if self.rehearsal.amount else 0):
            rehearsed[last, k] = blend.combine(rehearsed, self.rehearsed_shares, k)

    @kernel
    def take_targets(self, targets: Vector64, tick: int) -> None:
        self.blend.deliver(targets, tick)  # one that does not wait for late targets refuses them

    @kernel
    def begin_rehearsal(self) -> None:
        for row in range(self.blend.n_rows):
            copy(self.rehearsed_shares[row], self.blend.shares[row])
        for index in range(self.blend.n_members):
            item(self.understudies, index).take_over()

    @kernel
    def end_sequence(self) -> None:
        self.blend.reset()
        for index in range(self.blend.n_members):
            clear_activity(item(self.understudies, index).activity)


@inline
def copy_scale(scaler: Scaler, original: Scaler) -> None:
    copy(scaler.centres, original.centres)
    copy(scaler.spreads, original.spreads)
