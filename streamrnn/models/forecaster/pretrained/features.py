"""All that the network knows of one series: of its latest tick, and of each step ahead."""

import math

from streamrnn.linalg import at_least, at_most, cos_sin, fill, lanes
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.models.forecaster.pretrained.compression import compressed, soft_log
from streamrnn.models.forecaster.pretrained.lags import N_LAGS, SEVEN_SEASONS, Lags
from streamrnn.models.forecaster.pretrained.profiles import LASTING, LONG_SHAPE, N_PROFILES, DistanceProfiles
from streamrnn.models.forecaster.pretrained.summary import N_LOCAL, N_SHARES, N_SIGNED, N_SIZES, STEP, Summary
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.clock import DAY, WEEK, YEAR
from streamrnn.stream.history import History

CAPACITY = 6144
# A tick's inputs are signed numbers, then sizes, then numbers that need no compression.
FIRST_SIZE, FIRST_PLAIN, N_INPUTS = 20, 40, 48
# The rows of a table of steps, which has a column for each. The caller gives the first three.
STEPS, DAY_TYPE, HOUR, N_GIVEN = range(4)
N_ABOUT = 8
FIRST_LOCAL, FIRST_ABOUT = N_GIVEN, N_GIVEN + N_LOCAL
FIRST_RECALLED = FIRST_ABOUT + N_ABOUT
N_STEP_ROWS = FIRST_RECALLED + 3 * N_LAGS


def clock_period(interval: float) -> float:
    """The ticks in the shortest season that a clock implies and the history can hold. Zero if none."""
    periods = [season / interval for season in (DAY, WEEK, YEAR)] if interval else []
    period = next((period for period in periods if period >= 4), 0.0)
    return period if period <= CAPACITY / 2 else 0.0


class Features(Block):
    """Values come relative to some origin, and all that goes out is in units of the series' own scale."""

    history: History = setting()
    profiles: DistanceProfiles = setting()
    lags: Lags = setting()
    summary: Summary = setting()
    interval: float = setting()
    period: float = setting()
    gap: float = state()
    per_scale: float = scratch()
    sizes: Vector32 = scratch(N_SIZES)
    inputs: Vector32 = scratch(N_INPUTS)

    def __init__(self, interval: float) -> None:
        profiles = DistanceProfiles(history=History(CAPACITY))
        parts = {"history": profiles.history, "profiles": profiles, "lags": Lags(profiles=profiles)}
        super().__init__(**parts, summary=Summary(), interval=interval, period=clock_period(interval))

    @kernel
    def take(self, value: float, gap: float, day_type: float, learns: bool) -> None:
        """A value that comes `gap` ticks after the last. The history must have skipped those between."""
        self.history.append(value, day_type)
        self.profiles.compare()
        self.summary.take(value, gap, learns)
        self.gap = gap

    @kernel
    def describe_tick(self) -> None:
        """Set `inputs`, and all the scratch that `describe_steps` reads. The lags must have been chosen."""
        summary, lags, inputs, history = self.summary, self.lags, self.inputs, self.history
        self.per_scale = 1 / summary.scale if summary.scale > 1e-30 else 0.0
        summary.lay_out()
        summary.describe(inputs, self.sizes, inputs[FIRST_PLAIN:])
        lags.describe(self.per_scale)
        inputs[N_SIGNED] = lags.offsets[1, 0]
        inputs[N_SIGNED + 1] = (lags.offsets[0, 0] - lags.offsets[1, 0]) / (self.sizes[STEP] + 1e-2)
        for i in lanes(inputs[:FIRST_SIZE]):
            inputs[i] = compressed(at_most(at_least(inputs[i], -100.0), 100.0))

        sizes, period = inputs[FIRST_SIZE:], max(lags.period, 1.0)
        for k in range(N_SIZES):
            sizes[k] = 3 * self.sizes[k]
        sizes[6], sizes[7] = min(summary.count, 1000) / 100, min(history.length() / period, 50.0) / 5
        sizes[8], sizes[9] = period / 48, min(self.gap, 1000.0)
        for profile in range(N_PROFILES):
            sizes[10 + profile] = 3 * lags.best[profile]
        for i in lanes(sizes[:14]):
            sizes[i] = soft_log(sizes[i] + 1e-3)
        for profile in range(N_PROFILES):  # of one season, and of seven
            sizes[14 + profile] = lags.keys[profile, 0]
        sizes[18], sizes[19] = lags.keys[LONG_SHAPE, SEVEN_SEASONS], lags.keys[LASTING, SEVEN_SEASONS]

        plain = inputs[FIRST_PLAIN + N_SHARES :]
        plain[0], plain[1] = self.period > 0, self.interval >= DAY
        plain[2] = history.day_types[history.newest]

    @kernel
    def describe_steps(self, table: Matrix32) -> None:
        """Fill in a table of steps, from its given rows. The hour is a share of the day, or zero for none."""
        summary, steps, about = self.summary, table[STEPS], table[FIRST_ABOUT:]
        for k in range(N_LOCAL):
            move, slope, damping = summary.moves[k], summary.slopes[k], summary.damping[k]
            for i in lanes(steps):
                local = move + slope * steps[i] / (1 + damping * steps[i])
                table[FIRST_LOCAL + k, i] = at_most(at_least(local, -300.0), 300.0)
        turn = math.tau / self.lags.period if self.lags.period > 0 else 0.0
        n_past = self.history.length() + 1
        has_hours = 1.0 if 0 < self.interval < DAY else 0.0
        for i in lanes(steps):
            about[0, i], about[1, i] = soft_log(at_most(steps[i], 2000.0) / 10), 1 / steps[i]
            about[2, i], about[3, i] = cos_sin(turn * steps[i])
            cos, sin = cos_sin(math.tau * table[HOUR, i])
            about[4, i], about[5, i], about[6, i] = has_hours * cos, has_hours * sin, table[DAY_TYPE, i]
            about[7, i] = soft_log(at_most(steps[i] / n_past, 30.0)) / 2 + 0.5
        self.lags.recall(steps, table[DAY_TYPE], self.per_scale, table[FIRST_RECALLED:])

    @kernel
    def forget(self) -> None:
        """Nothing is known of the present, nor of how it lies to the history."""
        self.summary.count = self.lags.searches = 0
        self.profiles.forget()
        fill(self.lags.lags, 0.0)

    @kernel
    def restart(self) -> None:
        self.history.clear()
        self.summary.learned = 0
        self.forget()
