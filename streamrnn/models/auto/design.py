"""The settings of a new AutoLearner, and the blocks that they make. bench/ablation.py tries them."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.models.auto.combiner import Combiner
from streamrnn.models.auto.confidence import Bands, Confidence, Temperature
from streamrnn.models.auto.estimator import EstimatorDesign
from streamrnn.models.auto.examples import Example
from streamrnn.models.auto.experts import Expert, KalmanExpert, NeighbourExpert, ReplayExpert, RidgeExpert
from streamrnn.models.auto.members import KalmanMember, kalman_members
from streamrnn.models.auto.parts import ReadoutOnly
from streamrnn.models.auto.screen import Screen
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.models.auto.snapshot import snapshot_for
from streamrnn.models.auto.tick import StackedBlock
from streamrnn.rnn.losses.named import LOSSES
from streamrnn.rnn.replay import ReplayDesign
from streamrnn.stream.features import CHANGE, LEVEL, SECOND_CHANGE, InputHistory, resonators
from streamrnn.stream.health import Health, HealthRules
from streamrnn.stream.mixing import Stacking
from streamrnn.stream.neighbours import Examples, NeighbourRegression
from streamrnn.stream.regression import RidgeRegression
from streamrnn.stream.scale import ExampleScale
from streamrnn.stream.scaler import Scaler, Scaling


@dataclass(frozen=True)
class StackedDesign(EstimatorDesign):
    """A member with a size of zero is left out."""

    min_delay: int
    loss: str
    coverage: float
    kalman_members: tuple[KalmanMember, ...]
    replay: ReplayDesign | None
    # Counts of features are over all the inputs together, so each has fewer when inputs are many.
    kinds: tuple[float, ...] = (LEVEL, CHANGE, 16.0, SECOND_CHANGE, 64.0, 4.0, 256.0)
    n_trends: int = 42
    n_replayed_trends: int = 12
    n_lags: int = 64
    fewest_lags: int = 4  # of each input, or else it has none
    n_resonators: int = 32
    most_resonated: int = 2  # with more inputs than this, none has resonators
    periods: tuple[float, ...] = (8.0, 600.0)  # the resonators' shortest and longest
    n_units: int = 40
    penalties: tuple[float, ...] = (5e-4, 3e-2, 1.0)
    lag_penalties: tuple[float, ...] = (1e-6, 1e-2, 1.0)
    ticks_per_solution: int = 48
    n_neighbours: int = 16
    n_few_neighbours: int = 5
    n_remembered: int = 2**16  # values, for replay. The neighbours have half as many
    fewest_examples: int = 256  # that the neighbours remember
    most_examples: int = 2048
    fewest_windows: int = 16  # that replay does
    slack: float = 0.5  # in spreads, by which the examples' scales may be wrong
    rates: tuple[float, ...] = (1.0, 1 / 8, 1 / 512)  # the last is slow, as it must outlast an outage
    rules: StackedSettings = StackedSettings()
    scaling: Scaling = Scaling()
    health: HealthRules = HealthRules()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("loss", LOSSES)
        self._check_number("coverage", below=1)
        for field in fields(self):
            if field.type is int:
                self._check_whole(field.name, 0)
            elif field.type is float:
                self._check_number(field.name, zero=True)
        if self.min_delay > self.max_delay:
            raise ValueError(
                f"min_delay must be at most max_delay, which is {self.max_delay}, not {self.min_delay}"
            )
        self._check_part("rules", StackedSettings, "StackedSettings()")
        self._check_whole("fewest_examples", 1)
        self._check_whole("ticks_per_solution", 1)
        if (
            self.kinds[:1] != (LEVEL,)
            or self.rates[:1] != (1,)
            or not (self.penalties and self.lag_penalties)
        ):
            raise ValueError("kinds must start with the level, rates with 1, and a ridge needs a penalty")
        fitting = 2 * self.n_inputs, self.n_outputs, self.loss, "float64", False
        for member in self.kalman_members:
            own = member.design
            if (own.n_inputs, own.n_outputs, own.loss, own.dtype, own.keeps_all_history()) != fitting:
                raise ValueError(f"the member {member.name!r} does not fit the others")

    def weights_by_name(self, fields: Any) -> dict[str, NDArray[np.float64]]:
        weights = np.repeat(fields.combiner.weights, fields.combiner.width, axis=0).T
        names = [*fields.block.row_names, "mean"]
        names += [name for name in ("latest_targets", "latest_errors") for _ in self.rates]
        return {name: weights[np.equal(names, name)].sum(axis=0) for name in names}

    def count_skipped_updates(self, fields: Any) -> int:
        return sum(
            int(expert.learner.skipped_updates) for expert in fields.experts[: len(self.kalman_members)]
        )

    def build(self) -> StackedBlock:
        loss, is_scaled = LOSSES[self.loss], self.loss == "squared"
        example, health = self._example(), Health(self.n_inputs, self.health)
        inputs = Scaler(self.n_inputs, detects_startup=True, rules=self.scaling)
        targets = Scaler(self.n_outputs, is_scaled, detects_startup=True, rules=self.scaling)
        target_screen = Screen(
            rules=replace(self.rules, patience=0.0), scaler=targets, health=Health(0, self.health)
        )
        experts = self._experts(example)
        row_names = [name for name, expert in experts for _ in range(expert.n_rows)]
        block = StackedBlock(
            self.n_inputs,
            self.n_outputs,
            self.max_delay,
            min_delay=self.min_delay,
            targets_need_check=not is_scaled,
            has_one_target=loss._has_one_target,
            loss=loss._build(self.n_outputs),
            input_scaler=inputs,
            target_scaler=targets,
            health=health,
            input_screen=Screen(rules=self.rules, scaler=inputs, health=health),
            target_screen=target_screen,
            example=example,
            experts=tuple(expert for _, expert in experts),
            n_experts=len(experts),
            n_rows=len(row_names),
            combiner=self._combiner(len(row_names), example.target_scale, target_screen),
            rules=self.rules,
        )
        block.row_names = row_names
        return block

    def _example(self) -> Example:
        n = self.n_inputs
        kinds = self.kinds[: max(self.n_trends // n, 2 if n <= self.n_lags else 1)]
        poles = resonators(self.n_resonators // n if n <= self.most_resonated else 0, *self.periods)
        n_lags = self.n_lags // n if self.n_lags // n >= self.fewest_lags else 0
        history = InputHistory(n, self.max_delay + 1, kinds, n_lags, poles)
        scales = [
            ExampleScale(size=size, n_centred=n_centred, horizon=self.rules.horizon, slack=self.slack)
            for size, n_centred in ((history.n_trends, n), (self.n_outputs, self.n_outputs))
        ]
        return Example(warmup=self.scaling.warmup, history=history, scale=scales[0], target_scale=scales[1])

    def _experts(self, example: Example) -> list[tuple[str, Expert]]:
        history, n, experts = example.history, self.n_inputs, list[tuple[str, Expert]]()
        for member in self.kalman_members:
            learner, is_tracker = member.design.build(True), isinstance(member.design.algorithm, ReadoutOnly)
            parts: dict[str, Any] = {"learner": learner, "snapshot": snapshot_for(learner, member.design)}
            expert = KalmanExpert(rules=self.rules, example=example, n_rows=1, is_tracker=is_tracker, **parts)
            experts.append((member.name, expert))
        subsets = [n, history.n_trends, history.n_trends + self.n_units]
        on_trends = self._ridge(example, 0, subsets, self.penalties, self.n_units)
        experts.append(("ridge", on_trends))
        if history.n_lagged:
            subsets = [history.n_lagged, history.size - history.n_trends]
            on_lags = self._ridge(example, history.n_trends, subsets, self.lag_penalties)
            experts.append(("ridge_on_lags", on_lags))
        if self.n_neighbours:
            experts.append(("neighbours", self._neighbours(example, on_trends.ridge, False)))
            if self.n_outputs > 1 and not LOSSES[self.loss]._has_one_target:
                experts.append(("neighbours", self._neighbours(example, on_trends.ridge, True)))
        if self.replay:
            experts.append(("replay", self._replay(example, self.replay)))
        return experts

    def _ridge(
        self, example: Example, first: int, subsets: list[int], penalties: tuple[float, ...], n_units: int = 0
    ) -> RidgeExpert:
        rules, ticks = self.rules, self.ticks_per_solution
        ridge = RidgeRegression(subsets, penalties, self.n_outputs, ticks, n_units, rules.unit_variance)
        n_rows = ridge.n_fits // self.n_outputs
        return RidgeExpert(
            rules=rules, example=example, n_rows=n_rows, ridge=ridge, first=first, n_units=n_units
        )

    def _neighbours(self, example: Example, ridge: RidgeRegression, only_scarce: bool) -> Expert:
        n_trends = example.scale.size
        capacity = min(max(self.n_remembered // 2 // n_trends, self.fewest_examples), self.most_examples)
        memory = Examples(capacity, n_trends, self.n_outputs, self.n_neighbours + 1)
        on_trends = ridge.n_subsets - 1 - (self.n_units > 0)
        search = partial(
            NeighbourRegression, examples=memory, n_few=self.n_few_neighbours, softness=self.rules.softness
        )
        return NeighbourExpert(
            rules=self.rules,
            example=example,
            n_rows=4,
            on_levels=search(),
            neighbours=search(),
            ridge=ridge,
            linear_fit=(ridge.n_penalties // 2 * ridge.n_subsets + on_trends) * self.n_outputs,
            only_scarce=only_scarce,
        )

    def _replay(self, example: Example, design: ReplayDesign) -> Expert:
        n, loss = self.n_inputs, LOSSES[self.loss]
        n_seen = min(max(self.n_replayed_trends // n, 1) * n, example.scale.size)
        capacity = max(
            self.n_remembered // (n_seen + self.n_outputs + 2), self.fewest_windows * design.window
        )
        old_network = design.network(n_seen, self.n_outputs)
        return ReplayExpert(
            rules=self.rules,
            example=example,
            n_rows=1,
            learner=design.build(
                n_seen, self.n_outputs, loss._build(self.n_outputs), capacity, self.max_delay
            ),
            loss=loss._build(self.n_outputs),
            old_network=old_network,
            old_activity=old_network.new_activity(),
        )

    def _combiner(self, n_rows: int, scale: ExampleScale, screen: Screen) -> Combiner:
        width = self.n_outputs if LOSSES[self.loss]._has_one_target else 1
        rules, n_groups = self.rules, self.n_outputs // width
        n_cells = n_groups * rules.n_buckets
        return Combiner(
            rules,
            self.rates,
            by_age=Stacking(n_rows + 1 + 2 * len(self.rates), n_cells, rules.evenness, rules.solve_after),
            consensus=Stacking(n_rows, n_groups, rules.evenness, rules.solve_after),
            confidence=self._confidence(n_cells, width),
            scale=scale,
            screen=screen,
            n_outputs=self.n_outputs,
            n_sides=2 * self.n_outputs,
            width=width,
            n_kept=2 * self.n_outputs * (self.max_delay + 1),
        )

    def _confidence(self, n_cells: int, width: int) -> Confidence:
        if self.loss == "squared":
            return Bands(self.coverage, rules=self.rules, n_cells=n_cells)
        return Temperature(
            rules=self.rules, n_cells=n_cells, loss=LOSSES[self.loss]._build(width), width=width
        )


def default_design(
    n_inputs: int, n_outputs: int, max_delay: int, min_delay: int, loss: str, coverage: float
) -> StackedDesign:
    members = kalman_members(n_inputs, n_outputs, max_delay, min_delay, loss)
    # While one class lasts, any member that repeats it looks perfect. So the weights must remember longer.
    rules = StackedSettings() if loss == "squared" else StackedSettings(memory=2000.0, memory_share=4.0)
    return StackedDesign(
        n_inputs, n_outputs, max_delay, min_delay, loss, coverage, members, ReplayDesign(), rules=rules
    )
