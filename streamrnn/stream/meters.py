"""Turns a channel's raw readings into what a model should see, for meters and for sensors that hold."""

import math
from typing import Any, Self

import numpy as np

from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import followed
from streamrnn.stream.scaler import LARGEST_READING
from streamrnn.stream.tuning import Tuning

ONLY_CLIMBS = 1 << 20  # a warning among a tick's status flags


class Metering(Tuning):
    """Which channels are running totals, which repeat their last reading when absent, and the rules."""

    cumulative: tuple[bool, ...]
    hold: tuple[bool, ...]
    jump: float = 8.0  # usual rises. A smaller fall is jitter, and a larger rise may end a glitch
    rise_rate: float = 1 / 32
    long_gap: float = 3.0  # times the gap before. A longer one's mean gain says little of its last tick
    long_climb: int = 100  # rises with no fall, which suggest a running total

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("cumulative", "hold"):
            self._keep(name, channel_flags(name, getattr(self, name), len(self.cumulative)))

    @classmethod
    def of(cls, n_channels: int, cumulative: Any = False, hold: Any = False) -> Self:
        """From a constructor's arguments."""
        return cls(channel_flags("cumulative", cumulative, n_channels), hold)

    def build(self, channel: int) -> "Meter":
        return Meter(rules=self, is_cumulative=self.cumulative[channel], holds=self.hold[channel])


class Meter(Block):
    """One channel."""

    rules: Metering = setting()
    is_cumulative: bool = setting()
    holds: bool = setting()
    latest: float = state(initial=math.nan)  # reading. For a running total, what coming gains add to
    age: int = state()  # ticks since then, whose gains `latest` lacks
    last_gap: int = state(initial=1)  # ticks between the latest two readings
    usual_rise: float = state()  # of a total, in a tick in which it rises
    before_fall: float = state(initial=math.nan)  # the total that the latest fall left, until it is regained
    rises: int = state()
    has_judged_climb: bool = state()

    @kernel
    def take(self, reading: float) -> float:
        """The tick's reading, or for a running total its gain. NaN if unknown. Absent ticks give NaN here."""
        if not abs(reading) < LARGEST_READING:
            reading = self.latest if self.holds else math.nan
        if math.isnan(reading):
            self.age += 1
            return math.nan
        gap, self.age = self.age + 1, 0
        if self.is_cumulative:
            return self.gain_to(reading, gap)
        self.rises += reading > self.latest
        self.has_judged_climb |= reading < self.latest
        self.latest = reading
        return reading

    @kernel
    def gain_to(self, total: float, gap: int) -> float:
        before, rise, jump = self.latest, total - self.latest, self.rules.jump * self.usual_rise
        is_long_gap, self.last_gap = gap > self.rules.long_gap * self.last_gap, gap
        if -min(jump, abs(before) / 2) < rise < 0:
            return 0.0  # Jitter. `latest` stays at its highest, so that the way back is no gain.
        self.latest = total
        if not rise >= 0:  # A restart, a wrap or a glitch: none says what was gained.
            self.before_fall = before
            return math.nan
        gain = rise / gap
        if gain > jump and total > self.before_fall - jump:  # The fall was a glitch.
            self.before_fall = math.nan
            return math.nan
        if total > self.before_fall:
            self.before_fall = math.nan
        if gain > 0:
            self.rises += 1
            limited = min(gain, jump) if jump else gain
            self.usual_rise = followed(self.usual_rise, limited, self.rules.rise_rate, self.rises)
        return math.nan if is_long_gap else gain

    @kernel
    def advice(self) -> int:
        """ONLY_CLIMBS, once, if the readings look like a running total and are not taken for one."""
        if self.is_cumulative or self.has_judged_climb or self.rises < self.rules.long_climb:
            return 0
        self.has_judged_climb = True
        return ONLY_CLIMBS

    @kernel
    def forget(self) -> None:
        """The next reading does not follow on from the latest."""
        self.latest = self.before_fall = math.nan
        self.age = 0


def channel_flags(name: str, given: Any, n_channels: int) -> tuple[bool, ...]:
    """An option that is for all channels or for each, as a flag for each."""
    flags = np.asarray(given, object)
    if flags.shape not in ((), (n_channels,)) or not all(
        isinstance(it, bool | np.bool_) for it in flags.flat
    ):
        raise ValueError(
            f"{name} must be True or False, or one of those for each of {n_channels} channels, not {given!r}"
        )
    return tuple(map(bool, np.broadcast_to(flags, n_channels)))
