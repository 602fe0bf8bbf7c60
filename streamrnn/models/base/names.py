"""The names of a model's columns, from its first frame or mapping, by which later ones are read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats, as_floats, as_row, as_table
from streamrnn.models.base.reports import warn

Labels = tuple[str | int, ...]


class Names:
    """`known` has the labels of each argument, such as "x". A fleet's models share one of these."""

    def __init__(self, known: Mapping[str, Labels] | None = None) -> None:
        self.known = dict(known or {})

    @contextmanager
    def reading(self, *, keep: bool = True) -> Iterator["Reader"]:
        """Read a call's arguments. New names are kept only if the block ends without an error."""
        reader = Reader(self.known)
        yield reader
        if keep:
            self.known = reader.known | self.known

    def joined(self, other: "Names") -> dict[str, Labels]:
        """The names that either has. Those that both have must be the same."""
        for argument in self.known.keys() & other.known.keys():
            if (ours := self.known[argument]) != (theirs := other.known[argument]):
                raise ValueError(f"the columns of {argument} must be {list(ours)}, not {list(theirs)}")
        return other.known | self.known

    def positions(self, argument: str, table: Any) -> list[int] | slice:
        """Where the model has each of a frame's columns, if it read them by name."""
        labels, known = _column_labels(table), self.known.get(argument, ())
        is_by_name = labels and len(labels) == len(known) and set(labels) == set(known)
        return [known.index(label) for label in labels] if is_by_name else slice(None)

    def stored(self) -> tuple[tuple[str, Labels], ...]:
        return tuple(sorted(self.known.items()))

    @classmethod
    def restored(cls, stored: Any) -> "Names":
        known = dict(stored)
        for labels in known.values():
            if not isinstance(labels, tuple) or _as_labels(labels) != labels or _repeats(labels):
                raise ValueError("its column names are not distinct strings or integers")
        return cls(known)


class Reader:
    """`as_row` and `as_table`, by name. An argument's name ignores case, so "x" and "X" share columns."""

    def __init__(self, known: Mapping[str, Labels]) -> None:
        self.known = dict(known)

    def row(self, name: str, value: Any, size: int) -> Floats:
        return as_row(name, self.ordered_row(name, value, size), size)

    def table(self, name: str, value: Any, size: int, length: int | None = None) -> Floats:
        return as_table(name, self.ordered_table(name, value, size, length), size, length)

    def ordered_row(self, name: str, value: Any, size: int) -> Any:
        """Values with names, in the model's order. Anything else is returned as it is."""
        if isinstance(value, Mapping):
            return self._from_mapping(name, value, size)
        if getattr(value, "ndim", None) == 1 and hasattr(value, "iloc"):
            # A frame's row. A stretch of one column has times or row numbers as labels, which name nothing.
            labels = _as_labels(value.index)
            is_text = all(isinstance(label, str) for label in value.index)
            if is_text or set(labels) == set(self.known.get(name.lower(), ())):
                return self._from_labelled(name, value, labels, size)
        return value

    def ordered_table(self, name: str, value: Any, size: int, length: int | None = None) -> Any:
        """Columns with names, in the model's order. Anything else is returned as it is."""
        if isinstance(value, Mapping):
            given = self._from_mapping(name, value, size)
            columns = {j: as_floats(name, column) for j, column in enumerate(given) if column is not None}
            shapes = {column.shape for column in columns.values()} or {(length or 0,)}
            if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
                raise ValueError(f"{name} must map each name to a column, and all must be of one length")
            table = np.full((*shape, size), np.nan)
            for j, column in columns.items():
                table[:, j] = column
            return table
        labels = _column_labels(value)
        return self._from_labelled(name, value, labels, size) if labels else value

    def _from_mapping(self, name: str, mapping: Mapping[Any, Any], size: int) -> list[Any]:
        if not mapping:
            return [None] * size
        given = dict(zip(_as_labels(mapping), mapping.values(), strict=True))
        if name.lower() not in self.known and len(given) != size:
            raise ValueError(
                f"{name} must have all {size} names the first time, as that names the columns, "
                f"not {list(given)}. Give None for a missing value"
            )
        known = self.known.setdefault(name.lower(), tuple(given))
        if unknown := given.keys() - known:
            raise ValueError(f"{name} must have names among {list(known)}, not {min(unknown, key=str)!r}")
        return [given.get(label) for label in known]

    def _from_labelled(self, name: str, value: Any, labels: Labels, size: int) -> Any:
        if len(labels) != size or (_repeats(labels) and name.lower() not in self.known):
            return value
        known = self.known.setdefault(name.lower(), labels)
        if labels == known:
            return value
        if set(labels) != set(known):
            warn(f"{name} has the columns {list(labels)}, not {list(known)}, so it is read by position")
            return value
        positions = {label: j for j, label in enumerate(labels)}
        return as_floats(name, value)[..., [positions[label] for label in known]]


def _column_labels(table: Any) -> Labels:
    if hasattr(type(table), "column_names"):  # Arrow's
        return _as_labels(table.column_names)
    return _as_labels(table if isinstance(table, Mapping) else getattr(table, "columns", ()))


def _as_labels(labels: Any) -> Labels:
    return tuple(map(_as_label, labels))


def _as_label(label: Any) -> str | int:
    """As JSON can hold it."""
    if isinstance(label, str):
        return str.__str__(label)
    return int(label) if isinstance(label, Integral) else str(label)


def _repeats(labels: Labels) -> bool:
    return len(set(labels)) != len(labels)
