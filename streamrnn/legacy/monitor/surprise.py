"""How far readings are from a recurrent learner's forecasts, one by one and on the whole."""

import math

from streamrnn.legacy.monitor.peaks import Peaks, is_ready, judge, limit, quantile, score_of, take
from streamrnn.linalg import Vector64, copy, fill
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.runtime.block import Block, kernel, setting, state

# The learner predicts a channel's change from these, and then the outside inputs.
CHANGE, TO_MEAN, LEVEL, N_OWN_INPUTS = range(4)
MOST_DOUBTS = 2  # wild readings in a row that the forecasts do not follow


class Surprise(Block):
    learner: SupervisedBlock = setting()
    errors: Peaks = setting()
    lasting_errors: Peaks = setting()  # those that the next reading bore out
    unusual_errors: Peaks = setting()  # those that are left once the habit has excused what it can
    spreads: Peaks = setting()
    calms: Peaks = setting()
    steadiness: float = setting()  # the most that a steady channel's high peaks are over its median one
    tail_power: float = setting()
    mean_rate: float = setting()
    spread_rate: float = setting()
    settling: int = setting()  # readings after a fresh start whose errors are not judged
    is_steady: bool = state()  # rather than bursty, so that there is such a thing as its usual spread
    age: int = state()
    doubts: int = state()  # readings in a row that were not followed
    latest: float = state(initial=math.nan)  # the reading that the next forecast starts from
    change: float = state()
    mean: float = state()
    forecast: float = state(initial=math.nan)
    error: float = state()
    spread: float = state()
    spike_score: float = state()
    unexcused_score: float = state()  # as it would be if the reading were not the usual one
    spread_score: float = state()

    @kernel
    def observe(
        self,
        reading: float,
        usual: float,
        inputs: Vector64,
        least: float,
        most_change: float,
        leeway: float,
    ) -> None:
        """Score a reading. An error below `least` is no surprise, and `leeway` divides it after a gap.

        `usual` is NaN unless the channel has a cycle. No forecast is further than `most_change` from the
        latest reading, as a rare input can mislead the learner.
        """
        self.spike_score = self.unexcused_score = self.spread_score = 0.0
        if math.isnan(self.latest):
            self.latest = self.mean = reading
        learner, seen, learns = self.learner, self.learner.input_row, not self.learner.is_frozen
        seen[CHANGE], seen[LEVEL] = self.change, self.latest
        seen[TO_MEAN] = self.mean - self.latest
        copy(seen[N_OWN_INPUTS:], inputs)
        fill(learner.target_row, math.nan)
        learner.tick(seen, learner.target_row, learner.result_row)
        borne_out = min(abs(self.error), abs(reading - self.forecast) / leeway)
        change = learner.result_row[0]
        if abs(change) > most_change:
            change = math.copysign(most_change, change)
        self.forecast = self.latest + change
        self.age += 1
        if self.age <= self.settling:
            self.error = 0.0
            return
        unsettled = math.exp(-self.mean_rate * self.age)  # how much the mean still owes to its first reading
        self.error = (reading - self.forecast) / (leeway * (1 + 2 * unsettled))
        size, most = abs(self.error), self.spike_limit(least)
        if learns:
            take(self.errors, size)
            take(self.lasting_errors, borne_out)
        self.spike_score = self.unexcused_score = score_of(size, most)
        if not math.isnan(usual):
            unusual = min(abs(reading - usual), size)
            self.spike_score = max(
                score_of(unusual, most), judge(self.unusual_errors, unusual, least, learns)
            )
        self.judge_spread(size, least, learns)

    @kernel
    def judge_spread(self, size: float, least: float, learns: bool) -> None:
        if is_ready(self.errors):  # one spike is not a new spread
            ceiling = 2 * max(quantile(self.errors, 0.5), least)
            size, self.spread = min(size, ceiling), min(self.spread, ceiling)
        self.spread += self.spread_rate * (size - self.spread)
        wider = judge(self.spreads, self.spread, least / 2, learns)
        calmer = judge(self.calms, 1 / (self.spread + least) if least > 0 else math.nan, 0.0, learns)
        self.spread_score = max(wider, calmer) if self.is_steady else 0.0

    @kernel
    def spike_limit(self, least: float) -> float:
        """Lone spikes that stand far apart from the other errors stay abnormal, though they come again."""
        errors, usual = self.errors, limit(self.errors, least)
        upper, middle = quantile(errors, 0.9), quantile(errors, 0.5)
        if not middle > 0:
            return usual
        tail = errors.margin * max(upper * (upper / middle) ** self.tail_power, self.lasting_errors.ordinary)
        return min(usual, max(tail, errors.floor * middle, least))

    @kernel
    def jumpiness(self) -> float:
        """Above 1 if the latest error is far from ordinary, even if it is not abnormal."""
        return score_of(abs(self.error), self.errors.margin * quantile(self.errors, 0.5))

    @kernel
    def is_wider(self) -> bool:
        """Whether the spread is now well above what it has mostly been."""
        return self.spread > self.spreads.margin * quantile(self.spreads, 0.5)

    @kernel
    def follow(self, reading: float, is_held: bool, is_wild: bool) -> None:
        """Move on from the reading just observed, or from its forecast while the reading is in doubt."""
        is_doubted = is_held or (is_wild and self.doubts < MOST_DOUBTS)
        self.doubts = self.doubts + 1 if is_doubted else 0
        if is_wild and not is_doubted:  # a new level, and the jump to it is nothing to learn from
            self.latest = self.mean = reading
        followed = self.forecast if is_doubted else reading
        self.change, self.latest = followed - self.latest, followed
        self.mean += self.mean_rate * (followed - self.mean)
        if self.age > 1 and not (is_doubted or is_wild):
            self.learner.target_row[0] = self.change
            self.learner.deliver(self.learner.target_row, self.learner.ticks - 1)

    @kernel
    def restart(self) -> None:
        self.learner.reset()
        self.age, self.change, self.latest, self.forecast = 0, 0.0, math.nan, math.nan

    @kernel
    def close_stretch(self) -> None:
        self.errors.close_stretch()
        self.lasting_errors.close_stretch()
        self.unusual_errors.close_stretch()
        self.spreads.close_stretch()
        self.calms.close_stretch()
        self.is_steady = quantile(self.errors, 0.9) <= self.steadiness * quantile(self.errors, 0.5)
