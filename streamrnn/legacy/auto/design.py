"""The settings of a blend, and the blocks that they make."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.legacy.auto.upgrade import upgraded
from streamrnn.legacy.auto.weighing import BlendBlock, MemberBlock
from streamrnn.models.auto.estimator import EstimatorDesign
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.losses.named import LOSSES
from streamrnn.runtime.settings import Settings
from streamrnn.stream.health import Health
from streamrnn.stream.scaler import Scaler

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
class BlendDesign(EstimatorDesign):
    """An ensemble's members that track the targets. In format 1 this was the whole of an AutoLearner."""

    SUPERSEDED = True

    members: tuple[Member, ...]
    loss: str = "squared"
    holds_scales: bool = False
    quick_rate: float = 0.2
    slow_rate: float = 0.005

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("loss", LOSSES)
        self._check_flag("holds_scales")
        self._check_number("quick_rate", below=1)
        self._check_number("slow_rate", below=1)
        for member in self.members:
            seen, predicted = (1, 1) if member.per_channel else (self.n_inputs, self.n_outputs)
            design = member.design
            sizes = (member.changes + member.levels) * seen, predicted, self.max_delay, self.loss
            fits = (design.n_inputs, design.n_outputs, design.max_delay, design.loss) == sizes
            if (
                not fits
                or design.keeps_all_history()
                or (member.per_channel and not can_pair_channels(self.n_inputs, self.n_outputs))
            ):
                raise ValueError(f"the member {member.name!r} does not fit the blend")

    def weights_by_name(self, fields: Any) -> dict[str, NDArray[np.float64]]:
        return {member.name: row for member, row in zip(self.members, np.array(fields.shares), strict=True)}

    def upgrade(self, model: Any) -> Any:
        return upgraded(model)

    def count_skipped_updates(self, fields: Any) -> int:
        return sum(int(member.learner.skipped_updates) for member in fields.members)

    def build(self, is_member: bool = False) -> BlendBlock:
        """A member of another model leaves its inputs' health, and bands, to that one."""
        members = []
        for row, member in enumerate(self.members):
            seen = 1 if member.per_channel else self.n_inputs
            sizes = {"n_changes": seen * member.changes, "n_levels": seen * member.levels}
            members += [
                MemberBlock(
                    learner=member.design.build(is_member=True),
                    row=row,
                    first_input=k,
                    first_output=k,
                    **sizes,
                )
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
            quick_rate=self.quick_rate / math.sqrt(self.max_delay + 1),  # late news is less use
            slow_rate=self.slow_rate,
            holds_scales=self.holds_scales,
            loss=LOSSES[self.loss]._build(self.n_outputs),
            input_scaler=Scaler(self.n_inputs, detects_startup=self.holds_scales),
            health=Health(0 if is_member else self.n_inputs),
            target_scaler=Scaler(self.n_outputs, self.loss == "squared", detects_startup=self.holds_scales),
        )
