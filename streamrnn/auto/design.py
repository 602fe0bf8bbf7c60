"""The settings of a blend, and the blocks that they make."""

import math
from dataclasses import dataclass

from streamrnn.auto.weighing import QUICK_RATE, BlendBlock, MemberBlock
from streamrnn.learner.design import LearnerDesign
from streamrnn.losses.squared import SquaredBlock
from streamrnn.network.scaler import Scaler
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import Settings

MOST_PAIRED_CHANNELS = 256


def can_pair_channels(n_inputs: int, n_outputs: int) -> bool:
    return n_outputs <= min(n_inputs, MOST_PAIRED_CHANNELS)


@dataclass(frozen=True)
class Member(Settings):
    """A learner, and what it sees: the inputs' latest changes, their levels, or both in that order.

    With `per_channel` each output has one such learner, which sees only the input of the same number.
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
            if (
                not fits
                or design.keeps_all_history()
                or (member.per_channel and not can_pair_channels(self.n_inputs, self.n_outputs))
            ):
                raise ValueError(f"the member {member.name!r} does not fit the blend")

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
            members=tuple(members),
            n_members=len(members),
            n_rows=len(self.members),
            n_votes=len(self.members) * self.n_outputs,
            quick_rate=QUICK_RATE / math.sqrt(self.max_delay + 1),  # late news is less use
            loss=SquaredBlock(),
            input_scaler=Scaler(self.n_inputs),
            target_scaler=Scaler(self.n_outputs),
        )
