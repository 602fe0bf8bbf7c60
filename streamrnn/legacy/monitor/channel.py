"""One channel's watch: the highest of its signs' scores opens incidents, and the signs name their kind."""

import math

from streamrnn.legacy.monitor.extent import is_ordinary
from streamrnn.legacy.monitor.incidents import (
    BEFORE_SILENCE,
    PATTERN,
    SCORE,
    SHIFT,
    SILENCE_SCORE,
    SILENT,
    SPIKE,
    STUCK,
    Incidents,
)
from streamrnn.legacy.monitor.peaks import Peaks, limit, quantile
from streamrnn.legacy.monitor.signs import Signs
from streamrnn.legacy.monitor.spells import Spell
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, item, kernel, setting, state


class Channel(Block):
    signs: Signs = setting()
    repeats: Spell = setting()
    silence: Spell = setting()
    disagreements: Peaks = setting()
    incidents: Incidents = setting()
    stretch: int = setting()  # readings that share a peak
    gross: float = setting()  # a score that a steady channel does not take for the start of a new normal
    patience: int = setting()  # readings after which it does. The same goes for a stuck or straying one
    stretch_length: int = state()
    last_reading: float = state(initial=math.nan)
    mean_gap: float = state(initial=1)  # in ticks from one reading to the next
    is_silent: bool = state()
    is_stuck: bool = state()
    is_suspect: bool = state()  # so its reading does not teach how the channels agree
    # Set by the caller: the score against the other channels, and the reading that they imply.
    disagreement: float = state()
    implied: float = state(initial=math.nan)

    @kernel
    def miss(self, ticks: float, now: float, learns: bool, results: Vector64) -> None:
        """Judge ticks with no reading, the last of which is `now`."""
        incidents = self.incidents
        if incidents.waiting and self.silence.length + ticks > incidents.longest_wait * self.mean_gap:
            incidents.release(SPIKE, results)
        if math.isnan(self.last_reading):
            return
        score = incidents.gain * self.silence.lengthen(ticks, now, learns)
        results[SCORE] = max(results[SCORE], score)
        if score > 1 and not self.is_silent:
            self.is_silent, results[SILENCE_SCORE], results[BEFORE_SILENCE] = True, score, self.last_reading

    @kernel
    def read(self, reading: float, inputs: Vector64, now: float, learns: bool, results: Vector64) -> None:
        signs, surprise, incidents = self.signs, self.signs.surprise, self.incidents
        leeway = self.end_silence(learns)
        step = 0.0 if math.isnan(self.last_reading) else abs(reading - self.last_reading)
        if self.stays_stuck(reading, now, learns, results):
            return
        threshold = incidents.threshold()
        highest = max(signs.observe(reading, step, leeway, inputs, learns), self.disagreement)
        score = incidents.weigh(
            max(highest, self.slow_habit_score(threshold)) / threshold, now, surprise.is_wider(), learns
        )
        results[SCORE] = max(results[SCORE], score)
        if signs.is_beyond_reach and incidents.rest_left:  # the memories have yet to meet the real readings
            incidents.rest_left = incidents.rest
        schedule, unexcused = incidents.schedule, surprise.unexcused_score / threshold
        if (
            learns
            and unexcused > 1
            and not incidents.rest_left
            and not now - schedule.starts[0] < incidents.rest
        ):
            schedule.note(now, unexcused)  # the habit that excused it may not last

        is_spread = score > 1 and surprise.spread_score > threshold
        if incidents.waiting:
            error = abs(surprise.error)
            if self.disagreement > threshold:
                error = max(error, abs(reading - self.implied))
            if not self.may_be_sticking():
                incidents.review(error, quantile(surprise.errors, 0.5), results)
        elif score > 1 and not incidents.raised:
            self.name_incident(step, score, threshold, results)
        elif is_spread and incidents.raised == SPIKE and incidents.age > incidents.rest:
            incidents.hold(SHIFT, reading, surprise.forecast, score)  # it was only the first of many
            incidents.release(SHIFT, results)

        is_wild = surprise.spike_score > threshold
        surprise.follow(reading, incidents.waiting > 0, is_wild)
        self.is_suspect = (is_wild or self.disagreement > threshold) and incidents.age <= self.patience
        if learns:
            self.count_reading(score > self.gross and surprise.is_steady)

    @kernel
    def name_incident(self, step: float, score: float, threshold: float, results: Vector64) -> None:
        """A pattern is broken by a value and a step that are both familiar. Otherwise it is a shift."""
        signs, surprise, reading = self.signs, self.signs.surprise, self.last_reading
        is_wild, kind, expected = surprise.spike_score > threshold, SHIFT, surprise.forecast
        is_jump = is_wild or (surprise.jumpiness() > 1 and signs.lasting_score < self.incidents.lingering)
        if not is_jump and not math.isnan(signs.usual):
            expected = signs.usual
        is_familiar = is_ordinary(signs.extent, reading) and step <= limit(signs.extent.steps, 0.0)
        is_off_habit = signs.is_regular() and (signs.habit_score > threshold or not is_wild)
        if is_familiar and is_off_habit and surprise.spread_score <= threshold:
            kind = PATTERN
        if self.disagreement > threshold and not is_wild:
            kind, expected = PATTERN, self.implied
        self.incidents.hold(kind, reading, expected, score)
        if is_jump:
            return
        if self.may_be_sticking():
            self.incidents.waited = self.incidents.longest_wait
        else:
            self.incidents.release(kind, results)

    @kernel
    def slow_habit_score(self, threshold: float) -> float:
        """Long cells answer late and for long, so theirs counts once, and not after another sign's."""
        habit = item(self.signs.habits, self.signs.n_habits - 1)
        if habit.stride == 1 or habit.cell_ticks or habit.score <= threshold:
            return 0.0
        is_news = habit.length - habit.last_abnormal > self.incidents.rest or not habit.last_abnormal
        habit.last_abnormal = habit.length
        return habit.score if is_news and self.incidents.age > habit.stride / habit.quick_rate else 0.0

    @kernel
    def stays_stuck(self, reading: float, now: float, learns: bool, results: Vector64) -> bool:
        """A stuck reading teaches nothing, until it has lasted long enough to be the new normal."""
        repeats, incidents = self.repeats, self.incidents
        if reading != self.last_reading:
            if self.is_stuck:
                self.signs.start_afresh()
            self.last_reading, self.is_stuck = reading, False
            repeats.end(learns)
            return False
        score = incidents.gain * repeats.lengthen(1.0, now, learns)
        if score <= 1 or (learns and repeats.length > repeats.longest() + self.patience):
            return False
        self.signs.skip(1, learns)
        incidents.weigh(score, now, False, False)
        results[SCORE] = max(results[SCORE], score)
        if not self.is_stuck:
            incidents.hold(STUCK, reading, self.signs.surprise.forecast, score)
            incidents.release(STUCK, results)
        self.is_stuck = self.is_suspect = True
        return True

    @kernel
    def may_be_sticking(self) -> bool:
        return self.repeats.length > 0 and self.repeats.longest() <= self.stretch

    @kernel
    def looks_faulty(self, reading: float) -> bool:
        """By its own past alone, before the reading is taken."""
        has_jumped = abs(reading - self.last_reading) > limit(self.signs.extent.steps, 0.0)
        return has_jumped or reading == self.last_reading or self.incidents.rest_left > 0

    @kernel
    def end_silence(self, learns: bool) -> float:
        """Returns how many ordinary gaps between readings this one was, or 1 if it was fewer."""
        gap = self.silence.length + 1
        leeway = max(gap / self.mean_gap, 1.0)
        if leeway > self.signs.surprise.settling:
            self.signs.start_afresh()
        if learns:  # one outage does not make gaps ordinary
            self.mean_gap += (min(gap, self.stretch * self.mean_gap) - self.mean_gap) / self.stretch
        self.silence.end(learns)
        if (
            self.is_silent and not self.incidents.waiting
        ):  # the first readings after it belong to the incident
            self.incidents.rest_left, self.incidents.raised = self.incidents.rest, SILENT
        self.is_silent = False
        return leeway

    @kernel
    def count_reading(self, is_gross: bool) -> None:
        """A stretch stays open through a gross incident, so that the incident gives only one peak."""
        self.stretch_length += 1
        if self.stretch_length >= (self.patience if is_gross else self.stretch):
            self.stretch_length = 0
            self.signs.close_stretch()
            self.repeats.peaks.close_stretch()
            self.silence.peaks.close_stretch()
            self.disagreements.close_stretch()

    @kernel
    def reset(self) -> None:
        self.signs.lose_place()
        self.incidents.rest_left = self.incidents.waiting = 0
        self.last_reading, self.is_silent, self.is_stuck = math.nan, False, False
        self.repeats.length = self.silence.length = 0.0
