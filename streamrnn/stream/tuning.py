"""Tuned numbers, declared once for both checkpoints and kernels."""

import dataclasses
from typing import Any, ClassVar, dataclass_transform

from streamrnn.runtime.block import Block, setting
from streamrnn.runtime.settings import Settings, whole_number


@dataclass_transform(frozen_default=True)
class Tuning(Settings, Block):
    """A subclass is a frozen dataclass that a design stores, and a block whose settings are its numbers.

    So a block that declares `rules: Scaling = setting()` reads `self.rules.wild` in its kernels. An int must
    be at least 1, and a float finite and not negative. Fields of other types are for Python alone.

    A default is what a file from before that field gets, so it never changes: pass new models the new value.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for field in dataclasses.fields(dataclasses.dataclass(frozen=True)(cls)):
            if field.type in (int, float) and field.name in vars(cls):
                setattr(cls, field.name, setting())

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.type is int:
                self._keep(field.name, whole_number(field.name, getattr(self, field.name), 1, 2**24))
            elif field.type is float:
                self._check_number(field.name, zero=True)
