"""The blend's tick: every member predicts, and those that have done best of late count most."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.engine.block import Block, Blocks, item, kernel, scratch, setting, state
from streamrnn.engine.design import LearnerDesign
from streamrnn.engine.losses import SQUARED, Loss
from streamrnn.engine.model import Design, SupervisedBlock, note_loss
from streamrnn.engine.scaler import REPLACED, Scaler
from streamrnn.engine.settings import Settings
from streamrnn.engine.tick import LearnerBlock
from streamrnn.linalg import Matrix64, Vector64, fill

ERROR_RATE = 0.01
SHARPNESS = 4
MOST_PAIRED_CHANNELS = 256


class MemberBlock(Block):
    learner: LearnerBlock = setting()
    row: int = setting()
    first_input: int = setting()
    n_changes: int = setting()
    n_levels: int = setting()
    first_output: int = setting()


class BlendBlock(SupervisedBlock):
    members: Blocks[MemberBlock] = setting()
    n_members: int = setting()
    n_rows: int = setting()
    n_votes: int = setting()
    loss: Loss = setting()
    input_scaler: Scaler = setting()  # members scale for themselves, so these only tell wild readings
    target_scaler: Scaler = setting()
    last_inputs: Vector64 = state("n_first", initial=math.nan)
    votes: Matrix64 = state("n_slots", "n_votes")  # what each row of members predicted, as issued
    recent_errors: Matrix64 = state("n_rows", "n_second")
    shares: Matrix64 = state("n_rows", "n_second")
    changes: Vector64 = scratch("n_first")
    accepted: Vector64 = scratch("n_second")

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.shares[...] = 1 / self.n_rows

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        self.input_scaler.observe(x, self.changes)
        for j in range(self.n_first):
            if math.isnan(self.changes[j]):
                self.changes[j] = 0.0
            else:
                self.changes[j], self.last_inputs[j] = x[j] - self.last_inputs[j], x[j]
        fill(y, 0.0)
        for index in range(self.n_members):
            member = item(self.members, index)
            learner = member.learner
            for j in range(member.n_changes):
                learner.first[j] = self.changes[member.first_input + j]
            for j in range(member.n_levels):
                learner.first[member.n_changes + j] = x[member.first_input + j]
            fill(learner.second, math.nan)
            votes = self.votes[self.newest, member.row * self.n_second + member.first_output :]
            learner.tick(learner.first, learner.second, votes)
            for k in range(learner.n_second):
                y[member.first_output + k] += self.shares[member.row, member.first_output + k] * votes[k]

    @kernel
    def learn(self, slot: int) -> int:
        for index in range(self.n_members):
            member = item(self.members, index)
            member.learner.deliver(self.pending[slot, member.first_output :], self.ticks - self.n_slots)
            member.learner.settle()
        targets, n_targets = self.accepted, 0
        if self.target_scaler.observe(self.pending[slot], targets) & REPLACED:
            for row in range(self.n_rows):
                fill(self.recent_errors[row], 0.0)
        for k in range(self.n_second):
            if not math.isnan(targets[k]):
                n_targets += 1
                self.reweigh(slot, k, targets[k])
        if n_targets:
            note_loss(self, n_targets, self.loss.value(self.issued[slot], targets))
        return 0

    @kernel
    def reweigh(self, slot: int, k: int, target: float) -> None:
        least, total = math.inf, 0.0
        for row in range(self.n_rows):
            square = min((self.votes[slot, row * self.n_second + k] - target) ** 2, 1e300)
            self.recent_errors[row, k] += ERROR_RATE * (square - self.recent_errors[row, k])
            least = min(least, self.recent_errors[row, k])
        for row in range(self.n_rows):
            error = self.recent_errors[row, k]
            self.shares[row, k] = (least / error) ** SHARPNESS if error > least else 1.0
            total += self.shares[row, k]
        for row in range(self.n_rows):
            self.shares[row, k] /= total

    @kernel
    def reset(self) -> int:
        if not self.max_delay:
            self.settle()
        fill(self.last_inputs, math.nan)
        for index in range(self.n_members):
            item(self.members, index).learner.reset()
        return 0


@dataclass(frozen=True)
class Member(Settings):
    """A learner, and what it sees: the inputs' changes since the last tick, their levels, or both in that order.

    With `per_channel` there is one such learner for each output, which sees only the input of the same number.
    """

    name: str
    design: LearnerDesign
    changes: bool = True
    levels: bool = True
    per_channel: bool = False

    def __post_init__(self) -> None:
        self._check_part("design", LearnerDesign, "a learner's design")
        for flag in ("changes", "levels", "per_channel"):
            self._check_flag(flag)


@dataclass(frozen=True)
class BlendDesign(Design):
    n_inputs: int
    n_outputs: int
    max_delay: int
    members: tuple[Member, ...]

    def __post_init__(self) -> None:
        self._check_whole("n_inputs", 1)
        self._check_whole("n_outputs", 1)
        self._check_whole("max_delay", 0)
        for member in self.members:
            seen, predicted = (1, 1) if member.per_channel else (self.n_inputs, self.n_outputs)
            design = member.design
            sizes = (member.changes + member.levels) * seen, predicted, self.max_delay
            fits = (design.n_inputs, design.n_outputs, design.max_delay) == sizes
            if not fits or design.keeps_all_history() or (member.per_channel and not self.pairs_channels()):
                raise ValueError(f"the member {member.name!r} does not fit the blend")

    def pairs_channels(self) -> bool:
        return self.n_outputs <= min(self.n_inputs, MOST_PAIRED_CHANNELS)

    def build(self) -> BlendBlock:
        members = []
        for row, member in enumerate(self.members):
            seen = 1 if member.per_channel else self.n_inputs
            sizes = {"n_changes": seen * member.changes, "n_levels": seen * member.levels}
            members += [
                MemberBlock(learner=member.design.build(), row=row, first_input=k, first_output=k, **sizes)
                for k in range(self.n_outputs if member.per_channel else 1)
            ]
        return BlendBlock(
            self.n_inputs,
            self.n_outputs,
            self.max_delay,
            second_needs_check=False,
            members=tuple(members),
            n_members=len(members),
            n_rows=len(self.members),
            n_votes=len(self.members) * self.n_outputs,
            loss=Loss(kind=SQUARED),
            input_scaler=Scaler(n_channels=self.n_inputs, active=True),
            target_scaler=Scaler(n_channels=self.n_outputs, active=True),
        )
