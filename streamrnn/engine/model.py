"""What Python can ask of any compiled model, and the bookkeeping of targets that arrive late."""

import math
from dataclasses import dataclass
from typing import Any

from streamrnn.engine.block import Block, kernel, scratch, setting, state
from streamrnn.engine.scaler import LARGEST_READING
from streamrnn.engine.settings import Settings
from streamrnn.jit.compiler import inline
from streamrnn.linalg import Matrix64, Vector64

# A call returns these flags. After a refusal nothing has changed; after a warning the call has been done.
UNREAD_ARGUMENTS, CLAIMED, HISTORY_FULL, TOO_OLD, IN_THE_FUTURE, GIVEN_TWICE = (1 << bit for bit in range(6))
DIVERGING, TARGET_OUT_OF_RANGE = 1 << 6, 1 << 7

RECENT_RATE = 0.01


class ModelBlock(Block):
    """Each tick takes two rows of numbers, such as inputs and targets, and gives one."""

    n_first: int = setting()
    n_second: int = setting()
    n_results: int = setting()
    second_needs_check: bool = setting()  # by Python, as class labels do
    ticks: int = state()
    first: Vector64 = scratch("n_first")
    second: Vector64 = scratch("n_second")
    results: Vector64 = scratch("n_results")

    @kernel
    def tick(self, first: Vector64, second: Vector64, results: Vector64) -> int:
        raise NotImplementedError

    @kernel
    def deliver(self, targets: Vector64, tick: int) -> int:
        """Take the targets of an earlier tick."""
        return IN_THE_FUTURE

    @kernel
    def settle(self) -> int:
        """Do the learning that would wait for the next tick."""
        return 0

    @kernel
    def reset(self) -> int:
        raise NotImplementedError


class SupervisedBlock(ModelBlock):
    """Predicts on each tick, and learns from the tick `max_delay` before it.

    That tick stays open until all its targets have come or the next one begins. Either way it closes between
    the same two outputs, so when a target arrives makes no difference to any result.
    """

    n_slots: int = setting()  # max_delay + 1
    max_delay: int = setting()
    newest: int = state(most="max_delay")
    is_open: bool = state()
    scored_ticks: int = state()
    targets: int = state()
    missing_inputs: int = state()
    recent_loss: float = state()
    pending: Matrix64 = state("n_slots", "n_second")  # a ring of targets, NaN until they come
    issued: Matrix64 = state("n_slots", "n_second")

    def __init__(self, n_inputs: int, n_outputs: int, max_delay: int, **own: Any) -> None:
        sizes = {"n_first": n_inputs, "n_second": n_outputs, "n_results": n_outputs}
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
        """Learn from the oldest tick, which can get no more targets."""
        raise NotImplementedError

    @kernel
    def tick(self, first: Vector64, second: Vector64, results: Vector64) -> int:
        if not self.has_room():
            return HISTORY_FULL
        status = self.settle() if self.is_open else 0
        slot = self.newest = oldest_slot(self)
        self.ticks += 1
        for j in range(self.n_first):
            self.missing_inputs += not abs(first[j]) < LARGEST_READING
        self.predict(first, results)
        for k in range(self.n_second):
            self.issued[slot, k] = results[k]
            self.pending[slot, k] = second[k] if abs(second[k]) < LARGEST_READING else math.nan
        self.is_open = self.ticks > self.max_delay
        return status | settle_if_complete(self)

    @kernel
    def deliver(self, targets: Vector64, tick: int) -> int:
        age = self.ticks - 1 - tick
        if age < 0:
            return IN_THE_FUTURE
        if age > self.max_delay or tick < 0:
            return TOO_OLD
        pending = self.pending[self.newest - age + (self.n_slots if age > self.newest else 0)]
        for k in range(self.n_second):
            if abs(targets[k]) < LARGEST_READING:
                if not math.isnan(pending[k]):
                    return GIVEN_TWICE
                if age == self.max_delay and not self.is_open:
                    return TOO_OLD
        for k in range(self.n_second):
            if abs(targets[k]) < LARGEST_READING:
                pending[k] = targets[k]
        return settle_if_complete(self)

    @kernel
    def settle(self) -> int:
        if not self.is_open:
            return 0
        self.is_open = False
        return self.learn(oldest_slot(self))


@inline
def oldest_slot(model: SupervisedBlock) -> int:
    return model.newest + 1 if model.newest < model.max_delay else 0


@inline
def settle_if_complete(model: SupervisedBlock) -> int:
    pending = model.pending[oldest_slot(model)]
    for k in range(len(pending)):
        if math.isnan(pending[k]):
            return 0
    return model.settle()


@inline
def note_loss(model: SupervisedBlock, n_targets: int, loss: float) -> None:
    model.targets += n_targets
    model.scored_ticks += 1
    model.recent_loss += max(RECENT_RATE, 1 / model.scored_ticks) * (loss - model.recent_loss)


@dataclass(frozen=True)
class Design(Settings):
    """All the settings of a model, resolved."""

    def build(self) -> ModelBlock:
        raise NotImplementedError

    def keeps_all_history(self) -> bool:
        return False

    def cheaper_choice(self) -> str:
        """What to try if the model needs too much memory."""
        return "fewer channels or a shorter delay"
