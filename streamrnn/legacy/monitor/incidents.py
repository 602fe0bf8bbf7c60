"""Turns a channel's abnormal readings into one event for each incident.

An incident lasts until the scores have been ordinary for a while. If it begins with a jump, its event waits
for the next reading or few, which tell a spike from a change that lasts.
"""

from streamrnn.legacy.monitor.schedule import Schedule
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state

NO_EVENT, SPIKE, SHIFT, PATTERN, STUCK, SILENT = range(6)
# A channel's results for one row. A silence has its own, as it can end on a row that raises another event.
SCORE, KIND, READING, EXPECTED, EVENT_SCORE, SILENCE_SCORE, BEFORE_SILENCE, N_RESULTS = range(8)
SURELY_BACK = 0.75  # of an ordinary peak error. One such reading after a jump shows a spike, or else two must
LONG_INCIDENT = 4  # in rests. By then the limits have begun to take it for normal


class Incidents(Block):
    schedule: Schedule = setting()
    gain: float = setting()  # of every score, which the sensitivity sets
    youth: float = setting()  # after this many readings, the limits are still doubled
    fatigue_step: float = setting()
    recovery_rate: float = setting()
    newness_step: float = setting()
    newness_rate: float = setting()
    lingering: float = setting()  # a score that starts no incident, but keeps one going
    rest: int = setting()  # ordinary readings that end an incident
    longest_wait: int = setting()
    readings: int = state()
    fatigue: float = state()  # raises the limits of a channel that has had many incidents lately
    newness: float = state()  # raises them while a new, wider spread is still little known
    rest_left: int = state()  # above zero during an incident
    age: int = state(initial=2**40)  # readings since the latest began
    raised: int = state(most=SILENT)
    allowance: float = state(initial=1)  # above 1 if it came on schedule
    # The event that is waiting to be raised.
    waiting: int = state(most=SILENT)  # the kind that it will have if it lasts
    waited: int = state()
    times_back: int = state()
    reading: float = state()
    expected: float = state()
    score: float = state()

    @kernel
    def threshold(self) -> float:
        """What a sign's own score must pass."""
        return (1 + self.fatigue + self.newness) * (1 + self.youth / (1 + self.readings)) / self.gain

    @kernel
    def weigh(self, score: float, now: float, is_wider: bool, learns: bool) -> float:
        """Open, prolong or end an incident. Returns the score, lowered if the incident came on schedule."""
        self.age += 1
        self.readings += learns
        if score > 1:
            if not self.rest_left:
                self.age, self.raised, self.allowance = 0, NO_EVENT, max(self.schedule.allowance(now), 1.0)
                if learns:
                    self.schedule.note(now, score)
            if learns:
                self.schedule.sizes[0] = max(self.schedule.sizes[0], score)
            self.rest_left = self.rest
            return score / self.allowance
        if not self.rest_left:
            if learns:
                self.fatigue *= 1 - self.recovery_rate
                self.newness *= is_wider * (1 - self.newness_rate)
        elif score > self.lingering or self.waiting:
            self.rest_left = self.rest
        else:
            self.rest_left -= 1
            if learns and self.raised and not self.rest_left:
                self.fatigue += self.fatigue_step
                if is_wider and self.age > LONG_INCIDENT * self.rest:
                    self.newness = self.newness_step
        return score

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
        """Raise the waiting event, if this reading's error settles what it is."""
        is_back = abs(error) <= max(ordinary_error, abs(self.reading - self.expected) / 3)
        self.waited += 1
        self.times_back = self.times_back + 1 if is_back else 0
        if self.times_back >= 2 or (self.waited == 1 and abs(error) <= SURELY_BACK * ordinary_error):
            self.release(SPIKE, results)
        elif self.waited >= self.longest_wait:
            self.release(self.waiting, results)
