"""What the roots of all of AutoLearner's designs have: a band on each output, and a run that gives them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import Entry, inline
from streamrnn.linalg import Vector64, copy
from streamrnn.linalg.hardware import flush_subnormals, restore_float_mode
from streamrnn.linalg.views import vector_at
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.runtime.block import opener, setting, state
from streamrnn.runtime.header import PLAN
from streamrnn.runtime.pyobjects import words_at
from streamrnn.runtime.root import Design
from streamrnn.stream.health import Health
from streamrnn.stream.scaler import Scaler

COVERAGE = 0.9  # by default


@dataclass(frozen=True)
class EstimatorDesign(Design):
    n_inputs: int
    n_outputs: int
    max_delay: int

    def __post_init__(self) -> None:
        self._check_whole("n_inputs", 1)
        self._check_whole("n_outputs", 1)
        self._check_whole("max_delay", 0)

    def cheaper_choice(self) -> str:
        return "fewer inputs or outputs, or a smaller max_delay"

    def weights_by_name(self, fields: Any) -> dict[str, NDArray[np.float64]]:
        """From the fields of its root: each member's present weight on each output."""
        raise NotImplementedError

    def count_skipped_updates(self, fields: Any) -> int:
        raise NotImplementedError


class Estimator(SupervisedBlock):
    loss: LossBlock = setting()
    input_scaler: Scaler = setting()  # members scale for themselves, so these only tell wild readings
    target_scaler: Scaler = setting()
    health: Health = setting()
    half_widths: Vector64 = state("n_targets", initial=math.nan, since=2)  # of the latest outputs


@inline
def novelty(health: Health, effect: float, furthest: float) -> float:
    """The variance that inputs outside the range seen with targets add, as a multiple of a target's own.

    It is that of a plant whose output moves by `effect` deviations over an input's range, for up to
    `furthest` widths of it.
    """
    total = 0.0
    for j in range(health.n_inputs):
        width = health.highest[j] - health.lowest[j]
        beyond = max(health.lowest[j] - health.latest[j], health.latest[j] - health.highest[j])
        if width >= 0 and beyond > 0:
            total += (effect * min(beyond / width, furthest) if width > 0 else 1.0) ** 2
    return total


_open = opener(Estimator)


def _run(buffer: int, start: int, stop: int, tables: int, half_widths: int) -> int:
    model, status, mode = _open(words_at(buffer)[PLAN], buffer), 0, flush_subnormals()
    for row in range(start, stop):
        status |= model.run_rows(row, row + 1, 0, tables)
        copy(vector_at(half_widths + 8 * row * model.n_targets, model.n_targets), model.half_widths)
    restore_float_mode(mode)
    return status


@cache
def run_with_bands() -> Callable[..., int]:
    """The entry `run`, with the address of a table for the half-widths as well."""
    return Entry(_run, nogil=True).callable()
