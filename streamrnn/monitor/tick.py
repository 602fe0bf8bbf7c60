"""The monitor's tick: the clock, the agreement between channels, and then each channel's own watch."""

import math

from streamrnn.base.clock import LATE, TIME, Clock
from streamrnn.jit.compiler import inline
from streamrnn.linalg import Vector64, fill
from streamrnn.monitor.agreement import Agreement
from streamrnn.monitor.channel import Channel
from streamrnn.monitor.incidents import KIND, N_RESULTS, SCORE, SILENCE_SCORE, SILENT
from streamrnn.monitor.peaks import judge
from streamrnn.network.scaler import LARGEST_READING, REPLACED, Scaler, take_in
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting, state
from streamrnn.runtime.root import ModelBlock

# A row's results start with these, and go on with each channel's.
ROW_TICK, ROW_TIME, N_ROW_RESULTS = range(3)
TIE_BREAK = 1.2  # two channels that part are equally far from each other, so other evidence decides


class MonitorBlock(ModelBlock):
    clock: Clock = setting()
    channels: Blocks[Channel] = setting()
    agreement: Agreement = setting()
    input_scaler: Scaler = setting()  # only to tell wild inputs
    missing: int = state()
    wall_ticks: float = state()  # as the stream's own clock counts them, so that it jumps with that clock
    events: Vector64 = state(SILENT + 1)  # how many there have been of each kind
    disagreements: Vector64 = scratch("n_targets")

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        fill(results, 0.0)
        zone, is_first = self.clock.zone, math.isnan(self.clock.time)
        passed = self.clock.advance(self.context_row)
        if passed == LATE:
            for j in range(self.n_targets):
                _results_of(results, j)[SCORE] = math.nan
            return 0
        if self.n_context and not is_first:
            self.pass_gap(passed - 1, round((self.clock.zone - zone) / self.clock.interval), results)
        self.ticks += passed
        self.wall_ticks += 1
        results[ROW_TICK], results[ROW_TIME] = (
            self.ticks - 1,
            self.context_row[TIME] if self.n_context else math.nan,
        )
        learns = not self.is_frozen
        if self.agreement.size > 1:
            self.compare_channels(inputs, targets)
        else:
            self.disagreements[0], self.agreement.implied[0] = 0.0, math.nan
        for j in range(self.n_targets):
            channel, own = item(self.channels, j), _results_of(results, j)
            if abs(targets[j]) < LARGEST_READING:
                channel.read(
                    targets[j], inputs, self.disagreements[j], self.agreement.implied[j], self.wall_ticks, own
                )
            else:
                self.missing += 1
                channel.pass_time(math.nan, learns)
                channel.miss(1.0, self.wall_ticks, learns, own)
            self.events[int(own[KIND])] += own[KIND] > 0
            self.events[SILENT] += own[SILENCE_SCORE] > 0
        if learns and self.agreement.size > 1:
            self.learn_agreement()
        return 0

    @kernel
    def pass_gap(self, absent: int, clock_change: int, results: Vector64) -> None:
        """The ticks between two rows. Those of a break are too many to pass one by one."""
        clock, learns = self.clock, not self.is_frozen
        self.wall_ticks += clock.elapsed - 1 + clock_change
        self.missing += absent * self.n_targets
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if clock.elapsed > 1:
                channel.miss(clock.elapsed - 1, self.wall_ticks, learns, _results_of(results, j))
            if clock.is_break:
                channel.lose_place()
            for _ in range(absent):
                channel.pass_time(math.nan, learns)
            for index in range(channel.n_habits if clock_change else 0):
                item(channel.habits, index).move_clock(clock_change)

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
            size *= TIE_BREAK if item(self.channels, j).looks_faulty(readings[j]) else 1.0
            if size > worst_size:
                worst, worst_size = j, size
        self.judge_departure(worst)
        is_fault = item(self.channels, worst).gain * self.disagreements[worst] > 1
        for j in range(count):
            if j != worst:
                is_led = agreement.is_led_astray(j, worst)
                self.disagreements[j] = 0.0
                if not (is_led and is_fault):
                    self.judge_departure(j)
                if is_led:
                    self.disagreements[j] = min(self.disagreements[j], self.disagreements[worst])

    @kernel
    def judge_departure(self, j: int) -> None:
        agreement, channel = self.agreement, item(self.channels, j)
        is_known = not math.isnan(agreement.values[j] - agreement.implied[j])
        departure = abs(agreement.departures[j]) if is_known else math.nan
        least = channel.coarse_steps * channel.extent.resolution
        self.disagreements[j] = judge(channel.disagreements, departure, least, not self.is_frozen)

    @kernel
    def learn_agreement(self) -> None:
        agreement = self.agreement
        for j in range(self.n_targets):
            channel = item(self.channels, j)
            if channel.is_suspect:
                agreement.values[j] = math.nan
            if channel.has_new_units:
                channel.has_new_units = False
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
