"""Runs rows that interleave many models of one design. All arguments but the counts are addresses.

Rows are listed by model, so that a thread takes a whole stream while its state is in cache, and no two
threads share one. A stream's rows then lie far apart, so they are fetched ahead, as is the next model.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from streamrnn.compiler.kernels import compile_entry, inline
from streamrnn.linalg.hardware import CACHE_LINE, flush_subnormals, restore_float_mode
from streamrnn.linalg.prefetching import prefetch, prefetch_for_later, prefetch_to_write
from streamrnn.runtime.entries import model_at
from streamrnn.runtime.header import CLAIM
from streamrnn.runtime.pyobjects import words_at
from streamrnn.runtime.root import ModelBlock
from streamrnn.runtime.status import CLAIMED

ROWS_AT_ONCE = 4  # more would ask for more lines than a core can wait for at a time
LINES_PER_ROW = 8  # of the next model
MOST_BYTES_AHEAD = 2**16  # of a model. A larger one's ticks are long beside the time to fetch it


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


def _group(
    start: int, stop: int, slots: int, positions: int, counts: int, order: int, streams: int, edges: int
) -> int:
    """A counting sort of rows by `slots[positions[row]]`, which returns the number of streams.

    Stream i has the slot `streams[i]`, and the rows of `order` from `edges[i]` up to `edges[i + 1]`.
    `counts` has a zero for each slot, before and after.
    """
    count_of, found, n_streams = words_at(counts), words_at(streams), 0
    for row in range(start, stop):
        slot = words_at(slots)[words_at(positions)[row]]
        if not count_of[slot]:
            found[n_streams], n_streams = slot, n_streams + 1
        count_of[slot] += 1
    words_at(edges)[0] = end = 0
    for stream in range(n_streams):
        count_of[found[stream]], end = end, end + count_of[found[stream]]
        words_at(edges)[stream + 1] = end
    for row in range(start, stop):
        slot = words_at(slots)[words_at(positions)[row]]
        words_at(order)[count_of[slot]] = row
        count_of[slot] += 1
    for stream in range(n_streams):
        count_of[found[stream]] = 0
    return n_streams


@inline
def _prefetch_row(model: ModelBlock, tables: int, row: int) -> None:
    """Both ends of a row, as it may cross a cache line. The CPU foresees the rest of a long one."""
    at = words_at(tables)
    for table, width in enumerate((model.n_inputs, model.n_targets, model.n_context, 1)):
        if at[table]:
            prefetch(at[table] + 8 * row * width)
            prefetch(at[table] + 8 * (row + 1) * width - 1)
    prefetch_to_write(at[4] + 8 * row * model.n_results)


def _run(buffers: int, edges: int, count: int, order: int, tables: int, nbytes: int) -> int:
    status, mode, last = 0, flush_subnormals(), words_at(edges)[count]
    fetched = words_at(edges)[0]
    for stream in range(count):
        model, stop = model_at(words_at(buffers)[stream]), words_at(edges)[stream + 1]
        line = words_at(buffers)[min(stream + 1, count - 1)]
        last_line = line + min(nbytes, MOST_BYTES_AHEAD)
        for start in range(words_at(edges)[stream], stop, ROWS_AT_ONCE):
            end = min(start + ROWS_AT_ONCE, stop)
            while fetched < min(end + ROWS_AT_ONCE, last):
                _prefetch_row(model, tables, words_at(order)[fetched])
                fetched += 1
            for _ in range(min(LINES_PER_ROW * ROWS_AT_ONCE, (last_line - line) // CACHE_LINE)):
                prefetch_for_later(line)
                line += CACHE_LINE
            status |= model.run_rows(start, end, order, tables)
    restore_float_mode(mode)
    return status


class StreamEntries(NamedTuple):
    swap_claims: Callable[..., int]
    group: Callable[..., int]
    run: Callable[..., int]


@cache
def stream_entries() -> StreamEntries:
    return StreamEntries(compile_entry(_swap_claims), compile_entry(_group), compile_entry(_run, nogil=True))
