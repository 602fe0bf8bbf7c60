"""An ensemble's tick: panels of members vote, live and in a rehearsal, and a jury weighs them by age."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.legacy.auto.features import Features
from streamrnn.legacy.auto.jury.jury import ESTIMATE, Jury, first_ballot
from streamrnn.legacy.auto.jury.recent import LATEST, LIVE, REHEARSED
from streamrnn.legacy.auto.moments import Moments
from streamrnn.legacy.auto.panels.panel import Panel
from streamrnn.legacy.auto.rehearsal import Rehearsal
from streamrnn.legacy.auto.scarce_outputs import ScarceOutputs
from streamrnn.linalg import Matrix64, Vector64
from streamrnn.models.auto.estimator import Estimator, novelty
from streamrnn.rnn.network.delay import note_loss, slot_of
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting, state
from streamrnn.stream.scaler import REPLACED, STARTED_UP, Scaler, has_settled_scale, take_in

MOST_REPEATS = 256  # of one example. More would only crowd out what the plant did when it ran
# Examples this many times as wide as the readings now are bad ones. Later it may be a quiet spell.
YOUNG_EXAMPLES, TOO_WIDE_WHEN_YOUNG, TOO_WIDE = 512, 100.0, 1e6


class EnsembleBlock(Estimator):
    panels: Blocks[Panel] = setting()
    n_panels: int = setting()
    n_first: int = setting()  # the panels after these serve only the scarce outputs
    n_rows: int = setting()  # of those first panels
    scarce: ScarceOutputs = setting()
    features: Features = setting()
    rehearsal: Rehearsal = setting()
    jury: Jury = setting()
    has_one_target: bool = setting()
    last_example: int = state()
    is_dense: bool = state()  # that example had every target, and followed another at once
    repeats: int = state()
    repeated_inputs: Vector64 = state("n_inputs")
    live: Matrix64 = scratch("n_rows", "n_targets")
    rehearsed: Matrix64 = scratch("n_rows", "n_targets")
    readings: Vector64 = scratch("n_inputs")
    accepted: Vector64 = scratch("n_targets")

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        features, rehearsal, tick, slot = self.features, self.rehearsal, self.ticks - 1, self.newest
        self.health.note_inputs(x)
        events = take_in(self.input_scaler, x, self.readings, self.is_frozen)
        if events & REPLACED:
            features.drop_bad_history(self.input_scaler)
            self.consider_starting_again(events)
        self.input_scaler.outliers -= readmit(features.moments, features.n_lagged, x, self.readings)
        if not self.is_frozen and rehearsal.is_over(tick, features.examples):
            self.end_rehearsal()
        features.advance(self.readings, slot)

        is_dense = self.is_dense and tick - self.last_example == self.min_delay + 1
        rehearsal.plan(tick, is_dense, self.is_frozen)
        self.poll(0, self.n_first, x, self.live, self.rehearsed)
        if self.scarce.n_served:
            self.poll(self.n_first, self.n_panels, x, self.scarce.live, self.scarce.rehearsed)
            self.scarce.substitute(self.live, self.scarce.live)
            self.scarce.substitute(self.rehearsed, self.scarce.rehearsed)
        strangeness = novelty(self.health, 2.0, 5.0)
        self.jury.hear(slot, REHEARSED, tick, rehearsal.amount, self.rehearsed, strangeness)
        self.jury.hear(slot, LIVE, tick, 1.0, self.live, strangeness)
        self.jury.conclude(slot, y, self.half_widths)

    @kernel
    def poll(self, first: int, stop: int, x: Vector64, live: Matrix64, rehearsed: Matrix64) -> None:
        row = 0
        for index in range(first, stop):
            panel = item(self.panels, index)
            if not self.is_frozen:
                panel.work()
            panel.vote(x, self.newest, live[row : row + panel.n_rows], rehearsed[row : row + panel.n_rows])
            row += panel.n_rows

    @kernel
    def learn(self, slot: int) -> int:
        return self.learn_late(self.pending[slot], self.min_delay)

    @kernel
    def learn_late(self, targets: Vector64, age: int) -> int:
        features, accepted = self.features, self.accepted
        slot, tick = slot_of(self, age), self.ticks - 1 - age
        outliers = self.target_scaler.outliers
        events = take_in(self.target_scaler, targets, accepted, self.is_frozen)
        self.target_scaler.outliers -= readmit(features.target_moments, 0, targets, accepted)
        n_targets = 0
        for k in range(self.n_targets):
            n_targets += not math.isnan(accepted[k])
        if n_targets:
            learned = 0 if self.is_frozen else 1 if self.has_one_target else n_targets
            note_loss(self, learned, self.loss.value(self.issued[slot], accepted))
            self.health.ticks_since_target = 0
        if self.is_frozen or not (n_targets or self.target_scaler.outliers > outliers):
            return 0

        self.input_scaler.targets += 1
        if events & REPLACED:
            self.jury.forget_up_to(self.min_delay + 1)
            self.consider_starting_again(events)
        if not self.rehearsal.is_on:
            self.begin_rehearsal()
        for index in range(self.n_panels):
            item(self.panels, index).take_targets(targets, tick)
        if n_targets:
            self.is_dense = n_targets == self.n_targets and tick == self.last_example + 1
            self.take_example(slot, tick)
        return 0

    @kernel
    def take_example(self, slot: int, tick: int) -> None:
        features, targets = self.features, self.accepted
        inputs = features.past_rows[slot, features.n_lagged : features.n_lagged + self.n_inputs]
        self.health.note_target(inputs)
        gap, self.last_example = max(tick - self.last_example, 1), max(tick, self.last_example)
        self.repeats = self.repeats + 1 if is_repeat(self, inputs, targets) else 0
        if self.repeats < MOST_REPEATS:
            estimates = self.jury.notes[ESTIMATE, first_ballot(self.jury, slot, LIVE) :]
            weight, scarce = features.recall(slot, targets, estimates), self.scarce
            for index in range(self.n_first):
                item(self.panels, index).take_example(slot, features.tamed_targets, weight, gap)
            weight = scarce.take(targets, features.tamed_targets, weight, gap) if scarce.n_rows else 0.0
            if weight > 0:
                for index in range(self.n_first, self.n_panels):
                    item(self.panels, index).take_example(slot, scarce.lesson, weight, scarce.gap)
                scarce.gap = 0
        self.jury.take(slot, tick, targets, self.repeats < MOST_REPEATS)

    @kernel
    def begin_rehearsal(self) -> None:
        self.rehearsal.begin(self.ticks, self.features.examples)
        self.jury.begin_rehearsal()
        for index in range(self.n_panels):
            item(self.panels, index).begin_rehearsal()

    @kernel
    def end_rehearsal(self) -> None:
        self.rehearsal.is_on = False
        for index in range(self.n_panels):
            item(self.panels, index).follow_scale()
        self.features.adopt_scale()

    @kernel
    def consider_starting_again(self, events: int) -> None:
        """After a scale is replaced: forget the examples if they were bad readings, or only idling."""
        features, inputs, targets = self.features, self.input_scaler, self.target_scaler
        ratio = TOO_WIDE_WHEN_YOUNG if features.examples < YOUNG_EXAMPLES else TOO_WIDE
        if (
            (events & STARTED_UP and not has_settled_scale(inputs) and not has_settled_scale(targets))
            or is_too_wide(features.moments.deviations[features.n_lagged :], inputs, ratio)
            or is_too_wide(features.target_moments.deviations, targets, ratio)
        ):
            self.rehearsal.is_on = False
            features.forget()
            self.jury.forget()
            self.scarce.forget()
            for index in range(self.n_panels):
                item(self.panels, index).forget_examples()

    @kernel
    def reset(self) -> int:
        if not self.max_delay:
            self.settle()
        self.features.end_sequence()
        for index in range(self.n_panels):
            item(self.panels, index).end_sequence()
        return 0


@inline
def readmit(moments: Moments, first: int, readings: Vector64, accepted: Vector64) -> int:
    """A scale that has settled on a quiet spell finds the usual readings wild. Returns how many it did."""
    count = 0
    for j in range(len(accepted)):
        is_usual = abs(readings[j] - moments.means[first + j]) < moments.reaches[first + j]
        if is_usual and math.isnan(accepted[j]):
            accepted[j], count = readings[j], count + 1
    return count


@inline
def is_too_wide(deviations: Vector64, scaler: Scaler, ratio: float) -> bool:
    found = False
    for j in range(scaler.n_channels):
        found |= deviations[j] > ratio * scaler.spreads[j] > 0
    return found


@inline
def is_repeat(ensemble: EnsembleBlock, inputs: Vector64, targets: Vector64) -> bool:
    is_same = True
    for j in range(len(inputs)):
        if not math.isnan(inputs[j]):
            is_same &= inputs[j] == ensemble.repeated_inputs[j]
            ensemble.repeated_inputs[j] = inputs[j]
    for k in range(len(targets)):
        is_same &= math.isnan(targets[k]) or targets[k] == ensemble.jury.recent.means[k, LATEST]
    return is_same
