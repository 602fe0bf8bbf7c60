"""A monitor's settings, and the blocks that they build."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from streamrnn.models.base.arguments import Floats
from streamrnn.models.monitor import events
from streamrnn.models.monitor.channel import Channel
from streamrnn.models.monitor.chart import TREND, Chart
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
from streamrnn.models.monitor.tick import INPUT_FEATURES, MonitorRoot
from streamrnn.runtime import block
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import Settings, whole_number
from streamrnn.stream.calendar import Holidays
from streamrnn.stream.clock import DAY, TIME_COLUMNS, Clock, Timing
from streamrnn.stream.meters import Metering

MOST_CHANNELS = 1000  # and inputs. Their relations cost the square of their number
BlockType = TypeVar("BlockType", bound=block.Block)


@dataclass(frozen=True)
class MonitorSettings(Settings):
    """Every constant that decides a monitor's behaviour. Lengths and spans are in ticks."""

    # What is learned from.
    memory: int = 6144
    baseline: int = (
        2048  # rows for the relations between channels, and for the fit that drift is measured from
    )
    warm_up: int = 128  # readings before the first fit, and at most between two fits
    gross: float = 30.0  # deviations from its centre, beyond which an input is wild
    precision: float = 0.01  # of a channel's spread. A smaller departure is never abnormal
    bursty: float = 0.003  # the share of healthy rows beyond `clip`, above which passing bursts are learned
    # Charts.
    fast_span: float = 5.0
    slow_span: float = 20.0
    clip: float = 4.0  # deviations that a value can add to a running mean
    deviations: float = 5.6  # from the centre to a limit, for a normal signal that is well known
    widest: float = 14.0  # and for one that is not
    degrees: float = 20.0  # independent values, with fewer of which a signal wanders
    margin: float = 1.3  # over the healthy extreme
    gradual: float = 0.35  # the share of a departure that the trend must hold, for it to be a drift
    # What is expected.
    separation: float = 3.0  # of two modes, in the sum of their interquartile ranges
    order: int = 8  # of the autoregression
    n_seasons: int = 5
    shortest_season: int = 12
    regularity: float = 0.8  # a season's distance, at most, over the mean at shorter lags
    jitter: int = 3  # cells by which a season may be early or late, at most
    long_cell: float = 600.0  # seconds. Ticks under half of this get a second history, which holds weeks
    explained: float = 0.5  # the share of a channel's variance that a season or a regression must explain
    # Novelty.
    reach: float = 0.15  # the limit, as a share of the healthy range
    noise_reach: float = 3.0  # and at least this many usual steps
    doubt: float = 8.0  # independent values, with as few as which the limit is doubled
    # Excursions and incidents.
    rest: int = 32  # ordinary readings that end an excursion. As many before it are not learned either
    hysteresis: float = 1.65  # by which slow means must be inside their limits, for a reading to be ordinary
    longest_wait: int = 4  # readings that tell a spike from a shift. Twice as many are the shortest run
    far: float = 3.0  # times the longest healthy run for an event, or the peak so far for a new incident
    youth: int = 800  # readings in which what comes and goes is taken for the machine's nature
    patience: int = 2000  # rows after which a new level is accepted, or a day if that is longer
    gather: float = 64.0  # for each channel in an incident, the ticks for which it takes in more
    slack: float = 0.01  # of a day, by which a scheduled job may be early or late
    likeness: float = 0.25  # of an excursion's range, by which its like may exceed it

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is int:
                self._check_whole(field.name, 1)
            else:
                self._check_number(field.name)
        if not 2 * self.order < self.warm_up <= self.baseline <= self.memory or self.slow_span < 1:
            raise ValueError("order, warm_up, baseline and memory must each be well above the one before")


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
        settings, count, made = self.settings, self.n_channels, self._made
        workspace = made(Workspace, capacity=settings.memory)
        histories = [self._histories() for _ in range(count)]
        features = [History(settings.memory) for _ in range(INPUT_FEATURES * self.n_inputs)]
        relations = made(
            Relations,
            columns=(*features, *(own[0] for own in histories)),
            charts=tuple(made(Chart) for _ in range(count)),
            workspace=workspace,
            n_features=len(features),
            n_gains=len(features) + 1,
            n_channels=count,
            size=len(features) + count,
        )
        incidents = made(Incidents, width=HEADER_SIZE + count * PART_SIZE)
        return made(
            MonitorRoot,
            n_inputs=self.n_inputs,
            n_targets=count,
            n_context=TIME_COLUMNS if self.interval else 0,
            n_results=incidents.width + count * events.N_OUTPUTS,
            clock=Clock(self.interval, max(it.capacity * it.stride for it in histories[0]), self.timing),
            calendar=self.holidays.build(),
            channels=tuple(self._channel(j, own, relations, incidents) for j, own in enumerate(histories)),
            inputs=tuple(
                made(Input, features=tuple(features[first : first + INPUT_FEATURES]))
                for first in range(0, len(features), INPUT_FEATURES)
            ),
            relations=relations,
            incidents=incidents,
            first_sensitivity=self.sensitivity,
        )

    def _made(self, kind: type[BlockType], **given: Any) -> BlockType:
        """A block takes those of the settings that it declares, and a few that follow from them."""
        settings = self.settings
        known = vars(settings) | {
            # More channels have more chances of a false event.
            "deviations": math.sqrt(settings.deviations**2 + math.log(self.n_channels)),
            "reach": settings.reach * self.n_channels,
            "trend_span": float(settings.warm_up),
            "shortest_run": 2.0 * settings.longest_wait,
            "n_means": TREND,
            "means_have_tails": True,
        }
        declared = [name for name, (_, field) in block.fields(kind).items() if field.role == "setting"]
        return kind(**({name: known[name] for name in declared if name in known} | given))

    def _histories(self) -> tuple[History, ...]:
        memory, cell = self.settings.memory, self.settings.long_cell
        if 0 < 2 * self.interval < cell:
            return History(memory), History(memory // 2, round(cell / self.interval))
        return (History(memory),)

    def _channel(
        self, j: int, histories: tuple[History, ...], relations: Relations, incidents: Incidents
    ) -> Channel:
        settings, made, workspace = self.settings, self._made, relations.workspace
        modes, novelty, finding = made(Modes), made(Novelty), Finding()
        day = DAY / self.interval if 0 < self.interval <= DAY / 8 else 0.0
        rest = min(settings.rest, int(day / 2)) if day else settings.rest  # so that daily jobs stay apart
        excursion = made(
            Excursion,
            channel=j,
            finding=finding,
            precedents=made(Precedents, novelty=novelty, day=day, rest=rest),
            incidents=incidents,
            histories=histories,
            n_histories=len(histories),
            rest=rest,
            patience=max(settings.patience, round(day)),
        )
        return made(
            Channel,
            index=j,
            meter=self.metering.build(j),
            history=histories[0],
            modes=modes,
            level=made(Chart),
            innovations=made(
                Innovations,
                errors=made(Chart, n_means=1),
                sizes=made(Chart),
                modes=modes,
                workspace=workspace,
            ),
            seasons=tuple(self._seasons(history, histories[-1].stride, workspace) for history in histories),
            n_histories=len(histories),
            novelty=novelty,
            runs=made(Runs, history=histories[0], modes=modes, holds=self.metering.hold[j]),
            drift=made(Drift, n_gains=relations.n_gains),
            relations=relations,
            finding=finding,
            excursion=excursion,
            workspace=workspace,
        )

    def _seasons(self, history: History, cell: int, workspace: Workspace) -> Seasons:
        """Ticks leave long seasons to the cells, if there are any, as only those remember weeks."""
        settings, jitter = self.settings, max(self.settings.jitter - 1, 1)
        if self.interval:
            jitter = min(
                max(round(settings.slack * DAY / (self.interval * history.stride)), 1), settings.jitter
            )
        return self._made(
            Seasons,
            history=history,
            # A missed job is a few large departures, which must add up, and a daily extreme is well known.
            chart=self._made(Chart, clip=settings.clip**2, means_have_tails=False),
            workspace=workspace,
            longest_season=3 * settings.shortest_season * cell if history.stride < cell else settings.memory,
            jitter=jitter,
            window_size=2 * jitter + 1,
        )
