"""A monitor's settings, with every constant that decides its behaviour, and the blocks that they build."""

import math
from dataclasses import dataclass, fields

from streamrnn.algorithms.rtrl import RTRL
from streamrnn.base.clock import TIME_COLUMNS, Clock
from streamrnn.cells.elman import Elman
from streamrnn.learner.design import LearnerDesign
from streamrnn.memory.examples import Examples
from streamrnn.monitor.agreement import Agreement
from streamrnn.monitor.channel import Channel
from streamrnn.monitor.extent import Extent
from streamrnn.monitor.habit import Habit
from streamrnn.monitor.incidents import N_RESULTS, Incidents
from streamrnn.monitor.novelty import N_FEATURES, Novelty
from streamrnn.monitor.peaks import Peaks
from streamrnn.monitor.spells import Spell
from streamrnn.monitor.surprise import N_OWN_INPUTS, Surprise
from streamrnn.monitor.tick import N_ROW_RESULTS, MonitorBlock
from streamrnn.network.scaler import Scaler
from streamrnn.optimizers.kalman import Kalman
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import Settings, whole_number

MOST_CHANNELS = 1000  # and inputs. The agreement between them costs the square of their number
DAY = 86_400


@dataclass(frozen=True)
class MonitorRules(Settings):
    """Lengths are in readings. A limit is a margin over a high peak, and at least a floor over the median."""

    memory: int = 6144
    stretch: int = 32
    fewest_stretches: int = 4
    rank: int = 3
    recent_margin: float = 3.0
    longest_stretch: int = 256
    patience: int = 256
    rest: int = 32
    longest_wait: int = 4
    settling: int = 8
    fast_span: int = 4
    slow_span: int = 16
    lasting_span: int = 32
    habit_span: int = 1000
    habit_lags: int = 5
    shortest_lag: int = 12
    longest_cell: float = 300.0  # seconds. Shorter ticks get a second habit, so that it can hold weeks
    regularity: float = 0.6
    habit_margin: float = 1.1
    wide_margin: float = 1.5
    lasting_margin: float = 1.5
    spike_margin: float = 1.5
    floor: float = 2.2
    spread_margin: float = 1.3
    calm_margin: float = 2.5
    novelty_limit: float = 0.2
    novelty_floor: float = 2.0
    tail_power: float = 2.0
    reach: float = 3.0
    coarse_steps: float = 1.5
    least_width: float = 10.0
    spell_rank: int = 2
    spell_margin: float = 3.0
    shortest_spell: float = 8.0
    agreement_span: int = 2048
    agreement_gain: float = 4.0
    incidents: int = 12
    periods: int = 5
    period_slack: float = 0.01

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is int:
                self._check_whole(field.name, 1)
            else:
                self._check_number(field.name)
        if self.periods > self.incidents or self.stretch > self.memory:
            raise ValueError("periods must be at most incidents, and stretch at most memory")


def default_learner(n_inputs: int) -> LearnerDesign:
    seen = N_OWN_INPUTS + n_inputs
    return LearnerDesign(seen, 1, Elman(3), RTRL(), Kalman(), lags=4 if seen <= 16 else 1)


@dataclass(frozen=True)
class MonitorDesign(Design):
    n_channels: int
    n_inputs: int
    interval: float
    sensitivity: float
    learner: LearnerDesign
    rules: MonitorRules

    def __post_init__(self) -> None:
        self._keep("n_channels", whole_number("n_channels", self.n_channels, 1, MOST_CHANNELS))
        self._keep("n_inputs", whole_number("n_inputs", self.n_inputs, 0, MOST_CHANNELS))
        self._check_number("interval", zero=True)
        self._check_number("sensitivity")
        self._check_part("learner", LearnerDesign, "LearnerDesign(...)")
        self._check_part("rules", MonitorRules, "MonitorRules()")
        learner = self.learner
        sizes = learner.n_inputs, learner.n_outputs, learner.max_delay, learner.keeps_all_history()
        if sizes != (N_OWN_INPUTS + self.n_inputs, 1, 0, False):
            raise ValueError("its learner does not suit its inputs")

    def cheaper_choice(self) -> str:
        return "fewer channels or inputs"

    def build(self) -> MonitorBlock:
        rules, size = self.rules, self.n_channels + self.n_inputs
        return MonitorBlock(
            n_inputs=self.n_inputs,
            n_targets=self.n_channels,
            n_context=TIME_COLUMNS if self.interval else 0,
            n_results=N_ROW_RESULTS + self.n_channels * N_RESULTS,
            clock=Clock(interval=self.interval, longest_gap=rules.memory * self._strides()[-1]),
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

    def _strides(self) -> tuple[int, ...]:
        stride = math.floor(self.rules.longest_cell / self.interval) if self.interval else 1
        return (1, stride) if stride > 1 else (1,)

    def _peaks(
        self, margin: float = 1.0, floor: float = 0.0, rank: int | None = None, fades: bool = True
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
            n_recent=capacity // 3,
            recent_margin=rules.recent_margin if fades else 0.0,
        )

    def _habit(self, stride: int) -> Habit:
        rules = self.rules
        return Habit(
            quick=self._peaks(rules.habit_margin, rules.floor),
            lasting=self._peaks(rules.lasting_margin, 2 * rules.floor),
            capacity=rules.memory,
            last_slot=rules.memory - 1,
            stride=stride,
            n_lags=rules.habit_lags,
            shortest_lag=rules.shortest_lag,
            stretch=rules.stretch,
            span=rules.habit_span,
            quick_rate=1 / rules.fast_span,
            lasting_rate=1 / rules.lasting_span,
            regularity=rules.regularity,
        )

    def _spell(self) -> Spell:
        rules = self.rules
        return Spell(
            peaks=self._peaks(rules.spell_margin, rank=rules.spell_rank, fades=False),
            shortest=rules.shortest_spell,
        )

    def _channel(self) -> Channel:
        rules, peaks = self.rules, self._peaks
        return Channel(
            extent=Extent(
                highs=peaks(fades=False),
                lows=peaks(fades=False),
                steps=peaks(rules.habit_margin),
                reach=rules.reach,
            ),
            surprise=Surprise(
                learner=self.learner.build(),
                errors=peaks(rules.spike_margin, rules.floor),
                lasting_errors=peaks(),
                spreads=peaks(rules.spread_margin),
                calms=peaks(rules.calm_margin),
                tail_power=rules.tail_power,
                mean_rate=1 / rules.slow_span,
                spread_rate=1 / rules.lasting_span,
                settling=rules.settling,
            ),
            novelty=Novelty(
                moments=Examples(rules.memory, N_FEATURES, 0, 1),
                peaks=peaks(0.0, rules.novelty_floor),
                fast_rate=1 / rules.fast_span,
                slow_rate=1 / rules.slow_span,
                least_limit=rules.novelty_limit,
                delay=rules.stretch,
            ),
            habits=tuple(map(self._habit, self._strides())),
            n_habits=len(self._strides()),
            repeats=self._spell(),
            silence=self._spell(),
            disagreements=peaks(rules.wide_margin, rules.floor),
            incidents=Incidents(
                rest=rules.rest,
                longest_wait=rules.longest_wait,
                n_remembered=rules.incidents,
                n_periods=rules.periods,
                period_slack=rules.period_slack,
                routine_margin=rules.wide_margin,
                day=DAY / self.interval if self.interval else 0.0,
            ),
            gain=self.sensitivity**0.25,
            stretch=rules.stretch,
            longest_stretch=rules.longest_stretch,
            patience=rules.patience,
            coarse_steps=rules.coarse_steps,
            least_width=rules.least_width,
        )
