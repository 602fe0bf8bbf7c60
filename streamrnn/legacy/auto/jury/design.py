"""The settings of a jury. The blocks that take them say what each means."""

from dataclasses import dataclass, fields
from typing import Any

from streamrnn.legacy.auto.jury.ages import Ages
from streamrnn.legacy.auto.jury.confidence import MixedBands, MixedTemperature
from streamrnn.legacy.auto.jury.jury import Jury
from streamrnn.legacy.auto.jury.recent import Recent
from streamrnn.legacy.auto.jury.shares import Shares
from streamrnn.legacy.auto.moments import Moments
from streamrnn.models.auto.confidence import Confidence
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.rnn.losses.named import LOSSES
from streamrnn.runtime.settings import Settings


@dataclass(frozen=True)
class JuryDesign(Settings):
    rates: tuple[float, ...]
    fading_age: float
    memory: float
    youth: float
    evenness: float
    drift_age: float
    doubt: float
    late_age: float
    tolerance: float
    largest_square: float
    factor_rate: float
    growth: float
    most_growth: float

    def __post_init__(self) -> None:
        for field in fields(self)[1:]:
            self._check_number(field.name)
        if self.rates[:1] != (1,) or not all(0 < rate <= 1 for rate in self.rates):
            raise ValueError(f"rates must start with 1, and lie between 0 and 1, not {self.rates!r}")

    def build(
        self, loss: str, coverage: float, moments: Moments, n_slots: int, drifts: list[bool], boldest_row: int
    ) -> Jury:
        """`drifts` tells, for each row of the panels, whether that member does."""
        n_outputs, n_rates = moments.size, len(self.rates)
        width = n_outputs if LOSSES[loss]._has_one_target else 1
        ages = Ages(n_outputs // width, self.memory, self.youth)
        shares = Shares(
            ages,
            [*drifts, False, *[True] * n_rates, *[False] * n_rates],
            mean_row=len(drifts),
            evenness=self.evenness,
            drift_age=self.drift_age,
            doubt=self.doubt,
            doubt_age=self.late_age,
            tolerance=self.tolerance,
        )
        return Jury(
            n_slots,
            ages=ages,
            shares=shares,
            recent=Recent(
                n_outputs,
                len(drifts),
                self.rates,
                horizon=moments.horizon,
                fading_age=self.fading_age,
                largest_square=self.largest_square,
            ),
            confidence=self._confidence(loss, coverage, ages, width, moments.horizon),
            moments=moments,
            n_outputs=n_outputs,
            width=width,
            boldest_row=boldest_row,
            gives_probabilities=loss != "squared",
        )

    def _confidence(self, loss: str, coverage: float, ages: Ages, width: int, horizon: float) -> Confidence:
        rules = StackedSettings(
            horizon=horizon,
            longest_outage=self.late_age,
            factor_rate=self.factor_rate,
            factor_range=3.0,
            prior_information=5.0,
        )
        common: dict[str, Any] = {"rules": rules, "ages": ages, "n_cells": ages.n_cells}
        if loss != "squared":
            return MixedTemperature(**common, loss=LOSSES[loss]._build(width), width=width)
        return MixedBands(coverage, **common, growth=self.growth, most_growth=self.most_growth)
