"""Checks the weights of targets and the time elapsed, and lays them out as a tick's context."""

from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats, as_floats
from streamrnn.rnn.network.state import ELAPSED, FIRST_IMPORTANCE, IS_GIVEN
from streamrnn.rnn.network.tick import LearnerBlock

LARGEST = 1e30  # so that it fits float32


def context_row(learner: LearnerBlock, weight: Any, elapsed: Any) -> Any:
    are_plain = isinstance(weight, float) and isinstance(elapsed, float)
    if are_plain and 0 <= weight < LARGEST and 0 <= elapsed < LARGEST:  # quick, as it may come on every tick
        if elapsed != 1:
            _check_cell_is_timed(learner)
        return [1.0, elapsed] + [weight] * learner.n_targets
    return _context(learner, (), "weight", weight, elapsed, False)


def context_table(
    learner: LearnerBlock, length: int, weights: Any, elapsed: Any, targets: Floats | None
) -> Floats:
    return _context(learner, (length,), "weights", weights, elapsed, targets is None or ~np.isfinite(targets))


def _context(
    learner: LearnerBlock, ticks: tuple[int, ...], name: str, weights: Any, elapsed: Any, has_no_target: Any
) -> Floats:
    context = np.empty((*ticks, learner.n_context))
    context[..., IS_GIVEN] = 1.0

    times = _of_shape("elapsed", elapsed, [ticks, (*ticks, 1)], ticks)
    context[..., ELAPSED:FIRST_IMPORTANCE] = _in_range("elapsed", times)
    if (times != 1).any():
        _check_cell_is_timed(learner)

    by_output = [] if learner.has_one_target else [(*ticks, learner.n_targets)]
    given = _of_shape(name, weights, [ticks, (*ticks, 1), *by_output], ticks)
    context[..., FIRST_IMPORTANCE:] = _in_range(name, np.where(np.isnan(given) & has_no_target, 1.0, given))
    return context


def _of_shape(name: str, value: Any, shapes: list[tuple[int, ...]], ticks: tuple[int, ...]) -> Floats:
    """With an axis for the outputs. One number serves every tick."""
    array = as_floats(name, 1.0 if value is None else value)
    if array.shape not in [(), *shapes]:
        allowed = " or ".join(dict.fromkeys(str(shape) for shape in (shapes[0], shapes[-1]) if shape))
        raise ValueError(f"{name} must be a number or have shape {allowed}, not {array.shape}")
    return array[..., None] if array.shape in ((), ticks) else array


def _in_range(name: str, array: Floats) -> Floats:
    if (wrong := array[~((array >= 0) & (array < LARGEST))]).size:
        raise ValueError(f"{name} must be at least 0 and below {LARGEST:g}, not {wrong[0]:g}")
    return array


def _check_cell_is_timed(learner: LearnerBlock) -> None:
    if not learner.network.cell.uses_elapsed():
        raise ValueError(
            "this cell takes one step on each tick, and has no use for elapsed: use CTRNN or LRU, "
            "or give the time as an input"
        )
