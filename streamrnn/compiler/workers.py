"""Fills the cache on several cores.

Workers are new interpreters that import only this package, so a script needs no `__main__` guard. Nothing
depends on them: whatever they do not put in the cache is compiled by the caller.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import numba

from streamrnn.compiler import progress

Job = Callable[[], object]

JOBS_PER_WORKER = 8  # fewer are done before a worker has started
MOST_WORKERS = 3  # each takes about 200 MB
_SERVE = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; "  # importing leaves no garbage to look for
    "from streamrnn.compiler.workers import serve; serve()"
)


def serve() -> None:
    gc.freeze()
    gc.enable()
    with suppress(EOFError):
        while True:
            os.write(sys.stdout.fileno(), b".")
            pickle.load(sys.stdin.buffer)()


def _feed(worker: "subprocess.Popen[bytes]", jobs: deque[Job], busy: threading.Lock) -> None:
    assert worker.stdin and worker.stdout
    with suppress(IndexError, OSError, ValueError):
        is_ready = worker.stdout.read(1)
        while is_ready:
            with busy:
                pickle.dump(jobs.pop(), worker.stdin)
                is_ready = worker.stdout.read(1)


def run_all(jobs: Sequence[Job]) -> None:
    """Each job must pickle by names in this package, and do nothing if its result is in the cache."""
    waiting, workers = deque(jobs), []
    wanted = min(numba.config.NUMBA_NUM_THREADS - 1, len(jobs) // JOBS_PER_WORKER, MOST_WORKERS)
    try:
        with suppress(OSError):
            for _ in range(wanted if sys.executable and not hasattr(sys, "frozen") else 0):
                command, pipe = [sys.executable, "-c", _SERVE, *map(str, sys.path)], subprocess.PIPE
                worker = subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
                workers.append((worker, busy := threading.Lock()))
                threading.Thread(target=_feed, args=(worker, waiting, busy), daemon=True).start()
        while waiting:
            progress.report(len(jobs) - len(waiting), len(jobs))
            try:
                job = waiting.popleft()
            except IndexError:  # a worker has just taken the last
                break
            job()
        for _, busy in workers:
            busy.acquire()
        progress.report(len(jobs), len(jobs))
    finally:
        for worker, _ in workers:
            with worker:
                worker.kill()
