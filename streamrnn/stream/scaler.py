"""Standardises raw readings, and keeps bad ones away from the network.

A scale that keeps moving costs accuracy, so a channel's scale follows its first readings and then holds
until a window of readings shows it to be wrong. A wild reading counts as missing, unless more like it keep
coming: then the channel has really changed, and gets a new scale. docs/promises.md has the rules in full.

Weights can follow a new scale only by learning from targets. So if the owner of an input's scale counts them
in `targets`, the scale gathers readings all the time, but moves only on the first reading after a target.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import ANCHOR, COUNT, SQUARES, SUM, add, deviation, mean
from streamrnn.stream.waking import MOST_STEPS, Waking

LARGEST_READING = 1e150  # its square must be finite
YOUTH = 256  # readings that a new scale follows
WINDOW, YOUNG_WINDOW = 512, 16  # readings between reviews
FAR, WILD, ABSURD = 4.0, 30.0, 1000.0  # in spreads from the centre
JUMP = 2.0  # in spreads from the last reading
PATIENCE = 64  # far readings that make a change real
REPEAT_WEIGHT = 1 / 16  # a far value that repeats exactly is more likely a code for "missing"
# A window against the scale, in spreads.
TOO_WIDE, TOO_NARROW, FAR_TOO_NARROW, OFF_CENTRE = 3.0, 1 / 3, 1 / 8, 4.0
MOST_WARINESS = 64.0
FEW_TARGETS = 8  # until then, the weights hold nothing that a move could spoil
MOST_IDLE_DOUBT = 0.75 * PATIENCE  # the rest takes a target for each far reading
# Weights make up for a move but not for a replacement, so the two in turn would inflate them without end.
MOST_STRETCH = 8.0  # of all the gains that they ever make up for, taken together

# What `observe` reports.
MOVED = 1  # a scale moved by `gains` and `shifts`, and the weights should make up for it
REPLACED = 2  # a scale was replaced, because the signal is not what it was
BEGAN = 4  # a channel that was constant has begun to vary
WOKE = 8  # the scale that was replaced had been made while the channel idled


class Scaler(Block):
    n_channels: int = setting()
    active: bool = setting()
    limit: float = setting()  # of a standardised value
    waking: Waking = setting()
    outliers: int = state()
    targets: int = state(since=2)
    targets_at_reading: Vector64 = state("n_channels", since=2)
    centres: Vector64 = state("n_channels")
    spreads: Vector64 = state("n_channels")  # zero until the channel has varied
    youth: Matrix64 = state("n_channels", 4)
    window: Matrix64 = state("n_channels", 4)
    strays: Matrix64 = state("n_channels", 4)
    doubts: Vector64 = state("n_channels")  # rises with far readings, and falls with ordinary ones
    last_strays: Vector64 = state("n_channels")
    last_readings: Vector64 = state("n_channels")
    largest_steps: Vector64 = state("n_channels")
    wariness: Vector64 = state("n_channels", initial=1)  # rises when scales are replaced often
    stretches: Vector64 = state("n_channels", initial=1)
    # The scale from before a quiet spell, to go back to when the spell ends.
    lively_centres: Vector64 = state("n_channels")
    lively_spreads: Vector64 = state("n_channels")
    gains: Vector64 = scratch("n_channels")
    shifts: Vector64 = scratch("n_channels")

    def __init__(
        self, n_channels: int, active: bool = True, limit: float = WILD, wakes: bool = False
    ) -> None:
        """With `wakes`, a scale that was made while the channel idled is dropped when it begins to run."""
        waking = Waking(n_channels=n_channels if wakes else 0)
        super().__init__(n_channels=n_channels, active=active, limit=limit, waking=waking)

    @kernel
    def observe(self, readings: Vector64, accepted: Vector64) -> int:
        """Copy the readings to `accepted`, with NaN for the missing and the wild, and report what changed."""
        events, targets, n_waking = 0, float(self.targets), self.waking.n_channels
        for j in range(self.n_channels):
            reading = readings[j] if abs(readings[j]) < LARGEST_READING else math.nan
            self.gains[j], self.shifts[j] = 1.0, 0.0
            accepted[j] = reading
            if not self.active or math.isnan(reading):
                continue
            may_move = targets != self.targets_at_reading[j] or targets < FEW_TARGETS
            self.targets_at_reading[j] = targets
            young, spread = self.youth[j, COUNT] < YOUTH, self.spreads[j]
            is_idle = n_waking > 0 and self.waking.steps[j] < MOST_STEPS
            if is_idle and self.waking.wakes(j, reading, spread > 0, may_move):
                replace(self, j, self.waking.run[j])
                self.wariness[j], events = 1.0, events | REPLACED | WOKE
                continue
            distance, step = abs(reading - self.centres[j]), abs(reading - self.last_readings[j])
            is_wild = is_beyond_belief(self, j, distance)
            # A trend also strays, but not by a jump, and the reviews keep up with it.
            has_jumped = self.doubts[j] > 0 or step > JUMP * spread
            if is_wild or (not young and distance > FAR * spread and has_jumped):
                if self.is_real_change(j, reading, may_move):
                    events |= REPLACED
                    continue
            elif self.doubts[j] > 0:
                self.doubts[j] = max(self.doubts[j] - 0.25, 0.0)
            if is_wild:
                accepted[j] = math.nan
                self.outliers += 1
                continue
            self.last_readings[j] = reading
            add(self.window[j], reading)
            if young:
                events |= self.follow(j, reading, step, may_move)
            elif self.window[j, COUNT] >= WINDOW and self.doubts[j] < PATIENCE / 8 and may_move:
                events |= self.review(j)
        return events

    @kernel
    def screen(self, readings: Vector64, accepted: Vector64) -> None:
        """`observe` for a scale that must hold still."""
        for j in range(self.n_channels):
            accepted[j] = readings[j] if abs(readings[j]) < LARGEST_READING else math.nan
            if is_beyond_belief(self, j, abs(accepted[j] - self.centres[j])):
                accepted[j] = math.nan
                self.outliers += 1

    @kernel
    def follow(self, j: int, reading: float, step: float, may_move: bool) -> int:
        """A young scale is the mean and deviation of its readings."""
        youth, window, events = self.youth[j], self.window[j], 0
        if self.spreads[j] == 0:
            if youth[COUNT] == 0 or (youth[SQUARES] == 0 and reading == youth[ANCHOR]):
                # A constant spell counts once.
                youth[COUNT] = window[COUNT] = self.largest_steps[j] = step = 0.0
            else:
                events = BEGAN
        self.largest_steps[j] = max(self.largest_steps[j], step)
        if may_move or youth[COUNT] < YOUTH - 1:  # youth ends with a move
            add(youth, reading)
        if not may_move:
            return 0
        self.centres[j], self.spreads[j] = mean(youth), deviation(youth)
        # Bad first readings show as a jump, after which the signal is tiny beside the scale.
        if window[COUNT] >= YOUNG_WINDOW:
            narrowness = deviation(window) / min(self.spreads[j], self.largest_steps[j])
            jumped = self.largest_steps[j] > self.spreads[j]
            if not (jumped and 0 < narrowness < 1 / WILD):
                window[COUNT] = 0.0
            elif window[COUNT] >= YOUNG_WINDOW * self.wariness[j] or narrowness < ABSURD**-2:
                replace(self, j, window)
                return REPLACED
        return events

    @kernel
    def is_real_change(self, j: int, reading: float, may_move: bool) -> bool:
        """Weigh a far reading, and if it settles the matter, adopt the scale of those like it."""
        centre, spread, strays = self.centres[j], self.spreads[j], self.strays[j]
        repeats = reading == self.last_strays[j]
        self.last_strays[j] = reading
        is_wild = abs(reading - centre) > WILD * spread
        if repeats and not is_wild:
            return False
        if is_wild and not repeats and abs(reading - centre) < ABSURD * spread:
            add(self.window[j], centre + math.copysign(WILD * spread, reading - centre))  # so spikes widen it
        if self.doubts[j] == 0:
            strays[COUNT] = 0.0
        add(strays, reading)
        if may_move or self.doubts[j] < MOST_IDLE_DOUBT:
            self.doubts[j] += REPEAT_WEIGHT if repeats else 1.0
        if not may_move:
            if self.doubts[j] >= PATIENCE / 8:  # a fault that passes must leave no trace for the next review
                self.window[j, COUNT] = 0.0
            return False
        was_usual = abs(reading - self.lively_centres[j]) < FAR * self.lively_spreads[j]
        if is_wild and was_usual:
            replace(self, j, strays)
            self.centres[j], self.spreads[j] = self.lively_centres[j], self.lively_spreads[j]
            self.youth[j, COUNT], self.lively_spreads[j] = YOUTH, 0.0
            return True
        if self.doubts[j] < min(PATIENCE, self.youth[j, COUNT] / 4):
            return False
        keeps_jumping = self.wariness[j] > 1 and abs(mean(strays) - centre) < ABSURD**2 * spread
        replace(self, j, strays)
        if keeps_jumping:  # a signal that switches between levels needs a scale that covers both
            self.spreads[j] = max(self.spreads[j], abs(self.centres[j] - centre) / 2)
            self.centres[j] = (self.centres[j] + centre) / 2
            self.youth[j, COUNT] = YOUTH
        return True

    @kernel
    def review(self, j: int) -> int:
        window, centre, spread = self.window[j], self.centres[j], self.spreads[j]
        width, offset = deviation(window) / spread, (mean(window) - centre) / spread
        is_quiet = 0 < width < TOO_NARROW
        # The window grows while the signal is quiet. Quiet spells end, so be slow to believe in one.
        if is_quiet and window[COUNT] < 2 * WINDOW * (1 if width < ABSURD**-2 else self.wariness[j]):
            return 0
        if is_quiet and spread > self.lively_spreads[j] and width > ABSURD**-2:
            self.lively_centres[j], self.lively_spreads[j] = centre, spread
        if is_quiet and width < FAR_TOO_NARROW:
            replace(self, j, window)
            return REPLACED
        window[COUNT] = 0.0
        self.wariness[j] = min(max((2 if is_quiet else 0.8) * self.wariness[j], 1.0), MOST_WARINESS)
        if not is_quiet and width < TOO_WIDE and abs(offset) < OFF_CENTRE:
            return 0
        gain = width if is_quiet else max(width, 1.0)
        self.centres[j], self.spreads[j] = centre + offset * spread, gain * spread
        if not 1 / MOST_STRETCH <= gain * self.stretches[j] <= MOST_STRETCH:
            return REPLACED
        self.gains[j], self.shifts[j], self.stretches[j] = gain, offset, gain * self.stretches[j]
        return MOVED


@inline
def take_in(scaler: Scaler, readings: Vector64, accepted: Vector64, holds_still: bool) -> int:
    """`observe` or `screen`, with no call if there is nothing to scale."""
    if not scaler.active:
        for j in range(scaler.n_channels):
            accepted[j] = readings[j] if abs(readings[j]) < LARGEST_READING else math.nan
        return 0
    if holds_still:
        scaler.screen(readings, accepted)
        return 0
    return scaler.observe(readings, accepted)


@inline
def knows_a_signal(scaler: Scaler) -> bool:
    """Whether any channel has run for long enough to have a settled scale."""
    for j in range(scaler.waking.n_channels):
        if scaler.waking.steps[j] >= MOST_STEPS and scaler.youth[j, COUNT] >= YOUTH:
            return True
    return False


@inline
def is_beyond_belief(scaler: Scaler, j: int, distance: float) -> bool:
    spread = scaler.spreads[j]
    return bool(spread > 0 and distance > (ABSURD if scaler.youth[j, COUNT] < YOUTH else WILD) * spread)


@inline
def replace(scaler: Scaler, j: int, moments: Vector64) -> None:
    """Start a young scale from these moments."""
    scaler.centres[j], scaler.spreads[j] = mean(moments), deviation(moments)
    share = min(1.0, PATIENCE / moments[COUNT])
    youth = scaler.youth[j]
    youth[COUNT], youth[ANCHOR] = share * moments[COUNT], moments[ANCHOR]
    youth[SUM], youth[SQUARES] = share * moments[SUM], share * moments[SQUARES]
    scaler.window[j, COUNT] = scaler.doubts[j] = scaler.largest_steps[j] = 0.0
    scaler.last_readings[j] = scaler.centres[j]
    scaler.wariness[j] = min(2 * scaler.wariness[j], MOST_WARINESS)


@inline
def standardize(scaler: Scaler, j: int, reading: float) -> float:
    if not scaler.active:
        return reading
    spread, limit = scaler.spreads[j], scaler.limit
    return min(max((reading - scaler.centres[j]) / spread, -limit), limit) if spread > 0 else 0.0


@inline
def restore_units(scaler: Scaler, j: int, value: float) -> float:
    return float(scaler.centres[j] + value * scaler.spreads[j]) if scaler.active else value
