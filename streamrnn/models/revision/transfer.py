"""Carries saved fields from one model to another, and sees to it that none is forgotten."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.models.base.model import Model
from streamrnn.models.revision.axes import Axis
from streamrnn.runtime.root import Design

Tree = dict[str, Any]  # by one part of a dotted name: a field, or the tree of a block


class Transfer:
    """The fields of one block and of those under it, in the old model and in the new.

    Names may be dotted, and one that either model lacks is passed over. What is not carried keeps the value
    that a new model has.
    """

    def __init__(self, old: Tree, new: Tree, done: set[str], path: str = "") -> None:
        self.old, self.new, self._done, self._path = old, new, done, path

    def within(self, name: str, old_name: str | None = None) -> "Transfer":
        old, new = _at(self.old, old_name or name), _at(self.new, name)
        return Transfer(old or {}, new or {}, self._done, f"{self._path}{name}.")

    def each(self, name: str, axis: Axis) -> list[tuple[int, int, "Transfer"]]:
        """For a list of blocks: the new and old numbers of each that stays, and its fields."""
        self.leave(*(f"{name}.{place}" for place in np.flatnonzero(axis.is_new)))
        return [(new, old, self.within(f"{name}.{new}", f"{name}.{old}")) for new, old in axis.kept()]

    def carry(self, names: str, *axes: Axis | None, fill: float | None = None) -> None:
        """`axes` are the first ones of each of these fields. Any other, or None, stays as it is."""
        for name in names.split():
            old, new = _at(self.old, name), _at(self.new, name)
            if old is not None and new is not None:
                if fill is not None:
                    new[...] = fill
                copy_along(self._path + name, old, new, *axes)
                self._done.add(self._path + name)

    def by_column(self, axis: Axis) -> None:
        """The rest, whose arrays have a first axis for the columns, unless they are empty."""
        for name, field in self._rest():
            self.carry(name, *([axis] if field.ndim and field.size else []))

    def whole(self) -> None:
        """The rest, as they are."""
        for name, _ in self._rest():
            if _at(self.old, name) is None:
                raise _unmapped(self._path + name)
            self.carry(name)

    def leave(self, *names: str) -> None:
        """These fields or blocks start afresh."""
        self._done.update(self._path + name for name in names)

    def _rest(self) -> list[tuple[str, NDArray[Any]]]:
        def under(tree: Tree, prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
            for name, member in tree.items():
                if self._path + prefix + name not in self._done:
                    is_block = isinstance(member, dict)
                    yield from under(member, f"{prefix}{name}.") if is_block else [(prefix + name, member)]

        return list(under(self.new, ""))


@contextmanager
def transfer_to(old: Model[Any], design: Design) -> Iterator[tuple[Any, Transfer]]:
    """A new model of this design. At the end, it gets all the fields that nothing was said of."""
    new = object.__new__(type(old))
    vars(new).update(vars(old))  # a subclass may have attributes of its own
    Model.__init__(new, design, 0, old._max_bytes)
    fields = Transfer(_tree(old), _tree(new), set())
    yield new, fields
    fields.whole()


def copy_along(name: str, old: NDArray[Any], new: NDArray[Any], *axes: Axis | None) -> None:
    if not axes:
        if new.size and old.shape != new.shape:
            raise _unmapped(name)
        new[...] = old if new.size else 0
        return
    given = [*axes, *[None] * (new.ndim - len(axes))]
    sources, places = [], []
    for axis, n_old, n_new in zip(given, old.shape, new.shape, strict=True):
        if (n_old, n_new) != ((n_new, n_new) if axis is None else (axis.n_old, len(axis))):
            raise _unmapped(name)
        places.append(np.arange(n_new) if axis is None else np.flatnonzero(~axis.is_new))
        sources.append(places[-1] if axis is None else axis.sources[places[-1]])
    new[np.ix_(*places)] = old[np.ix_(*sources)]


def _unmapped(name: str) -> NotImplementedError:
    return NotImplementedError(f"revised() does not know how to carry over the field {name}")


def _tree(model: Model[Any]) -> Tree:
    root: Tree = {}
    for name, place in model._layout.saved.items():
        *blocks, last = name.split(".")
        tree = root
        for block in blocks:
            tree = tree.setdefault(block, {})
        tree[last] = place.view(model._buffer)
    return root


def _at(tree: Any, name: str) -> Any:
    for part in name.split("."):
        tree = None if tree is None else tree.get(part)
    return tree
