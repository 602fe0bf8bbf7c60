"""Runs rows that interleave many models of one design. All arguments but the counts are addresses.

`buffers` has the address of each row's model. Rows are chained by model, so that a thread takes a whole
stream while its state is in cache, and no two threads share one.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from streamrnn.compiler.kernels import compile_entry
from streamrnn.linalg.hardware import flush_subnormals, restore_float_mode
from streamrnn.runtime.entries import model_at
from streamrnn.runtime.header import CLAIM, LAST_ROW
from streamrnn.runtime.pyobjects import words_at
from streamrnn.runtime.status import CLAIMED


def _swap_claims(buffers: int, count: int, old: int, new: int) -> int:
    """Replace each claim that is `old` by `new`, and report any that is neither."""
    status = 0
    for row in range(count):
        header = words_at(words_at(buffers)[row])
        if header[CLAIM] == old:
            header[CLAIM] = new
        elif header[CLAIM] != new:
            status = CLAIMED
    return status


def _chain(buffers: int, start: int, stop: int, next_rows: int, first_rows: int, lengths: int) -> int:
    """Link each row to its stream's next, or to -1 - stream. List first rows and lengths, and count them."""
    n_streams, following, firsts = 0, words_at(next_rows), words_at(first_rows)
    for row in range(start, stop):
        header = words_at(words_at(buffers)[row])
        if header[LAST_ROW]:  # one more than the row, so that zero means none
            stream = -1 - following[header[LAST_ROW] - 1]
            following[header[LAST_ROW] - 1] = row
        else:
            stream, n_streams = n_streams, n_streams + 1
            firsts[stream], words_at(lengths)[stream] = row, 0
        words_at(lengths)[stream] += 1
        following[row], header[LAST_ROW] = -1 - stream, row + 1
    for stream in range(n_streams):
        words_at(words_at(buffers)[firsts[stream]])[LAST_ROW] = 0
    return n_streams


def _run(buffers: int, next_rows: int, first_rows: int, count: int, tables: int) -> int:
    status, mode = 0, flush_subnormals()
    for stream in range(count):
        row = words_at(first_rows)[stream]
        status |= model_at(words_at(buffers)[row]).run_rows(row, 0, next_rows, tables)
    restore_float_mode(mode)
    return status


class StreamEntries(NamedTuple):
    swap_claims: Callable[..., int]
    chain: Callable[..., int]
    run: Callable[..., int]


@cache
def stream_entries() -> StreamEntries:
    return StreamEntries(compile_entry(_swap_claims), compile_entry(_chain), compile_entry(_run, nogil=True))
