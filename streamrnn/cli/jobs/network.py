"""A single network in place of the default model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamrnn

CELLS = {"elman": streamrnn.Elman, "gru": streamrnn.GRU, "lstm": streamrnn.LSTM, "lru": streamrnn.LRU}
WINDOWED_ALGORITHMS = {"bptt": streamrnn.BPTT, "fpbptt": streamrnn.FPBPTT}
FORWARD_ALGORITHMS = {"rtrl": streamrnn.RTRL, "snap1": streamrnn.SnAp1, "uoro": streamrnn.UORO}
RATED_OPTIMIZERS = {"adam": streamrnn.Adam, "sgd": streamrnn.SGD}
DEFAULTS: dict[str, Any] = {
    "--cell": "elman",
    "--units": 16,
    "--algorithm": "rtrl",
    "--window": 16,
    "--optimizer": "adam",
    "--learning-rate": streamrnn.Adam().lr,
}


def with_network_defaults(typed: dict[str, Any]) -> dict[str, Any]:
    """Nothing is added unless one of the flags asks for a network."""
    if not typed.keys() & DEFAULTS.keys():
        return typed
    settings = DEFAULTS | typed
    algorithm, optimizer = settings["--algorithm"], settings["--optimizer"]
    if algorithm not in WINDOWED_ALGORITHMS:
        if "--window" in typed:
            raise ValueError(f"--window is for --algorithm bptt or fpbptt, not {algorithm}")
        del settings["--window"]
    if optimizer not in RATED_OPTIMIZERS:
        if "--learning-rate" in typed:
            raise ValueError(f"--optimizer {optimizer} has no learning rate")
        del settings["--learning-rate"]
    return settings


def network_learner(settings: dict[str, Any]) -> Callable[..., Any] | None:
    if "--cell" not in settings:
        return None
    window, rate = settings.get("--window"), settings.get("--learning-rate")
    algorithm, optimizer = settings["--algorithm"], settings["--optimizer"]
    return partial(
        streamrnn.OnlineLearner,
        cell=CELLS[settings["--cell"]](settings["--units"]),
        algorithm=WINDOWED_ALGORITHMS[algorithm](window) if window else FORWARD_ALGORITHMS[algorithm](),
        optimizer=RATED_OPTIMIZERS[optimizer](rate) if rate else streamrnn.Kalman(),
    )
