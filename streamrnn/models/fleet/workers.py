"""Shares interleaved streams among threads. They are Python's own, as Numba's pools do not survive a fork.

Compiled code holds bare addresses, and Ctrl-C can break the main thread off almost anywhere, even in its
cleaning up. So work for several threads is handed whole to a new one, which no signal reaches. That one holds
the memory and the claims until the last of the work is done.
"""

import time
from _thread import start_new_thread  # one step, where Thread.start is many that Ctrl-C could come between
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from threading import Lock

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.model import BYTE_TICKS_PER_CALL, Tables, new_token
from streamrnn.models.fleet.grouping import Grouper, Words
from streamrnn.models.fleet.slabs import Slabs
from streamrnn.runtime.streams import stream_entries

LEAST_BYTE_TICKS_PER_SHARE = 2**21  # less work than this is done before a thread has started
SHARES_PER_THREAD = 32  # threads take shares as they come free, as cores are seldom equally quick
PIECE_SECONDS, MOST_GROWTH = 0.2, 8  # the work of a piece, on all threads together
MOST_ROWS = 2**20  # of a piece. The fleet keeps a word for each


class Pace:
    """How many rows to run before looking for Ctrl-C. No result depends on it.

    Each piece brings every model into the cache again, which costs a small one as much as ten ticks. So
    pieces grow beyond the length that is safe for any model, if ticks prove quick.
    """

    def __init__(self, nbytes: int) -> None:
        self._safe_rows, self._seconds_per_row = max(2 * BYTE_TICKS_PER_CALL // nbytes, 1), PIECE_SECONDS

    def rows(self, threads: int) -> int:
        safe = threads * self._safe_rows
        return min(max(safe, min(int(PIECE_SECONDS / self._seconds_per_row), MOST_GROWTH * safe)), MOST_ROWS)

    def note(self, rows: int, seconds: float) -> None:
        self._seconds_per_row = max(seconds / rows, 1e-9)


class Job:
    """Runs each row on the model in `slots[positions[row]]`. Ctrl-C stops them all at the same row."""

    def __init__(
        self,
        slabs: Slabs,
        grouper: Grouper,
        slots: Words,
        positions: Words,
        tables: Tables,
        results: Floats,
    ) -> None:
        self._slabs, self._grouper, self._memory = slabs, grouper, (tables, results)
        self._nbytes, self._models = slabs.nbytes, slabs.addresses[slots]
        self._slots, self._positions, self._tables = slots, positions, tables.addresses(results)
        self._statuses: list[int] = []
        self._errors: list[BaseException] = []
        self._is_stopped = False

    def run(self, threads: int, pace: Pace) -> int:
        """Returns the models' status flags."""
        if self._count_shares(len(self._positions), threads) == 1:
            self._conduct(1, pace)
        else:
            self._hand_over(threads, pace)
        if self._errors:
            raise self._errors[0]
        return int(np.bitwise_or.reduce(self._statuses))

    def _hand_over(self, threads: int, pace: Pace) -> None:
        busy, unfinished = Lock(), Lock()

        def conduct() -> None:
            with busy:
                try:
                    if not self._is_stopped:
                        self._conduct(threads, pace)
                except BaseException as error:
                    self._errors.append(error)
            unfinished.release()

        unfinished.acquire()
        try:
            start_new_thread(conduct, ())
            while not unfinished.acquire(timeout=0.1):  # on Windows, only a wait that ends sees Ctrl-C
                pass
        finally:
            self._is_stopped = True
            while busy.locked():  # so that the caller finds the models free
                with suppress(KeyboardInterrupt), busy:
                    pass

    def _conduct(self, threads: int, pace: Pace) -> None:
        swap_claims, token = stream_entries().swap_claims, new_token()
        models, count, length = self._models.ctypes.data, len(self._models), len(self._positions)
        try:
            self._statuses.append(refusal := swap_claims(models, count, 0, token))
            start = 0
            while start < length and not (refusal or self._is_stopped):
                stop, began = min(start + pace.rows(threads), length), time.perf_counter()
                self._run_piece(start, stop, threads)
                pace.note(stop - start, threads * (time.perf_counter() - began))
                start = stop
        finally:
            swap_claims(models, count, token, 0)

    def _count_shares(self, rows: int, threads: int) -> int:
        most = threads * SHARES_PER_THREAD if threads > 1 else 1
        return max(min(most, rows * self._nbytes // LEAST_BYTE_TICKS_PER_SHARE), 1)

    def _run_piece(self, start: int, stop: int, threads: int) -> None:
        addresses = self._slabs.addresses
        streams = self._grouper.streams(self._slots, self._positions, start, stop, len(addresses))
        buffers, n_shares = addresses[streams.slots], self._count_shares(stop - start, threads)
        ends = np.arange(1, n_shares) * (stop - start) // n_shares
        firsts = [0, *streams.edges[1:].searchsorted(ends, "right").tolist(), len(buffers)]
        models, edges = buffers.ctypes.data, streams.edges.ctypes.data
        common = streams.order.ctypes.data, self._tables.ctypes.data, self._nbytes
        shares = [(models + 8 * a, edges + 8 * a, b - a, *common) for a, b in pairwise(firsts) if a < b]
        waiting, helpers = iter(shares), []
        try:
            for _ in shares[1:threads]:
                (unfinished := Lock()).acquire()
                start_new_thread(self._help, (waiting, unfinished))
                helpers.append(unfinished)
            self._work(waiting)
        finally:
            for unfinished in helpers:
                unfinished.acquire()

    def _work(self, shares: Iterator[tuple[int, ...]]) -> None:
        for share in shares:
            self._statuses.append(stream_entries().run(*share))

    def _help(self, shares: Iterator[tuple[int, ...]], unfinished: Lock) -> None:
        try:
            self._work(shares)
        except BaseException as error:
            self._errors.append(error)
        unfinished.release()
