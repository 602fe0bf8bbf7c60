"""Which code the models of one layout run: the general kernels, or those specialised for it.

Both give the same bits, so the code may change at any moment, even under a tick in another thread. A model
points to one of three tables. Nearly all use the plan's own, and all of those gain at once when it is given
the specialised code, whoever loaded or compiled that.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

from streamrnn.compiler import translation
from streamrnn.runtime.plan import Plan
from streamrnn.runtime.specialization import SpecializedCode

UNASKED = True  # tests of the general code turn this off
# The time to compile and the gain in a tick both grow with a model's parts, so one number serves all.
TICKS_TO_REPAY = 5_000_000
LEAST_TICKS = 50_000  # of a run that counts towards those. A shorter one may be serving a live feed
SECONDS_BETWEEN_LOOKS = 1.0  # in the cache, which another process may fill

_is_batch = ContextVar("is_batch", default=False)


@contextmanager
def batch_work() -> Iterator[None]:
    """For one long stream that is run in short pieces, with nothing waiting on each. They all count."""
    token = _is_batch.set(True)
    try:
        yield
    finally:
        _is_batch.reset(token)


class Addresses(NamedTuple):
    """Of the tables."""

    usual: int
    asked: int  # for a model whose `specialize()` was called, which its checkpoints record
    general: int  # which never changes, for comparisons


class CodeChoice:
    def __init__(self, plan: Plan) -> None:
        self._tables = plan.table, plan.new_table(), plan.new_table()
        self.addresses = Addresses(*(table.ctypes.data for table in self._tables))
        self._code, self.is_specialized = SpecializedCode(plan), False
        self._next_look, self._ticks_to_go = -math.inf, float(TICKS_TO_REPAY)

    def specialize(self) -> None:
        if not self.is_specialized:
            self._install(self._code.compile())

    def specialize_if_cached(self) -> None:
        """Never waits, even for another thread that is compiling."""
        if UNASKED and not self.is_specialized and (now := time.monotonic()) >= self._next_look:
            self._next_look = now + SECONDS_BETWEEN_LOOKS
            if code := self._code.cached():
                with translation.lock_if_free() as is_free:
                    if is_free:
                        self._install(code)

    def for_run(self, address: int, ticks: int) -> AbstractContextManager[None]:
        """To hold while a model with the table at `address` runs."""
        if address == self.addresses.asked:
            self.specialize()  # which a `step` that grew the history has left undone
        elif UNASKED and (ticks >= LEAST_TICKS or _is_batch.get()) and address == self.addresses.usual:
            self.specialize_if_cached()
            self._ticks_to_go -= ticks
            if self._ticks_to_go <= 0 and not self.is_specialized:
                self._ticks_to_go = math.inf
                return self._compiling_meanwhile()
        return nullcontext()

    @contextmanager
    def _compiling_meanwhile(self) -> Iterator[None]:
        """In a thread, so that the run goes on and answers Ctrl-C. At its end, the run waits for that."""
        done = threading.Event()

        def specialize() -> None:
            try:
                self.specialize()
            finally:
                done.set()

        # Not a daemon, as LLVM must not be at work while the process ends.
        threading.Thread(target=specialize, name="streamrnn-specialize", daemon=False).start()
        yield
        while not done.wait(0.1):  # on Windows, only a wait that ends sees Ctrl-C
            pass

    def _install(self, code: bytes) -> None:
        with translation.lock:
            if not self.is_specialized:
                words = self._code.load(code, self.addresses.asked)
                for table in self._tables[0 if UNASKED else 1 : 2]:
                    table[list(words)] = list(words.values())
                self.is_specialized = True
