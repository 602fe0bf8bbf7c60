"""Errors and warnings for the flags that a compiled call returns."""

import inspect
import warnings

from streamrnn.runtime import status as flags
from streamrnn.stream.meters import ONLY_CLIMBS

_WARNINGS = {
    flags.DIVERGING: (
        "the learner is diverging: its error is far above that of predicting nothing. The learning rate is "
        "probably too high: lower lr, set clip, or leave scale=True"
    ),
    flags.DIVERGED: (
        "the learner has diverged: its error stays far above its own best, and above a constant's. To keep "
        "it from diverging, lower the learning rate or call reset() now and then"
    ),
    flags.TARGET_OUT_OF_RANGE: (
        "a target is outside the range of the activation, so a Williams-Zipser network cannot reach it"
    ),
    ONLY_CLIMBS: (
        "a channel's readings have only climbed. If they are a meter's or a counter's running total, "
        "set cumulative=True (--cumulative on the command line)"
    ),
}


def warn(message: str) -> None:
    """A RuntimeWarning that points at the user's line, however deep in the package it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("streamrnn."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def report(status: int) -> None:
    """Raise or warn, as the flags say."""
    if status & flags.CLAIMED:
        raise RuntimeError("this model is in use by another thread: wait until its run has returned")
    for flag, message in _WARNINGS.items():
        if status & flag:
            warn(message)
