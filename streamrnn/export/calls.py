"""What the C calls of every model share: their rows, their results, and the state as a whole.

The calls do on a device what `runtime/entries.py` and the argument checks do in Python, and no mathematics.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.export.entry_points import Int32, state_address
from streamrnn.export.state import DeviceState
from streamrnn.export.targets import Target
from streamrnn.linalg import Vector, Vector64
from streamrnn.runtime import status as flags
from streamrnn.runtime.pyobjects import words_at
from streamrnn.runtime.root import ModelBlock
from streamrnn.stream import meters

Call = Callable[..., Any]

# Programs are compiled with these numbers, so unlike the kernels' own flags they never change.
OK, INVALID, TOO_OLD, GIVEN_TWICE = 0, -1, -2, -3
DIVERGING, OUT_OF_RANGE, ONLY_CLIMBS = 1, 2, 4

_CLIMBS, _DIVERGES = meters.ONLY_CLIMBS, flags.DIVERGING | flags.DIVERGED
_UNBOUNDED = 2**32 - 1


@inline
def take(row: Vector64, given: Vector, start: int) -> None:
    """NULL, whose length is zero, is a row of missing values."""
    for j in range(len(row)):
        row[j] = given[start + j] if len(given) else math.nan


@inline
def give(wanted: Vector, row: Vector64) -> None:
    if len(wanted):
        for j in range(len(row)):
            wanted[j] = row[j]


@inline
def result_of(status: int) -> int:
    if status & (flags.TOO_OLD | flags.GIVEN_TWICE):
        return TOO_OLD if status & flags.TOO_OLD else GIVEN_TWICE
    return (
        (DIVERGING if status & _DIVERGES else 0)
        | (OUT_OF_RANGE if status & flags.TARGET_OUT_OF_RANGE else 0)
        | (ONLY_CLIMBS if status & _CLIMBS else 0)
    )


def reset(model: ModelBlock) -> Int32:
    return result_of(model.reset())


def switch(state: DeviceState, is_frozen: bool) -> Call:
    """A call that freezes or unfreezes the root, and each model inside it."""
    places = (place for name, place in state.places.items() if name.rpartition(".")[2] == "is_frozen")
    switches = np.array([place.offset // 8 for place in places], np.uint32)

    def set_frozen(model: ModelBlock) -> None:
        for index in range(len(switches)):
            words_at(state_address(model))[switches[index]] = is_frozen

    return set_frozen


def validity_check(state: DeviceState, tag: bytes, target: Target) -> Call:
    """Kernels trust their integers, so these are held to their ranges, as a checkpoint's are.

    Unlike a checkpoint, stored bytes have the scratch too, where a flag may be taken to be clear.
    """
    mark, (places, nbytes) = int.from_bytes(tag, "little", signed=True), state.arranged(target)
    integers = [
        it for it in places.values() if it.dtype.kind == "i" and (it.field.role == "state" or it.most == 1)
    ]
    words = np.array([place.offset // 8 for place in integers], np.uint32)
    limits = np.array([min(place.most, _UNBOUNDED) for place in integers], np.uint32)

    def is_valid(model: ModelBlock) -> Int32:
        stored = words_at(state_address(model))
        if stored[0] != mark or stored[1] != nbytes:
            return 0
        for index in range(len(words)):
            if not 0 <= stored[words[index]] <= (2**62 if limits[index] == _UNBOUNDED else limits[index]):
                return 0
        return 1

    return is_valid
