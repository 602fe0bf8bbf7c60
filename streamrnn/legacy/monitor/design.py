"""A monitor's settings, and the blocks that they build."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from streamrnn.legacy.monitor import reports, upgrade
from streamrnn.legacy.monitor.agreement import Agreement
from streamrnn.legacy.monitor.channel import Channel
from streamrnn.legacy.monitor.extent import Extent
from streamrnn.legacy.monitor.habit import Habit
from streamrnn.legacy.monitor.incidents import N_RESULTS, Incidents
from streamrnn.legacy.monitor.novelty import N_FEATURES, Novelty
from streamrnn.legacy.monitor.peaks import Peaks
from streamrnn.legacy.monitor.rules import MonitorRules
from streamrnn.legacy.monitor.schedule import Schedule
from streamrnn.legacy.monitor.signs import Signs
from streamrnn.legacy.monitor.spells import Spell
from streamrnn.legacy.monitor.surprise import N_OWN_INPUTS, Surprise
from streamrnn.legacy.monitor.tick import N_ROW_RESULTS, MonitorBlock
from streamrnn.models.base.arguments import Floats
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.models.monitor.design import AnyMonitorDesign
from streamrnn.models.monitor.events import MonitorStats, Report
from streamrnn.stream.clock import TIME_COLUMNS, Clock
from streamrnn.stream.neighbours import Examples
from streamrnn.stream.scaler import Scaler

DAY = 86_400


@dataclass(frozen=True)
class MonitorDesign(AnyMonitorDesign):
    SUPERSEDED: ClassVar[bool] = True

    learner: LearnerDesign
    rules: MonitorRules

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_part("learner", LearnerDesign, "LearnerDesign(...)")
        self._check_part("rules", MonitorRules, "MonitorRules()")
        learner = self.learner
        sizes = learner.n_inputs, learner.n_outputs, learner.max_delay, learner.keeps_all_history()
        if sizes != (N_OWN_INPUTS + self.n_inputs, 1, 0, False):
            raise ValueError("its learner does not suit its inputs")

    def least_bytes(self) -> int:
        return self.n_channels * self.rules.memory * 7 * 4  # the float32 rows of novelty and habit

    def report_of(self, results: Floats, key_of: Callable[[int], Any]) -> Report:
        return reports.report_of(results, key_of)

    def stats_of(self, root: Any) -> MonitorStats:
        return reports.stats_of(root)

    def upgrade(self, model: Any) -> Any:
        return upgrade.upgraded(model)

    def build(self) -> MonitorBlock:
        rules, size = self.rules, self.n_channels + self.n_inputs
        return MonitorBlock(
            n_inputs=self.n_inputs,
            n_targets=self.n_channels,
            n_context=TIME_COLUMNS if self.interval else 0,
            n_results=N_ROW_RESULTS + self.n_channels * N_RESULTS,
            clock=Clock(
                interval=self.interval,
                longest_gap=max(cells * stride for cells, stride in self._habit_sizes()),
            ),
            channels=tuple(self._channel() for _ in range(self.n_channels)),
            agreement=Agreement(
                size=size,
                last=size - 1,
                rate=1 / rules.agreement_span,
                fewest=2 * size + rules.stretch,
                least_gain=rules.agreement_gain,
                departure_rate=1 / rules.fast_span,
            ),
            input_scaler=Scaler(self.n_inputs),
        )

    def _habit_sizes(self) -> list[tuple[int, int]]:
        """How many cells each habit has, and how many ticks a cell."""
        rules = self.rules
        if not 0 < 2 * self.interval < rules.long_cell:
            return [(rules.memory, 1)]
        return [(rules.memory, 1), (rules.memory // 2, round(rules.long_cell / self.interval))]

    def _peaks(
        self, margin: float = 1.0, floor: float = 0.0, rank: int = 0, fades: bool = True, sheds: bool = False
    ) -> Peaks:
        rules = self.rules
        capacity = rules.memory // rules.stretch
        return Peaks(
            capacity=capacity,
            last_slot=capacity - 1,
            fewest=rules.fewest_stretches,
            rank=rank or rules.rank,
            margin=margin,
            floor=floor,
            headroom=rules.headroom if margin else 0.0,
            shedding=rules.shedding if sheds else 0,
            n_recent=capacity // rules.recent_share,
            recent_margin=rules.recent_margin if fades else 0.0,
        )

    def _schedule(self) -> Schedule:
        rules = self.rules
        return Schedule(
            capacity=rules.incidents,
            n_periods=rules.periods,
            slack=rules.period_slack,
            margin=rules.margin,
            day=DAY / self.interval if 0 < self.interval <= DAY / 8 else 0.0,
        )

    def _spell(self) -> Spell:
        rules = self.rules
        peaks = self._peaks(rules.spell_margin, rank=rules.spell_rank, fades=False)
        return Spell(peaks=peaks, schedule=self._schedule(), shortest=rules.shortest_spell)

    def _habit(self, cells: int, stride: int) -> Habit:
        rules = self.rules
        return Habit(
            quick=self._peaks(rules.habit_margin, rules.floor),
            lasting=self._peaks(rules.lasting_margin, 2 * rules.floor),
            capacity=cells,
            last_slot=cells - 1,
            stride=stride,
            n_lags=rules.habit_lags,
            shortest_lag=rules.shortest_lag,
            stretch=rules.stretch,
            span=rules.habit_span,
            quick_rate=1 / rules.fast_span,
            lasting_rate=1 / rules.lasting_span,
            regularity=rules.regularity,
            clear_lead=rules.clear_lead,
        )

    def _signs(self) -> Signs:
        rules, peaks = self.rules, self._peaks
        return Signs(
            extent=Extent(
                highs=peaks(fades=False),
                lows=peaks(fades=False),
                steps=peaks(),
                reach=rules.reach,
                bursty_reach=rules.bursty_reach,
            ),
            surprise=Surprise(
                learner=self.learner.build(),
                errors=peaks(rules.margin, rules.floor, sheds=True),
                lasting_errors=peaks(sheds=True),
                unusual_errors=peaks(rules.margin, rules.floor),
                spreads=peaks(rules.spread_margin, sheds=True),
                calms=peaks(rules.calm_margin),
                steadiness=rules.steadiness,
                tail_power=rules.tail_power,
                mean_rate=1 / rules.slow_span,
                spread_rate=1 / rules.lasting_span,
                settling=rules.settling,
            ),
            novelty=Novelty(
                moments=Examples(rules.memory, N_FEATURES, 0, 1),
                readings=peaks(0.0, rules.floor),
                courses=peaks(0.0, rules.floor),
                fast_rate=1 / rules.fast_span,
                slow_rate=1 / rules.slow_span,
                reading_limit=rules.reading_limit,
                course_limit=rules.course_limit,
                delay=rules.stretch,
            ),
            habits=tuple(self._habit(*sizes) for sizes in self._habit_sizes()),
            n_habits=len(self._habit_sizes()),
            has_inputs=self.n_inputs > 0,
            coarse_steps=rules.coarse_steps,
            noise_share=rules.noise_share,
            noise_floor=rules.noise_floor,
        )

    def _channel(self) -> Channel:
        rules = self.rules
        return Channel(
            signs=self._signs(),
            repeats=self._spell(),
            silence=self._spell(),
            disagreements=self._peaks(rules.margin, rules.floor, sheds=True),
            incidents=Incidents(
                schedule=self._schedule(),
                gain=self.sensitivity**0.25,  # gentle, as halving the limits makes most noise abnormal
                youth=rules.youth,
                fatigue_step=rules.fatigue,
                recovery_rate=1 / rules.fatigue_span,
                lingering=rules.lingering,
                newness_step=rules.newness,
                newness_rate=1 / rules.newness_span,
                rest=rules.rest,
                longest_wait=rules.longest_wait,
            ),
            stretch=rules.stretch,
            gross=rules.gross,
            patience=rules.patience,
        )
