"""Threads that share the work inside one tick.

A tick is too short to wake a thread, so workers spin while a `run` lasts. Each has a part of its own, which
stays in its core's cache. The ticking thread takes any part that is still unclaimed when it has done its
own, so a worker that is slow or absent costs time and nothing else.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from streamrnn.compiler.kernels import compile_entry, inline
from streamrnn.linalg import Vector64
from streamrnn.linalg.atomics import add_to_word, mask_word, pause, read_word
from streamrnn.linalg.hardware import CACHE_LINE, flush_subnormals, restore_float_mode
from streamrnn.linalg.views import vector_at
from streamrnn.runtime.block import Block, kernel, opener, scratch
from streamrnn.runtime.layout import Buffer, Layout, aligned_zeros

MOST_THREADS = 62  # each is a bit in a word
UNCLAIMED, UNFINISHED = range(2)


class ParallelBlock(Block):
    """A block with work that splits into parts, whose results do not depend on the split."""

    n_workers: int = scratch()
    counters: Vector64 = scratch(CACHE_LINE // 8)

    def workspace_bytes(self) -> int:
        """What a worker needs to work in."""
        return 0

    @kernel
    def work(self, part: int, workspace: int) -> None:
        """Do one of `n_workers + 1` parts. `workspace` is the address of a worker's own memory, or zero."""


@inline
def _try_part(block: ParallelBlock, part: int, workspace: int) -> None:
    if mask_word(block.counters, UNCLAIMED, ~(1 << part)) & 1 << part:
        block.work(part, workspace)
        add_to_word(block.counters, UNFINISHED, -1)


@inline
def run_in_parallel(block: ParallelBlock) -> None:
    """Return when every part is done."""
    n_parts = block.n_workers + 1
    add_to_word(block.counters, UNFINISHED, n_parts)
    add_to_word(block.counters, UNCLAIMED, (1 << n_parts) - 1)
    for part in range(n_parts):
        _try_part(block, part, 0)
    while read_word(block.counters, UNFINISHED):
        pause()


_open = opener(ParallelBlock)


def _work(plan: int, buffer: int, part: int, workspace: int, stop: int) -> int:
    block, mode = _open(plan, buffer), flush_subnormals()
    while not read_word(vector_at(stop, 1), 0):
        if read_word(block.counters, UNCLAIMED) & 1 << part:
            _try_part(block, part, workspace)
        pause()
    restore_float_mode(mode)
    return 0


@cache
def worker_entry() -> Callable[..., int]:
    return compile_entry(_work, nogil=True)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def worker_threads(layout: Layout, buffer: Buffer, threads: int) -> Iterator[None]:
    """Start `threads - 1` workers on the one parallel block of a buffer that the caller has claimed."""
    (block,) = (block for block in layout.places if isinstance(block, ParallelBlock))
    plan, entry = layout.plan.address + 8 * layout.plan.starts[block], worker_entry()
    n_workers, stop = layout.places[block]["n_workers"].view(buffer), aligned_zeros(8)

    def serve(part: int, *kept_alive: Any) -> None:
        workspace = aligned_zeros(block.workspace_bytes())
        entry(plan, buffer.ctypes.data, part, workspace.ctypes.data, stop.ctypes.data)

    try:
        n_workers[...] = min(threads, available_cores(), MOST_THREADS) - 1
        for part in range(1, n_workers + 1):
            threading.Thread(target=serve, args=(part, layout), daemon=True).start()
        yield
    finally:
        stop[0], n_workers[...] = 1, 0
