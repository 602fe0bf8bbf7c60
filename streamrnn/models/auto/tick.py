"""AutoLearner's tick: screen the readings, let the members predict and learn, and simulate outages."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, copy
from streamrnn.models.auto.combiner import ESTIMATE, HELD_OUT, LIVE, Combiner, first_kept
from streamrnn.models.auto.estimator import Estimator, novelty
from streamrnn.models.auto.examples import Example
from streamrnn.models.auto.experts import Expert
from streamrnn.models.auto.screen import Screen
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.rnn.network.delay import note_loss, slot_of
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting, state
from streamrnn.stream.scale import ExampleScale, fading_rate
from streamrnn.stream.scaler import REPLACED, STARTED_UP, Scaler, has_settled_scale
from streamrnn.stream.windows import scatter


class StackedBlock(Estimator):
    row_names: list[str]  # the member that gives each row of predictions
    rules: StackedSettings = setting()
    experts: Blocks[Expert] = setting()
    n_experts: int = setting()
    n_rows: int = setting()
    example: Example = setting()
    combiner: Combiner = setting()
    input_screen: Screen = setting()
    target_screen: Screen = setting()
    has_one_target: bool = setting()
    n_outages: int = state()
    outage_end: float = state()  # a tick
    most_examples: float = state()
    span: float = state()  # about the ticks that the examples cover
    last_example: int = state()
    is_dense: bool = state()  # that example followed another at once
    repeats: int = state()
    last_values: Vector64 = state("n_inputs")
    suspects: Vector64 = state("n_slots")  # 1 for a tick with a stuck or wild input
    live: Matrix64 = scratch("n_rows", "n_targets")
    held_out: Matrix64 = scratch("n_rows", "n_targets")
    readings: Vector64 = scratch("n_inputs")

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        rules, example, slot, row = self.rules, self.example, self.newest, 0
        self.health.note_inputs(x)
        events = self.input_screen.admit(x, self.readings, self.is_frozen)
        if events & REPLACED:
            self.consider_starting_again(events)
        self.suspects[slot] = self.input_screen.suspicion > 0
        example.history.advance(self.readings, slot)
        example.turn_to(slot)
        if self.is_frozen:
            self.outage_end = 0.0
        # With a target on every tick, held-out errors are much alike, so one stands for several.
        is_dense = self.is_dense and self.ticks - self.last_example == self.min_delay + 2
        is_dense &= example.count > example.warmup
        amount, holds_out = rules.stride if is_dense else 1.0, self.ticks <= self.outage_end
        example.is_scored = holds_out and scatter(self.ticks) * amount < 1
        for index in range(self.n_experts):
            expert = item(self.experts, index)
            if not self.is_frozen:
                expert.work()
            held_out = self.held_out[row : row + expert.n_rows * holds_out]
            expert.give(x, self.live[row : row + expert.n_rows], held_out)
            row += expert.n_rows
        tick, extra = self.ticks - 1, novelty(self.health, rules.input_effect, rules.furthest)
        self.combiner.combine(slot, HELD_OUT, tick, amount * example.is_scored, self.held_out, extra)
        self.combiner.combine(slot, LIVE, tick, 1.0, self.live, extra)
        self.combiner.conclude(slot, y, self.half_widths)

    @kernel
    def learn(self, slot: int) -> int:
        return self.learn_late(self.pending[slot], self.min_delay)

    @kernel
    def learn_late(self, targets: Vector64, age: int) -> int:
        example, slot, tick = self.example, slot_of(self, age), self.ticks - 1 - age
        events = self.target_screen.admit(targets, example.targets, self.is_frozen)
        n_given, n_accepted, is_suspect = 0, 0, self.suspects[slot] > 0
        for k in range(self.n_targets):
            n_given += not math.isnan(targets[k])
            n_accepted += not math.isnan(example.targets[k])
        if n_accepted:
            learned = 0 if self.is_frozen else 1 if self.has_one_target else n_accepted
            note_loss(self, learned, self.loss.value(self.issued[slot], example.targets))
            self.health.ticks_since_target = 0
        if self.is_frozen or not n_given:
            return 0
        self.input_scaler.targets += not is_suspect
        if events & REPLACED:
            self.consider_starting_again(events)
        if n_accepted:
            example.age, example.gap = age, max(tick - self.last_example, 1)
            self.is_dense, self.last_example = tick == self.last_example + 1, max(tick, self.last_example)
            self.repeats = self.repeats + 1 if is_repeat(self, slot) else 0
            # More of one example would only crowd out what the plant did when it ran.
            if self.repeats < example.warmup and not is_suspect:
                self.take_example(slot)
            self.combiner.take(slot, tick, example.targets, not is_suspect, self.repeats < example.warmup)
        for index in range(self.n_experts):
            item(self.experts, index).take_targets(targets, tick, is_suspect)
        if self.ticks >= self.outage_end or example.count > self.most_examples:
            self.begin_outage()
        return 0

    @kernel
    def take_example(self, slot: int) -> None:
        example, row = self.example, self.example.history.rows[slot]
        self.health.note_target(row)
        example.count, self.span = example.count + 1, self.span + min(example.gap, self.rules.longest_gap)
        example.weight = fading_rate(example.count, self.rules.horizon)
        if example.scale.take(row) | example.target_scale.take(example.targets):
            self.outage_end = 0.0  # the snapshots are in the old scale
            for index in range(self.n_experts):
                item(self.experts, index).follow_scales()
        example.turn_to(slot)
        copy(example.estimates, self.combiner.notes[ESTIMATE, first_kept(self.combiner, slot, LIVE) :])
        for k in range(self.n_targets):
            is_absent = math.isnan(example.targets[k]) and example.target_scale.counts[k] > 0
            example.completed[k] = example.estimates[k] if is_absent else example.targets[k]
        for index in range(self.n_experts):
            item(self.experts, index).take_example()

    @kernel
    def begin_outage(self) -> None:
        """Most are short, to try many starts. Their lengths vary, so as not to keep step with a season."""
        rules = self.rules
        self.n_outages += 1
        extra = (rules.longest_outage - rules.shortest_outage) * scatter(self.n_outages) ** rules.outage_skew
        self.outage_end = self.ticks + rules.shortest_outage + extra
        self.most_examples = rules.outage_growth * self.example.count
        self.combiner.take_snapshot()
        for index in range(self.n_experts):
            item(self.experts, index).take_snapshot()

    @kernel
    def consider_starting_again(self, events: int) -> None:
        """After a scale is replaced: forget the examples if they were bad readings, idling, or far off.

        Once they cover a long time, much narrower readings may be only a quiet period.
        """
        example, inputs, targets = self.example, self.input_scaler, self.target_scaler
        ratio = self.rules.early_ratio if self.span < self.rules.early_span else inputs.rules.extreme**2
        if (
            (events & STARTED_UP and not has_settled_scale(inputs) and not has_settled_scale(targets))
            or is_outdated(example.scale, inputs, ratio)
            or is_outdated(example.target_scale, targets, ratio)
        ):
            example.count = self.span = self.outage_end = 0
            example.history.end_sequence()
            example.scale.forget()
            example.target_scale.forget()
            self.input_screen.forget()
            self.target_screen.forget()
            self.combiner.forget()
            for index in range(self.n_experts):
                item(self.experts, index).forget_examples()

    @kernel
    def reset(self) -> int:
        if not self.max_delay:
            self.settle()
        self.example.history.end_sequence()
        for index in range(self.n_experts):
            item(self.experts, index).end_sequence()
        return 0


@inline
def is_outdated(scale: ExampleScale, scaler: Scaler, ratio: float) -> bool:
    found = False
    for j in range(scaler.n_channels):
        found |= scale.deviations[j] > ratio * scaler.spreads[j] > 0
        found |= abs(scaler.centres[j] - scale.means[j]) > scaler.rules.wild * scale.deviations[j] > 0
    return found


@inline
def is_repeat(model: StackedBlock, slot: int) -> bool:
    inputs, targets, is_same = model.example.history.rows[slot], model.example.targets, True
    for j in range(model.n_inputs):
        if not math.isnan(inputs[j]):
            is_same &= inputs[j] == model.last_values[j]
            model.last_values[j] = inputs[j]
    for k in range(model.n_targets):
        is_same &= math.isnan(targets[k]) or targets[k] == model.combiner.latest_targets[k, 0]
    return is_same
