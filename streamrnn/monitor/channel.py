"""One channel's watch: each sign of trouble gives a score, and the highest is the channel's."""

import math

from streamrnn.jit.compiler import inline
from streamrnn.linalg import Vector64
from streamrnn.monitor.extent import Extent, is_ordinary, stored
from streamrnn.monitor.habit import Habit
from streamrnn.monitor.incidents import (
    BEFORE_SILENCE,
    PATTERN,
    SCORE,
    SHIFT,
    SILENCE_SCORE,
    SPIKE,
    STUCK,
    Incidents,
    is_unreported,
)
from streamrnn.monitor.novelty import Novelty
from streamrnn.monitor.peaks import Peaks, limit, quantile
from streamrnn.monitor.spells import Spell
from streamrnn.monitor.surprise import Surprise
from streamrnn.runtime.block import Block, Blocks, item, kernel, setting, state

NOISE_FLOOR = 0.02  # of a typical large step. A smaller error is no surprise, even in a signal with no noise


class Channel(Block):
    extent: Extent = setting()
    surprise: Surprise = setting()
    novelty: Novelty = setting()
    habits: Blocks[Habit] = setting()
    n_habits: int = setting()
    repeats: Spell = setting()
    silence: Spell = setting()
    disagreements: Peaks = setting()
    incidents: Incidents = setting()
    gain: float = setting()  # of every score
    stretch: int = setting()  # readings that share a peak
    patience: int = (
        setting()
    )  # the same during an incident, so that it counts once. Also how long it is doubted
    coarse_steps: float = setting()  # of the resolution, which are never abnormal
    least_width: float = setting()  # in steps of the resolution
    longest_stretch: int = setting()
    stretch_length: int = state()
    last_reading: float = state(initial=math.nan)
    mean_gap: float = state(initial=1)  # in ticks from one reading to the next
    is_silent: bool = state()
    explained: float = state()  # how the latest surprise compares with ordinary ones
    is_suspect: bool = state()  # so its reading does not teach how the channels agree
    has_new_units: bool = state()

    @kernel
    def miss(self, ticks: float, now: float, learns: bool, results: Vector64) -> None:
        """Ticks with no reading. The habits are moved on apart, by `pass_time`."""
        incidents = self.incidents
        if incidents.waiting and self.silence.length + ticks > incidents.longest_wait * self.mean_gap:
            incidents.release(SPIKE, results)
        if math.isnan(self.last_reading):
            return
        score = self.gain * self.silence.lengthen(ticks, learns)
        results[SCORE] = max(results[SCORE], score)
        if score > 1 and not self.is_silent:
            self.is_silent, results[SILENCE_SCORE], results[BEFORE_SILENCE] = True, score, self.last_reading

    @kernel
    def pass_time(self, value: float, learns: bool) -> float:
        """Give the habits one tick's stored value, or NaN. Returns their highest score."""
        extent, score = self.extent, 0.0
        width, coarseness = extent.width() / extent.unit, self.coarse_steps * extent.resolution / extent.unit
        for index in range(self.n_habits):
            habit = item(self.habits, index)
            habit.observe(value, width, coarseness, learns)
            score = max(score, habit.score)
        return score

    @kernel
    def read(
        self,
        reading: float,
        inputs: Vector64,
        disagreement: float,
        agreed: float,
        now: float,
        results: Vector64,
    ) -> None:
        """`disagreement` is this channel's score against the others, and `agreed` what they imply."""
        extent, surprise, incidents = self.extent, self.surprise, self.incidents
        learns = not surprise.learner.is_frozen
        leeway = self.end_silence(learns)
        step = 0.0 if math.isnan(self.last_reading) else abs(reading - self.last_reading)
        stuck = self.gain * self.repeats.lengthen(1.0, learns) if reading == self.last_reading else 0.0
        if reading != self.last_reading:
            if self.gain * self.repeats.length > self.repeats.longest():
                self.start_afresh()
            self.repeats.end(learns)
        self.last_reading = reading
        if stuck > 1 and self.repeats.length < self.repeats.longest() + self.patience:
            self.stay_stuck(stuck, now, learns, results)
            return

        usual = extent.origin + extent.unit * item(self.habits, 0).usual
        least = max(
            self.coarse_steps * extent.resolution, NOISE_FLOOR * _or_zero(quantile(extent.steps, 0.5))
        )
        surprise.observe(reading, usual, inputs, least, leeway)
        near = extent.within_reach(reading)
        if learns:
            extent.learn(reading, step / leeway)
        width = max(extent.width(), self.least_width * extent.resolution) / extent.unit
        novelty = self.novelty.observe(stored(extent, near), width, learns)
        habit = self.pass_time(stored(extent, near), learns)
        ordinary_error = quantile(surprise.errors, 0.5)
        if len(inputs):  # what the inputs foretold is no news
            self.explained = max(
                0.9 * self.explained, _or_zero(min(abs(surprise.error) / (1.5 * ordinary_error), 1.0))
            )
            novelty, habit = novelty * self.explained, habit * self.explained
        own = max(surprise.spike_score, surprise.spread_score, novelty, habit)
        if near != reading and incidents.rest_left:
            own = max(own, 1.001 / self.gain)
        score = incidents.weigh(self.gain * max(own, disagreement), now, learns)
        results[SCORE] = max(results[SCORE], score)

        if incidents.waiting:
            if not self.may_be_sticking():
                incidents.review(surprise.error, ordinary_error, results)
        elif score > 1 and is_unreported(incidents):
            is_familiar = is_ordinary(extent, reading) and step <= limit(extent.steps, 0.0)
            is_jump = abs(surprise.error) > 1.5 * ordinary_error
            kind, expected = SHIFT, surprise.forecast
            if self.gain * disagreement > 1 and is_familiar:
                kind, expected = PATTERN, agreed
            elif self.gain * habit > 1 and not is_jump and not math.isnan(usual):
                expected = usual
            if is_familiar and self.is_regular() and self.gain * surprise.spread_score <= 1:
                kind = PATTERN
            incidents.hold(kind, reading, expected, score)
            if self.may_be_sticking():
                incidents.waited = incidents.longest_wait
            elif not is_jump:
                incidents.release(kind, results)
        elif (
            incidents.raised == SPIKE
            and incidents.age > incidents.rest
            and surprise.spread_score * self.gain > 1
            and score > 1
        ):
            incidents.hold(SHIFT, reading, surprise.forecast, score)
            incidents.release(SHIFT, results)
        is_wild = self.gain * surprise.spike_score > 1 and surprise.doubts < 2
        surprise.follow(math.nan if incidents.waiting or is_wild else reading)
        is_astray = self.gain * max(disagreement, surprise.spike_score) > 1
        self.is_suspect = is_astray and incidents.age <= self.patience
        if learns:
            self.count_reading(score > 1)

    @kernel
    def looks_faulty(self, reading: float) -> bool:
        """By its own past alone, before the reading is taken."""
        has_jumped = abs(reading - self.last_reading) > limit(self.extent.steps, 0.0)
        return has_jumped or reading == self.last_reading or self.incidents.rest_left > 0

    @kernel
    def may_be_sticking(self) -> bool:
        return self.repeats.length > 0 and self.repeats.longest() <= self.stretch

    @kernel
    def is_regular(self) -> bool:
        return bool(item(self.habits, 0).is_regular or item(self.habits, self.n_habits - 1).is_regular)

    @kernel
    def end_silence(self, learns: bool) -> float:
        """Returns how many ordinary gaps between readings this one was, or 1 if it was fewer."""
        gap = self.silence.length + 1
        leeway = max(gap / self.mean_gap, 1.0)
        if self.is_silent or leeway > self.surprise.settling:
            self.start_afresh()
        if learns:
            self.mean_gap += (min(gap, 16 * self.mean_gap) - self.mean_gap) / self.stretch
        self.silence.end(learns)
        self.is_silent = False
        return leeway

    @kernel
    def stay_stuck(self, score: float, now: float, learns: bool, results: Vector64) -> None:
        """A stuck reading teaches nothing, until it has lasted long enough to be the new normal."""
        incidents = self.incidents
        self.is_suspect = True
        self.pass_time(math.nan, learns)
        score = incidents.weigh(score, now, learns)
        results[SCORE] = max(results[SCORE], score)
        if score > 1 and incidents.raised != STUCK:
            incidents.hold(STUCK, self.last_reading, self.surprise.forecast, score)
            incidents.release(STUCK, results)

    @kernel
    def count_reading(self, is_abnormal: bool) -> None:
        self.stretch_length += 1
        if self.stretch_length < (self.longest_stretch if is_abnormal else self.stretch):
            return
        self.stretch_length = 0
        self.surprise.close_stretch()
        self.novelty.peaks.close_stretch()
        self.repeats.peaks.close_stretch()
        self.silence.peaks.close_stretch()
        self.disagreements.close_stretch()
        self.has_new_units = self.extent.close_stretch()
        for index in range(self.n_habits):
            habit = item(self.habits, index)
            habit.close_stretch()
            if self.has_new_units:
                habit.restart()
        if self.has_new_units:
            self.novelty.age = self.novelty.moments.count = self.novelty.moments.next_slot = 0

    @kernel
    def start_afresh(self) -> None:
        """The next reading does not follow on from the last."""
        self.surprise.restart()
        self.novelty.age = 0

    @kernel
    def lose_place(self) -> None:
        """As `start_afresh`, and the place in each cycle is lost too."""
        self.start_afresh()
        for index in range(self.n_habits):
            item(self.habits, index).restart()

    @kernel
    def reset(self) -> None:
        self.lose_place()
        self.incidents.rest_left = self.incidents.waiting = 0
        self.last_reading, self.is_silent = math.nan, False
        self.repeats.length = self.silence.length = 0.0


@inline
def _or_zero(value: float) -> float:
    return 0.0 if math.isnan(value) else value
