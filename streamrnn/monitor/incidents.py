"""Turns a channel's abnormal readings into one event for each incident.

An incident lasts until the scores have been ordinary for a while. If it begins with a jump, its event waits
for the next reading or few, which tell a spike from a change that lasts.
"""

import math

from streamrnn.jit.compiler import inline
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state

NO_EVENT, SPIKE, SHIFT, PATTERN, STUCK, SILENT = range(6)
# A channel's results for one row. A silence has its own, as it can end on a row that raises another event.
SCORE, KIND, READING, EXPECTED, EVENT_SCORE, SILENCE_SCORE, BEFORE_SILENCE, N_RESULTS = range(8)


class Incidents(Block):
    rest: int = setting()  # ordinary readings that end an incident
    longest_wait: int = setting()
    n_remembered: int = setting()
    n_periods: int = setting()  # how many of the latest incidents are tried as the one a period ago
    period_slack: float = setting()
    routine_margin: float = setting()
    day: float = setting()  # in ticks, or zero if there is no clock
    rest_left: int = state()  # above zero during an incident
    age: int = state()
    raised: int = state(most=SILENT)
    allowance: float = state(initial=1)  # above 1 during an incident that came on schedule
    # The event that is waiting to be raised.
    waiting: int = state(most=SILENT)  # the kind that it will have if it lasts
    waited: int = state()
    times_back: int = state()
    reading: float = state()
    expected: float = state()
    score: float = state()
    # The latest incidents, newest first.
    starts: Vector64 = state("n_remembered", initial=math.nan)
    sizes: Vector64 = state("n_remembered")

    @kernel
    def weigh(self, score: float, now: float, learns: bool) -> float:
        """Open, prolong or end an incident. Returns the score, lowered if the incident is routine."""
        self.age += 1
        if score <= 1:
            self.rest_left = max(self.rest_left - (not self.waiting), 0)
            return score
        if not self.rest_left:
            self.age, self.raised, self.allowance = 0, NO_EVENT, self.allowance_at(now)
            for k in range(self.n_remembered - 1 if learns else 0, 0, -1):
                self.starts[k], self.sizes[k] = self.starts[k - 1], self.sizes[k - 1]
            if learns:
                self.starts[0], self.sizes[0] = now, score
        if learns:
            self.sizes[0] = max(self.sizes[0], score)
        self.rest_left = self.rest
        return score / self.allowance

    @kernel
    def allowance_at(self, now: float) -> float:
        """If incidents also began one period ago and two, this one is no news unless it is larger."""
        starts, allowance = self.starts, 1.0
        slack = 1 + self.period_slack * max(now - starts[0], self.day)
        for once in range(self.n_periods):
            period = now - starts[once]
            if self.day and not abs((period + self.day / 2) % self.day - self.day / 2) <= min(
                slack, period / 2
            ):
                continue
            for twice in range(once + 1, self.n_remembered):
                if abs(starts[once] - starts[twice] - period) <= slack:
                    allowance = max(allowance, self.routine_margin * min(self.sizes[once], self.sizes[twice]))
        return allowance

    @kernel
    def hold(self, kind: int, reading: float, expected: float, score: float) -> None:
        self.waiting, self.waited, self.times_back = kind, 0, 0
        self.reading, self.expected, self.score = reading, expected, score

    @kernel
    def release(self, kind: int, results: Vector64) -> None:
        self.waiting, self.raised = NO_EVENT, kind
        results[KIND], results[EVENT_SCORE] = kind, self.score
        results[READING], results[EXPECTED] = self.reading, self.expected

    @kernel
    def review(self, error: float, ordinary_error: float, results: Vector64) -> None:
        """Decide on the waiting event, if this reading's error settles what it is."""
        is_back = abs(error) <= max(ordinary_error, abs(self.reading - self.expected) / 3)
        self.waited += 1
        self.times_back = self.times_back + 1 if is_back else 0
        if self.times_back >= min(self.waited, 2):
            self.release(SPIKE, results)
        elif self.waited >= self.longest_wait:
            self.release(self.waiting, results)


@inline
def is_unreported(incidents: Incidents) -> bool:
    return not incidents.raised and not incidents.waiting
