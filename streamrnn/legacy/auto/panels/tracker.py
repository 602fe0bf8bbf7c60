"""A blend of Kalman-trained learners as a panel: a row for each of them, and then one for the blend."""

import math

from streamrnn.legacy.auto.panels.panel import Panel
from streamrnn.legacy.auto.weighing import BlendBlock
from streamrnn.linalg import Matrix64, Vector64, as_matrix, copy, fill
from streamrnn.models.auto.snapshot import Snapshot
from streamrnn.runtime.block import Blocks, item, kernel, setting, state
from streamrnn.stream.moments import COUNT


class Tracker(Panel):
    blend: BlendBlock = setting()
    understudies: Blocks[Snapshot] = setting()  # one for each of the blend's members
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
            member, understudy = item(blend.members, index), item(self.understudies, index)
            understudy.follow()
            if self.rehearsal.amount:
                outputs = rehearsed[member.row, member.first_output :]
                understudy.output(outputs[: member.learner.n_results])
        for k in range(blend.n_targets if self.rehearsal.amount else 0):
            rehearsed[last, k] = blend.combine(rehearsed, self.rehearsed_shares, k)
        # It may still be waiting for `max_delay` when other panels have had targets. Its zeros are no votes.
        for k in range(blend.n_targets if blend.target_scaler.active else 0):
            for row in range(self.n_rows if blend.target_scaler.warmup[k, COUNT] == 0 else 0):
                live[row, k] = rehearsed[row, k] = math.nan

    @kernel
    def take_targets(self, targets: Vector64, tick: int) -> None:
        self.blend.deliver(targets, tick)  # one that does not wait for late targets refuses them

    @kernel
    def begin_rehearsal(self) -> None:
        for row in range(self.blend.n_rows):
            copy(self.rehearsed_shares[row], self.blend.shares[row])
        for index in range(self.blend.n_members):
            item(self.understudies, index).retake()

    @kernel
    def end_sequence(self) -> None:
        self.blend.reset()
        for index in range(self.blend.n_members):
            item(self.understudies, index).end_sequence()
