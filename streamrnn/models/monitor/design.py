"""A monitor's settings, and the blocks that they build."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from streamrnn.models.base.arguments import Floats
from streamrnn.models.monitor import events
from streamrnn.models.monitor.channel import Channel
from streamrnn.models.monitor.chart import Chart
from streamrnn.models.monitor.drift import Drift
from streamrnn.models.monitor.excursion import Excursion, Finding
from streamrnn.models.monitor.history import History, Workspace
from streamrnn.models.monitor.incidents import HEADER_SIZE, PART_SIZE, Incidents
from streamrnn.models.monitor.innovations import Innovations
from streamrnn.models.monitor.modes import Modes
from streamrnn.models.monitor.novelty import Novelty
from streamrnn.models.monitor.precedents import Precedents
from streamrnn.models.monitor.relations import Input, Relations
from streamrnn.models.monitor.runs import Runs
from streamrnn.models.monitor.seasons import Seasons
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.models.monitor.tick import INPUT_FEATURES, MonitorRoot
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import whole_number
from streamrnn.stream.calendar import Holidays
from streamrnn.stream.clock import DAY, TIME_COLUMNS, Clock, Timing
from streamrnn.stream.meters import Metering

MOST_CHANNELS = 1000  # and inputs. Their relations cost the square of their number


@dataclass(frozen=True)
class AnyMonitorDesign(Design):
    """What `Monitor` needs of today's design and of earlier ones."""

    n_channels: int
    n_inputs: int
    interval: float
    sensitivity: float

    def __post_init__(self) -> None:
        self._keep("n_channels", whole_number("n_channels", self.n_channels, 1, MOST_CHANNELS))
        self._keep("n_inputs", whole_number("n_inputs", self.n_inputs, 0, MOST_CHANNELS))
        self._check_number("interval", zero=True)
        self._check_number("sensitivity")

    def cheaper_choice(self) -> str:
        return "fewer channels or inputs"

    def least_bytes(self) -> int:
        """Known at once, where laying out many channels takes seconds."""
        raise NotImplementedError

    def report_of(self, results: Floats, key_of: Callable[[int], Any]) -> events.Report:
        """From the kernels' rows. `key_of(row)` gives a row's key."""
        raise NotImplementedError

    def stats_of(self, root: Any) -> events.MonitorStats:
        raise NotImplementedError


@dataclass(frozen=True)
class ChartMonitorDesign(AnyMonitorDesign):
    metering: Metering
    holidays: Holidays
    settings: MonitorSettings
    timing: Timing = Timing()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_part("metering", Metering, "Metering.of(n_channels)")
        self._check_part("holidays", Holidays, "Holidays()")
        self._check_part("settings", MonitorSettings, "MonitorSettings()")
        if len(self.metering.hold) != self.n_channels:
            raise ValueError("its metering does not suit its channels")

    def least_bytes(self) -> int:
        return (self.n_channels + INPUT_FEATURES * self.n_inputs) * self.settings.memory * 12  # the histories

    def report_of(self, results: Floats, key_of: Callable[[int], Any]) -> events.Report:
        return events.report_of(results, self.n_channels, key_of)

    def stats_of(self, root: Any) -> events.MonitorStats:
        return events.stats_of(root)

    def build(self) -> MonitorRoot:
        count, settings = self.n_channels, self.settings
        # More channels have more chances of a false event.
        deviations = math.sqrt(settings.deviations**2 + math.log(count))
        rules = replace(settings, deviations=deviations, reach=settings.reach * count)
        histories = [self._histories() for _ in range(count)]
        inputs = [tuple(History(rules.memory) for _ in range(INPUT_FEATURES)) for _ in range(self.n_inputs)]
        features = [feature for own in inputs for feature in own]
        relations = Relations(
            rules=rules,
            columns=(*features, *(own[0] for own in histories)),
            charts=tuple(Chart(rules) for _ in range(count)),
            workspace=Workspace(rules=rules),
            n_features=len(features),
            n_gains=len(features) + 1,
            n_channels=count,
            size=len(features) + count,
        )
        incidents = Incidents(rules=rules, width=HEADER_SIZE + count * PART_SIZE)
        return MonitorRoot(
            rules=rules,
            n_inputs=self.n_inputs,
            n_targets=count,
            n_context=TIME_COLUMNS if self.interval else 0,
            n_results=incidents.width + count * events.N_OUTPUTS,
            clock=Clock(self.interval, max(it.capacity * it.stride for it in histories[0]), self.timing),
            calendar=self.holidays.build(),
            channels=tuple(self._channel(j, own, relations, incidents) for j, own in enumerate(histories)),
            inputs=tuple(Input(rules=rules, features=own) for own in inputs),
            relations=relations,
            incidents=incidents,
            first_sensitivity=self.sensitivity,
        )

    def _histories(self) -> tuple[History, ...]:
        memory, cell = self.settings.memory, self.settings.long_cell
        if 0 < 2 * self.interval < cell:
            return History(memory), History(memory // 2, round(cell / self.interval))
        return (History(memory),)

    def _channel(
        self, j: int, histories: tuple[History, ...], relations: Relations, incidents: Incidents
    ) -> Channel:
        rules, workspace = relations.rules, relations.workspace
        modes, novelty = Modes(rules=rules, n_edges=rules.most_modes + 1), Novelty(rules=rules)
        excursion = self._excursion(j, histories, novelty, incidents)
        return Channel(
            rules=rules,
            index=j,
            meter=self.metering.build(j),
            history=histories[0],
            modes=modes,
            level=Chart(rules),
            innovations=Innovations(
                rules=rules, errors=Chart(rules, 1), sizes=Chart(rules), modes=modes, workspace=workspace
            ),
            seasons=tuple(self._seasons(history, histories[-1].stride, workspace) for history in histories),
            n_histories=len(histories),
            novelty=novelty,
            runs=Runs(rules=rules, history=histories[0], modes=modes, holds=self.metering.hold[j]),
            drift=Drift(rules=rules, n_gains=relations.n_gains),
            relations=relations,
            finding=excursion.finding,
            excursion=excursion,
            workspace=workspace,
        )

    def _excursion(
        self, j: int, histories: tuple[History, ...], novelty: Novelty, incidents: Incidents
    ) -> Excursion:
        rules = incidents.rules
        day = DAY / self.interval if 0 < self.interval <= DAY / rules.shortest_day else 0.0
        if 0 < day < 2 * rules.off_delay:
            rules = replace(rules, off_delay=int(day / 2))  # so that daily jobs stay apart
        return Excursion(
            rules=rules,
            channel=j,
            finding=Finding(),
            precedents=Precedents(rules, novelty, day),
            incidents=incidents,
            histories=histories,
            n_histories=len(histories),
            patience=max(rules.patience, round(day)),
        )

    def _seasons(self, history: History, cell: int, workspace: Workspace) -> Seasons:
        """Ticks leave long seasons to the cells, if there are any, as only those remember weeks."""
        rules, jitter = workspace.rules, max(self.settings.jitter - 1, 1)
        if self.interval:
            jitter = min(max(round(rules.slack * DAY / (self.interval * history.stride)), 1), rules.jitter)
        return Seasons(
            rules=rules,
            history=history,
            # A missed job is a few large departures, which must add up, and a daily extreme is well known.
            chart=Chart(replace(rules, clip=rules.clip**2), means_have_tails=False),
            workspace=workspace,
            longest_season=rules.long_season * cell if history.stride < cell else rules.memory,
            jitter=jitter,
            window_size=2 * jitter + 1,
        )
