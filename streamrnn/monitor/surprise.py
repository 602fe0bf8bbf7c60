"""How far readings are from a recurrent learner's forecasts, one by one and on the whole."""

import math

from streamrnn.linalg import Vector64, copy, fill
from streamrnn.monitor.peaks import Peaks, judge, limit, quantile, score_of, take
from streamrnn.network.delay import SupervisedBlock
from streamrnn.runtime.block import Block, kernel, setting, state

# The learner predicts a channel's change from these, and then the outside inputs.
CHANGE, TO_USUAL, TO_MEAN, LEVEL, N_OWN_INPUTS = range(5)


class Surprise(Block):
    learner: SupervisedBlock = setting()
    errors: Peaks = setting()
    lasting_errors: Peaks = setting()  # those that the next reading bore out
    spreads: Peaks = setting()
    calms: Peaks = setting()
    tail_power: float = setting()
    mean_rate: float = setting()
    spread_rate: float = setting()
    settling: int = setting()  # readings after a fresh start whose errors are not judged
    age: int = state()
    doubts: int = state()  # readings in a row that were not followed
    latest: float = state(initial=math.nan)  # the reading that the next forecast starts from
    change: float = state()
    mean: float = state()
    forecast: float = state(initial=math.nan)
    error: float = state()
    spread: float = state()
    spike_score: float = state()
    spread_score: float = state()

    @kernel
    def observe(self, reading: float, usual: float, inputs: Vector64, least: float, leeway: float) -> None:
        """Score a reading. An error below `least` is no surprise, and `leeway` divides it after a gap."""
        self.spike_score = self.spread_score = 0.0
        if math.isnan(self.latest):
            self.latest = self.mean = reading
        learner, seen, learns = self.learner, self.learner.input_row, not self.learner.is_frozen
        seen[CHANGE], seen[LEVEL] = self.change, self.latest
        seen[TO_USUAL] = 0.0 if math.isnan(usual) else usual - self.latest
        seen[TO_MEAN] = self.mean - self.latest
        copy(seen[N_OWN_INPUTS:], inputs)
        fill(learner.target_row, math.nan)
        learner.tick(seen, learner.target_row, learner.result_row)
        borne_out = min(abs(self.error), abs(reading - self.forecast) / leeway)
        self.forecast = self.latest + learner.result_row[0]
        self.age += 1
        if self.age <= self.settling:
            self.error = 0.0
            return
        self.error = (reading - self.forecast) / leeway
        size, most = abs(self.error), self.spike_limit(least)
        if learns:
            take(self.errors, size)
            take(self.lasting_errors, borne_out)
        self.spike_score = score_of(size, most)
        # One spike is not a new spread.
        self.spread += self.spread_rate * ((most / 2 if size > most / 2 else size) - self.spread)
        self.spread_score = max(
            judge(self.spreads, self.spread, least / 2, learns),
            judge(self.calms, 1 / (self.spread + least) if least > 0 else math.nan, 0.0, learns),
        )

    @kernel
    def spike_limit(self, least: float) -> float:
        """Lone spikes that stand far apart from the other errors stay abnormal, though they come again."""
        upper, middle = quantile(self.errors, 0.9), quantile(self.errors, 0.5)
        tail = self.errors.margin * upper * (upper / middle) ** self.tail_power
        tail, usual = (
            max(tail, self.errors.margin * self.lasting_errors.ordinary, least),
            limit(self.errors, least),
        )
        return tail if tail < usual else usual

    @kernel
    def follow(self, reading: float) -> None:
        """Move on from the reading just observed, or from its forecast if it is NaN."""
        is_doubted = math.isnan(reading)
        self.doubts = self.doubts + 1 if is_doubted else 0
        if is_doubted:
            reading = self.forecast
        self.change, self.latest = reading - self.latest, reading
        self.mean += self.mean_rate * (reading - self.mean)
        if self.age > 1 and not is_doubted:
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
        self.spreads.close_stretch()
        self.calms.close_stretch()
