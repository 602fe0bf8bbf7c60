"""Fits dicts whose keys come and go to a network with a fixed number of inputs."""

import datetime
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np

from streamrnn.models.base.arguments import Floats, as_row

Features = Mapping[Hashable, Any]
_TIMES = datetime.date, np.datetime64


class FeatureSlots:
    """A key keeps the input that it was first given. An absent key is a missing input."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._slots: dict[Hashable, int] = {}
        self._has_warned = False

    @classmethod
    def sized_for(cls, x: Features, size: int | None) -> Self:
        return cls(len(_keys(x)) if size is None else size)

    def row(self, x: Features) -> Floats:
        """The inputs as they would be after `admit(x)`. Changes nothing."""
        row = np.full(self.size, np.nan)
        for key, slot in self._slots_with(x).items():
            value = None if isinstance(x.get(key), _TIMES) else x.get(key)
            row[slot] = value if type(value) is float else as_row(f"the feature {key!r}", value, 1)[0]
        return row

    def admit(self, x: Features) -> None:
        self._slots = self._slots_with(x)
        if not self._has_warned and (ignored := self._new_keys(x)):
            self._has_warned = True
            message = (
                f"the feature {ignored[0]!r} is ignored, as any further new ones will be: all {self.size} "
                "inputs are taken. Set max_features to leave room for features that appear later"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def key_of(self, slot: int) -> Hashable:
        return list(self._slots)[slot]

    def _slots_with(self, x: Features) -> dict[Hashable, int]:
        return self._slots | dict(zip(self._new_keys(x), range(len(self._slots), self.size), strict=False))

    def _new_keys(self, x: Features) -> list[Hashable]:
        """Sorted by their text, so that neither the dict's order nor a mix of types matters."""
        return sorted((key for key in _keys(x) if key not in self._slots), key=repr)


def _keys(x: Features) -> list[Hashable]:
    """River's datasets keep each row's date among its features, where it is a label and not a reading."""
    return [key for key, value in x.items() if not isinstance(value, _TIMES)]
