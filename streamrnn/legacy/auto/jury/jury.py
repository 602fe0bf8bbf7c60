"""Turns a tick's votes into an estimate, and keeps them to be judged when the tick's targets come."""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.auto.jury.ages import N_BRACKETS, Ages, membership, place_of
from streamrnn.legacy.auto.jury.recent import LATEST, LIVE, REHEARSED, Recent
from streamrnn.legacy.auto.jury.shares import Shares
from streamrnn.legacy.auto.moments import Moments, within
from streamrnn.linalg import Matrix64, Vector64, at_least, at_most, copy, dot, fill, lanes
from streamrnn.models.auto.confidence import Confidence
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

# A ballot is one output's votes on one tick, live or rehearsed. These are the rows of notes beside it.
AMOUNT, AGE, ORIGIN, CONSENSUS, ESTIMATE, VARIANCE = range(6)
LARGEST_ERROR = 5.0  # in deviations of the target: what one error may count for
LONGEST_GAP = 4.0  # targets further apart than this many ticks age the evidence no faster


class Jury(Block):
    ages: Ages = setting()
    shares: Shares = setting()
    recent: Recent = setting()
    confidence: Confidence = setting()
    moments: Moments = setting()  # of the targets
    n_outputs: int = setting()
    width: int = setting()  # of a group of outputs
    n_ballots: int = setting()
    boldest_row: int = setting()  # the member that may leave the range of the targets so far
    gives_probabilities: bool = setting()
    last_ticks: Vector64 = state("recent.n_sides", initial=-1)  # of a target, live and as rehearsed
    # From the latest target, which keeps them exact on a large offset.
    votes: Matrix64 = state("n_ballots", "shares.n_rows")
    notes: Matrix64 = state(VARIANCE + 1, "n_ballots")
    weights: Matrix64 = state("ages.n_groups", "shares.n_rows")  # those of the latest estimate
    rehearsed_weights: Vector64 = scratch("shares.n_rows")
    errors: Matrix64 = scratch("width", "shares.n_rows")

    def __init__(self, n_slots: int, **own: Any) -> None:
        super().__init__(n_ballots=2 * n_slots * own["n_outputs"], **own)

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.weights[...] = 1 / self.shares.n_rows

    @kernel
    def hear(self, slot: int, kind: int, tick: int, amount: float, votes: Matrix64, novelty: float) -> None:
        """Weigh the panels' votes, which stand for `amount` ticks. `novelty` is in variances of a target."""
        notes, first = self.notes, first_ballot(self, slot, kind)
        fill(notes[AMOUNT, first : first + self.n_outputs], amount)
        if amount == 0:
            return
        for k in range(self.n_outputs):
            self.fill_in(first + k, kind * self.n_outputs + k, tick, votes, k)
        for group in range(self.ages.n_groups):
            at, weights = first + group * self.width, self.weights[group]
            if kind == REHEARSED:
                weights = self.rehearsed_weights
            self.ages.mix(group, notes[AGE, at])
            variance = self.shares.weigh(group, notes[AGE, at], self.votes[at : at + self.width], weights)
            notes[VARIANCE, at] = variance + novelty * self.moments.deviations[group] ** 2
            for ballot in range(at, at + self.width):
                notes[ESTIMATE, ballot] = notes[ORIGIN, ballot] + dot(weights, self.votes[ballot])

    @kernel
    def fill_in(self, ballot: int, side: int, tick: int, votes: Matrix64, k: int) -> None:
        own, notes, origin = self.votes[ballot], self.notes, self.recent.means[side, LATEST]
        lowest, highest = -origin, 1 - origin
        if not self.gives_probabilities:
            highest = max(2 * self.moments.reaches[k], abs(votes[self.boldest_row, k] - origin))
            lowest = -highest
        for row in range(votes.rows):
            offset = votes[row, k] - origin
            own[row] = min(max(offset, lowest), highest) if abs(offset) < math.inf else 0.0
        notes[AGE, ballot], notes[ORIGIN, ballot] = tick - self.last_ticks[side], origin
        notes[CONSENSUS, ballot] = origin + self.recent.vote(side, notes[AGE, ballot], own)
        for i in lanes(own):
            own[i] = at_least(at_most(own[i], highest), lowest)

    @kernel
    def conclude(self, slot: int, y: Vector64, half_widths: Vector64) -> None:
        notes, first = self.notes, first_ballot(self, slot, LIVE)
        copy(y, notes[ESTIMATE, first:])
        for group in range(self.ages.n_groups):
            k = group * self.width
            age, variance = notes[AGE, first + k], notes[VARIANCE, first + k]
            if self.ages.n_groups > 1:  # else it is still the one that was heard last
                self.ages.mix(group, age)
            count = self.recent.counts[k]
            outputs = y[k : k + self.width]
            half_widths[k] = self.confidence.finish(group * N_BRACKETS, 0.0, age, variance, count, outputs)

    @kernel
    def take(self, slot: int, tick: int, targets: Vector64, is_news: bool) -> None:
        """Take a tick's targets. Without `is_news` they only show that targets are still coming."""
        for group in range(self.ages.n_groups):
            first = group * self.width
            if math.isnan(targets[first]):
                continue
            gap = tick - self.last_ticks[first]
            if is_news and self.recent.counts[first] > 1:
                self.ages.clocks[group] += min(max(gap, 1.0), LONGEST_GAP)
                for kind in range(2):
                    at = first_ballot(self, slot, kind) + first
                    if self.notes[AMOUNT, at] > 0:
                        self.judge(group, kind, at, max(gap, 1.0), targets[first : first + self.width])
            for k in range(first, first + self.width):
                missed_by = targets[k] - self.notes[CONSENSUS, first_ballot(self, slot, LIVE) + k]
                self.recent.take(k, targets[k], within(missed_by, 0.0, self.moments.reaches[k]), gap > 0)
                self.last_ticks[k] = max(self.last_ticks[k], tick)

    @kernel
    def judge(self, group: int, kind: int, at: int, gap: float, targets: Vector64) -> None:
        notes, deviation = self.notes, self.moments.deviations[group]
        limit = 1.0 if self.gives_probabilities else LARGEST_ERROR * deviation
        for k in range(self.width):
            votes, errors, target = self.votes[at + k], self.errors[k], targets[k] - notes[ORIGIN, at + k]
            for i in lanes(errors):
                errors[i] = at_least(at_most(votes[i] - target, limit), -limit)
            if kind == REHEARSED:
                self.recent.take_rehearsed(group * self.width + k, errors)
        place = place_of(notes[AGE, at])
        # The errors of one outage are much alike, so each is only part of a trial.
        independence = min(LONGEST_GAP * gap / max(notes[AGE, at], 1.0), 1.0)
        for bracket in range(int(place), min(int(place) + 2, N_BRACKETS)):
            amount = notes[AMOUNT, at] * membership(place, bracket)
            if amount > 0:
                rate, y = self.ages.count(group, bracket, amount), notes[ESTIMATE, at : at + self.width]
                self.shares.take(group, bracket, rate, self.errors)
                cell = group * N_BRACKETS + bracket
                self.confidence.take(cell, rate, amount * independence, notes[VARIANCE, at], y, targets)

    @kernel
    def begin_rehearsal(self) -> None:
        copy(self.last_ticks[self.n_outputs :], self.last_ticks)
        self.recent.begin_rehearsal()

    @kernel
    def forget_up_to(self, age: float) -> None:
        """After a change of scale. The evidence of greater ages is too slow to gather again."""
        fill(self.notes[AMOUNT], 0.0)
        fill(self.recent.rehearsed_counts, 0.0)
        for group in range(self.ages.n_groups):
            fill(self.ages.evidence[group, : math.ceil(place_of(age)) + 1], 0.0)

    @kernel
    def forget(self) -> None:
        self.ages.forget()
        self.recent.forget()
        self.forget_up_to(1.0)


@inline
def first_ballot(jury: Jury, slot: int, kind: int) -> int:
    return (2 * slot + kind) * jury.n_outputs
