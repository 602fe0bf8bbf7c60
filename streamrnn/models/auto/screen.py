"""Keeps faulty readings from the members, and tells when a target would teach a false relation."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, copy, fill
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.health import Health
from streamrnn.stream.scaler import LARGEST_READING, Scaler, take_in


class Screen(Block):
    """A reading is suspect if it jumps far out of the channel's range so far, or the channel is stuck.

    One that mostly rests, as a switch or a set point does, may do both.
    A channel that has been suspect for long enough has really changed, and is believed again.
    """

    rules: StackedSettings = setting()
    scaler: Scaler = setting()
    health: Health = setting()  # of no channel, if being stuck is no fault
    suspicion: int = state()  # ticks left. It outlasts a fault, as the features remember that
    lowest: Vector64 = state("scaler.n_channels", initial=math.nan)
    highest: Vector64 = state("scaler.n_channels", initial=math.nan)
    sound_ticks: Vector64 = state("scaler.n_channels")
    resting_ticks: Vector64 = state("scaler.n_channels")  # of those, the ones that repeated a reading
    suspect_ticks: Vector64 = state("scaler.n_channels")

    @kernel
    def admit(self, readings: Vector64, accepted: Vector64, is_frozen: bool) -> int:
        """Copy the readings, with NaN for the wild ones. Returns the scaler's events."""
        rules = self.rules
        least_repeats = self.health.rules.least_repeats
        events, is_suspect = take_in(self.scaler, readings, accepted, is_frozen), False
        for j in range(len(accepted)):
            reading, width = readings[j], self.highest[j] - self.lowest[j]
            if not abs(reading) < LARGEST_READING:
                continue
            beyond = max(self.lowest[j] - reading, reading - self.highest[j])
            # A scale that has settled on a quiet period finds the usual readings wild.
            if math.isnan(accepted[j]) and beyond <= 0:
                accepted[j] = reading
                self.scaler.outliers -= 1
            is_varying = width > 0 and 2 * self.resting_ticks[j] < self.sound_ticks[j]
            has_jumped = is_varying and beyond > rules.margin * width
            is_odd = has_jumped or math.isnan(accepted[j]) or (is_varying and is_stuck(self, j))
            earned = rules.suspect_share * (self.sound_ticks[j] - least_repeats)
            if is_odd and self.suspect_ticks[j] < min(rules.patience, earned):
                is_suspect = True
                if has_jumped and not math.isnan(accepted[j]):
                    accepted[j] = math.nan
                    self.scaler.outliers += 1
            if not is_frozen:
                self.note(j, accepted[j], is_odd)
        longer, shorter = min(self.suspicion + 1, int(least_repeats)), max(self.suspicion - 1, 0)
        self.suspicion = longer if is_suspect else shorter
        return events

    @kernel
    def note(self, j: int, accepted: float, is_odd: bool) -> None:
        self.sound_ticks[j] += not is_odd
        self.resting_ticks[j] += not is_odd and j < self.health.n_inputs and self.health.repeats[j] > 0
        self.suspect_ticks[j] += 1.0 if is_odd else -self.suspect_ticks[j] / self.rules.horizon
        if not math.isnan(accepted):
            if not accepted >= self.lowest[j]:
                self.lowest[j] = accepted
            if not accepted <= self.highest[j]:
                self.highest[j] = accepted

    @kernel
    def forget(self) -> None:
        fill(self.lowest, math.nan)
        copy(self.highest, self.lowest)
        fill(self.sound_ticks, 0.0)
        fill(self.resting_ticks, 0.0)


@inline
def is_stuck(screen: Screen, j: int) -> bool:
    """Sooner than `stats.stuck` says so, as a false alarm only costs a few examples."""
    health = screen.health
    if j >= health.n_inputs:
        return False
    longest = health.longest_runs[j] + screen.rules.extra_repeats
    return bool(health.repeats[j] >= health.rules.patience * longest)
