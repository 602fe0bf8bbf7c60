"""A fixed stretch of a series' past, read by lag."""

from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import fill
from streamrnn.linalg.views import Vector32
from streamrnn.runtime.block import Block, kernel, setting, state

LARGEST_VALUE = 1e30  # float32 must hold a difference
MISSING = 1e36  # not NaN, so that a product with zero removes it


class Ring(Block):
    """It is written backwards, so that lags rise along it. Lag 0 is the latest entry."""

    capacity: int = setting()
    last_slot: int = setting()
    newest: int = state(most="last_slot")
    count: int = state(most="capacity")

    def __init__(self, capacity: int, **own: Any) -> None:
        super().__init__(capacity=capacity, last_slot=capacity - 1, **own)


@inline
def slot_of(ring: Ring, lag: int) -> int:
    """For a lag from 0 to the capacity."""
    slot = ring.newest + lag
    return slot if slot < ring.capacity else slot - ring.capacity


@inline
def advance(ring: Ring) -> None:
    """Make `newest` the slot of a new entry, in place of the oldest."""
    ring.newest = ring.newest - 1 if ring.newest else ring.last_slot
    ring.count = min(ring.count + 1, ring.capacity)


class History(Ring):
    n_fresh: int = state(most="capacity")  # since its owner last set this to zero
    hides_older: bool = state()
    values: Vector32 = state("capacity", initial=MISSING)
    day_types: Vector32 = state("capacity")  # 1 on weekends and holidays

    @kernel
    def length(self) -> int:
        """The lags that may be read."""
        return min(self.n_fresh, self.count) if self.hides_older else self.count

    @kernel
    def append(self, value: float, day_type: float) -> None:
        advance(self)
        self.values[self.newest], self.day_types[self.newest] = value, day_type
        self.n_fresh = min(self.n_fresh + 1, self.capacity)

    @kernel
    def skip(self, ticks: int) -> None:
        """Pass over ticks that had no value. A negative number takes back the latest ticks."""
        for _ in range(min(ticks, self.capacity) if self.count else 0):
            self.append(MISSING, 0.0)
        for _ in range(min(-ticks, self.count)):
            self.values[self.newest] = MISSING
            self.newest = slot_of(self, 1)
            self.count, self.n_fresh = self.count - 1, max(self.n_fresh - 1, 0)

    @kernel
    def drop_older(self) -> None:
        for lag in range(self.n_fresh, self.count):
            self.values[slot_of(self, lag)] = MISSING
        self.count = min(self.n_fresh, self.count)

    @kernel
    def clear(self) -> None:
        fill(self.values, MISSING)
        self.count, self.hides_older = 0, False
