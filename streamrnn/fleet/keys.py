"""What may name a sensor: a string or an integer."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

Key = str | int


def is_key(kind: type) -> bool:
    return kind is not bool and (issubclass(kind, str) or issubclass(kind, Integral))


def as_key(key: Any) -> Key:
    if type(key) is str or type(key) is int:
        return key
    if not is_key(type(key)):
        raise TypeError(f"a key must be a string or an integer, not {key!r}")
    return str.__str__(key) if isinstance(key, str) else int(key)


def index_keys(keys: Any) -> tuple[list[Any], NDArray[np.intp] | slice]:
    """Checked keys in their rows' order, perhaps without repeats, and each row's position among them."""
    if isinstance(keys, str | bytes) or not hasattr(keys, "__len__"):
        raise TypeError(f"keys must be a sequence with a key for each row, not {keys!r}")
    if hasattr(keys, "__array__"):
        array = np.asarray(keys)
        if array.ndim != 1:
            raise ValueError(f"keys must have one axis, not shape {array.shape}")
        if array.dtype.kind in "iu" and array.size and int(array.max()) - int(array.min()) < array.size // 2:
            return _index_close_integers(array)
        keys = array.tolist()
        if array.dtype.kind in "iuU":
            return keys, slice(None)
    for kind in set(map(type, keys)):
        if not is_key(kind):
            raise TypeError(f"keys must be strings or integers, not {kind.__name__}")
    return list(keys), slice(None)


def _index_close_integers(keys: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """By a table, as hashing every row would keep the other cores waiting."""
    offsets = np.subtract(keys, keys.min(), dtype=np.intp, casting="unsafe")
    table = np.full(offsets.max() + 1, len(keys))
    np.minimum.at(table, offsets, np.arange(len(keys)))
    first_rows = np.sort(table[table < len(keys)])
    table[offsets[first_rows]] = np.arange(len(first_rows))
    return keys[first_rows].tolist(), table[offsets]
