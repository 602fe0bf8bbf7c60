"""The members, each a part of `rnn/` or `stream/` behind one interface.

While targets come, an outage is simulated: each member also predicts from a snapshot, which has learned from
no target since. Those *held-out* predictions show how it would do if the targets stopped.
"""

import math
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, copy, fill, lanes, tanh, vector_matrix
from streamrnn.models.auto.examples import Example
from streamrnn.models.auto.settings import StackedSettings
from streamrnn.models.auto.snapshot import Snapshot
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.rnn.network.readout import Network
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.rnn.replay import ReplayLearner
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.moments import COUNT
from streamrnn.stream.neighbours import NeighbourRegression
from streamrnn.stream.regression import RidgeRegression
from streamrnn.stream.scale import in_spreads, restate
from streamrnn.stream.windows import scatter


class Expert(Block):
    rules: StackedSettings = setting()
    example: Example = setting()
    n_rows: int = setting()  # of predictions

    @kernel
    def give(self, x: Vector64, live: Matrix64, held_out: Matrix64) -> None:
        """Predict for a new tick, or give NaN. Outside a simulated outage, `held_out` has no rows."""
        raise NotImplementedError

    @kernel
    def take_snapshot(self) -> None:
        raise NotImplementedError

    @kernel
    def take_targets(self, targets: Vector64, tick: int, is_suspect: bool) -> None:
        """As they came."""

    @kernel
    def take_example(self) -> None:
        """Learn from `example`, which is sound."""

    @kernel
    def work(self) -> None:
        """Do this tick's share of any long job of learning."""

    @kernel
    def follow_scales(self) -> None:
        """Those of `example` have just moved."""

    @kernel
    def forget_examples(self) -> None:
        pass

    @kernel
    def end_sequence(self) -> None:
        pass


class KalmanExpert(Expert):
    """A learner of the inputs' changes and levels, which screens and scales for itself."""

    learner: LearnerBlock = setting()
    snapshot: Snapshot = setting()
    is_tracker: bool = setting()  # it forgets fast, so it may learn what holds only during a fault

    @kernel
    def give(self, x: Vector64, live: Matrix64, held_out: Matrix64) -> None:
        learner = self.learner
        copy(learner.input_row[: len(x)], self.example.history.changes)
        copy(learner.input_row[len(x) :], x)
        fill(learner.target_row, math.nan)
        learner.tick(learner.input_row, learner.target_row, live[0])
        if held_out.rows:
            self.snapshot.follow()
            self.snapshot.output(held_out[0])
        for k in range(live.columns if learner.target_scaler.active else 0):
            if learner.target_scaler.warmup[k, COUNT] == 0:  # it may still be waiting for `max_delay`
                live[0, k] = math.nan
            if held_out.rows and self.snapshot.spreads[k] == 0:
                held_out[0, k] = math.nan

    @kernel
    def take_snapshot(self) -> None:
        self.snapshot.retake()

    @kernel
    def take_targets(self, targets: Vector64, tick: int, is_suspect: bool) -> None:
        if self.is_tracker or not is_suspect:
            self.learner.deliver(targets, tick)  # which refuses one that is too late for it

    @kernel
    def end_sequence(self) -> None:
        self.learner.reset()
        self.snapshot.end_sequence()


class RidgeExpert(Expert):
    """On a stretch of the features, and on fixed tanh units of the trends."""

    ridge: RidgeRegression = setting()
    first: int = setting()
    n_units: int = setting()
    is_busy: bool = state()  # an example has just come and changed little, so the solving need not hurry
    mixing: Matrix64 = state("example.scale.size", "n_units")
    biases: Vector64 = state("n_units")
    old_fits: Matrix64 = state("ridge.n_fits", "ridge.width", initial=math.nan)

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        """Half the units take one feature each: a level anywhere, or a trend sharply as it changes sign."""
        rules, n_inputs, n_trends = self.rules, self.example.history.n_inputs, self.example.scale.size
        odds = np.where(np.arange(n_trends) < n_inputs, max(n_trends / n_inputs - 1, 1), 1)
        for unit in range(self.n_units):
            if unit < self.n_units // 2:
                turn, feature = divmod(unit, min(n_trends, rules.n_single_kinds * n_inputs))
                centre = (turn + 1) // 2 * (-1) ** turn * rules.unit_spacing
                gain = rules.sign_gain if turn == 0 and feature // n_inputs == 1 else rules.unit_gain
                values.mixing[feature, unit], values.biases[unit] = gain, -gain * centre
            else:
                chosen = rng.choice(
                    n_trends, min(rules.n_mixed, n_trends), replace=False, p=odds / odds.sum()
                )
                values.mixing[chosen, unit] = rules.mixed_gain * rng.normal(size=len(chosen))
                values.biases[unit] = rng.normal()

    @kernel
    def gather(self) -> None:
        example, row, n_linear = self.example, self.ridge.row, self.ridge.size - self.n_units
        copy(row[:n_linear], example.history.rows[example.slot, self.first :])
        if self.n_units:
            units = row[n_linear : self.ridge.size]
            copy(units, self.biases)
            vector_matrix(units, example.standard, self.mixing, True)
            for i in lanes(units):
                units[i] = tanh(units[i])

    @kernel
    def give(self, x: Vector64, live: Matrix64, held_out: Matrix64) -> None:
        self.gather()
        self.ridge.predict(self.ridge.fits, live)
        if self.example.is_scored:
            self.ridge.predict(self.old_fits, held_out)

    @kernel
    def take_snapshot(self) -> None:
        for fit in range(self.ridge.n_fits):
            copy(self.old_fits[fit], self.ridge.fits[fit])

    @kernel
    def take_example(self) -> None:
        example, targets = self.example, self.ridge.row[self.ridge.size :]
        self.gather()
        copy(targets, example.completed)
        # The estimates that stand in for a scarce output's targets outnumber them, so errors count more.
        for k in range(len(targets)):
            if example.target_scale.counts[k] > 1:
                absences = example.count / example.target_scale.counts[k] - 1
                targets[k] += absences * (targets[k] - example.estimates[k])
        self.ridge.take(example.weight)
        self.is_busy = example.count > example.warmup

    @kernel
    def work(self) -> None:
        steps = self.ridge.steps_per_tick
        self.ridge.solve(max(steps // 2, 1) if self.is_busy else steps)
        self.is_busy = False

    @kernel
    def forget_examples(self) -> None:
        self.ridge.forget()


class NeighbourExpert(Expert):
    """In the distance, each trend counts by the size of its effect in a linear fit.

    That misses a level that acts through a curve, so a second search of the same memory has the levels alone.
    """

    neighbours: NeighbourRegression = setting()
    on_levels: NeighbourRegression = setting()
    ridge: RidgeRegression = setting()
    linear_fit: int = setting()  # the first row of that fit
    only_scarce: bool = setting()  # it keeps only examples with a target for an output that mostly has none
    n_since_snapshot: int = state()

    @kernel
    def give(self, x: Vector64, live: Matrix64, held_out: Matrix64) -> None:
        for row in range(0, self.n_rows, 2):
            search, query = self.on_levels if row else self.neighbours, self.example.standard
            search.predict(query, live[row : row + 2])
            if self.example.is_scored:
                search.predict_without(self.n_since_snapshot, query, held_out[row : row + 2])

    @kernel
    def take_snapshot(self) -> None:
        example, metric, self.n_since_snapshot = self.example, self.neighbours.metric, 0
        for i in range(len(metric)):
            square = 0.0
            for k in range(example.target_scale.size):
                effect = self.ridge.fits[self.linear_fit + k, i] * example.scale.spreads[i]
                if not math.isnan(effect):
                    square += in_spreads(effect, example.target_scale.spreads[k]) ** 2
            is_level = i < example.history.n_inputs
            metric[i] = math.sqrt(square) + self.rules.level_effect * is_level
            self.on_levels.metric[i] = metric[i] * is_level

    @kernel
    def take_example(self) -> None:
        """Examples that follow each other are much alike, so as the memory fills it takes fewer."""
        example, memory = self.example, self.neighbours.examples
        spacing = 1 + (self.rules.spacing - 1) * memory.count / memory.capacity
        is_wanted = not self.only_scarce and scatter(example.count) * spacing < example.gap
        for k in range(memory.n_targets * self.only_scarce):
            is_scarce = 2 * example.target_scale.counts[k] < example.count
            is_wanted |= is_scarce and not math.isnan(example.targets[k])
        if is_wanted:
            memory.remember(example.standard, example.completed)
            self.n_since_snapshot += 1

    @kernel
    def follow_scales(self) -> None:
        scale, memory = self.example.scale, self.neighbours.examples
        for i in range(memory.n_features):
            if scale.gains[i] != 1 or scale.shifts[i] != 0:
                restate(memory.features[i, : memory.count], scale.gains[i], scale.shifts[i])

    @kernel
    def forget_examples(self) -> None:
        self.neighbours.examples.count = self.neighbours.examples.next_slot = 0


class ReplayExpert(Expert):
    """On the first few trends."""

    learner: ReplayLearner = setting()
    loss: LossBlock = setting()
    old_network: Network = setting()
    old_activity: Activity = setting()
    scaled: Vector64 = scratch("example.target_scale.size")

    @kernel
    def give(self, x: Vector64, live: Matrix64, held_out: Matrix64) -> None:
        learner = self.learner
        learner.forward(self.example.standard[: learner.activity.n_inputs])
        read_out(self, learner.activity, live[0])
        if held_out.rows:
            copy(self.old_activity.inputs, learner.activity.inputs)
            self.old_network.forward(self.old_activity, learner.record)
            read_out(self, self.old_activity, held_out[0])

    @kernel
    def take_snapshot(self) -> None:
        copy(self.old_network.weights.values, self.learner.network.weights.values)
        copy(self.old_activity.units, self.learner.activity.units)

    @kernel
    def take_example(self) -> None:
        example = self.example
        copy(self.scaled, example.targets)
        if not self.loss.has_link:
            example.target_scale.standardize(example.targets, self.scaled, math.nan)
        self.learner.replay.remember(self.scaled, example.age)

    @kernel
    def work(self) -> None:
        self.learner.train()

    @kernel
    def follow_scales(self) -> None:
        n_inputs = self.learner.activity.n_inputs
        for column in range(n_inputs + (0 if self.loss.has_link else len(self.scaled))):
            scale = self.example.scale if column < n_inputs else self.example.target_scale
            j = column if column < n_inputs else column - n_inputs
            if scale.gains[j] != 1 or scale.shifts[j] != 0:
                self.learner.replay.memory.rescale(column, scale.gains[j], scale.shifts[j])

    @kernel
    def forget_examples(self) -> None:
        self.learner.forget()

    @kernel
    def end_sequence(self) -> None:
        self.learner.end_sequence()
        fill(self.old_activity.units, 0.0)


@inline
def read_out(expert: ReplayExpert, activity: Activity, y: Vector64) -> None:
    scale = expert.example.target_scale
    expert.loss.link(activity.outputs, y)
    for k in range(0 if expert.loss.has_link else len(y)):
        y[k] = scale.centres[k] + scale.spreads[k] * y[k]
