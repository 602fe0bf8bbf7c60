"""What may name a sensor: a string or an integer."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.models.fleet.numbering import number_rows

Key = str | int


def is_key(kind: type) -> bool:
    return kind is not bool and (issubclass(kind, str) or issubclass(kind, Integral))


def as_key(key: Any) -> Key:
    if type(key) is str or type(key) is int:
        return key
    if not is_key(type(key)):
        raise TypeError(f"a key must be a string or an integer, not {key!r}")
    return str.__str__(key) if isinstance(key, str) else int(key)


def index_keys(keys: Any) -> tuple[list[Any], NDArray[np.int64]]:
    """Checked keys in their rows' order, with most repeats left out, and each row's position among them."""
    if isinstance(keys, str | bytes) or not hasattr(keys, "__len__"):
        raise TypeError(f"keys must be a sequence with a key for each row, not {keys!r}")
    array = np.asarray(keys) if hasattr(keys, "__array__") else np.fromiter(keys, object, len(keys))
    if array.ndim != 1:
        raise ValueError(f"keys must have one axis, not shape {array.shape}")
    if np.ma.is_masked(keys):
        raise TypeError("keys must be strings or integers, and cannot be masked")
    in_words = {"i": "i8", "u": "i8", "O": "O", "U": f"U{-(-array.itemsize // 8) * 2}"}.get(array.dtype.kind)
    if in_words and (numbered := number_rows(np.ascontiguousarray(array, in_words))):
        array, positions = array[numbered[0]], numbered[1]
    else:
        positions = np.arange(len(array), dtype=np.int64)
    listed = array.tolist()
    for kind in () if array.dtype.kind in "iuU" else set(map(type, listed)):
        if not is_key(kind):
            raise TypeError(f"keys must be strings or integers, not {kind.__name__}")
    return listed, positions
