"""Experience replay: a GRU that trains on remembered windows of its stream, a little on every tick.

A window ends at a target. Its first ticks only warm the state up, and the errors of the rest go back through
time. Several windows advance together, so that the products are of matrices. Outputs come from a running
average of the trained weights (Polyak and Juditsky, 1992), which is far steadier than they are.
"""

import math
from dataclasses import dataclass
from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import (
    Matrix,
    Vector,
    Vector64,
    add_scaled,
    as_matrix,
    clear,
    copy,
    dot,
    fill,
    matrix_vector,
    multiply,
    scaled_transpose,
)
from streamrnn.rnn.algorithms.tape import TapeBlock
from streamrnn.rnn.cells.gru import GRUBlock
from streamrnn.rnn.network.cell import Activity, Weights, own_weights
from streamrnn.rnn.network.cell_layout import split_record
from streamrnn.rnn.network.learning import apply_link
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.rnn.network.optimizer import OptimizerBlock
from streamrnn.rnn.network.readout import Network, ReadoutNetwork, readout_in
from streamrnn.rnn.optimizers.adam import Adam
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.runtime.settings import Settings
from streamrnn.stream.windows import Windows


class Replay(Block):
    """Trains in float32. A batch takes `window` steps forward, `n_trained` back, and one for the update."""

    memory: Windows = setting()
    network: ReadoutNetwork = setting()
    cell: GRUBlock = setting()
    optimizer: OptimizerBlock = setting()
    loss: LossBlock = setting()
    activity: Activity = setting()  # of the window whose outputs are being read
    batch: int = setting()
    n_trained: int = setting()
    n_records: int = setting()
    n_recurrent: int = setting()  # drives
    last_step: int = setting()
    steps_per_tick: int = setting()
    replays: float = setting()  # windows for each target
    decay: float = setting()  # of the weights, at each update, times the RMS error
    limit: float = setting()  # of an input
    step: int = state(most="last_step")
    owed: float = state()  # windows
    n_targets: float = state()  # in this batch
    squares: float = state()  # of their errors
    starts: Vector64 = state("batch")
    units: Matrix = state("batch", "cell.n_state")  # on the way back, the derivative by them
    records: Matrix = state("n_records", "cell.record_size")
    errors: Matrix = state("n_records", "cell.n_state")
    transposed: Matrix = state("n_recurrent", "cell.n_units")
    drives: Matrix = scratch("batch", "cell.n_drives")  # on the way back, the derivative by them
    outputs: Vector64 = scratch("network.n_outputs")
    targets: Vector64 = scratch("network.n_outputs")
    output_errors: Vector = scratch("network.n_outputs")

    def own_dtype(self) -> str:
        return "float32"

    @kernel
    def remember(self, targets: Vector64, age: int) -> None:
        """Many passes over few targets would overfit, so each pays for only so many windows."""
        self.memory.add_targets(targets, age)
        self.owed = min(self.owed + self.replays, self.replays * self.memory.capacity)

    @kernel
    def train(self) -> bool:
        """Do one tick's work. True if the weights have moved."""
        if self.step == self.last_step:
            self.step, weights, gradient = 0, self.network.weights.values, self.optimizer.gradient
            add_scaled(gradient, 1 / max(self.n_targets, 1.0) - 1, gradient)
            # As under a fixed prior, the noisier the targets the more the weights are held back.
            add_scaled(
                weights, -self.decay * math.sqrt(min(self.squares / max(self.n_targets, 1.0), 1.0)), weights
            )
            return self.optimizer.update()
        if self.step == 0:
            if self.owed < self.batch:
                return False
            self.owed, self.n_targets, self.squares = self.owed - self.batch, 0.0, 0.0
            for b in range(self.batch):
                self.starts[b] = self.memory.draw()
        window, stop = self.memory.window, min(self.step + self.steps_per_tick, self.last_step)
        for step in range(self.step, stop):
            if step < window:
                self.step_forward(step)
            else:
                self.step_back(2 * window - 1 - step)
        self.step = stop
        return False

    @kernel
    def step_forward(self, t: int) -> None:
        cell, memory, first, n = self.cell, self.memory, first_record(self, t), self.cell.n_units
        z, (w, u, biases) = self.records[first : first + self.batch, cell.forced_start :], own_weights(cell)
        for b in range(self.batch):
            at = memory_row(self, b, t)
            if t == 0 or memory.kept[memory.start_column, at]:
                fill(self.units[b], 0.0)
            copy(z[b, :n], self.units[b])
            for j in range(cell.n_inputs):
                z[b, n + j] = min(max(memory.kept[j, at], -self.limit), self.limit)
            z[b, n + cell.n_inputs] = 1.0
            copy(self.drives[b], biases)
        multiply(self.drives[:, : w.columns], z[:, :n], w, True)
        multiply(self.drives[:, cell.FIRST_INPUT_GATE * n :], z[:, n : n + u.rows], u, True)
        for b in range(self.batch):
            slopes, carries = split_record(cell, self.records[first + b])
            cell.activate(as_matrix(self.drives[b], cell.GATES, n), self.units[b : b + 1], slopes, carries)
        for b in range(self.batch if t >= memory.window - self.n_trained else 0):
            if memory.kept[memory.target_column, memory_row(self, b, t)]:
                self.score(memory_row(self, b, t), self.units[b], z[b, n:], self.errors[first + b])

    @kernel
    def score(self, at: int, units: Vector, inputs: Vector, state_error: Vector) -> None:
        activity, targets = self.activity, self.targets
        features, readout = activity.features, readout_in(self.network, self.network.weights.values)
        copy(features[: len(units)], units)
        copy(features[len(units) :], inputs)  # which end with the 1
        matrix_vector(activity.outputs, readout, features, False)
        apply_link(self.loss, activity.outputs, self.outputs)
        for k in range(len(targets)):
            target = self.memory.kept[len(activity.inputs) + k, at]
            targets[k] = self.outputs[k] if math.isnan(target) else target
        self.loss.derivative(self.outputs, targets, self.output_errors)
        self.network.pull(activity, self.output_errors, state_error, self.optimizer.gradient)
        self.n_targets += 1
        self.squares += dot(self.output_errors, self.output_errors) / len(targets)

    @kernel
    def step_back(self, t: int) -> None:
        cell, first, eps, deltas = self.cell, first_record(self, t), self.units, self.drives
        if t == self.memory.window - 1:
            ones = deltas[0, : self.n_recurrent]
            fill(ones, 1.0)
            scaled_transpose(self.transposed, ones, own_weights(cell)[0], False)
            clear(eps)
        for b in range(self.batch):
            row = first + b
            records, errors = self.records[row : row + 1], self.errors[row : row + 1]
            cell.backward(records, errors, deltas[b : b + 1], eps[b], 1, 1, False)
        multiply(eps, deltas[:, : self.n_recurrent], self.transposed, True)
        cell.add_gradient(self.records[first : first + self.batch], deltas, self.optimizer.gradient)
        for b in range(self.batch):
            if self.memory.kept[self.memory.start_column, memory_row(self, b, t)]:
                fill(eps[b], 0.0)

    @kernel
    def average_into(self, averaged: Vector64, rate: float) -> None:
        weights = self.network.weights.values
        for i in range(len(averaged)):
            averaged[i] += rate * (weights[i] - averaged[i])

    @kernel
    def drop_batch(self) -> None:
        self.step = 0
        fill(self.optimizer.gradient, 0.0)
        clear(self.errors)


@inline
def first_record(replay: Replay, t: int) -> int:
    """The ticks that warm up all use the first rows."""
    return max(t - replay.memory.window + replay.n_trained, 0) * replay.batch


@inline
def memory_row(replay: Replay, b: int, t: int) -> int:
    at = int(replay.starts[b]) + t
    return at if 0 <= at < replay.memory.capacity else at % replay.memory.capacity


class ReplayLearner(Block):
    """A replay, and the averaged network that runs on the live stream. Both take standardised values."""

    replay: Replay = setting()
    network: Network = setting()
    activity: Activity = setting()
    averaged_share: float = setting()  # of the updates so far, up to those of one pass over the memory
    updates: float = state()
    record: Vector = scratch("network.cell.record_size")

    @kernel
    def forward(self, inputs: Vector64) -> None:
        """Take a new tick. The outputs, before any link, are in `activity`."""
        self.replay.memory.add_tick(inputs)
        for j in range(len(inputs)):
            self.activity.inputs[j] = min(max(inputs[j], -self.replay.limit), self.replay.limit)
        self.network.forward(self.activity, self.record)

    @kernel
    def train(self) -> None:
        if self.replay.train():
            self.updates = min(self.updates + 1, self.replay.memory.capacity / self.replay.batch)
            rate = 1 / (1 + self.averaged_share * (self.updates - 1))
            self.replay.average_into(self.network.weights.values, rate)  # type: ignore[arg-type]

    @kernel
    def end_sequence(self) -> None:
        self.replay.memory.is_starting = True
        fill(self.activity.units, 0.0)

    @kernel
    def forget(self) -> None:
        """Drop the memory. The weights are as good a start as any."""
        self.replay.drop_batch()
        self.replay.memory.forget()
        self.replay.owed = self.updates = 0.0


@dataclass(frozen=True)
class ReplayDesign(Settings):
    """The blocks that take these say what each means."""

    n_units: int = 16
    window: int = 64  # its second half is trained on
    batch: int = 4
    steps_per_tick: int = 12
    replays: float = 16.0
    lr: float = 0.01
    averaged_share: float = 0.1
    limit: float = 6.0

    def __post_init__(self) -> None:
        for name in ("n_units", "window", "batch", "steps_per_tick"):
            self._check_whole(name, 1)
        for name in ("replays", "lr", "averaged_share", "limit"):
            self._check_number(name, zero=True)

    def network(self, n_inputs: int, n_outputs: int) -> ReadoutNetwork:
        cell = GRUBlock(Weights(size=0), self.n_units, n_inputs)
        return ReadoutNetwork(cell, n_outputs, 1, n_inputs, False, input_gain=1.0, readout_gain=0.0)

    def build(
        self, n_inputs: int, n_outputs: int, loss: LossBlock, capacity: int, max_delay: int
    ) -> ReplayLearner:
        trained, averaged = (self.network(n_inputs, n_outputs) for _ in range(2))
        cell, n_trained = trained.cell, -(-self.window // 2)
        parts: dict[str, Any] = {"network": trained, "loss": loss}
        replay = Replay(
            **parts,
            memory=Windows(n_inputs, n_outputs, self.window, capacity, max_delay),
            cell=cell,
            optimizer=Adam(self.lr)._build(0, **parts, algorithm=TapeBlock(cell=cell, capacity=0, stride=0)),
            activity=trained.new_activity(),
            batch=self.batch,
            n_trained=n_trained,
            n_records=n_trained * self.batch,
            n_recurrent=cell.RECURRENT_GATES * self.n_units,
            last_step=self.window + n_trained,
            steps_per_tick=self.steps_per_tick,
            replays=self.replays,
            decay=self.lr,
            limit=self.limit,
        )
        return ReplayLearner(
            replay=replay,
            network=averaged,
            activity=averaged.new_activity(),
            averaged_share=self.averaged_share,
        )
