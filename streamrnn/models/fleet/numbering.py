"""Numbers the distinct words of an array in one compiled pass, as other cores wait while keys are read."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import compile_entry
from streamrnn.runtime.pyobjects import words_at

_SCATTER = 0x5851F42D4C957F2D  # odd, with well-mixed bits
_LEAST_REPEATS = 4  # of the average word. With fewer, numbering saves less than it costs


def _number(words: int, count: int, numbers: int, first_rows: int, most: int, table: int, bits: int) -> int:
    """How many words are distinct, or -1 if over `most`. The table holds numbers plus one, or zeros."""
    given, places, firsts = words_at(words), words_at(table), words_at(first_rows)
    distinct, mask = 0, (1 << bits) - 1
    for row in range(count):
        at = (given[row] * _SCATTER) >> (64 - bits) & mask
        while places[at] and given[firsts[places[at] - 1]] != given[row]:
            at = (at + 1) & mask
        if not places[at]:
            if distinct == most:
                return -1
            firsts[distinct] = row
            places[at] = distinct = distinct + 1
        words_at(numbers)[row] = places[at] - 1
    return distinct


@cache
def numbering_entry() -> Callable[..., int]:
    return compile_entry(_number)


def number_rows(words: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
    """Each distinct word's first row, and each row's number among those. None if few words repeat.

    `words` is contiguous, and holds 64-bit integers or objects, which then count by their identity.
    """
    most = len(words) // _LEAST_REPEATS
    bits = most.bit_length() + 1
    numbers, first_rows, table = (
        np.empty(len(words), np.int64),
        np.empty(most, np.int64),
        np.zeros(2**bits, np.int64),
    )
    distinct = numbering_entry()(
        words.ctypes.data,
        len(words),
        numbers.ctypes.data,
        first_rows.ctypes.data,
        most,
        table.ctypes.data,
        bits,
    )
    return None if distinct < 0 else (first_rows[:distinct], numbers)
