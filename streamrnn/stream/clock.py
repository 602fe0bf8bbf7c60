"""Turns the times of rows into ticks. docs/forecaster.md has the rules as users meet them."""

import math

from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.tuning import Tuning

# A context row starts with Unix seconds, and the seconds by which the time's own zone is ahead of UTC.
TIME, ZONE, TIME_COLUMNS = 0, 1, 2
LATE = 0

DAY, WEEK = 86_400.0, 604_800.0
# The Gregorian calendar's means. No month starts or ends more than four days from a multiple of MONTH, so
# rounding to the nearest tick counts months, quarters and years exactly, and YEAR / interval is whole.
YEAR = 31_556_952.0
MONTH = YEAR / 12


class Timing(Tuning):
    doubtful_jump: float = 16.0  # ticks. Less is taken for absent rows, whatever comes next
    # Rows in good order that show a clock to be set back: to before the stream began, and to within it, where
    # they are more likely a batch that was sent twice.
    restart_rows: int = 4
    replay_rows: int = 256
    # The ticks for each row since a jump, between which the stream is about where it would have been.
    slowest_pace: float = 0.9
    fastest_pace: float = 1.5
    phase_rate: float = 1 / 32
    phase_agreement: float = 0.7
    phase_slack: float = 0.25  # of a tick
    first_phase_slack: float = 0.2  # more, over the count of rows


class Clock(Block):
    """Ticks lie at `phase` plus whole intervals. With an interval of zero, each row is the next tick."""

    rules: Timing = setting()
    interval: float = setting()
    longest_gap: int = setting()  # in ticks. A longer one is a break, so that its cost is bounded
    late: int = state(since=2)
    is_break: bool = state(since=2)  # the latest row does not follow on from the one before
    elapsed: float = state(since=2)  # ticks between the latest two rows, however many. Negative if set back
    time: float = state(initial=math.nan, since=2)  # of the latest row that was not late
    zone: float = state(since=2)
    first_time: float = state(since=2)
    phase: float = state(since=2)
    rows: int = state(since=2)
    phase_cos: float = state(since=2)
    phase_sin: float = state(since=2)
    before_jump: float = state(initial=math.nan, since=2)
    rows_since_jump: int = state(since=2)
    last_late: float = state(initial=math.nan, since=2)
    late_in_order: int = state(since=2)

    def __init__(self, interval: float, longest_gap: int, rules: Timing = Timing()) -> None:
        super().__init__(rules=rules, interval=interval, longest_gap=longest_gap)

    @kernel
    def advance(self, context: Vector64) -> int:
        """How many ticks pass with this row, all but the last absent. LATE if none, and 1 at a break."""
        if self.interval == 0:
            return 1
        time, ticks = context[TIME], 1.0
        self.follow_phase(time)
        if math.isnan(self.time):
            self.first_time = time
        else:
            ticks = self.tick_of(time) - self.tick_of(self.time)
        if ticks < 1:
            if not self.was_set_back(time):
                self.late += 1
                return LATE
            self.before_jump, self.first_time = math.nan, min(self.first_time, time)
        elif ticks > self.rules.doubtful_jump:
            self.before_jump, self.rows_since_jump = self.time, 0
        self.rows_since_jump += 1
        self.time, self.zone, self.elapsed, self.late_in_order = time, context[ZONE], ticks, 0
        self.is_break = not 1 <= ticks <= self.longest_gap
        return 1 if self.is_break else int(ticks)

    @kernel
    def local_time(self, ticks_ahead: int) -> float:
        """The seconds that the stream's own clock shows, this many ticks after the latest or before it."""
        return (self.tick_of(self.time) + ticks_ahead) * self.interval + self.phase + self.zone

    @kernel
    def tick_of(self, time: float) -> float:
        ticks = (time - self.phase) / self.interval + 0.5
        return ticks - ticks % 1.0  # math.floor gives an integer, which an impossible time overflows

    @kernel
    def follow_phase(self, time: float) -> None:
        """Ticks lie on round times, unless the rows agree on others: then jitter would cost many of them."""
        rules, self.rows = self.rules, self.rows + 1
        angle, rate = math.tau * (time / self.interval % 1.0), max(rules.phase_rate, 1 / self.rows)
        self.phase_cos += rate * (math.cos(angle) - self.phase_cos)
        self.phase_sin += rate * (math.sin(angle) - self.phase_sin)
        usual = math.atan2(self.phase_sin, self.phase_cos) / math.tau
        apart = abs((usual - self.phase / self.interval + 0.5) % 1.0 - 0.5)
        is_off = apart > rules.phase_slack + rules.first_phase_slack / self.rows
        if is_off and math.hypot(self.phase_cos, self.phase_sin) > rules.phase_agreement:
            self.phase = usual * self.interval

    @kernel
    def was_set_back(self, time: float) -> bool:
        """Whether a row from the past shows that the clock has moved, or that its last jump was false."""
        rules, tick = self.rules, self.tick_of(time)
        behind, since_late = self.tick_of(self.time) - tick, tick - self.tick_of(self.last_late)
        if since_late != 0:
            self.late_in_order = self.late_in_order + 1 if 0 < since_late <= self.longest_gap else 1
        self.last_late = time
        # Rows undo a jump if they are about where the stream would have been without it.
        since_jump, rows = tick - self.tick_of(self.before_jump), self.rows_since_jump + self.late_in_order
        least, most = rules.slowest_pace * rows - 1, rules.fastest_pace * rows + 2
        resumes = max(least, 0) < since_jump < min(most, behind)
        if resumes and (self.rows_since_jump == 1 or self.late_in_order >= rules.restart_rows):
            return True
        if self.tick_of(self.first_time) - tick > rules.doubtful_jump:
            return self.rows_since_jump == self.rows - 1 == 1 or self.late_in_order >= rules.restart_rows
        return self.late_in_order >= rules.replay_rows and behind > rules.replay_rows

    @kernel
    def reset(self) -> None:
        """The next row may have any time."""
        self.time = self.before_jump = self.last_late = math.nan
        self.rows = self.rows_since_jump = self.late_in_order = 0
