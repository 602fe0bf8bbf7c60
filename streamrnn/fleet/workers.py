"""Shares interleaved streams among threads. They are Python's own, as Numba's pools do not survive a fork."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, reduce
from itertools import pairwise
from operator import or_

import numpy as np
from numpy.typing import NDArray

from streamrnn.base.arguments import Floats
from streamrnn.base.model import BYTE_TICKS_PER_CALL, Tables, new_token
from streamrnn.base.reports import report
from streamrnn.runtime.streams import stream_entries

LEAST_BYTE_TICKS_PER_SHARE = 2**22  # less work than this is done before a thread has woken
SHARES_PER_THREAD = 16  # threads take shares as they come free, as cores are seldom equally quick


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """One for each process, as a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(size, "streamrnn")


@contextmanager
def claimed(buffers: NDArray[np.int64]) -> Iterator[None]:
    """Keep other threads out of the models at these addresses."""
    swap_claims, token = stream_entries().swap_claims, new_token()
    try:
        report(swap_claims(buffers.ctypes.data, len(buffers), 0, token))
        yield
    finally:
        swap_claims(buffers.ctypes.data, len(buffers), token, 0)


def run_rows(buffers: NDArray[np.int64], nbytes: int, tables: Tables, results: Floats, threads: int) -> int:
    """Run each row on the claimed model at `buffers[row]`, in pieces, so that Python sees Ctrl-C."""
    chain = stream_entries().chain
    links = np.empty((3, len(buffers)), np.int64)  # next rows, first rows and lengths
    models, linked = buffers.ctypes.data, [column.ctypes.data for column in links]
    addresses = tables.addresses(results)
    piece, status = max(2 * threads * BYTE_TICKS_PER_CALL // nbytes, threads), 0
    for start in range(0, len(buffers), piece):
        rows = min(piece, len(buffers) - start)
        n_streams = chain(models, start, start + rows, *linked)
        n_shares = max(min(threads * SHARES_PER_THREAD, rows * nbytes // LEAST_BYTE_TICKS_PER_SHARE), 1)
        cuts = np.cumsum(links[2, :n_streams]).searchsorted(np.arange(1, n_shares) * rows / n_shares, "right")
        edges = [0, *cuts.tolist(), n_streams]
        shares = [
            (models, linked[0], linked[1] + 8 * a, b - a, addresses.ctypes.data) for a, b in pairwise(edges)
        ]
        status |= _run_shares(shares, threads)
    return status


def _run_shares(shares: Sequence[tuple[int, ...]], threads: int) -> int:
    run, waiting, statuses = stream_entries().run, iter(shares), [0]

    def work() -> None:
        statuses.extend(run(*share) for share in waiting)

    helpers: list[Future[None]] = []
    try:
        helpers.extend(_pool(os.getpid(), threads).submit(work) for _ in shares[1:threads])
        work()
    finally:
        work()  # after Ctrl-C, so that every stream stops at the same row
        wait(helpers)  # they hold bare addresses
    for helper in helpers:
        helper.result()
    return reduce(or_, statuses)
