"""Scores each of one channel's readings, and decides whether to forecast from it.

A reading is wild if it is far from both its forecast and the reading before, by the standard of the channel's
own recent errors. It counts as missing until the next ones confirm it.
"""

import math

from streamrnn.models.forecaster.alarm import Alarm
from streamrnn.models.forecaster.limits import Limits, short_way
from streamrnn.models.forecaster.tuning import Screening
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import followed


class OutlierFilter(Block):
    rules: Screening = setting()
    limits: Limits = setting()
    alarm: Alarm = setting()

    expected: float = state(initial=math.nan)  # the forecast of the next reading, which the model sets
    latest: float = state(initial=math.nan)  # the last that was accepted. An angle counts whole turns
    age: int = state()  # of `latest`, in ticks
    has_jumped: bool = state()  # `latest` was wild, and has been confirmed
    has_rescaled: bool = state()  # the readings before this tick's were on another scale altogether
    outliers: int = state()

    errors: int = state()
    typical: float = state()
    peak: float = state()  # the largest of the recent errors that were accepted
    resolution: float = state()  # the smallest step so far
    mean_step: float = state()  # of those that are not tiny
    changes: int = state()
    tiny_steps: int = state()
    evidence: float = state()  # that the wild readings in hand are real
    n_suspect: int = state()  # how many of those there are
    before_jump: float = state(initial=math.nan)
    extra_error: float = state()  # that is allowed, as a share of the usual

    @kernel
    def assess(self, reading: float, learns: bool) -> float:
        """Take a reading, or NaN, and give its score. It was accepted if `age` is then zero."""
        self.has_jumped = self.has_rescaled = False
        self.age += 1
        if math.isnan(reading):
            return math.nan
        rules, wrap = self.rules, self.limits.wrap
        step = abs(short_way(reading - self.alarm.last_readings[0], wrap))
        run_score = self.run_score(reading, learns)
        value = self.expected + short_way(reading - self.expected, wrap) if wrap > 0 else reading
        if math.isnan(self.expected):
            self.accept(reading, reading, learns)
            return math.nan

        allowance = math.sqrt(self.age - self.n_suspect) * (1 + self.extra_error)
        self.extra_error *= rules.reset_decay
        error = abs(value - self.expected) / allowance
        size = min(error, abs(value - self.latest) / allowance)
        # A coarse sensor's step is no news, however rarely it comes.
        resolution = 0.0 if 0 < step < rules.finer_step * self.resolution else self.resolution
        # Where large errors are common, the next may be far larger still.
        tail = self.peak / (rules.usual_peak * self.typical) if self.typical > 0 else 1.0
        peak_limit = rules.wild_peaks * min(max(tail, 1.0), rules.heaviest_tail) * self.peak
        limit = max(rules.wild_errors * self.typical, peak_limit, rules.wild_resolutions * resolution)
        is_wild = size > (limit / 2 if self.n_suspect else limit) and self.errors >= rules.fewest_errors
        is_idle = self.alarm.is_idle(0)

        score = run_score if run_score > 1 else math.nan
        if self.errors >= rules.enough_errors:
            threshold = self.alarm.threshold()
            typical = max(self.typical, 2 * resolution / threshold)
            # Wild readings may raise the threshold up to their own limit, but never until they pass.
            adapts = (
                learns and not is_idle and run_score <= 1 and not (is_wild and threshold * typical > limit)
            )
            score = max(run_score, self.alarm.error_score(error / typical if error > 0 else 0.0, adapts))
        if learns:
            self.follow_steps(step, is_wild)
        if not is_wild:
            if learns and not is_idle:
                self.follow_errors(error, size)
        elif not self.is_confirmed(value, size, limit, learns):
            return score
        self.accept(reading, value, learns)
        return score

    @kernel
    def accept(self, reading: float, value: float, learns: bool) -> None:
        self.latest, self.age, self.evidence, self.n_suspect = value, 0, 0.0, 0
        if learns:
            self.limits.take(reading)

    @kernel
    def is_confirmed(self, value: float, size: float, limit: float, learns: bool) -> bool:
        """Two wild readings in a row make a step, or three if they are far out. A code for "missing" repeats
        exactly, so repeats count for less. A return to where the channel last jumped from needs no second."""
        rules = self.rules
        if rules.return_ratio * abs(value - self.before_jump) < size:
            self.has_jumped, self.before_jump = True, math.nan
            return True
        self.evidence += 0.5 if self.n_suspect and self.alarm.runs[0] else 1.0
        self.has_jumped = self.evidence >= rules.confirming_readings + (size >= rules.far_limits * limit)
        if self.has_jumped:
            self.before_jump = self.latest
        else:
            self.n_suspect, self.outliers = self.n_suspect + 1, self.outliers + 1
        if learns and (self.has_jumped or self.n_suspect == 1):
            # What keeps happening is normal for the channel, and so is accepted in the end.
            growth = rules.peak_growth if self.has_jumped else rules.peak_lenience
            self.peak = min(size, growth * self.peak) if self.peak > 0 or not self.has_jumped else size
        return self.has_jumped

    @kernel
    def follow_errors(self, error: float, size: float) -> None:
        rules = self.rules
        if self.errors < rules.enough_errors and rules.tiny_error * error > max(size, self.mean_step) > 0:
            self.errors, self.has_rescaled = 0, True  # the model still forecasts from bad readings
            return
        self.errors += 1
        self.typical = followed(self.typical, error, rules.error_rate, self.errors)
        self.peak = max(size, self.peak * (1 - max(rules.peak_rate, 1 / (self.errors + rules.enough_errors))))

    @kernel
    def follow_steps(self, step: float, is_wild: bool) -> None:
        """Bad readings that were accepted show later, as steps that are tiny for as long as they lasted."""
        if not step > 0:
            return
        rules = self.rules
        self.resolution = min(self.resolution, step) if self.resolution > 0 else step
        if step < rules.tiny_error * self.mean_step:
            self.tiny_steps += 1
            if self.tiny_steps >= min(max(self.changes, rules.tiny_run), rules.longest_tiny_run):
                self.errors = self.changes = self.tiny_steps = 0
                self.typical = self.peak = self.mean_step = self.alarm.log_threshold = 0.0
                self.has_rescaled = True
        elif not is_wild and not self.n_suspect:
            self.changes, self.tiny_steps = self.changes + 1, 0
            self.mean_step = followed(self.mean_step, step, rules.error_rate, self.changes)

    @kernel
    def run_score(self, reading: float, learns: bool) -> float:
        """Resting on a limit is no fault. Any other run alarms for a while, and is then the new normal."""
        rules, alarm, limits = self.rules, self.alarm, self.limits
        held, longest = alarm.last_readings[0], alarm.longest_run(0)
        is_at_limit = held == limits.floor() or held == limits.ceiling()
        is_new, pauses = self.changes < rules.enough_errors, alarm.usual_runs[0] >= rules.shortest_stuck_run
        growth = math.inf if is_new else rules.pause_growth if pauses else 2.0
        score = alarm.run_score(0, reading, 0.0 if is_at_limit or not learns else growth)
        longest_alarm = rules.shortest_stuck_run if pauses else rules.longest_stuck_alarm
        return 0.0 if is_new or is_at_limit or alarm.runs[0] - longest > longest_alarm else score

    @kernel
    def forget(self) -> None:
        self.expected = self.latest = self.before_jump = self.alarm.last_readings[0] = math.nan
        self.evidence = self.alarm.runs[0] = 0.0
        self.age = self.n_suspect = self.alarm.alarms_in_a_row = 0
        self.extra_error = self.rules.reset_allowance
