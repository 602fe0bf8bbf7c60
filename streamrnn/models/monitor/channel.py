"""One channel's detectors: how they are fitted to its healthy rows, and what they make of a reading."""

import math

from streamrnn.linalg import Vector64, fill
from streamrnn.models.monitor.chart import FAST, LARGEST_SCORE, SINGLE, SLOW, TREND, Chart
from streamrnn.models.monitor.drift import Drift
from streamrnn.models.monitor.excursion import Excursion, Finding
from streamrnn.models.monitor.history import HEALTHY, HOLIDAY, History, Workspace, value_at
from streamrnn.models.monitor.incidents import ACCEPTED, DRIFT, PATTERN, RETIRED, SHIFT, SILENT, STUCK
from streamrnn.models.monitor.innovations import Innovations
from streamrnn.models.monitor.modes import Modes, nearest_mode, standard_level, step_scale
from streamrnn.models.monitor.novelty import Novelty
from streamrnn.models.monitor.precedents import SIDE_ONLY
from streamrnn.models.monitor.relations import Relations
from streamrnn.models.monitor.runs import Runs
from streamrnn.models.monitor.seasons import Seasons, lag_of
from streamrnn.models.monitor.settings import MonitorSettings
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state
from streamrnn.stream.history import slot_of
from streamrnn.stream.meters import Meter
from streamrnn.stream.moments import clipped


class Channel(Block):
    rules: MonitorSettings = setting()
    index: int = setting()
    meter: Meter = setting()
    history: History = setting()
    modes: Modes = setting()
    level: Chart = setting()
    innovations: Innovations = setting()
    seasons: Blocks[Seasons] = setting()  # by ticks and, if those are short, by longer cells
    n_histories: int = setting()
    novelty: Novelty = setting()
    runs: Runs = setting()
    drift: Drift = setting()
    relations: Relations = setting()
    finding: Finding = setting()
    excursion: Excursion = setting()
    workspace: Workspace = setting()
    n_fitted: int = state()  # healthy rows in the last fit
    muted_ticks: float = state()
    gain: float = scratch()
    value: Vector64 = scratch(1)  # the reading, less what the inputs explain
    band: Vector64 = scratch(3)  # the forecast of the reading, and its lower and upper limits

    @kernel
    def remember(self, reading: float, label: float) -> None:
        for k in range(self.n_histories):
            item(self.seasons, k).history.append(reading, self.label(label))

    @kernel
    def label(self, of_row: float) -> float:
        own = self.excursion.label()
        return own if of_row == HEALTHY or own > HEALTHY else of_row

    @kernel
    def miss(self, ticks: float) -> None:
        """The finding for ticks with no reading."""
        finding, runs = self.finding, self.runs
        self.clear_finding(math.nan)
        if not math.isnan(runs.last_reading):
            runs.gap += ticks
            finding.expected = runs.last_reading
            if self.n_fitted:
                self.note_run(runs.silence_score(), SILENT, runs.gap)

    @kernel
    def read(self, reading: float, is_holiday: bool, learns: bool) -> None:
        """The finding for a reading, which is the history's newest, by the channel's own past."""
        rules = self.rules
        finding, runs, modes, innovations = self.finding, self.runs, self.modes, self.innovations
        self.clear_finding(reading)
        if runs.gap > runs.longest_gap:
            innovations.last = math.nan
        if reading != runs.last_reading and self.gain * runs.stuck_score() > 1:
            self.restart()
        runs.repeats = runs.repeats + 1 if reading == runs.last_reading else 0.0
        runs.last_reading, runs.gap, self.value[0] = reading, 0.0, reading
        self.relations.remove_effect(self.relations.gains[self.index], self.value)
        value, stuck = self.value[0], runs.stuck_score()
        finding.may_be_sticking = runs.repeats > 0 and runs.repeats <= rules.off_delay * stuck
        self.note_run(stuck, STUCK, runs.repeats)
        if finding.score > 1:
            return
        if math.isnan(value):  # an input that explains it is missing
            innovations.last = math.nan
            return
        novelty = self.novelty.observe(value, learns)
        if not self.n_fitted:
            return
        mode = nearest_mode(modes.centres, modes.count, value)
        innovations.observe(value, mode)
        forecast = reading if math.isnan(innovations.forecast) else reading - value + innovations.forecast
        errors, unit = innovations.errors, step_scale(modes, mode)
        self.band[0] = reading - value + innovations.forecast
        for side in range(2):
            reach = errors.limits[1 - side, SINGLE] * errors.scale / self.gain
            self.band[1 + side] = self.band[0] + unit * (errors.centre + (reach if side else -reach))
        level = self.level.observe(standard_level(modes, mode, value))
        self.note_chart(self.level, level, SHIFT, reading - value + modes.centres[mode])
        self.note_chart(innovations.errors, innovations.error_score, SHIFT, forecast)
        self.note(innovations.size_score, SHIFT, forecast, True)
        finding.steady_score = max(finding.steady_score, self.gain * innovations.sizes.slow_score)
        self.note(self.novelty.bounds_score() / self.gain, SHIFT, forecast, True)
        drift = abs(self.drift.size - self.drift.accepted) / self.drift.limit
        if self.excursion.is_open and self.excursion.last_kind == DRIFT:
            drift *= rules.margin  # so that one that hovers at its limit stays one incident
        for k in range(self.n_histories if value == reading and not is_holiday else 0):
            seasons = item(self.seasons, k)
            if not seasons.history.cell_ticks:
                seasons.observe()
            if k:  # cells answer late, so theirs is no measure of this reading
                seasons.chart.single_score = 0.0
            self.note_chart(seasons.chart, seasons.score, PATTERN, seasons.expected)
            if finding.family == PATTERN and not drift > rules.gradual:
                finding.kind = PATTERN
        if finding.score <= 1 < self.gain * novelty and abs(reading - forecast) > self.novelty.units[SINGLE]:
            finding.size = max(finding.size, self.gain * novelty)  # it came by a jump
        self.note(novelty, SHIFT, forecast, False)
        if finding.score <= 1 and self.note(drift, SHIFT, reading - self.drift.size, False):
            finding.kind = DRIFT

    @kernel
    def compare(self) -> None:
        """Add what the other channels say to the finding."""
        relations, chart = self.relations, item(self.relations.charts, self.index)
        residual = relations.residuals[self.index]
        is_stuck = self.finding.family == STUCK and self.finding.score > 1
        if not (math.isnan(self.finding.reading) or is_stuck):
            score = chart.observe(residual / relations.units[self.index])
            self.note_chart(chart, score, PATTERN, self.finding.reading - residual)

    @kernel
    def clear_finding(self, reading: float) -> None:
        finding = self.finding
        fill(self.band, math.nan)
        finding.reading = finding.expected = reading
        finding.score = finding.steady_score = finding.size = finding.departure = finding.run = 0.0
        finding.holds = finding.may_be_sticking = False
        finding.family = finding.kind = SHIFT

    @kernel
    def note(self, score: float, family: int, expected: float, holds: bool) -> bool:
        """The first detector to find the reading abnormal describes it. Returns whether this one did."""
        finding, score = self.finding, self.gain * score
        is_first = score > 1 and finding.score <= 1
        if is_first:
            finding.family = finding.kind = family
            finding.expected = finding.expected if math.isnan(expected) else expected
            finding.departure = finding.reading - finding.expected
        finding.holds |= holds and score > 1
        finding.score = min(score, LARGEST_SCORE) if score > finding.score else finding.score
        return is_first

    @kernel
    def note_chart(self, chart: Chart, score: float, family: int, expected: float) -> None:
        finding, means = self.finding, chart.means
        finding.size = max(finding.size, self.gain * chart.single_score)
        finding.steady_score = max(finding.steady_score, self.gain * chart.slow_score)
        if self.note(score, family, expected, True) and self.gain * chart.single_score <= 1:
            finding.departure = math.copysign(SIDE_ONLY, chart.departure)  # one reading tells only its side
            is_abrupt = abs(means[FAST]) >= self.rules.abrupt * abs(means[SLOW])
            if means[TREND] / means[SLOW] > self.rules.gradual and not is_abrupt:
                finding.kind = DRIFT

    @kernel
    def note_run(self, score: float, family: int, length: float) -> None:
        if self.note(score, family, self.finding.expected, True):
            self.finding.run, self.finding.departure = length, 0.0

    @kernel
    def conclude(self, now: float, learns: bool) -> float:
        """Pass the finding on, and return its score."""
        excursion = self.excursion
        excursion.follow(now, learns)
        self.take_ending()
        return self.finding.score

    @kernel
    def take_ending(self) -> None:
        excursion = self.excursion
        reason, excursion.ended_by = excursion.ended_by, 0
        if reason == RETIRED:
            self.runs.last_reading = math.nan
        elif reason >= ACCEPTED:
            self.restart()
            item(self.relations.charts, self.index).scale = math.nan  # until it has been fitted again
            self.drift.accepted = self.drift.size = self.drift.whole_size
        if excursion.has_new_normal:
            self.drift.is_fixed, self.drift.limit, excursion.has_new_normal = False, math.nan, False

    @kernel
    def fit(self) -> None:
        """A fit is kept while too few healthy rows are left to replace it."""
        rules = self.rules
        history, workspace, modes, excursion = self.history, self.workspace, self.modes, self.excursion
        is_needed, excursion.needs_fit = excursion.needs_fit, False
        if excursion.n_readings < rules.warm_up or (excursion.is_held and not is_needed):
            return
        values, gains = workspace.values[: history.n_current], self.relations.gains[self.index]
        history.copy_healthy(values, 0 if is_needed else rules.off_delay)
        self.relations.remove_effect(gains, values)
        workspace.screen(values, self.n_fitted > 0)
        has_shrunk = not is_needed and 2 * workspace.count < min(self.n_fitted, rules.burn_in)
        if workspace.count < rules.fewest_rows or has_shrunk:
            return
        self.novelty.measure(values)
        workspace.screen(values, self.n_fitted > 0)
        if workspace.count < rules.fewest_rows:
            return
        self.n_fitted, signal = workspace.count, workspace.signal[: len(values)]
        modes.fit(values)
        for age in range(len(values)):
            level = standard_level(modes, nearest_mode(modes.centres, modes.count, values[age]), values[age])
            signal[age] = level if math.isnan(level) else clipped(level, LARGEST_SCORE)
        least = max(rules.margin * modes.resolution, modes.least_spread)  # a step of one unit is not abnormal
        self.level.fit(signal, least / modes.widest, 0.0, 0.0)
        n_independent = self.level.n_independent if self.level.scale > 0 else rules.degrees
        self.novelty.set_units(values, modes.noise, least, n_independent)
        self.runs.fit()
        excursion.is_bursty = self.level.tail_share > rules.bursty
        self.value[0] = value_at(history, 0)
        self.relations.remove_effect(gains, self.value)
        if not math.isnan(self.value[0] - self.innovations.last):  # so that new gains make no step
            self.innovations.last = self.value[0]
        self.innovations.fit(values, self.runs.longest_gap)
        if not self.drift.is_fixed:
            seasons = item(self.seasons, 0)
            season = float(lag_of(seasons, 0)) if seasons.n_lags else 1.0
            self.drift.rebase(values, modes, gains, season, 1 + rules.degrees / n_independent)
        for k in range(self.n_histories):
            seasons = item(self.seasons, k)
            if k == 0 or is_needed or seasons.history.length >= seasons.n_profiled + rules.cells_per_fit:
                seasons.fit()

    @kernel
    def measure_drift(self) -> None:
        history, drift = self.history, self.drift
        values = self.workspace.values[: min(drift.window, history.count)]
        if history.n_unbroken < len(values):
            return
        for age in range(len(values)):
            values[age] = value_at(history, age)
        self.relations.remove_effect(drift.gains, values)
        self.workspace.screen(values, False)
        if self.workspace.count:
            drift.whole_size = drift.mean_departure(values)
        n_left = self.workspace.count
        for age in range(len(values)):
            if history.labels[slot_of(history, age)] >= HOLIDAY and not math.isnan(values[age]):
                values[age], n_left = math.nan, n_left - 1
        is_covered = n_left * (1 + self.runs.longest_gap) > self.rules.window_share * len(values)
        if is_covered and not self.excursion.is_excused:
            drift.size = drift.mean_departure(values)

    @kernel
    def restart(self) -> None:
        """Forget the running means."""
        self.innovations.last = math.nan
        self.innovations.errors.restart()
        self.innovations.sizes.restart()
        self.level.restart()
        item(self.relations.charts, self.index).restart()
        fill(self.novelty.features, math.nan)
        for k in range(self.n_histories):
            item(self.seasons, k).chart.restart()
            item(self.seasons, k).score = 0.0

    @kernel
    def interrupt(self, reason: int) -> None:
        """The next reading does not follow on from the last."""
        self.excursion.end(reason, False)
        self.runs.last_reading, self.runs.gap, self.runs.repeats = math.nan, 0.0, 0.0
        self.restart()
