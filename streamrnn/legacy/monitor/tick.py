"""The monitor's tick: the clock, the agreement between channels, and then each channel's own watch."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.monitor.agreement import Agreement
from streamrnn.legacy.monitor.channel import Channel
from streamrnn.legacy.monitor.incidents import KIND, N_RESULTS, SCORE, SILENCE_SCORE, SILENT
from streamrnn.legacy.monitor.peaks import is_ready, judge
from streamrnn.legacy.monitor.signs import coarseness
from streamrnn.linalg import Vector64, fill
from streamrnn.runtime.block import Blocks, item, kernel, setting, state
from streamrnn.runtime.root import ModelBlock
from streamrnn.stream.clock import LATE, TIME, Clock
from streamrnn.stream.scaler import LARGEST_READING, REPLACED, Scaler, take_in

# A row's results start with these, and go on with each channel's.
ROW_TICK, ROW_TIME, N_ROW_RESULTS = range(3)
TIE_BREAK = 1.2  # two channels that part are equally far from each other, so other evidence decides
LONGEST_BREAK = 1e15  # in ticks, so that an impossible time leaves every count finite


class MonitorBlock(ModelBlock):
    clock: Clock = setting()
    channels: Blocks[Channel] = setting()
    agreement: Agreement = setting()
    input_scaler: Scaler = setting()  # only to tell wild inputs
    missing: int = state()
    events: Vector64 = state(SILENT + 1)  # how many there have been of each kind

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        fill(results, 0.0)
        clock, learns = self.clock, not self.is_frozen
        zone, is_first = clock.zone, math.isnan(clock.time)
        passed = clock.advance(self.context_row)
        if passed == LATE:
            for j in range(self.n_targets):
                _results_of(results, j)[SCORE] = math.nan
            return 0
        self.ticks += passed
        results[ROW_TICK], results[ROW_TIME], now = self.ticks - 1, math.nan, float(self.ticks)
        if self.n_context:
            results[ROW_TIME], now = self.context_row[TIME], clock.local_time(0) / clock.interval
            if not is_first:
                self.pass_gap(passed - 1, round((clock.zone - zone) / clock.interval), now, results)
        if self.agreement.size > 1:
            self.compare_channels(inputs, targets)
        for j in range(self.n_targets):
            channel, own = item(self.channels, j), _results_of(results, j)
            if abs(targets[j]) < LARGEST_READING:
                channel.read(targets[j], inputs, now, learns, own)
            else:
                self.missing += 1
                channel.signs.skip(1, learns)
                channel.miss(1.0, now, learns, own)
            self.events[int(own[KIND])] += own[KIND] > 0
            self.events[SILENT] += own[SILENCE_SCORE] > 0
        if learns and self.agreement.size > 1:
            self.learn_agreement()
        return 0

    @kernel
    def pass_gap(self, absent: int, clock_change: int, now: float, results: Vector64) -> None:
        """The ticks between two rows. Habits follow the wall clock, so they also take its changes."""
        clock, learns = self.clock, not self.is_frozen
        self.missing += absent * self.n_targets
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if clock.elapsed > 1:
                channel.miss(min(clock.elapsed - 1, LONGEST_BREAK), now - 1, learns, _results_of(results, j))
            if clock.is_break:
                channel.signs.lose_place()
            elif absent + clock_change:
                channel.signs.skip(absent + clock_change, learns)

    @kernel
    def compare_channels(self, inputs: Vector64, readings: Vector64) -> None:
        """One faulty channel spoils the fits of those that agreed with it, so only the worst is blamed."""
        agreement, count = self.agreement, self.n_targets
        if take_in(self.input_scaler, inputs, agreement.values[count:], self.is_frozen) & REPLACED:
            agreement.restart()
        for j in range(count):
            agreement.values[j] = readings[j] if abs(readings[j]) < LARGEST_READING else math.nan
        agreement.compare()
        worst, worst_size = 0, 0.0
        for j in range(count):
            size = agreement.standard_departure(j)
            if size and item(self.channels, j).looks_faulty(readings[j]):
                size *= TIE_BREAK
            if size > worst_size:
                worst, worst_size = j, size
        blamed = item(self.channels, worst)
        self.judge_departure(worst)
        is_fault = blamed.disagreement > blamed.incidents.threshold()
        for j in range(count):
            if j != worst:
                channel, is_led = item(self.channels, j), agreement.is_led_astray(j, worst)
                if not (is_led and is_fault):
                    self.judge_departure(j)
                if is_led:
                    channel.disagreement = 0.0

    @kernel
    def judge_departure(self, j: int) -> None:
        agreement, channel = self.agreement, item(self.channels, j)
        is_known = not math.isnan(agreement.values[j] - agreement.implied[j])
        departure, least = abs(agreement.departures[j]) if is_known else math.nan, coarseness(channel.signs)
        channel.disagreement = judge(channel.disagreements, departure, least, not self.is_frozen)
        channel.implied = agreement.implied[j]

    @kernel
    def learn_agreement(self) -> None:
        """Only from channels that can already tell a wild reading."""
        agreement = self.agreement
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            signs = channel.signs
            if channel.is_suspect or signs.is_beyond_reach or not is_ready(signs.extent.highs):
                agreement.values[j] = math.nan
            if signs.has_new_units:
                signs.has_new_units = False
                agreement.restart()
        agreement.learn()

    @kernel
    def reset(self) -> int:
        self.clock.reset()
        fill(self.agreement.departures, 0.0)
        for j in range(self.n_targets):
            item(self.channels, j).reset()
        return 0


@inline
def _results_of(results: Vector64, channel: int) -> Vector64:
    start = N_ROW_RESULTS + channel * N_RESULTS
    own: Vector64 = results[start : start + N_RESULTS]
    return own
