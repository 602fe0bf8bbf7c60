"""Standardises raw readings, and keeps bad ones away from the network.

A scale that keeps moving costs accuracy, so a channel's scale follows its first readings and then holds
until a window of readings shows it to be wrong. A wild reading counts as missing, unless more like it keep
coming: then the channel has really changed, and gets a new scale. docs/promises.md has what users see.

Weights can follow a new scale only by learning from targets. So if the owner of an input's scale counts them
in `targets`, the scale gathers readings all the time, but moves only on the first reading after a target.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import ANCHOR, COUNT, SQUARES, SUM, add, clipped, deviation, mean
from streamrnn.stream.startup import Startup, StartupDetector
from streamrnn.stream.tuning import Tuning

LARGEST_READING = 1e150  # its square must be finite

# What `observe` reports.
MOVED = 1  # a scale moved by `gains` and `shifts`, and the weights should make up for it
REPLACED = 2  # a scale was replaced, because the signal is not what it was
BEGAN = 4  # a channel that was constant has begun to vary
STARTED_UP = 8  # the scale that was replaced had been made while the channel idled


class Scaling(Tuning):
    warmup: float = 256.0  # readings that a new scale follows
    window: float = 512.0  # readings between reviews
    warmup_window: float = 16.0
    # In spreads from the centre.
    far: float = 4.0
    wild: float = 30.0
    extreme: float = 1000.0
    jump: float = 2.0  # in spreads from the last reading
    # A change score rises by 1 with a far reading.
    patience: float = 64.0  # the score that makes a change real
    warmup_share: float = 0.25  # of the warm-up so far, which is enough if that is less
    suspect_score: float = 8.0  # from which a window may hold a fault
    most_score_without_targets: float = 48.0  # the rest takes a target for each far reading
    repeat_weight: float = 1 / 16  # a far value that repeats exactly is more likely a code for "missing"
    recovery: float = 0.25  # what an ordinary reading takes off
    # A window's deviation over the spread, or the inverse, at which the scale moves; and is replaced.
    too_wide: float = 3.0
    far_too_narrow: float = 1 / 8
    most_backoff: float = 64.0
    backoff_decay: float = 0.8
    few_targets: float = 8.0  # until then, the weights hold nothing that a move could spoil
    # Weights make up for a move but not for a replacement, so the two in turn would inflate them without end.
    most_total_gain: float = 8.0  # of all the gains that they ever make up for, taken together
    startup: Startup = Startup()


class Scaler(Block):
    rules: Scaling = setting()
    n_channels: int = setting()
    active: bool = setting()
    limit: float = setting()  # of a standardised value
    least_backoff: float = setting()
    startup: StartupDetector = setting()
    outliers: int = state()
    targets: int = state(since=2)
    targets_at_reading: Vector64 = state("n_channels", since=2)
    centres: Vector64 = state("n_channels")
    spreads: Vector64 = state("n_channels")  # zero until the channel has varied
    warmup: Matrix64 = state("n_channels", 4)
    window: Matrix64 = state("n_channels", 4)
    far_moments: Matrix64 = state("n_channels", 4)
    change_scores: Vector64 = state("n_channels")  # rises with far readings, and falls with ordinary ones
    last_far_readings: Vector64 = state("n_channels")
    last_readings: Vector64 = state("n_channels")
    largest_steps: Vector64 = state("n_channels")
    backoffs: Vector64 = state("n_channels", initial=1)  # lengthens the waits, if scales are replaced often
    total_gains: Vector64 = state("n_channels", initial=1)
    # The scale from before a quiet period, to go back to when that ends.
    former_centres: Vector64 = state("n_channels")
    former_spreads: Vector64 = state("n_channels")
    gains: Vector64 = scratch("n_channels")
    shifts: Vector64 = scratch("n_channels")

    def __init__(
        self,
        n_channels: int,
        active: bool = True,
        limit: float | None = None,
        detects_startup: bool = False,
        least_backoff: float = 1.0,
        rules: Scaling = Scaling(),
    ) -> None:
        """With `detects_startup`, a scale from while the channel idled is dropped when it begins to run."""
        super().__init__(
            rules=rules,
            n_channels=n_channels,
            active=active,
            limit=rules.wild if limit is None else limit,
            least_backoff=least_backoff,
            startup=StartupDetector(rules=rules.startup, n_channels=n_channels if detects_startup else 0),
        )

    @kernel
    def observe(self, readings: Vector64, accepted: Vector64) -> int:
        """Copy the readings to `accepted`, with NaN for the missing and the wild, and report what changed."""
        rules, events, targets, n_startup = self.rules, 0, float(self.targets), self.startup.n_channels
        for j in range(self.n_channels):
            reading = usable(readings[j])
            accepted[j] = reading
            if not self.active or math.isnan(reading):
                continue
            may_move = targets != self.targets_at_reading[j] or targets < rules.few_targets
            self.targets_at_reading[j] = targets
            is_warming_up, spread = self.warmup[j, COUNT] < rules.warmup, self.spreads[j]
            is_idle = n_startup > 0 and self.startup.steps[j] < self.startup.rules.most_steps
            if is_idle and self.startup.starts_up(j, reading, spread > 0, may_move):
                replace(self, j, self.startup.run[j])
                self.backoffs[j], events = 1.0, events | REPLACED | STARTED_UP
                continue
            distance, step = abs(reading - self.centres[j]), abs(reading - self.last_readings[j])
            is_wild = is_outlier(self, j, distance)
            # A trend also goes far, but not by a jump, and the reviews keep up with it.
            has_jumped = self.change_scores[j] > 0 or step > rules.jump * spread
            if is_wild or (not is_warming_up and distance > rules.far * spread and has_jumped):
                if self.detect_change(j, reading, may_move):
                    events |= REPLACED
                    continue
            elif self.change_scores[j] > 0:
                self.change_scores[j] = max(self.change_scores[j] - rules.recovery, 0.0)
            if is_wild:
                accepted[j] = math.nan
                self.outliers += 1
                continue
            self.last_readings[j] = reading
            add(self.window[j], reading)
            if is_warming_up:
                events |= self.warm_up(j, reading, step, may_move)
            elif (
                may_move
                and self.window[j, COUNT] >= rules.window
                and self.change_scores[j] < rules.suspect_score
            ):
                if not events & MOVED:
                    fill(self.gains, 1.0)
                    fill(self.shifts, 0.0)
                events |= self.review(j)
        return events

    @kernel
    def screen(self, readings: Vector64, accepted: Vector64) -> None:
        """`observe` for a scale that must hold still."""
        for j in range(self.n_channels):
            accepted[j] = usable(readings[j])
            if is_outlier(self, j, abs(accepted[j] - self.centres[j])):
                accepted[j] = math.nan
                self.outliers += 1

    @kernel
    def warm_up(self, j: int, reading: float, step: float, may_move: bool) -> int:
        """During its warm-up, a scale is the mean and deviation of its readings."""
        rules, warmup, window, events = self.rules, self.warmup[j], self.window[j], 0
        if self.spreads[j] == 0:
            if warmup[COUNT] == 0 or (warmup[SQUARES] == 0 and reading == warmup[ANCHOR]):
                # A constant run counts once.
                warmup[COUNT] = window[COUNT] = self.largest_steps[j] = step = 0.0
            else:
                events = BEGAN
        self.largest_steps[j] = max(self.largest_steps[j], step)
        if may_move or warmup[COUNT] < rules.warmup - 1:  # the warm-up ends with a move
            add(warmup, reading)
        if not may_move:
            return 0
        self.centres[j], self.spreads[j] = mean(warmup), deviation(warmup)
        # Bad first readings show as a jump, after which the signal is tiny beside the scale.
        if window[COUNT] >= rules.warmup_window:
            narrowness = deviation(window) / min(self.spreads[j], self.largest_steps[j])
            jumped = self.largest_steps[j] > self.spreads[j]
            if not (jumped and 0 < narrowness < 1 / rules.wild):
                window[COUNT] = 0.0
            elif window[COUNT] >= rules.warmup_window * self.backoffs[j] or narrowness < rules.extreme**-2:
                replace(self, j, window)
                return REPLACED
        return events

    @kernel
    def detect_change(self, j: int, reading: float, may_move: bool) -> bool:
        """Weigh a far reading, and if it settles the matter, adopt the scale of those like it."""
        rules, centre, spread, far_moments = self.rules, self.centres[j], self.spreads[j], self.far_moments[j]
        repeats = reading == self.last_far_readings[j]
        self.last_far_readings[j] = reading
        is_wild = abs(reading - centre) > rules.wild * spread
        if repeats and not is_wild:
            return False
        if is_wild and not repeats and abs(reading - centre) < rules.extreme * spread:
            limited = centre + math.copysign(rules.wild * spread, reading - centre)
            add(self.window[j], limited)  # so spikes widen it
        if self.change_scores[j] == 0:
            far_moments[COUNT] = 0.0
        add(far_moments, reading)
        if may_move or self.change_scores[j] < rules.most_score_without_targets:
            self.change_scores[j] += rules.repeat_weight if repeats else 1.0
        if not may_move:
            # A fault that passes must leave no trace for the next review.
            if self.change_scores[j] >= rules.suspect_score:
                self.window[j, COUNT] = 0.0
            return False
        was_usual = abs(reading - self.former_centres[j]) < rules.far * self.former_spreads[j]
        if is_wild and was_usual:
            replace(self, j, far_moments)
            self.centres[j], self.spreads[j] = self.former_centres[j], self.former_spreads[j]
            self.warmup[j, COUNT], self.former_spreads[j] = rules.warmup, 0.0
            return True
        if self.change_scores[j] < min(rules.patience, self.warmup[j, COUNT] * rules.warmup_share):
            return False
        keeps_jumping = self.backoffs[j] > 1 and abs(mean(far_moments) - centre) < rules.extreme**2 * spread
        replace(self, j, far_moments)
        if keeps_jumping:  # a signal that switches between levels needs a scale that covers both
            self.spreads[j] = max(self.spreads[j], abs(self.centres[j] - centre) / 2)
            self.centres[j] = (self.centres[j] + centre) / 2
            self.warmup[j, COUNT] = rules.warmup
        return True

    @kernel
    def review(self, j: int) -> int:
        rules, window, centre, spread = self.rules, self.window[j], self.centres[j], self.spreads[j]
        width, offset = deviation(window) / spread, (mean(window) - centre) / spread
        is_quiet = 0 < width < 1 / rules.too_wide
        # The window grows while the signal is quiet. Quiet periods end, so wait longer for one.
        backoff = 1.0 if width < rules.extreme**-2 else max(self.backoffs[j], self.least_backoff)
        if is_quiet and window[COUNT] < 2 * rules.window * backoff:
            return 0
        if is_quiet and spread > self.former_spreads[j] and width > rules.extreme**-2:
            self.former_centres[j], self.former_spreads[j] = centre, spread
        if is_quiet and width < rules.far_too_narrow:
            replace(self, j, window)
            return REPLACED
        window[COUNT] = 0.0
        self.backoffs[j] = min(
            max((2 if is_quiet else rules.backoff_decay) * self.backoffs[j], 1.0), rules.most_backoff
        )
        if not is_quiet and width < rules.too_wide and abs(offset) < rules.far:
            return 0
        gain = width if is_quiet else max(width, 1.0)
        self.centres[j], self.spreads[j] = centre + offset * spread, gain * spread
        if not 1 / rules.most_total_gain <= gain * self.total_gains[j] <= rules.most_total_gain:
            return REPLACED
        self.gains[j], self.shifts[j], self.total_gains[j] = gain, offset, gain * self.total_gains[j]
        return MOVED


@inline
def usable(reading: float) -> float:
    return reading if abs(reading) < LARGEST_READING else math.nan


@inline
def take_in(scaler: Scaler, readings: Vector64, accepted: Vector64, holds_still: bool) -> int:
    """`observe` or `screen`, with no call if there is nothing to scale."""
    if not scaler.active:
        for j in range(scaler.n_channels):
            accepted[j] = usable(readings[j])
        return 0
    if holds_still:
        scaler.screen(readings, accepted)
        return 0
    return scaler.observe(readings, accepted)


@inline
def has_settled_scale(scaler: Scaler) -> bool:
    """Whether any channel has run for long enough to have a settled scale."""
    startup = scaler.startup
    for j in range(startup.n_channels):
        if startup.steps[j] >= startup.rules.most_steps and scaler.warmup[j, COUNT] >= scaler.rules.warmup:
            return True
    return False


@inline
def is_outlier(scaler: Scaler, j: int, distance: float) -> bool:
    spread, rules = scaler.spreads[j], scaler.rules
    limit = rules.extreme if scaler.warmup[j, COUNT] < rules.warmup else rules.wild
    return bool(spread > 0 and distance > limit * spread)


@inline
def replace(scaler: Scaler, j: int, moments: Vector64) -> None:
    """Start a new warm-up from these moments."""
    scaler.centres[j], scaler.spreads[j] = mean(moments), deviation(moments)
    share = min(1.0, scaler.rules.patience / moments[COUNT])
    warmup = scaler.warmup[j]
    warmup[COUNT], warmup[ANCHOR] = share * moments[COUNT], moments[ANCHOR]
    warmup[SUM], warmup[SQUARES] = share * moments[SUM], share * moments[SQUARES]
    scaler.window[j, COUNT] = scaler.change_scores[j] = scaler.largest_steps[j] = 0.0
    scaler.last_readings[j] = scaler.centres[j]
    scaler.backoffs[j] = min(2 * scaler.backoffs[j], scaler.rules.most_backoff)


@inline
def standardize(scaler: Scaler, j: int, reading: float) -> float:
    if not scaler.active:
        return reading
    spread, limit = scaler.spreads[j], scaler.limit
    return clipped((reading - scaler.centres[j]) / spread, limit) if spread > 0 else 0.0


@inline
def restore_units(scaler: Scaler, j: int, value: float) -> float:
    return float(scaler.centres[j] + value * scaler.spreads[j]) if scaler.active else value
