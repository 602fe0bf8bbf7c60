"""Numbers the distinct keys of an array in one compiled pass, as other cores wait while keys are read."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import compile_entry, inline
from streamrnn.runtime.pyobjects import words_at

_SCATTER = 0x5851F42D4C957F2D  # odd, with well-mixed bits
_LEAST_REPEATS = 4  # of the average key. With fewer, numbering saves less than it costs
_USUAL_KEYS = 2**13 - 1  # a table for so few stays in cache, and is tried first


def _number(
    words: int, width: int, count: int, numbers: int, first_rows: int, most: int, table: int, bits: int
) -> int:
    """How many rows are distinct, or -1 if over `most`. The table holds numbers plus one, or zeros."""
    given, places, firsts = words_at(words), words_at(table), words_at(first_rows)
    distinct, mask = 0, (1 << bits) - 1
    for row in range(count):
        mixed = 0
        for column in range(width):
            mixed = ((mixed ^ mixed >> 32) + given[row * width + column]) * _SCATTER
        at = mixed >> (64 - bits) & mask
        while places[at] and _differ(words, width, firsts[places[at] - 1], row):
            at = (at + 1) & mask
        if not places[at]:
            if distinct == most:
                return -1
            firsts[distinct] = row
            places[at] = distinct = distinct + 1
        words_at(numbers)[row] = places[at] - 1
    return distinct


@inline
def _differ(words: int, width: int, row: int, other: int) -> bool:
    given, bits = words_at(words), 0
    for column in range(width):
        bits |= given[row * width + column] ^ given[other * width + column]
    return bits != 0


@cache
def numbering_entry() -> Callable[..., int]:
    return compile_entry(_number)


def number_rows(words: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
    """Each distinct key's first row, and each row's number among those. None if few keys repeat.

    `words` is contiguous, and its entries are whole 64-bit words. Objects count by their identity.
    """
    numbers, greatest = np.empty(len(words), np.int64), len(words) // _LEAST_REPEATS
    for most in sorted({min(_USUAL_KEYS, greatest), greatest}):
        bits = most.bit_length() + 1
        first_rows, table = np.empty(most, np.int64), np.zeros(2**bits, np.int64)
        given = words.ctypes.data, words.itemsize // 8, len(words)
        room = numbers.ctypes.data, first_rows.ctypes.data, most, table.ctypes.data, bits
        if (distinct := numbering_entry()(*given, *room)) >= 0:
            return first_rows[:distinct], numbers
    return None
