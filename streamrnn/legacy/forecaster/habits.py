"""What a channel usually reads at each time of the day, the week or the year."""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64, fill
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.dates import day_of_year
from streamrnn.stream.moments import followed

DAY = 86_400.0
WEEK, YEAR = 7 * DAY, 365.25 * DAY
N_HABIT_FEATURES = 3


class Habit(Block):
    """A running mean for each slot of a cycle. A yearly one holds what the shorter ones leave unexplained."""

    cycle: float = setting()  # in seconds
    n_slots: int = setting()
    rate: float = setting()
    largest_step: float = setting()  # in mean deviations, so that one holiday does not spoil the habit
    swing_rate: float = setting()
    means: Vector64 = state("n_slots")
    counts: Vector64 = state("n_slots")
    deviation: float = state()
    usual: float = state()  # for the present tick, from before its reading
    fallback: float = state()  # for a slot that has had no reading
    # A regression of the readings' recent swings on the habit's, as a cloudy day is a smaller copy of others.
    ticks: int = state()
    level: float = state()
    usual_level: float = state()
    covariance: float = state()
    variance: float = state()
    long_variance: float = state()

    @kernel
    def at(self, time: float) -> float:
        slot = slot_of(time, self.cycle, self.n_slots)
        usual = float(self.means[slot] if self.counts[slot] else self.fallback)
        if self.cycle == YEAR:  # a date has had few readings, so only what stands out is believed
            usual *= ratio(usual**2, usual**2 + self.deviation**2, 0.0)
        return usual

    @kernel
    def take(self, time: float, value: float, learns: bool) -> None:
        self.fallback = 0.0 if self.cycle == YEAR else value
        self.usual = self.at(time)
        self.ticks += 1
        self.level = followed(self.level, value, self.swing_rate, self.ticks)
        self.usual_level = followed(self.usual_level, self.usual, self.swing_rate, self.ticks)
        swing = self.usual - self.usual_level
        self.covariance = followed(self.covariance, swing * (value - self.level), self.swing_rate, self.ticks)
        self.variance = followed(self.variance, swing**2, self.swing_rate, self.ticks)
        if learns:
            self.long_variance += 0.1 * self.swing_rate * (swing**2 - self.long_variance)
            slot = slot_of(time, self.cycle, self.n_slots)
            step, count = value - self.means[slot], self.counts[slot] + 1
            if count > 1:
                self.deviation += 0.01 * (abs(step) - self.deviation)
            if count > 2:
                step = min(max(step, -self.largest_step * self.deviation), self.largest_step * self.deviation)
            self.means[slot], self.counts[slot] = self.means[slot] + max(self.rate, 1 / count) * step, count

    @kernel
    def describe(self, time: float, features: Vector64) -> None:
        """The usual change from now until `time`, the present distance from usual, and the swing's part."""
        features[0], features[1] = self.at(time) - self.usual, self.fallback - self.usual
        excess = ratio(self.covariance - self.variance, self.variance + 0.3 * self.long_variance, 0.0)
        features[2] = min(max(excess, -2.0), 2.0) * features[0]

    @kernel
    def restart(self) -> None:
        fill(self.means, 0.0)
        fill(self.counts, 0.0)
        self.deviation = self.long_variance = 0.0


@inline
def slot_of(time: float, cycle: float, n_slots: int) -> int:
    part = (day_of_year(time) + 0.5) / 366 if cycle == YEAR else time % cycle / cycle
    return min(int(part * n_slots), n_slots - 1) if 0 <= part <= 1 else 0
