"""Refuses `learner.optimizer = ...`, which would otherwise be accepted and have no effect."""

import inspect
from typing import Any, ClassVar


class FixedOptions:
    _options: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A user's subclass may keep attributes of these names for itself.
        is_ours = cls.__module__.startswith("streamrnn.")
        names = list(inspect.signature(cls.__init__).parameters)[1:] if is_ours else []
        cls._options = frozenset(
            name for name in names if not getattr(getattr(cls, name, None), "fset", None)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._options:
            kind = type(self).__name__
            raise AttributeError(
                f"{name} is fixed once the {kind} is made: pass {name}= to a new {kind}, or to revised()"
            )
        super().__setattr__(name, value)
