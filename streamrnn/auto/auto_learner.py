"""AutoLearner: a self-weighting blend of learners, with nothing to tune."""

from typing import Any

import numpy as np

from streamrnn.auto.design import BlendDesign
from streamrnn.auto.members import default_blend
from streamrnn.base.arguments import Floats
from streamrnn.base.supervised import Supervised
from streamrnn.runtime.settings import whole_number


class AutoLearner(Supervised[BlendDesign]):
    """Predicts real-valued targets by a blend of recurrent and linear Kalman-trained learners.

    Args:
        n_inputs, n_outputs: The sizes of `x` and of the prediction.
        max_delay: How many ticks late a target may arrive. One that lies h ticks in the future needs h - 1.
        seed: For the members' first weights.
    """

    _kind, _design_class = "AutoLearner", BlendDesign

    def __init__(self, n_inputs: int, n_outputs: int = 1, *, max_delay: int = 0, seed: int = 0) -> None:
        sizes = whole_number("n_inputs", n_inputs, 1), whole_number("n_outputs", n_outputs, 1)
        super().__init__(default_blend(*sizes, whole_number("max_delay", max_delay, 0)), seed)

    def __repr__(self) -> str:
        design = self._design
        return f"AutoLearner({design.n_inputs}, {design.n_outputs}, max_delay={design.max_delay})"

    @property
    def blend(self) -> dict[str, Floats]:
        """Each member's present weight on each output. On an output they sum to 1."""
        shares = np.array(self._settled().shares)
        return {member.name: row for member, row in zip(self._design.members, shares, strict=True)}

    def _count_skipped_updates(self, fields: Any) -> int:
        return sum(int(member.learner.skipped_updates) for member in fields.members)
