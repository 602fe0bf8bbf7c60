"""What a learner's `stats` say about its inputs. AutoLearner also screens its inputs by it."""

from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.scaler import LARGEST_READING
from streamrnn.stream.tuning import Tuning


class HealthRules(Tuning):
    # An input is stuck once a value has repeated this often, and this many times as long as any other lately.
    least_repeats: float = 32.0
    patience: float = 3.0
    fading: float = 1 - 1 / 1024  # of the longest run, at each change of value
    margin: float = 0.1  # how far a familiar input may be outside the range seen with targets, as a share


class Health(Block):
    rules: HealthRules = setting()
    n_inputs: int = setting()
    ticks_since_target: int = state(since=2)
    latest: Vector64 = state("n_inputs", since=2)
    repeats: Vector64 = state("n_inputs", since=2)
    longest_runs: Vector64 = state("n_inputs", since=2)
    lowest: Vector64 = state("n_inputs", initial=LARGEST_READING, since=2)
    highest: Vector64 = state("n_inputs", initial=-LARGEST_READING, since=2)

    def __init__(self, n_inputs: int, rules: HealthRules = HealthRules()) -> None:
        super().__init__(rules=rules, n_inputs=n_inputs)

    @kernel
    def note_inputs(self, readings: Vector64) -> None:
        """Take each tick's readings, wild ones included."""
        self.ticks_since_target += 1
        for j in range(self.n_inputs):
            note_input(self, j, readings[j])

    @kernel
    def note_target(self, inputs: Vector64) -> None:
        """Take the accepted inputs of a tick whose target is learned. NaN is passed over."""
        self.ticks_since_target = 0
        for j in range(self.n_inputs):
            note_familiar(self, j, inputs[j])


@inline
def note_input(health: Health, j: int, reading: float) -> None:
    if reading == health.latest[j]:
        health.repeats[j] += 1
    elif abs(reading) < LARGEST_READING:
        health.latest[j] = reading
        if health.repeats[j] + health.longest_runs[j] > 0:  # an input that never repeats costs no more
            rules = health.rules
            longest = rules.fading * health.longest_runs[j]
            if health.repeats[j] > longest:  # one fault must not excuse the next, so this grows by steps
                longest = min(health.repeats[j], max(rules.least_repeats, rules.patience * longest))
            health.longest_runs[j], health.repeats[j] = longest, 0.0


@inline
def note_familiar(health: Health, j: int, value: float) -> None:
    if value < health.lowest[j]:
        health.lowest[j] = value
    if value > health.highest[j]:
        health.highest[j] = value


def read_health(health: Any) -> tuple[int, tuple[bool, ...], tuple[bool, ...]]:
    """From a Health's fields: the ticks since a target, and whether each input is stuck, and unfamiliar."""
    rules = health.block.rules
    stuck = health.repeats >= np.maximum(rules.least_repeats, rules.patience * health.longest_runs)
    width = health.highest - health.lowest
    beyond = np.maximum(health.lowest - health.latest, health.latest - health.highest)
    unfamiliar = (width >= 0) & (beyond > rules.margin * width)
    return int(health.ticks_since_target), tuple(stuck.tolist()), tuple(unfamiliar.tolist())
