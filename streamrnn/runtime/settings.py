"""Frozen settings that check themselves, and turn into JSON and back."""

import dataclasses
import importlib
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

_LARGEST = 2**62  # kernels count in 64 bits


def whole_number(name: str, value: Any, least: int, most: int = _LARGEST) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limit = f"of at least {least}" if most == _LARGEST else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {limit}, not {value!r}")
    return int(value)


class Settings:
    """The base of frozen dataclasses that describe a model or a part."""

    _kinds: ClassVar[dict[str, type["Settings"]]] = {}

    def __init_subclass__(cls) -> None:
        Settings._kinds[_kind_of(cls)] = cls

    def _keep(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _check_whole(self, name: str, least: int) -> None:
        self._keep(name, whole_number(name, getattr(self, name), least))

    def _check_number(self, name: str, *, zero: bool = False, below: float = math.inf) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and 0 <= value < below and (zero or value > 0)):
            limits = ("of at least 0" if zero else "above 0") + (f" and below {below}" * (below < math.inf))
            raise ValueError(f"{name} must be a finite number {limits}, not {value!r}")
        self._keep(name, float(value))

    def _check_flag(self, name: str) -> None:
        if not isinstance(value := getattr(self, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}")
        self._keep(name, bool(value))

    def _check_choice(self, name: str, choices: Collection[str]) -> None:
        if not isinstance(value := getattr(self, name), str) or value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")

    def _check_part(self, name: str, kind: type, example: str) -> None:
        if not isinstance(value := getattr(self, name), kind):
            raise TypeError(f"{name} must be a part such as {example}, not {value!r}")


def _kind_of(cls: type) -> str:
    """How a checkpoint names a class. A user's has its module in front, so it cannot pass for one of ours."""
    is_ours = cls.__module__.startswith("streamrnn.")
    return cls.__name__ if is_ours else f"{cls.__module__}.{cls.__qualname__}"


def _class_of(kind: Any) -> type[Settings]:
    """Never imports a user's class. It is also found by its name alone, as a script may become a module."""
    if kind not in Settings._kinds:
        importlib.import_module("streamrnn.legacy")
    if kind in Settings._kinds:
        return Settings._kinds[kind]
    module, _, name = str(kind).rpartition(".")
    namesakes = [known for known in Settings._kinds if known.endswith("." + name)]
    if len(namesakes) == 1:
        return Settings._kinds[namesakes[0]]
    if namesakes:
        raise ValueError(f"its part {kind!r} could be any of {', '.join(namesakes)}: import only one of them")
    where = f"import the class {name} from {module}" if module else "if it is your own class, import it"
    raise ValueError(f"there is no part called {kind!r}: {where} first")


def to_json(value: Any) -> Any:
    if isinstance(value, Settings) and dataclasses.is_dataclass(value):
        members = {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"kind": _kind_of(type(value)), **members}
    return [to_json(entry) for entry in value] if isinstance(value, tuple) else value


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        members = {name: from_json(entry) for name, entry in value.items()}
        return _class_of(members.pop("kind", None))(**members)
    return tuple(map(from_json, value)) if isinstance(value, list) else value
