"""What `backward` and `reinforce` call. Each takes the buffer's array and its argument as Python gave it."""

import math
from collections.abc import Callable
from functools import cache

from streamrnn.compiler.builtin import PyObject
from streamrnn.compiler.kernels import compile_entry, inline
from streamrnn.linalg.hardware import flush_subnormals, restore_float_mode
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.rnn.network.traces import TracedLearnerBlock
from streamrnn.runtime.block import opener
from streamrnn.runtime.header import CLAIM, PLAN
from streamrnn.runtime.pyobjects import array_data, read_row, words_at
from streamrnn.runtime.status import CLAIMED, GIVEN_TWICE, IN_THE_FUTURE, TOO_OLD, UNREAD_ARGUMENTS
from streamrnn.stream.scaler import LARGEST_READING

_open, _open_traced = opener(LearnerBlock), opener(TracedLearnerBlock)


@inline
def try_backward(array: int, gradient: int) -> int:
    buffer = array_data(array)
    if words_at(buffer)[CLAIM]:
        return CLAIMED
    learner = _open(words_at(buffer)[PLAN], buffer)
    if not (learner.takes_gradients and read_row(gradient, learner.target_row)):
        return UNREAD_ARGUMENTS
    if not learner.ticks:
        return IN_THE_FUTURE
    is_given = False
    for k in range(learner.n_targets):
        if not math.isnan(learner.pending[learner.newest, k]):
            return GIVEN_TWICE
        is_given |= abs(learner.target_row[k]) < LARGEST_READING
    if not learner.is_open:
        return TOO_OLD
    if is_given:
        learner.has_gradient = True
        _settle(learner)
        learner.has_gradient = False
    return 0


@inline
def try_reinforce(array: int, error: int) -> int:
    buffer = array_data(array)
    if words_at(buffer)[CLAIM]:
        return CLAIMED
    learner = _open_traced(words_at(buffer)[PLAN], buffer)
    if not (learner.has_trace and read_row(error, learner.error_row)):
        return UNREAD_ARGUMENTS
    if learner.is_frozen:
        return 0
    if not abs(learner.error_row[0]) < LARGEST_READING:
        learner.skipped_updates += 1
        return 0
    learner.pending_error += learner.error_row[0]
    if not learner.is_open:
        _settle(learner)
    return 0


@inline
def _settle(learner: LearnerBlock) -> None:
    """Only targets give warnings, so there is no status."""
    mode = flush_subnormals()
    learner.settle()
    restore_float_mode(mode)


def _backward(array: PyObject, gradient: PyObject) -> int:
    return try_backward(array, gradient)


def _reinforce(array: PyObject, error: PyObject) -> int:
    return try_reinforce(array, error)


@cache
def backward_entry() -> Callable[..., int]:
    return compile_entry(_backward)


@cache
def reinforce_entry() -> Callable[..., int]:
    return compile_entry(_reinforce)
