"""The settings of an ensemble, and the blocks that they make. members.py chooses their values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.legacy.auto.design import BlendDesign
from streamrnn.legacy.auto.ensemble import EnsembleBlock
from streamrnn.legacy.auto.jury.design import JuryDesign
from streamrnn.legacy.auto.panels.design import NAMES, SteadyDesign
from streamrnn.legacy.auto.panels.panel import Panel
from streamrnn.legacy.auto.panels.tracker import Tracker
from streamrnn.legacy.auto.rehearsal import Rehearsal
from streamrnn.legacy.auto.scarce_outputs import ScarceOutputs
from streamrnn.legacy.auto.upgrade import upgraded
from streamrnn.models.auto.estimator import EstimatorDesign
from streamrnn.models.auto.snapshot import snapshot_for
from streamrnn.rnn.losses.named import LOSSES
from streamrnn.stream.health import Health
from streamrnn.stream.scaler import Scaler


@dataclass(frozen=True)
class EnsembleDesign(EstimatorDesign):
    """The first blend waits `max_delay` ticks to learn. Any other waits less, and misses later targets."""

    SUPERSEDED = True

    min_delay: int
    loss: str
    coverage: float
    blends: tuple[BlendDesign, ...]
    steady: SteadyDesign
    jury: JuryDesign
    drifting_noise: float  # a blend's member with this much process noise, or more, counts as drifting
    shortest_rehearsal: int
    longest_rehearsal: int
    rehearsal_stride: int

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("shortest_rehearsal", "longest_rehearsal", "rehearsal_stride"):
            self._check_whole(name, 1)
        self._check_whole("min_delay", 0)
        self._check_choice("loss", LOSSES)
        self._check_number("coverage", below=1)
        self._check_number("drifting_noise")
        self._check_part("steady", SteadyDesign, "the design of the steady panels")
        self._check_part("jury", JuryDesign, "a jury's design")
        if self.min_delay > self.max_delay:
            raise ValueError(
                f"min_delay must be at most max_delay, which is {self.max_delay}, not {self.min_delay}"
            )
        sizes = self.n_inputs, self.n_outputs, self.loss
        if not self.blends or any((b.n_inputs, b.n_outputs, b.loss) != sizes for b in self.blends):
            raise ValueError("an ensemble needs at least one blend, and each must have its sizes and loss")
        if any(member.design.dtype != "float64" for blend in self.blends for member in blend.members):
            raise ValueError("an ensemble's members must work in float64")

    def weights_by_name(self, fields: Any) -> dict[str, NDArray[np.float64]]:
        """A blend's own weight is passed on to its members, and a steady panel's rows are summed."""
        rows = np.repeat(fields.jury.weights, fields.jury.width, axis=0).T
        named: dict[str, NDArray[np.float64]] = {}
        for design, panel in zip(self.blends, fields.panels, strict=False):
            (*members, whole), rows = np.split(rows, [panel.n_rows])
            for own, (name, share) in zip(members, design.weights_by_name(panel.blend).items(), strict=True):
                named[name] = named.get(name, 0) + own + whole * share
        sizes = [panel.n_rows for panel in fields.panels[len(self.blends) : fields.n_first]]
        names = *NAMES[: len(sizes)], "mean", "latest_targets", "latest_errors"
        parts = np.split(rows, np.cumsum([*sizes, 1, len(self.jury.rates)]))
        return named | {name: part.sum(axis=0) for name, part in zip(names, parts, strict=True)}

    def upgrade(self, model: Any) -> Any:
        return upgraded(model)

    def count_skipped_updates(self, fields: Any) -> int:
        pairs = zip(self.blends, fields.panels, strict=False)
        return sum(design.count_skipped_updates(panel.blend) for design, panel in pairs)

    def build(self) -> EnsembleBlock:
        loss, n_slots = LOSSES[self.loss], self.max_delay + 1
        is_scaled = self.loss == "squared"
        features = self.steady.build_features(self.n_inputs, self.n_outputs, n_slots, is_scaled)
        rehearsal = Rehearsal(
            shortest=self.shortest_rehearsal, longest=self.longest_rehearsal, stride=self.rehearsal_stride
        )
        panels: list[Panel] = [_tracker(blend, rehearsal) for blend in self.blends]
        panels += self.steady.build_panels(features, rehearsal)
        n_rows = sum(panel.n_rows for panel in panels)
        drifts = [does for blend in self.blends for does in (*self._which_drift(blend), True)]
        drifts += [False] * (n_rows - len(drifts))
        may_be_scarce = self.n_outputs > 1 and not loss._has_one_target
        second = self.steady.build_panels(features, rehearsal) if may_be_scarce else []
        return EnsembleBlock(
            self.n_inputs,
            self.n_outputs,
            self.max_delay,
            min_delay=self.min_delay,
            targets_need_check=not is_scaled,
            has_one_target=loss._has_one_target,
            loss=loss._build(self.n_outputs),
            input_scaler=Scaler(self.n_inputs, detects_startup=True),
            target_scaler=Scaler(self.n_outputs, is_scaled, detects_startup=True),
            health=Health(self.n_inputs),
            panels=(*panels, *second),
            n_panels=len(panels) + len(second),
            n_first=len(panels),
            scarce=ScarceOutputs(
                moments=features.target_moments, n_rows=sum(panel.n_rows for panel in second)
            ),
            n_rows=n_rows,
            features=features,
            rehearsal=rehearsal,
            jury=self.jury.build(
                self.loss, self.coverage, features.target_moments, n_slots, drifts, panels[0].n_rows - 1
            ),
        )

    def _which_drift(self, blend: BlendDesign) -> list[bool]:
        noises = (getattr(member.design.optimizer, "process_noise", 0) for member in blend.members)
        return [noise >= self.drifting_noise for noise in noises]


def _tracker(design: BlendDesign, rehearsal: Rehearsal) -> Tracker:
    blend = design.build(is_member=True)
    understudies = tuple(snapshot_for(own.learner, design.members[own.row].design) for own in blend.members)
    return Tracker(n_rows=blend.n_rows + 1, blend=blend, understudies=understudies, rehearsal=rehearsal)
