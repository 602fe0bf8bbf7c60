"""The forecaster's tick. Each horizon has a learner of the change from the latest reading."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from streamrnn.forecaster.alarm import Alarm
from streamrnn.forecaster.calibration import Calibration
from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.network.delay import SupervisedBlock
from streamrnn.network.scaler import LARGEST_READING, Scaler
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state
from streamrnn.runtime.root import Design, ModelBlock

CONFIRMED = 3.0  # the scaler's doubt at which forecasts follow a wild jump
IDLE_RUN = 64  # equal readings in a row, after which errors no longer calibrate
FACTOR_RATE = 0.1


class Horizon(Block):
    learner: SupervisedBlock = setting()
    calibration: Calibration = setting()
    steps: int = setting()
    last_slot: int = setting()
    n_channels: int = setting()
    due: int = state(most="last_slot")
    # Rings of the forecasts whose time has not come. A base is NaN where there is none.
    bases: Matrix64 = state("steps", "n_channels", initial=math.nan)
    means: Matrix64 = state("steps", "n_channels")
    half_widths: Matrix64 = state("steps", "n_channels")

    @kernel
    def resolve(self, readings: Vector64, calibrating: Vector64) -> int:
        """Learn from the forecast that was made for now."""
        learner, bases, means = self.learner, self.bases[self.due], self.means[self.due]
        for j in range(self.n_channels):
            learner.target_row[j] = change = readings[j] - bases[j]
            if calibrating[j] and not math.isnan(change):
                self.calibration.take(
                    j, abs(readings[j] - means[j]), abs(change), self.half_widths[self.due, j]
                )
        return (
            learner.deliver(learner.target_row, learner.ticks - self.steps)
            if learner.ticks >= self.steps
            else 0
        )

    @kernel
    def issue(self, inputs: Vector64, latest: Vector64) -> int:
        learner, slot = self.learner, self.due
        fill(learner.target_row, math.nan)
        status = learner.tick(inputs, learner.target_row, learner.result_row)
        for j in range(self.n_channels):
            self.bases[slot, j] = latest[j]
            self.means[slot, j] = 0.0 if math.isnan(latest[j]) else latest[j] + learner.result_row[j]
            self.half_widths[slot, j] = self.calibration.half_width(j)
        self.due = slot + 1 if slot < self.last_slot else 0
        return status


class ForecastBlock(ModelBlock):
    """Results are the means, lower and upper ends of the first `n_shown` horizons, then score and alarm."""

    horizons: Blocks[Horizon] = setting()
    n_horizons: int = setting()
    n_shown: int = setting()
    watcher: int = setting()  # the horizon of one tick, whose errors are the surprise
    n_seen: int = setting()
    scaler: Scaler = setting()  # only to tell wild readings
    alarm: Alarm = setting()
    missing: int = state()
    latest: Vector64 = state("n_targets", initial=math.nan)
    trusted: Vector64 = scratch("n_targets")
    calibrating: Vector64 = scratch("n_targets")
    seen: Vector64 = scratch("n_seen")

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        self.ticks += 1
        self.scaler.observe(targets, self.trusted)
        score = self.assess(targets)
        self.alarm.alarms += score > 1
        results[self.n_results - 2], results[self.n_results - 1] = score, score > 1

        copy(self.seen[: self.n_targets], targets)
        copy(self.seen[self.n_targets :], inputs)
        status, shown = 0, self.n_shown * self.n_targets
        for index in range(self.n_horizons):
            horizon = item(self.horizons, index)
            slot = horizon.due
            status |= horizon.resolve(self.trusted, self.calibrating)
            status |= horizon.issue(self.seen, self.latest)
            for j in range(self.n_targets if index < self.n_shown else 0):
                at, half_width = index * self.n_targets + j, horizon.half_widths[slot, j]
                results[at] = mean = horizon.means[slot, j]
                results[shown + at], results[2 * shown + at] = mean - half_width, mean + half_width
        return status

    @kernel
    def assess(self, readings: Vector64) -> float:
        """Score the readings, and decide which to forecast from and which to calibrate on."""
        watcher = item(self.horizons, self.watcher)
        largest, stuckness, adapts = -1.0, 0.0, True
        for j in range(self.n_targets):
            reading, self.calibrating[j] = readings[j], False
            if not abs(reading) < LARGEST_READING:
                self.missing += 1
                continue
            stuckness = max(stuckness, self.alarm.stuckness(j, reading))
            is_wild = math.isnan(self.trusted[j])
            self.calibrating[j] = not is_wild and self.alarm.runs[j] < IDLE_RUN
            adapts &= not is_wild
            if not is_wild or self.scaler.doubts[j] >= CONFIRMED:
                self.trusted[j] = self.latest[j] = reading
            typical = watcher.calibration.typical_error(j)
            if not math.isnan(typical + watcher.bases[0, j]):
                error = abs(reading - watcher.means[0, j])
                largest = max(largest, error / typical if error > 0 else 0.0)
        if largest < 0:
            return stuckness if stuckness > 1 else math.nan
        return max(stuckness, self.alarm.surprise(largest, adapts and stuckness <= 1))

    @kernel
    def reset(self) -> int:
        status = 0
        for index in range(self.n_horizons):
            horizon = item(self.horizons, index)
            status |= horizon.learner.reset()
            for slot in range(horizon.steps):
                fill(horizon.bases[slot], math.nan)
        return status


def _normal_multiple(rate: float) -> float:
    """The multiple of the mean absolute error that a normal error exceeds at this rate."""
    return -NormalDist().inv_cdf(rate / 2) * math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class ForecastDesign(Design):
    """`horizons` are those asked for, then one tick if that is not among them. Each has one of `learners`."""

    n_channels: int
    n_inputs: int
    horizons: tuple[int, ...]
    n_shown: int
    has_horizon_axis: bool
    coverage: float
    alarm_rate: float
    learners: tuple[Design, ...]

    def __post_init__(self) -> None:
        self._check_whole("n_channels", 1)
        self._check_whole("n_inputs", 0)
        self._check_whole("n_shown", 1)
        self._check_number("coverage", below=1)
        self._check_number("alarm_rate", below=1)
        if self.n_shown > len(self.horizons) or 1 not in self.horizons:
            raise ValueError("the horizons must hold those shown, and a horizon of 1")

    def cheaper_choice(self) -> str:
        return "fewer channels, fewer or shorter horizons, or a smaller learner"

    def _build_horizon(self, steps: int, design: Design) -> Horizon:
        learner, sizes = design.build(), (self.n_channels + self.n_inputs, self.n_channels)
        if design.keeps_all_history():
            raise ValueError("a forecaster never resets, so its learner cannot keep all history: use BPTT(h)")
        if not isinstance(learner, SupervisedBlock) or learner.targets_need_check:
            raise ValueError("learner must give an AutoLearner, or an OnlineLearner with loss='squared'")
        if (learner.n_inputs, learner.n_targets, learner.max_delay) != (*sizes, steps - 1):
            raise ValueError("learner must keep the n_inputs, n_outputs and max_delay that it is called with")
        calibration = Calibration(
            n_channels=self.n_channels,
            miss_rate=1 - self.coverage,
            normal_factor=_normal_multiple(1 - self.coverage),
            factor_rate=FACTOR_RATE / math.sqrt(steps),  # feedback that comes late must be gentle
        )
        steps = learner.n_slots
        return Horizon(
            learner=learner,
            calibration=calibration,
            steps=steps,
            last_slot=steps - 1,
            n_channels=self.n_channels,
        )

    def build(self) -> ForecastBlock:
        pairs = zip(self.horizons, self.learners, strict=True)
        threshold = _normal_multiple(self.alarm_rate / self.n_channels)
        return ForecastBlock(
            n_targets=self.n_channels,
            n_inputs=self.n_inputs,
            n_results=3 * self.n_shown * self.n_channels + 2,
            horizons=tuple(self._build_horizon(*pair) for pair in pairs),
            n_horizons=len(self.horizons),
            n_shown=self.n_shown,
            watcher=self.horizons.index(1),
            n_seen=self.n_channels + self.n_inputs,
            scaler=Scaler(self.n_channels),
            # A tenth to spare, as the typical error is itself noisy.
            alarm=Alarm(n_channels=self.n_channels, rate=self.alarm_rate, normal_threshold=1.1 * threshold),
        )
