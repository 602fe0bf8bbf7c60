"""The blend's tick: every member predicts, and those that have done best of late count most."""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, as_matrix, copy, fill
from streamrnn.models.auto.estimator import Estimator, novelty
from streamrnn.rnn.network.delay import note_loss
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting, state
from streamrnn.stream.scaler import REPLACED, take_in

# In spreads of the target: how far a vote may be from the median vote, and what one error may count for.
WIDEST_DISSENT, LARGEST_ERROR = 5.0, 10.0
# The band. At IGNORANT_AGE ticks since a target, half of the target's variance is added to the errors'.
COVERAGE, NORMAL_FACTOR, IGNORANT_AGE = 0.9, 1.645, 100.0
ENOUGH_TARGETS = 10


class MemberBlock(Block):
    learner: LearnerBlock = setting()
    row: int = setting()
    first_input: int = setting()
    n_changes: int = setting()
    n_levels: int = setting()
    first_output: int = setting()


class BlendBlock(Estimator):
    members: Blocks[MemberBlock] = setting()
    n_members: int = setting()
    n_rows: int = setting()
    n_votes: int = setting()
    # A member's weight is in proportion to 1 / (quick error ** 2 * slow error ** 4), two means of squares.
    quick_rate: float = setting()
    slow_rate: float = setting()
    holds_scales: bool = setting()  # of the inputs, while no target comes
    past_inputs: Matrix64 = state("n_slots", "health.n_inputs", initial=math.nan, since=2)
    last_inputs: Vector64 = state("n_inputs", initial=math.nan)
    votes: Matrix64 = state("n_slots", "n_votes")  # what each row of members predicted, as issued
    quick_errors: Matrix64 = state("n_rows", "n_targets")
    slow_errors: Matrix64 = state("n_rows", "n_targets")
    shares: Matrix64 = state("n_rows", "n_targets")
    changes: Vector64 = scratch("n_inputs")
    accepted: Vector64 = scratch("n_targets")

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.shares[...] = 1 / self.n_rows

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        self.health.note_inputs(x)
        take_in(self.input_scaler, x, self.changes, self.is_frozen)
        copy(self.past_inputs[self.newest], self.changes)
        for j in range(self.n_inputs):
            if math.isnan(self.changes[j]):
                self.changes[j] = 0.0
            else:
                self.changes[j], self.last_inputs[j] = x[j] - self.last_inputs[j], x[j]
        for index in range(self.n_members):
            member = item(self.members, index)
            learner = member.learner
            for j in range(member.n_changes):
                learner.input_row[j] = self.changes[member.first_input + j]
            for j in range(member.n_levels):
                learner.input_row[member.n_changes + j] = x[member.first_input + j]
            fill(learner.target_row, math.nan)
            votes = self.votes[self.newest, member.row * self.n_targets + member.first_output :]
            learner.tick(learner.input_row, learner.target_row, votes[: learner.n_results])
        rows = as_matrix(self.votes[self.newest], self.n_rows, self.n_targets)
        for k in range(self.n_targets):
            y[k] = self.combine(rows, self.shares, k)
        if self.health.n_inputs and self.scored_ticks >= ENOUGH_TARGETS:
            self.set_bands(rows, y)

    @kernel
    def set_bands(self, votes: Matrix64, y: Vector64) -> None:
        """For a blend that stands alone. It knows its errors only just after a target, so it is cautious."""
        age = self.health.ticks_since_target - 1
        ignorance = age / (age + IGNORANT_AGE) + novelty(self.health, 2.0, 5.0)
        filled = 1 - math.exp(-self.slow_rate * self.scored_ticks)  # the slow errors start from zero
        for k in range(self.n_targets):
            variance = ignorance * self.target_scaler.spreads[k] ** 2
            for row in range(self.n_rows):
                own = self.slow_errors[row, k] / filled + min(age, 1) * (votes[row, k] - y[k]) ** 2
                variance += self.shares[row, k] * own
            self.half_widths[k] = NORMAL_FACTOR * math.sqrt(variance)

    @kernel
    def combine(self, votes: Matrix64, shares: Matrix64, k: int) -> float:
        """A member that meets inputs unlike any before can be far out, so votes stay near their median."""
        median = votes[0, k]
        for row in range(self.n_rows):
            lower, equal = 0, 0
            for other in range(self.n_rows):
                lower += votes[other, k] < votes[row, k]
                equal += votes[other, k] == votes[row, k]
            if lower <= self.n_rows // 2 < lower + equal:
                median = votes[row, k]
                break
        limit, dissent = WIDEST_DISSENT * target_spread(self, k), 0.0
        for row in range(self.n_rows):
            votes[row, k] = min(max(votes[row, k], median - limit), median + limit)
            dissent += shares[row, k] * (votes[row, k] - median)
        return float(median + dissent)

    @kernel
    def learn(self, slot: int) -> int:
        for index in range(self.n_members):
            member = item(self.members, index)
            member.learner.deliver(self.pending[slot, member.first_output :], self.ticks - self.n_slots)
            member.learner.settle()
        targets, n_targets, has_come = self.accepted, 0, False
        if take_in(self.target_scaler, self.pending[slot], targets, self.is_frozen) & REPLACED:
            for row in range(self.n_rows):
                fill(self.quick_errors[row], 0.0)
                fill(self.slow_errors[row], 0.0)
        for k in range(self.n_targets):
            has_come |= not math.isnan(self.pending[slot, k])
            if not math.isnan(targets[k]):
                n_targets += 1
                if not self.is_frozen:
                    self.reweigh(slot, k, targets[k])
        self.input_scaler.targets += has_come and self.holds_scales and not self.is_frozen
        if n_targets:
            self.health.ticks_since_target = 0
            if not self.is_frozen:
                self.health.note_target(self.past_inputs[slot])
            note_loss(self, 0 if self.is_frozen else n_targets, self.loss.value(self.issued[slot], targets))
        return 0

    @kernel
    def reweigh(self, slot: int, k: int, target: float) -> None:
        quick, slow = self.quick_errors, self.slow_errors
        limit = LARGEST_ERROR * target_spread(self, k)
        least_quick, least_slow, total = math.inf, math.inf, 0.0
        for row in range(self.n_rows):
            square = min(abs(self.votes[slot, row * self.n_targets + k] - target), limit) ** 2
            quick[row, k] += self.quick_rate * (square - quick[row, k])
            slow[row, k] += self.slow_rate * (square - slow[row, k])
            least_quick, least_slow = min(least_quick, quick[row, k]), min(least_slow, slow[row, k])
        for row in range(self.n_rows):
            lately = least_quick / quick[row, k] if quick[row, k] > least_quick else 1.0
            for_long = least_slow / slow[row, k] if slow[row, k] > least_slow else 1.0
            self.shares[row, k] = max(lately**2 * for_long**4, 1e-200)
            total += self.shares[row, k]
        for row in range(self.n_rows):
            self.shares[row, k] /= total

    @kernel
    def reset(self) -> int:
        if not self.max_delay:
            self.settle()
        fill(self.last_inputs, math.nan)
        for index in range(self.n_members):
            item(self.members, index).learner.reset()
        return 0


@inline
def target_spread(blend: BlendBlock, k: int) -> float:
    """Probabilities are not scaled."""
    return float(blend.target_scaler.spreads[k]) if blend.target_scaler.active else 1.0
