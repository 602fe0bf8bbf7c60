"""Makes one estimate of the members' predictions, with weights that depend on the age of the last target.

A member that drifts fast wins on the tick after a target, by copying it, and is useless an hour later. So
errors, live and held out, are kept in buckets for the ages 1, 4, 16 and so on.

Three kinds of row are added to the members': the mean of the targets; running means of the latest ones; and
the members' consensus, plus running means of what it has lately missed by.
"""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, at_least, at_most, clear, copy, dot, fill, lanes
from streamrnn.models.auto.confidence import Confidence
from streamrnn.models.auto.screen import Screen
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.mixing import LEAST_SQUARE, Stacking, disagreement, discount
from streamrnn.stream.scale import ExampleScale

LIVE, HELD_OUT = range(2)
AMOUNT, AGE, ORIGIN, CONSENSUS, ESTIMATE, VARIANCE = range(6)  # what is noted of each output's predictions


class Combiner(Block):
    """Outputs that share weights are a group: all the classes of a label, or else each output by itself."""

    rules: StackedSettings = setting()
    by_age: Stacking = setting()  # a cell for each group and bucket
    consensus: Stacking = setting()  # of the members alone, on their held-out errors
    confidence: Confidence = setting()
    scale: ExampleScale = setting()  # of the targets
    screen: Screen = setting()  # likewise
    n_outputs: int = setting()
    n_sides: int = setting()  # each output as it is live, and then each as it is held out
    width: int = setting()  # of a group
    n_buckets: int = setting()
    log_ratio: float = setting()  # of `age_ratio`
    n_rates: int = setting()
    n_kept: int = setting()  # for each tick whose targets may come, each side
    rates: Vector64 = state("n_rates")  # the first is 1
    clocks: Vector64 = state("consensus.n_cells")
    counts: Vector64 = state("n_outputs")
    last_ticks: Vector64 = state("n_sides", initial=-1)
    means: Vector64 = state("n_sides")
    latest_targets: Matrix64 = state("n_sides", "n_rates")
    latest_errors: Matrix64 = state("n_sides", "n_rates")
    offsets: Matrix64 = state("n_kept", "by_age.n_experts")  # from the last target, to stay exact
    notes: Matrix64 = state(VARIANCE + 1, "n_kept")
    weights: Matrix64 = state("consensus.n_cells", "by_age.n_experts")  # in the latest estimate
    errors: Matrix64 = scratch("width", "by_age.n_experts")
    squares: Vector64 = scratch("by_age.n_experts")

    def __init__(self, rules: StackedSettings, rates: tuple[float, ...], **own: Any) -> None:
        buckets = {"n_buckets": rules.n_buckets, "log_ratio": math.log(rules.age_ratio)}
        super().__init__(rules=rules, n_rates=len(rates), **buckets, **own)
        self._rates = rates

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.rates[:], values.weights[:] = self._rates, 1 / self.by_age.n_experts

    @kernel
    def combine(
        self, slot: int, kind: int, tick: int, amount: float, predictions: Matrix64, novelty: float
    ) -> None:
        """Note the estimates, from a row for each member, to count for `amount` ticks.

        `novelty` is in variances of a target.
        """
        notes, first = self.notes, first_kept(self, slot, kind)
        fill(notes[AMOUNT, first : first + self.n_outputs], amount)
        if amount == 0:
            return
        for k in range(self.n_outputs):
            notes[AGE, first + k] = tick - self.last_ticks[kind * self.n_outputs + k]
            self.complete(first + k, kind * self.n_outputs + k, predictions, k)
        for group in range(self.consensus.n_cells):
            at, weights = first + group * self.width, self.weights[group]
            variance = self.weigh(group, notes[AGE, at], self.offsets[at : at + self.width], weights)
            notes[VARIANCE, at] = variance + novelty * self.scale.deviations[group] ** 2
            for each in range(at, at + self.width):
                notes[ESTIMATE, each] = notes[ORIGIN, each] + dot(weights, self.offsets[each])

    @kernel
    def weigh(self, group: int, age: float, offsets: Matrix64, weights: Vector64) -> float:
        """Set the rows' weights, and return their variance about the mean."""
        (cell, share), n = place_of(self, group, age), len(weights)
        below, above, typical = self.by_age.weights[cell], self.by_age.weights[cell + 1], 0.0
        for i in lanes(weights):
            weights[i] = below[i] + share * (above[i] - below[i])
        for row in range(n):
            typical += weights[row] * self.by_age.products[(cell + 1) * n + row, row]
        variance = disagreement(offsets, weights, self.squares)
        discount(weights, self.squares, self.rules.tolerance * typical + variance + LEAST_SQUARE)
        return variance

    @kernel
    def complete(self, at: int, side: int, predictions: Matrix64, k: int) -> None:
        """Set all the rows for one output. A member with nothing to say repeats the last target."""
        offsets, origin, n = self.offsets[at], self.latest_targets[side, 0], predictions.rows
        lowest, highest = -origin, 1 - origin
        if self.screen.scaler.active:
            room = self.rules.reach * (self.screen.highest[k] - self.screen.lowest[k])
            lowest, highest = self.screen.lowest[k] - origin - room, self.screen.highest[k] - origin + room
            if math.isnan(room):
                lowest = highest = 0.0
        for row in range(n):
            offset = predictions[row, k] - origin
            offsets[row] = min(max(offset, lowest), highest) if abs(offset) < math.inf else 0.0
        consensus = dot(self.consensus.weights[k // self.width], offsets)
        offsets[n] = self.means[side] - origin
        for index in range(self.n_rates):
            offsets[n + 1 + index] = self.latest_targets[side, index] - origin
            corrected = consensus + self.latest_errors[side, index]
            offsets[n + 1 + self.n_rates + index] = min(max(corrected, lowest), highest)
        self.notes[ORIGIN, at], self.notes[CONSENSUS, at] = origin, origin + consensus

    @kernel
    def conclude(self, slot: int, y: Vector64, half_widths: Vector64) -> None:
        notes, first = self.notes, first_kept(self, slot, LIVE)
        copy(y, notes[ESTIMATE, first:])
        for group in range(self.consensus.n_cells):
            k = group * self.width
            age, variance = notes[AGE, first + k], notes[VARIANCE, first + k]
            cell, share = place_of(self, group, age)
            outputs = y[k : k + self.width]
            half_widths[k] = self.confidence.finish(cell, share, age, variance, self.counts[k], outputs)

    @kernel
    def take(self, slot: int, tick: int, targets: Vector64, is_sound: bool, is_new: bool) -> None:
        """A tick's targets. Without `is_new` they only show that targets are still coming."""
        for group in range(self.consensus.n_cells):
            first = group * self.width
            if math.isnan(targets[first]):
                continue
            gap, own = tick - self.last_ticks[first], targets[first : first + self.width]
            if is_new and self.counts[first] > 1:
                self.fade(group, min(max(gap, 1.0), self.rules.age_ratio))
                for kind in range(2 if is_sound else 1):
                    self.score(group, kind, first_kept(self, slot, kind) + first, max(gap, 1.0), own)
            for k in range(first, first + self.width):
                # What is missed during a fault should not outlast it.
                n_rates = 0 if gap <= 0 else self.n_rates if is_sound else 1
                self.follow(k, targets[k], self.notes[CONSENSUS, first_kept(self, slot, LIVE) + k], n_rates)
                self.last_ticks[k] = max(self.last_ticks[k], tick)

    @kernel
    def follow(self, k: int, target: float, consensus: float, n_rates: int) -> None:
        self.counts[k] += 1
        self.means[k] = self.scale.means[k] if self.scale.counts[k] else target
        targets, errors = self.latest_targets[k], self.latest_errors[k]
        for i in range(n_rates):
            targets[i] = target + (1 - max(self.rates[i], 1 / self.counts[k])) * (targets[i] - target)
            if self.counts[k] > 1:
                errors[i] += self.rates[i] * (target - consensus - errors[i])

    @kernel
    def fade(self, group: int, step: float) -> None:
        self.clocks[group] += step
        kept = 1.0
        for bucket in range(self.n_buckets):
            memory = min(self.rules.memory_share * self.clocks[group], self.rules.memory * (1 << bucket))
            kept = memory / (memory + step)
            self.by_age.evidence[group * self.n_buckets + bucket] *= kept
        self.consensus.evidence[group] *= kept * kept

    @kernel
    def score(self, group: int, kind: int, at: int, gap: float, targets: Vector64) -> None:
        rules, notes, age = self.rules, self.notes, self.notes[AGE, at]
        limit = rules.largest_error * self.scale.deviations[group] if self.screen.scaler.active else 1.0
        if notes[AMOUNT, at] == 0 or limit == 0:
            return
        for k in range(self.width):
            offsets, errors, target = self.offsets[at + k], self.errors[k], targets[k] - notes[ORIGIN, at + k]
            for i in lanes(errors):
                errors[i] = at_least(at_most(offsets[i] - target, limit), -limit)
        if kind == HELD_OUT:
            self.consensus.take(group, self.errors[:, : self.consensus.n_experts], notes[AMOUNT, at])
        nearest, share = place_of(self, group, age)
        # The errors of one outage are much alike, so each is only part of a trial.
        independence = min(rules.age_ratio * gap / max(age, 1.0), 1.0)
        y = notes[ESTIMATE, at : at + self.width]
        for cell in range(group * self.n_buckets, (group + 1) * self.n_buckets):
            # Every bucket takes a little, so that one with no errors of its own has its neighbours'.
            distance = abs(nearest + share - cell)
            amount = notes[AMOUNT, at] * (max(1 - distance, 0.0) + rules.leak ** (1 + distance))
            if amount > rules.negligible * rules.leak * self.by_age.evidence[cell]:
                rate = self.by_age.take(cell, self.errors, amount)
                self.confidence.take(cell, rate, amount * independence, notes[VARIANCE, at], y, targets)

    @kernel
    def take_snapshot(self) -> None:
        for k in range(self.n_outputs):
            side = self.n_outputs + k
            self.last_ticks[side], self.means[side] = self.last_ticks[k], self.means[k]
            copy(self.latest_targets[side], self.latest_targets[k])
            copy(self.latest_errors[side], self.latest_errors[k])

    @kernel
    def forget(self) -> None:
        fill(self.clocks, 0.0)
        fill(self.counts, 0.0)
        fill(self.notes[AMOUNT], 0.0)
        fill(self.by_age.evidence, 0.0)
        fill(self.consensus.evidence, 0.0)
        clear(self.latest_errors)


@inline
def first_kept(combiner: Combiner, slot: int, kind: int) -> int:
    return slot * combiner.n_sides + kind * combiner.n_outputs


@inline
def place_of(combiner: Combiner, group: int, age: float) -> tuple[int, float]:
    """The cell of the bucket below an age, and how far the age is toward the next.

    The last bucket has seen few outages, so it never has more than half the weight.
    """
    place = min(math.log(age) / combiner.log_ratio, combiner.n_buckets - 1.5) if age > 1 else 0.0
    return group * combiner.n_buckets + int(place), place % 1.0
