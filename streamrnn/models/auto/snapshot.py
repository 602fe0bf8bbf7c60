"""A learner's weights as they were at some moment, which go on giving outputs beside it."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Vector, Vector64, copy, dot
from streamrnn.models.auto.parts import ReadoutOnly
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.readout import Network, readout_in
from streamrnn.rnn.network.tick import LearnerBlock, clear_activity
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.scaler import Scaler, standardize


class Snapshot(Block):
    """For a learner whose cell is fixed, so that an old readout can read the learner's own features."""

    learner: LearnerBlock = setting()
    readout: Matrix = state("learner.n_targets", "learner.network.n_features")
    centres: Vector64 = state("learner.n_targets")
    spreads: Vector64 = state("learner.n_targets")
    outputs: Vector = scratch("learner.n_targets")

    @kernel
    def retake(self) -> None:
        keep_readout(self)

    @kernel
    def follow(self) -> None:
        """Take the tick that the learner has just taken."""

    @kernel
    def output(self, y: Vector64) -> None:
        read_out(self, self.learner.leading.features, y)

    @kernel
    def end_sequence(self) -> None:
        pass


class RecurrentSnapshot(Snapshot):
    """For a learner whose cell is trained. It runs a network of its own, only forward."""

    network: Network = setting()
    activity: Activity = setting()
    input_scaler: Scaler = setting()

    @kernel
    def retake(self) -> None:
        learner = self.learner
        keep_readout(self)
        copy(self.network.weights.values, learner.weights.values)
        copy(self.activity.units, learner.leading.units)
        copy(self.activity.features, learner.leading.features)
        copy(self.input_scaler.centres, learner.input_scaler.centres)
        copy(self.input_scaler.spreads, learner.input_scaler.spreads)

    @kernel
    def follow(self) -> None:
        learner, activity = self.learner, self.activity
        for j in range(learner.n_inputs):
            scaled = standardize(self.input_scaler, j, learner.held_inputs[j])
            activity.inputs[j] = scaled * learner.inputs_seen[j]
        self.network.cell.elapsed = 1.0
        self.network.forward(activity, learner.spare_record)
        if not dot(activity.outputs, activity.outputs) < math.inf:
            clear_activity(activity)

    @kernel
    def output(self, y: Vector64) -> None:
        read_out(self, self.activity.features, y)

    @kernel
    def end_sequence(self) -> None:
        clear_activity(self.activity)


@inline
def keep_readout(snapshot: Snapshot) -> None:
    learner = snapshot.learner
    readout = readout_in(learner.network, learner.weights.values)
    for k in range(learner.n_targets):
        copy(snapshot.readout[k], readout[k])
    copy(snapshot.centres, learner.target_scaler.centres)
    copy(snapshot.spreads, learner.target_scaler.spreads)


@inline
def read_out(snapshot: Snapshot, features: Vector, y: Vector64) -> None:
    for k in range(len(y)):
        snapshot.outputs[k] = dot(features, snapshot.readout[k])
    snapshot.learner.loss.link(snapshot.outputs, y)
    for k in range(len(y) if snapshot.learner.target_scaler.active else 0):
        y[k] = snapshot.centres[k] + snapshot.spreads[k] * y[k]


def snapshot_for(learner: LearnerBlock, design: LearnerDesign) -> Snapshot:
    if isinstance(design.algorithm, ReadoutOnly):
        return Snapshot(learner=learner)
    twin = design.build(is_member=True)
    return RecurrentSnapshot(
        learner=learner, network=twin.network, activity=twin.leading, input_scaler=twin.input_scaler
    )
