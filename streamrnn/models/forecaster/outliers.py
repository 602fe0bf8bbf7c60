"""Meets one channel's readings: scores each, and decides whether to forecast from it.

A reading is wild if it is far from both its forecast and the reading before, by the standard of the channel's
own recent errors. It counts as missing until the next ones bear it out.
"""

import math

from streamrnn.models.forecaster.alarm import IDLE_RUN, SHORTEST_STUCK_RUN, Alarm
from streamrnn.models.forecaster.calibration import ENOUGH_ERRORS, ERROR_RATE, TINY_ERROR, TINY_RUN
from streamrnn.models.forecaster.limits import Limits, short_way
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import followed

FEWEST_ERRORS = 8  # before which every reading is believed
LONGEST_PATIENCE = 2048  # tiny steps that show even an old channel to have changed its scale
PEAK_GROWTH, PEAK_LENIENCE = 8.0, 1.25  # at a wild reading that is borne out, and at one that is not
UNSETTLED, SETTLING = 4.0, 0.9  # the extra error allowed after a reset, and what each tick leaves of it


class OutlierFilter(Block):
    limits: Limits = setting()
    alarm: Alarm = setting()
    wild_errors: float = setting()  # in typical errors
    wild_peaks: float = setting()
    peak_rate: float = setting()
    longest_stuck_alarm: int = setting()

    expected: float = state(initial=math.nan)  # the forecast of the next reading, which the model sets
    latest: float = state(initial=math.nan)  # the last that was believed. An angle counts whole turns
    age: int = state()  # of `latest`, in ticks
    has_jumped: bool = state()  # `latest` was wild, and has been borne out
    has_rescaled: bool = state()  # the readings before this tick's were on another scale altogether
    outliers: int = state()

    errors: int = state()
    typical: float = state()
    peak: float = state()  # the largest of the recent errors that were believed
    resolution: float = state()  # the smallest step so far
    motion: float = state()  # the mean of the steps that are not tiny
    changes: int = state()
    tiny_steps: int = state()
    evidence: float = state()  # that the wild readings in hand are real
    doubted: int = state()
    before_jump: float = state(initial=math.nan)
    unsettled: float = state()

    @kernel
    def assess(self, reading: float, learns: bool) -> float:
        """Take a reading, or NaN, and give its score. It was believed if `age` is then zero."""
        self.has_jumped = self.has_rescaled = False
        self.age += 1
        if math.isnan(reading):
            return math.nan
        wrap = self.limits.wrap
        step = abs(short_way(reading - self.alarm.last_readings[0], wrap))
        stuckness = self.stuckness(reading, learns)
        value = self.expected + short_way(reading - self.expected, wrap) if wrap > 0 else reading
        if math.isnan(self.expected):
            self.believe(reading, reading, learns)
            return math.nan

        allowance = math.sqrt(self.age - self.doubted) * (1 + self.unsettled)
        self.unsettled *= SETTLING
        error = abs(value - self.expected) / allowance
        size = min(error, abs(value - self.latest) / allowance)
        # A coarse sensor's step is no news, however rarely it comes.
        coarseness = 0.0 if 0 < step < 0.9 * self.resolution else 2 * self.resolution
        # Where large errors are common, the next may be far larger still.
        tail = min(max(self.peak / (3 * self.typical), 1.0), 3.0) if self.typical > 0 else 1.0
        limit = max(self.wild_errors * self.typical, self.wild_peaks * tail * self.peak, 1.5 * coarseness)
        is_wild = size > (limit / 2 if self.doubted else limit) and self.errors >= FEWEST_ERRORS
        is_idle = self.alarm.runs[0] >= IDLE_RUN

        score = stuckness if stuckness > 1 else math.nan
        if self.errors >= ENOUGH_ERRORS:
            threshold = self.alarm.threshold()
            typical = max(self.typical, coarseness / threshold)
            # Wild readings may raise the threshold up to their own limit, but never until they pass.
            adapts = (
                learns and not is_idle and stuckness <= 1 and not (is_wild and threshold * typical > limit)
            )
            score = max(stuckness, self.alarm.surprise(error / typical if error > 0 else 0.0, adapts))
        if learns:
            self.follow_steps(step, is_wild)
        if not is_wild:
            if learns and not is_idle:
                self.follow_errors(error, size)
        elif not self.is_borne_out(value, size, limit, learns):
            return score
        self.believe(reading, value, learns)
        return score

    @kernel
    def believe(self, reading: float, value: float, learns: bool) -> None:
        self.latest, self.age, self.evidence, self.doubted = value, 0, 0.0, 0
        if learns:
            self.limits.take(reading)

    @kernel
    def is_borne_out(self, value: float, size: float, limit: float, learns: bool) -> bool:
        """Two wild readings in a row make a step, or three if they are far out. A code for "missing" repeats
        exactly, so repeats count for less. A return to where the channel last jumped from needs no second."""
        if 4 * abs(value - self.before_jump) < size:
            self.has_jumped, self.before_jump = True, math.nan
            return True
        self.evidence += 0.5 if self.doubted and self.alarm.runs[0] else 1.0
        self.has_jumped = self.evidence >= (2 if size < 4 * limit else 3)
        if self.has_jumped:
            self.before_jump = self.latest
        else:
            self.doubted, self.outliers = self.doubted + 1, self.outliers + 1
        if learns and (self.has_jumped or self.doubted == 1):
            # What keeps happening is in the channel's nature, and so is believed in the end.
            growth = PEAK_GROWTH if self.has_jumped else PEAK_LENIENCE
            self.peak = min(size, growth * self.peak) if self.peak > 0 or not self.has_jumped else size
        return self.has_jumped

    @kernel
    def follow_errors(self, error: float, size: float) -> None:
        if self.errors < ENOUGH_ERRORS and TINY_ERROR * error > max(size, self.motion) > 0:
            self.errors, self.has_rescaled = 0, True  # the model has yet to get over the junk
            return
        self.errors += 1
        self.typical = followed(self.typical, error, ERROR_RATE, self.errors)
        self.peak = max(size, self.peak * (1 - max(self.peak_rate, 1 / (self.errors + ENOUGH_ERRORS))))

    @kernel
    def follow_steps(self, step: float, is_wild: bool) -> None:
        """Junk that was believed shows later, as steps that are tiny for as long as the rest has lasted."""
        if not step > 0:
            return
        self.resolution = min(self.resolution, step) if self.resolution > 0 else step
        if step < TINY_ERROR * self.motion:
            self.tiny_steps += 1
            if self.tiny_steps >= min(max(self.changes, TINY_RUN), LONGEST_PATIENCE):
                self.errors = self.changes = self.tiny_steps = 0
                self.typical = self.peak = self.motion = self.alarm.log_threshold = 0.0
                self.has_rescaled = True
        elif not is_wild and not self.doubted:
            self.changes, self.tiny_steps = self.changes + 1, 0
            self.motion = followed(self.motion, step, ERROR_RATE, self.changes)

    @kernel
    def stuckness(self, reading: float, learns: bool) -> float:
        """Resting on a limit is no fault. Any other run alarms for a while, and is then the new normal."""
        alarm, limits = self.alarm, self.limits
        held, longest = alarm.last_readings[0], alarm.longest_run(0)
        is_at_limit = held == limits.floor() or held == limits.ceiling()
        is_young, pauses = self.changes < ENOUGH_ERRORS, alarm.usual_runs[0] >= SHORTEST_STUCK_RUN
        credence = 0.0 if is_at_limit or not learns else math.inf if is_young else 8.0 if pauses else 2.0
        stuckness = alarm.stuckness(0, reading, credence)
        overdue = alarm.runs[0] - longest
        if is_young or is_at_limit or overdue > (SHORTEST_STUCK_RUN if pauses else self.longest_stuck_alarm):
            return 0.0
        return stuckness

    @kernel
    def forget(self) -> None:
        self.expected = self.latest = self.before_jump = self.alarm.last_readings[0] = math.nan
        self.evidence = self.alarm.runs[0] = 0.0
        self.age = self.doubted = self.alarm.alarms_in_a_row = 0
        self.unsettled = UNSETTLED
