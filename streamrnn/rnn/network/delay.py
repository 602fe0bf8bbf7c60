"""The bookkeeping of targets that arrive late."""

import math
from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64
from streamrnn.runtime.block import kernel, rarely, setting, state
from streamrnn.runtime.root import ModelBlock
from streamrnn.runtime.status import GIVEN_TWICE, HISTORY_FULL, IN_THE_FUTURE, TOO_OLD
from streamrnn.stream.moments import followed
from streamrnn.stream.scaler import LARGEST_READING

RECENT_RATE = 0.01


class SupervisedBlock(ModelBlock):
    """Predicts on each tick, and learns from the tick `min_delay` before it.

    That tick stays open until all its targets have come or the next one begins. Either way it closes between
    the same two outputs, so until then it makes no difference to any result when a target arrives. A model
    that has `learn_late` may set `min_delay` below `max_delay`, and then takes targets for closed ticks too.
    """

    n_slots: int = setting()  # max_delay + 1
    max_delay: int = setting()
    min_delay: int = setting()
    newest: int = state(most="max_delay")
    is_open: bool = state()
    scored_ticks: int = state()
    targets: int = state()
    missing_inputs: int = state()
    recent_loss: float = state()
    pending: Matrix64 = state("n_slots", "n_targets")  # a ring of targets, NaN until they come
    issued: Matrix64 = state("n_slots", "n_targets")

    def __init__(self, n_inputs: int, n_outputs: int, max_delay: int, **own: Any) -> None:
        sizes: dict[str, Any] = {"n_inputs": n_inputs, "n_targets": n_outputs, "n_results": n_outputs}
        own.setdefault("min_delay", max_delay)
        super().__init__(**sizes, max_delay=max_delay, n_slots=max_delay + 1, **own)

    @kernel
    def has_room(self) -> bool:
        return True

    @kernel
    def predict(self, x: Vector64, y: Vector64) -> None:
        """Give the output of a new tick, whose slot is `newest`."""
        raise NotImplementedError

    @kernel
    def learn(self, slot: int) -> int:
        """Learn from the open tick, as it closes."""
        raise NotImplementedError

    @kernel
    def learn_late(self, targets: Vector64, age: int) -> int:
        """Learn at once from further targets of a tick that has closed."""
        return TOO_OLD

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        if not self.has_room():
            return HISTORY_FULL
        status = rarely(self).settle() if self.is_open else 0
        slot = self.newest = oldest_slot(self)
        self.ticks += 1
        for j in range(self.n_inputs):
            if not abs(inputs[j]) < LARGEST_READING:
                self.missing_inputs += 1
        self.predict(inputs, results[: self.n_targets])
        for k in range(self.n_targets):
            self.issued[slot, k] = results[k]
            self.pending[slot, k] = targets[k] if abs(targets[k]) < LARGEST_READING else math.nan
        self.is_open = self.ticks > self.min_delay
        return status | settle_if_complete(self)

    @kernel
    def deliver(self, targets: Vector64, tick: int) -> int:
        age = self.ticks - 1 - tick
        if age < 0:
            return IN_THE_FUTURE
        if age > self.max_delay or tick < 0:
            return TOO_OLD
        pending, n_given = self.pending[slot_of(self, age)], 0
        is_closed = age > self.min_delay or (age == self.min_delay and not self.is_open)
        for k in range(self.n_targets):
            if abs(targets[k]) < LARGEST_READING:
                if not math.isnan(pending[k]):
                    return GIVEN_TWICE
                if is_closed and self.min_delay == self.max_delay:
                    return TOO_OLD
                n_given += 1
        for k in range(self.n_targets):
            if abs(targets[k]) < LARGEST_READING:
                pending[k] = targets[k]
        return self.learn_late(targets, age) if is_closed and n_given else settle_if_complete(self)

    @kernel
    def settle(self) -> int:
        if not self.is_open:
            return 0
        self.is_open = False
        return self.learn(slot_of(self, self.min_delay))


@inline
def slot_of(model: SupervisedBlock, age: int) -> int:
    return model.newest - age + (model.n_slots if age > model.newest else 0)


@inline
def oldest_slot(model: SupervisedBlock) -> int:
    return model.newest + 1 if model.newest < model.max_delay else 0


@inline
def settle_if_complete(model: SupervisedBlock) -> int:
    pending = model.pending[slot_of(model, model.min_delay)]
    for k in range(len(pending)):
        if math.isnan(pending[k]):
            return 0
    return model.settle()


@inline
def note_loss(model: SupervisedBlock, n_targets: int, loss: float) -> None:
    model.targets += n_targets
    model.scored_ticks += 1
    model.recent_loss = followed(model.recent_loss, loss, RECENT_RATE, model.scored_ticks)
