"""How the places along one axis of an old array become those of a new one."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

NEW = -1


class Axis:
    """`sources` has, for each new place, its old one or NEW.

    `a + b` is one after the other. `a * b` is a table in rows: for each place of `a`, all those of `b`.
    """

    def __init__(self, sources: Any, n_old: int) -> None:
        self.sources: NDArray[np.intp] = np.asarray(sources, np.intp)
        self.n_old = n_old

    def __len__(self) -> int:
        return len(self.sources)

    def __add__(self, other: "Axis") -> "Axis":
        moved = np.where(other.is_new, NEW, self.n_old + other.sources)
        return Axis(np.concatenate([self.sources, moved]), self.n_old + other.n_old)

    def __mul__(self, other: "Axis") -> "Axis":
        table = self.sources[:, None] * other.n_old + other.sources
        table[self.is_new[:, None] | other.is_new] = NEW
        return Axis(table.ravel(), self.n_old * other.n_old)

    @property
    def is_new(self) -> NDArray[np.bool_]:
        return self.sources < 0

    @property
    def is_same(self) -> bool:
        return np.array_equal(self.sources, np.arange(self.n_old))

    @property
    def dropped(self) -> NDArray[np.intp]:
        return np.setdiff1d(np.arange(self.n_old), self.sources)

    def kept(self) -> list[tuple[int, int]]:
        """The new and the old place of each that stays."""
        return [(new, old) for new, old in enumerate(self.sources.tolist()) if old != NEW]

    def pick(self, values: Sequence[Any], otherwise: Any) -> list[Any]:
        """From a value for each old place, one for each new."""
        return [otherwise if old == NEW else values[old] for old in self.sources]


def same(size: int) -> Axis:
    return Axis(np.arange(size), size)


def matched(old: Sequence[Hashable], new: Sequence[Hashable]) -> Axis:
    places = {label: place for place, label in enumerate(old)}
    return Axis([places.get(label, NEW) for label in new], len(old))


def leading(n_old: int, n_new: int) -> Axis:
    """It grows or shrinks at its end."""
    return matched(range(n_old), range(n_new))


def ring(latest: int, n_old: int, n_new: int) -> Axis:
    """Number t is kept at t modulo the size. As many stay, back from `latest`, as both sizes hold."""
    sources, numbers = np.full(n_new, NEW), latest - np.arange(min(n_old, n_new))
    sources[numbers % n_new] = numbers % n_old
    return Axis(sources, n_old)
