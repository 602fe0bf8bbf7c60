"""What every model that users hold has: a design, one buffer of state, and the ways in and out of it."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamrnn import checkpoint
from streamrnn.base.arguments import Floats
from streamrnn.runtime import status as flags
from streamrnn.runtime.entries import RESET, SETTLE, entries
from streamrnn.runtime.layout import CLAIM, Buffer, Layout, header
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import whole_number

DesignType = TypeVar("DesignType", bound=Design)

# A tick takes roughly the time of a few passes over the state, so a call stays well under a second.
BYTE_TICKS_PER_CALL = 2**28

_WARNINGS = {
    flags.DIVERGING: (
        "the learner is diverging: its error is far above that of predicting nothing. The learning rate is "
        "probably too high: lower lr, set clip, or leave scale=True"
    ),
    flags.TARGET_OUT_OF_RANGE: (
        "a target is outside the range of the activation, so a Williams-Zipser network cannot reach it"
    ),
}
new_token = itertools.count(1).__next__


@dataclass(frozen=True)
class Tables:
    """The checked arguments of a `run`: contiguous, with a row for each tick. None is all missing."""

    inputs: Floats | None
    targets: Floats | None
    context: Floats | None = None
    resets: Floats | None = None

    def __len__(self) -> int:
        given = self.targets if self.inputs is None else self.inputs
        return 0 if given is None else len(given)

    def addresses(self, results: Floats) -> NDArray[np.int64]:
        """As compiled code takes them."""
        tables = self.inputs, self.targets, self.context, self.resets, results
        return np.array([0 if table is None else table.ctypes.data for table in tables], np.int64)


@lru_cache(maxsize=128)
def layout_of(design: Design) -> Layout:
    return Layout(design.build())


def report(status: int, stacklevel: int = 3) -> None:
    """Raise or warn, as a compiled call's flags say."""
    if status & flags.CLAIMED:
        raise RuntimeError("this model is in use by another thread: wait until its run has returned")
    for flag, message in _WARNINGS.items():
        if status & flag:
            warnings.warn(message, RuntimeWarning, stacklevel=stacklevel)


class Model(checkpoint.Saveable, Generic[DesignType]):
    _design_class: ClassVar[type[Design]]
    _key: str | int | None = None  # in its fleet

    def __init__(self, design: DesignType, seed: int, max_bytes: int = checkpoint.DEFAULT_MAX_BYTES) -> None:
        seed, max_bytes = whole_number("seed", seed, 0, 2**128), whole_number("max_bytes", max_bytes, 1)
        layout = self._checked_layout(design, max_bytes)
        self._adopt(design, layout, layout.new_buffer(seed), max_bytes)

    @classmethod
    def _checked_layout(cls, design: Any, max_bytes: int) -> Layout:
        if not isinstance(design, cls._design_class):
            raise ValueError(f"its settings do not describe a {cls.__name__}")
        layout = layout_of(design)
        if layout.nbytes > max_bytes:
            raise ValueError(
                f"this model needs about {layout.nbytes:,} bytes, and max_bytes is {max_bytes:,}. "
                f"Try {design.cheaper_choice()}"
            )
        return layout

    def _adopt(self, design: DesignType, layout: Layout, buffer: Buffer, max_bytes: int) -> None:
        """`layout` must be the one that made the buffer, as it keeps the buffer's plan alive."""
        self._design, self._layout, self._max_bytes = design, layout, max_bytes
        self._step, self._learn, self._command, self._run = entries()
        self._n_results = self._layout.values(buffer).n_results
        self._buffer = buffer

    @property
    def ticks(self) -> int:
        """How many ticks there have been. The first is number 0."""
        return int(self._layout.values(self._buffer).ticks)

    def reset(self) -> None:
        """End a sequence: apply any pending update, then forget the recent past. What was learned stays."""
        report(self._command(self._buffer, RESET, 0))

    def _with_buffer(self, buffer: Buffer) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _buffer=buffer)
        return twin

    def _snapshot(self) -> Buffer:
        """A copy between two ticks. Unlike NumPy, bytearray holds the GIL while it copies."""
        buffer = np.frombuffer(bytearray(self._buffer.data), np.uint8)
        report(flags.CLAIMED if header(buffer)[CLAIM] else 0)
        return buffer

    def _settled(self) -> Any:
        """The fields as they will be if the open tick gets no more targets."""
        buffer = self._snapshot()
        self._command(buffer, SETTLE, 0)
        return self._layout.values(buffer)

    @contextmanager
    def _claimed(self) -> Iterator[int]:
        """Keeps other threads out, and gives the token that lets this one in."""
        token = new_token()
        try:
            report(self._command(self._buffer, token, 0))
            yield token
        finally:
            if header(self._buffer)[CLAIM] == token:
                header(self._buffer)[CLAIM] = 0

    def _tables(self, *arguments: Any, **options: Any) -> Tables:
        """Check the arguments of `run`."""
        raise NotImplementedError

    def _present(self, results: Floats, keys: Any = None) -> Any:
        """What `run` returns for these rows. A fleet gives each row's key."""
        return results

    def _prepare_for(self, tables: Tables) -> None:
        """Called under the claim, before anything changes."""

    def _run_tables(self, tables: Tables) -> Floats:
        """In pieces, so that Python sees Ctrl-C, which then leaves the model at a whole tick."""
        length, status = len(tables), 0
        results = np.empty((length, self._n_results))
        with self._claimed():
            self._prepare_for(tables)
            buffer, addresses = self._buffer.ctypes.data, tables.addresses(results)
            piece = max(BYTE_TICKS_PER_CALL // self._layout.nbytes, 1)
            for start in range(0, length, piece):
                status |= self._run(buffer, start, min(start + piece, length), addresses.ctypes.data)
        report(status, stacklevel=4)
        return results

    def __deepcopy__(self, memo: Any) -> Self:
        buffer = self._layout.blank_buffer()
        buffer[:] = self._snapshot()
        return self._with_buffer(buffer)

    def _contents(self) -> checkpoint.Contents:
        buffer = self._snapshot()
        arrays = {name: place.view(buffer) for name, place in self._layout.saved.items()}
        return checkpoint.Contents({"design": self._design, "max_bytes": self._max_bytes}, arrays)

    @classmethod
    def _restore(cls, settings: dict[str, Any], arrays: checkpoint.Arrays, max_bytes: int) -> Self:
        design = settings["design"]
        layout = cls._checked_layout(design, max_bytes)
        stored = {
            name: place for name, place in layout.saved.items() if arrays.holds(name, place.field.since)
        }
        arrays.expect({name: (place.shape, place.dtype) for name, place in stored.items()})
        buffer = layout.blank_buffer()
        for name, place in layout.saved.items():
            place.view(buffer)[...] = (
                place.checked(arrays.read(name)) if name in stored else place.field.initial
            )
        model = object.__new__(cls)
        model._adopt(
            design, layout, buffer, min(whole_number("max_bytes", settings["max_bytes"], 1), max_bytes)
        )
        return model
