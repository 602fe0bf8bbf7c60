"""What every model that users hold has: a design, one buffer of state, and the ways in and out of it."""

import copy
import itertools
import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamrnn import checkpoint
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.names import Names
from streamrnn.models.base.options import FixedOptions
from streamrnn.models.base.reports import report
from streamrnn.runtime import status as flags
from streamrnn.runtime.entries import RESET, SETTLE, entries
from streamrnn.runtime.header import CLAIM, PLAN
from streamrnn.runtime.layout import Buffer, Layout, Place, header
from streamrnn.runtime.root import Design, ModelBlock
from streamrnn.runtime.settings import whole_number
from streamrnn.stream.clock import Clock

DesignType = TypeVar("DesignType", bound=Design)

# A tick takes roughly the time of a few passes over the state, so a call stays well under a second.
BYTE_TICKS_PER_CALL = 2**28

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


@lru_cache(maxsize=128)
def _freeze_switches(layout: Layout) -> list[Place]:
    """Those of the root, first, and of each model inside it."""
    return [places["is_frozen"] for block, places in layout.places.items() if isinstance(block, ModelBlock)]


@lru_cache(maxsize=128)
def _clock_of(layout: Layout) -> tuple[float, Place] | None:
    """The interval, and where the latest time is, if the model has an interval."""
    clocks = (block for block in layout.places if isinstance(block, Clock) and block.interval)
    return next(((clock.interval, layout.places[clock]["time"]) for clock in clocks), None)


def snapshot_of(buffer: Buffer) -> Buffer:
    """A copy between two ticks. Unlike NumPy, bytearray holds the GIL while it copies."""
    snapshot = np.frombuffer(bytearray(buffer.data), np.uint8)
    report(flags.CLAIMED if header(snapshot)[CLAIM] else 0)
    return snapshot


class Model(checkpoint.Saveable, FixedOptions, Generic[DesignType]):
    _design_class: ClassVar[type[Design]]
    _key: str | int | None = None  # in its fleet

    def __init__(self, design: DesignType, seed: int, max_bytes: int = checkpoint.DEFAULT_MAX_BYTES) -> None:
        seed, max_bytes = whole_number("seed", seed, 0, 2**128), whole_number("max_bytes", max_bytes, 1)
        layout = self._checked_layout(design, max_bytes)
        self._adopt(design, layout, layout.new_buffer(seed), max_bytes)
        self._names = Names()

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
        self._n_results: int = self._layout.values(buffer).n_results
        self._buffer = buffer
        layout.code.specialize_if_cached()

    @property
    def _root(self) -> Any:
        """The root block, for its settings."""
        return self._layout.root

    @property
    def ticks(self) -> int:
        """How many ticks there have been. The first is number 0."""
        return int(self._layout.values(self._buffer).ticks)

    def reset(self) -> None:
        """End a sequence: apply any pending update, then forget the recent past. What was learned stays."""
        report(self._command(self._buffer, RESET, 0))

    @property
    def frozen(self) -> bool:
        return bool(self._layout.values(self._buffer).is_frozen)

    def freeze(self) -> None:
        """Stop learning. Time advances and outputs come, but no weight, scale or threshold moves."""
        self._set_frozen(True)

    def unfreeze(self) -> None:
        """Learn again, from the next target on."""
        self._set_frozen(False)

    def _set_frozen(self, frozen: bool) -> None:
        with self._claimed():
            for place in _freeze_switches(self._layout):
                place.view(self._buffer)[...] = frozen

    def specialize(self) -> Self:
        """Compile the tick for this model's exact settings, through the cache, and return the model.

        It takes seconds, makes a small network several times as fast, and changes no result. Without this
        call, a model gets that code only if it is in the cache, or from a very long `run`.
        """
        self._layout.code.specialize()
        return self._use_table(self._layout.code.addresses.asked)

    def _keep_general(self) -> Self:
        """For measuring the general code. Copies keep to it too, until their `specialize()`."""
        return self._use_table(self._layout.code.addresses.general)

    def _use_table(self, address: int) -> Self:
        with self._claimed():
            header(self._buffer)[PLAN] = address
        return self

    def upgraded(self) -> Self:
        """A model of today's default design that has learned from all that this one remembers.

        This one is unchanged. If its design is today's already, the result is a copy.
        """
        twin = copy.deepcopy(self)
        if not self._design.SUPERSEDED:
            return twin
        new: Self = self._design.upgrade(twin)
        new._names = twin._names
        new._set_frozen(self.frozen)
        return new.specialize() if self._is_specialized else new

    def revised(self, *, inputs: Any = None, targets: Any = None, **options: Any) -> Self:
        """A copy with other columns or options, which keeps what was learned of the columns that stay.

        Columns are given by name, or by old number with None for a new one. `options` are the constructor's,
        and one that cannot be changed raises ValueError. This model is unchanged.
        """
        from streamrnn.models.revision import revised  # which imports every model

        new: Self = revised(self, inputs, targets, options)
        return new

    def export(self, folder: checkpoint.PathLike, target: str = "native", name: str = "model") -> None:
        """Write `NAME.h` and `libNAME.a`: this model as it is now, for a C program in which it learns on.

        `target` is "native", "x86-64", "aarch64", "cortex-m4", "cortex-m7", "riscv32" or "wasm".
        """
        from streamrnn.export.exporting import export  # which imports every model

        export(self, folder, target, name, self._names.known)

    def with_state(self, state: bytes | bytearray | memoryview) -> Self:
        """A copy with the state of a device that runs an export of this design. This one is unchanged."""
        from streamrnn.export.stored_state import with_state

        return with_state(self, state)

    @property
    def _is_specialized(self) -> bool:
        """Whether that was asked for. What is done unasked belongs to the process, and is never stored."""
        return self._table_address == self._layout.code.addresses.asked

    @property
    def _table_address(self) -> int:
        return int.from_bytes(self._buffer.data[8 * PLAN : 8 * PLAN + 8], sys.byteorder)

    @property
    def _has_time(self) -> bool:
        """Whether its next row will be placed by the time of its last."""
        clock = _clock_of(self._layout)
        return clock is not None and not math.isnan(clock[1].view(self._buffer).item())

    def _begin_stream(self, time: float) -> None:
        """For a new copy of a template, whose first row has this time.

        Unless that is the template's next tick, it is another stream: its rows are not late, nor after a gap.
        """
        if self._has_time and (clock := _clock_of(self._layout)):
            interval, latest = clock
            if abs((time - latest.view(self._buffer).item()) / interval - 1) >= 0.5:
                self.reset()

    def _with_buffer(self, buffer: Buffer) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _buffer=buffer)
        return twin

    def _snapshot(self) -> Buffer:
        return snapshot_of(self._buffer)

    def _settled(self) -> Any:
        """The fields as they will be if the open tick gets no more targets."""
        buffer = self._snapshot()
        self._command(buffer, SETTLE, 0)
        return self._layout.values(buffer)

    @contextmanager
    def _claimed(self) -> Iterator[int]:
        """Keeps other threads out, and gives the token that lets this one in."""
        token = new_token()
        word, mark = slice(8 * CLAIM, 8 * CLAIM + 8), token.to_bytes(8, sys.byteorder)
        try:
            report(self._command(self._buffer, token, 0))
            yield token
        finally:
            # Python takes Ctrl-C only at a call or a loop, so there is none here.
            if self._buffer.data[word] == mark:
                self._buffer[word] = 0

    def _tables(self, *arguments: Any, **options: Any) -> Tables:
        """Check the arguments of `run`."""
        raise NotImplementedError

    def _present(self, results: Floats, keys: Any = None) -> Any:
        """What `run` returns for these rows. A fleet gives each row's key."""
        return results

    def _prepare_for(self, tables: Tables) -> None:
        """Called under the claim, before anything changes."""

    def _worker_threads(self) -> AbstractContextManager[None]:
        """Other threads that work on a run while it lasts."""
        return nullcontext()

    def _code_for_run(self, ticks: int) -> AbstractContextManager[None]:
        return self._layout.code.for_run(self._table_address, ticks)

    def _run_tables(self, tables: Tables) -> Floats:
        results = np.empty((len(tables), self._n_results))
        with self._claimed():
            self._prepare_for(tables)
            with self._code_for_run(len(tables)), self._worker_threads():
                status = self._run_rows(tables, results, 0, len(tables))
        report(status)
        return results

    def _run_rows(self, tables: Tables, results: Floats, start: int, stop: int) -> int:
        """In pieces, so that Python sees Ctrl-C, which then leaves the model at a whole tick."""
        buffer, addresses, status = self._buffer.ctypes.data, tables.addresses(results), 0
        piece = max(BYTE_TICKS_PER_CALL // self._layout.nbytes, 1)
        for first in range(start, stop, piece):
            status |= self._run(buffer, first, min(first + piece, stop), addresses.ctypes.data)
        return status

    def __deepcopy__(self, memo: Any) -> Self:
        buffer = self._layout.blank_buffer()
        buffer[:] = self._snapshot()
        twin = self._with_buffer(buffer)
        twin._names, twin._key = Names(self._names.known), None
        return twin

    def _settings(self) -> dict[str, Any]:
        """What a checkpoint holds beside the state."""
        return {
            "design": self._design,
            "max_bytes": self._max_bytes,
            "names": self._names.stored(),
            "specialized": self._is_specialized,
        }

    def _store(self, writer: checkpoint.Writer) -> None:
        writer.write(self._settings(), self._layout, map(snapshot_of, [self._buffer]))

    @classmethod
    def _restore(cls, reader: checkpoint.Reader) -> Self:
        settings, model = reader.settings, object.__new__(cls)
        layout = cls._checked_layout(settings["design"], reader.max_bytes)
        reader.fill(layout, [buffer := layout.blank_buffer()])
        max_bytes = min(whole_number("max_bytes", settings["max_bytes"], 1), reader.max_bytes)
        model._adopt(settings["design"], layout, buffer, max_bytes)
        model._names = Names.restored(settings["names"])
        if settings["specialized"]:
            reader.once_verified.append(model.specialize)
        return model
