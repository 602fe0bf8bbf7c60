"""Every constant that decides a monitor's behaviour. Each model is saved with its own."""

from dataclasses import dataclass, fields

from streamrnn.runtime.settings import Settings


@dataclass(frozen=True)
class MonitorRules(Settings):
    """Lengths and spans are in readings. The blocks that take these say more of each."""

    # Limits: a margin over the peak of this rank, and at least a floor over the median peak.
    memory: int = 6144
    stretch: int = 32
    fewest_stretches: int = 4
    rank: int = 3
    margin: float = 1.5
    floor: float = 2.2
    headroom: float = 1.15
    recent_margin: float = 3.0
    recent_share: int = 4
    shedding: int = 4
    coarse_steps: float = 1.5
    noise_floor: float = 0.02
    fast_span: int = 4
    slow_span: int = 16
    lasting_span: int = 32
    # Surprise.
    settling: int = 8
    tail_power: float = 1.0
    steadiness: float = 1.6
    spread_margin: float = 1.3
    calm_margin: float = 1.8
    # Novelty.
    reading_limit: float = 0.055
    course_limit: float = 0.12
    noise_share: float = 0.3
    reach: float = 3.0
    bursty_reach: float = 100.0
    # Habits. Ticks too short for three weeks to fit get a second habit, with cells of this many seconds.
    habit_span: int = 2000
    habit_lags: int = 7
    shortest_lag: int = 12
    long_cell: float = 600.0
    regularity: float = 0.6
    clear_lead: float = 0.85
    habit_margin: float = 0.95
    lasting_margin: float = 1.2
    # Stuck and silent spells.
    spell_rank: int = 2
    spell_margin: float = 3.0
    shortest_spell: float = 8.0
    # Agreement.
    agreement_span: int = 2048
    agreement_gain: float = 4.0
    # Incidents.
    rest: int = 32
    longest_wait: int = 4
    patience: int = 256
    gross: float = 2.0
    lingering: float = 0.85
    newness: float = 0.6
    newness_span: int = 2000
    youth: float = 32.0
    fatigue: float = 0.05
    fatigue_span: int = 3000
    # Schedules.
    incidents: int = 32
    periods: int = 5
    period_slack: float = 0.01

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is int:
                self._check_whole(field.name, 1)
            else:
                self._check_number(field.name)
        if self.periods > self.incidents or 2 * self.stretch > self.memory:
            raise ValueError("periods must be at most incidents, and stretch at most half of memory")
