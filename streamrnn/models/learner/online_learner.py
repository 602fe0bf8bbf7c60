"""OnlineLearner: one network, one gradient algorithm, one optimiser."""

import warnings
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamrnn.checkpoint import DEFAULT_MAX_BYTES
from streamrnn.models.base.arguments import Floats, as_floats, as_row
from streamrnn.models.base.model import Tables, layout_of
from streamrnn.models.base.reports import report
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.learner.context import context_row, context_table
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.algorithms.rtrl import RTRL
from streamrnn.rnn.cells.elman import Elman
from streamrnn.rnn.network.algorithm import Algorithm
from streamrnn.rnn.network.cell import Cell
from streamrnn.rnn.network.entries import backward_entry, reinforce_entry, try_backward, try_reinforce
from streamrnn.rnn.network.loss import Loss
from streamrnn.rnn.network.optimizer import Optimizer
from streamrnn.rnn.optimizers.adam import Adam
from streamrnn.rnn.optimizers.nlms import NLMS
from streamrnn.runtime import fast_path
from streamrnn.runtime import status as flags
from streamrnn.runtime.entries import RESET, SETTLE
from streamrnn.runtime.header import CLAIM, PLAN
from streamrnn.runtime.layout import Layout, header
from streamrnn.runtime.thread_pool import worker_entry, worker_threads

_empty, _ONE = np.empty, 1.0
_FAST_STEP = fast_path.for_step()
_FAST_BACKWARD, _FAST_REINFORCE = map(fast_path.for_one_argument, (try_backward, try_reinforce))
_BACKWARD_REFUSALS = {
    flags.IN_THE_FUTURE: "there is none yet: call step first",
    flags.GIVEN_TWICE: "that tick has a target: give either a target or a gradient",
    flags.TOO_OLD: "an earlier backward, a reset, freezing, or setting weights or activity has closed that "
    "tick. For several objectives, give the sum of their gradients",
}


class OnlineLearner(Supervised[LearnerDesign]):
    """A recurrent network that learns from a stream, one tick at a time.

    Args:
        n_inputs, n_outputs: The sizes of `x` and of the prediction.
        cell: The recurrent layer, or None for a linear filter on the inputs and their `lags`.
        algorithm: How gradients are computed.
        optimizer: By default `Adam()`, or for a linear filter's squared loss, normalised least mean squares.
        loss: "squared", "cross_entropy" (softmax), "binary" (a logistic for each output), or a part.
        scale: Standardise inputs and real-valued targets as they arrive, and set wild readings aside.
        lags: The readout also sees this many of the latest inputs.
        max_delay: How many ticks late a target may arrive. One that lies h ticks in the future needs h - 1.
        trace_decay: Above 0, `backward` adds to an eligibility trace, which keeps this share on each tick.
        dtype: Of the network, "float64" or "float32". Scaling and outputs are always float64.
        seed: For the first weights, and for UORO.
        threads: Inside `run`, for one large RTRL or FPBPTT learner. Results do not depend on their number.
        max_bytes: A larger state is refused.
    """

    _kind, _design_class = "OnlineLearner", LearnerDesign
    _report = staticmethod(report)

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int = 1,
        *,
        cell: Cell | None = Elman(16),  # noqa: B008  (parts are frozen)
        algorithm: Algorithm = RTRL(),  # noqa: B008
        optimizer: Optimizer | None = None,
        loss: str | Loss = "squared",
        scale: bool = True,
        lags: int = 0,
        max_delay: int = 0,
        trace_decay: float = 0.0,
        dtype: DTypeLike = "float64",
        seed: int = 0,
        threads: int = 1,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        name = str(np.dtype(dtype) if isinstance(dtype, type) else dtype)
        if optimizer is None:
            optimizer = NLMS() if cell is None and loss == "squared" and not trace_decay else Adam()
        design = LearnerDesign(
            n_inputs, n_outputs, cell, algorithm, optimizer, loss, scale, lags, max_delay, name
        )
        design = replace(design, holds_scales=True, threads=threads, trace_decay=trace_decay)
        super().__init__(design, seed, max_bytes)

    def __repr__(self) -> str:
        design = self._design
        names = "cell", "algorithm", "optimizer", "loss", "scale", "lags", "max_delay", "dtype"
        options = ", ".join(f"{name}={getattr(design, name)!r}" for name in names)
        options += f", trace_decay={design.trace_decay}" if design.trace_decay else ""
        options += f", threads={design.threads}" if design.threads > 1 else ""
        return f"OnlineLearner({design.n_inputs}, {design.n_outputs}, {options})"

    @_FAST_STEP
    def step(
        self, x: Any, d: Any = None, weight: Any = _ONE, elapsed: Any = _ONE, out: Floats | None = None
    ) -> Floats:
        """One tick: predict from `x`, and then learn from the target `d`, if there is one.

        `weight` multiplies the target's loss, and `elapsed` is the time since the last tick.
        """
        context = None if weight is elapsed is _ONE else context_row(self._root, weight, elapsed)
        y = _empty(self._n_results) if out is None else out
        if status := self._step(self._buffer, x, d, context, y, False):
            self._finish_step(status, x, d, y, context)
        return y

    @_FAST_BACKWARD
    def backward(self, gradient: Any) -> None:
        """In place of a target: the derivative of your own objective by the outputs of the latest `step`.

        The weights move so as to lower the objective. With `trace_decay`, none moves until `reinforce`.
        """
        if reason := self._design.why_no_gradients():
            raise ValueError(f"this learner cannot serve backward(), as {reason}")
        size = self._root.n_targets
        with self._names.reading() as read:
            row = as_row("gradient", read.ordered_row("d", gradient, size), size)
            status = backward_entry()(self._buffer, row)
            if reason := _BACKWARD_REFUSALS.get(status):
                raise ValueError(f"backward() is for the outputs of the latest step, and {reason}")
            report(status)
        _FAST_BACKWARD.enable()

    @_FAST_REINFORCE
    def reinforce(self, error: Any) -> None:
        """Move the weights along the trace, times `error`, so as to raise the objective if it is positive."""
        if not self._design.trace_decay:
            raise ValueError("reinforce() needs a trace: make the learner with a trace_decay above 0")
        report(reinforce_entry()(self._buffer, as_row("error", error, 1)))

    def predict(self, x: Any, elapsed: Any = 1.0) -> Floats:
        """What `step(x)` would return. Changes nothing, so to score a series use `run(X)`."""
        return self._predict(x, context_row(self._root, 1.0, elapsed))

    def run(
        self, X: Any, D: Any = None, *, resets: Any = None, weights: Any = None, elapsed: Any = None
    ) -> Floats:
        """The `step` loop in compiled code, bit for bit. Where `resets[t]` is true, reset before tick t."""
        outputs = self._run_tables(self._tables(X, D, resets=resets, weights=weights, elapsed=elapsed))
        if resets is None and self._design.algorithm._waits_for_reset() and self._settled().unapplied_targets:
            message = f"{self._design.algorithm} learns only at a reset: call reset(), or pass resets to run"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return outputs

    def get_weights(self) -> dict[str, NDArray[Any]]:
        """Copies, by name. They act on scaled values, so move a model with `save` or `deepcopy`."""
        return self._named(self._settled().weights.values)

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        """Set the weights that are named, and keep the others."""
        if not isinstance(weights, Mapping):
            raise TypeError(
                f"weights must be a dict like that of get_weights(), not {type(weights).__name__}"
            )
        indices = self._layout.values(self._buffer).network.block.weight_indices()
        if unknown := [name for name in weights if name not in indices]:
            raise ValueError(
                f"there is no weight called {unknown[0]!r}; the weights are {', '.join(indices)}"
            )
        given = {name: self._finite(name, as_floats(name, weights[name])) for name in weights}
        for name, array in given.items():
            if array.shape != indices[name].shape:
                raise ValueError(f"{name} must have shape {indices[name].shape}, not {array.shape}")
        settled = self._settled().weights.values
        with self._claimed() as token:
            values = self._layout.values(self._buffer).weights.values
            if not np.array_equal(values, settled):  # an update in waiting must not undo what is set
                report(self._command(self._buffer, SETTLE, token))
            for name, array in given.items():
                values[indices[name]] = array

    def get_activity(self) -> NDArray[Any]:
        """A copy of the recurrent state."""
        return np.array(self._settled().leading.units)

    def set_activity(self, activity: Any) -> None:
        """Start a sequence from this recurrent state, as `reset` does from zero."""
        size = self._layout.values(self._buffer).leading.n_state
        given = self._finite("activity", as_row("activity", activity, size))
        with self._claimed() as token:
            status = self._command(self._buffer, RESET, token)
            self._layout.values(self._buffer).leading.units[:] = given
        report(status)

    def gradient(
        self, X: Any, D: Any, *, weights: Any = None, elapsed: Any = None
    ) -> dict[str, NDArray[Any]]:
        """The sum of the algorithm's gradients over these ticks, from a reset state, with frozen weights.

        Changes nothing. A last partial block is included. Scales move as in a `run`, and so not if frozen.
        """
        tables, fields = self._tables(X, D, weights=weights, elapsed=elapsed), self._settled()
        design = replace(self._design, max_delay=0, threads=1, trace_decay=0.0)
        layout = layout_of(design)
        twin = self._with_buffer(layout.blank_buffer())
        twin._adopt(design, layout, twin._buffer, self._max_bytes)
        for name, place in layout.saved.items():
            if name.startswith(
                ("weights.", "network.", "algorithm.", "loss.", "input_scaler.", "target_scaler.")
            ):
                place.view(twin._buffer)[...] = fields.at(name)
        copied = layout.values(twin._buffer)
        copied.held_inputs[:], copied.inputs_seen[:] = fields.held_inputs, fields.inputs_seen
        copied.sums_gradient[...], copied.warned[...] = True, -1
        copied.is_frozen[...] = fields.is_frozen
        twin.reset()
        copied.optimizer.gradient[:] = 0  # what the reset flushed is from before these ticks
        twin._run_tables(tables)
        twin.reset()
        return self._named(twin._layout.values(twin._buffer).optimizer.gradient)

    def upgraded(self) -> Self:
        new = super().upgraded()
        new._layout.values(new._buffer).pauses_when_frozen[...] = True
        return new

    def _tables(
        self, X: Any, D: Any = None, *, resets: Any = None, weights: Any = None, elapsed: Any = None
    ) -> Tables:
        names, tables = self._names.known, super()._tables(X, D, resets=resets)
        if weights is None and elapsed is None:
            return tables
        try:
            return replace(
                tables, context=context_table(self._root, len(tables), weights, elapsed, tables.targets)
            )
        except ValueError:
            self._names.known = names  # a call that is refused changes nothing
            raise

    def _adopt(self, design: LearnerDesign, *arguments: Any, **options: Any) -> None:
        super()._adopt(design, *arguments, **options)
        _FAST_STEP.enable()
        if design.trace_decay:  # otherwise the first `backward` compiles, as most programs never call it
            backward_entry(), reinforce_entry()
            _FAST_BACKWARD.enable()
            _FAST_REINFORCE.enable()
        if design.threads > 1:
            worker_entry()  # so that `run` compiles nothing

    def _worker_threads(self) -> AbstractContextManager[None]:
        threads = self._design.threads
        return (
            worker_threads(self._layout, self._buffer, threads) if threads > 1 else super()._worker_threads()
        )

    def _named(self, flat: NDArray[Any]) -> dict[str, NDArray[Any]]:
        indices = self._layout.values(self._buffer).network.block.weight_indices()
        return {name: np.ascontiguousarray(flat[positions]) for name, positions in indices.items()}

    def _finite(self, name: str, array: Floats) -> Floats:
        if not (abs(array) <= float(np.finfo(self._design.dtype).max)).all():
            raise ValueError(f"{name} must hold numbers that are finite in {self._design.dtype}")
        return array

    def _loss(self) -> str:
        return self._design.loss if isinstance(self._design.loss, str) else "squared"  # any real target

    def _count_skipped_updates(self, fields: Any) -> int:
        return int(fields.skipped_updates)

    def _count_divergences(self, fields: Any) -> int:
        return int(fields.divergence.divergences)

    def _prepare_for(self, tables: Tables) -> None:
        if not self._design.keeps_all_history():
            return
        so_far = int(self._layout.values(self._buffer).sequence_ticks)
        starts: Any = [] if tables.resets is None else np.flatnonzero(tables.resets)
        longest = int(np.diff([-so_far, *starts, len(tables)]).max())
        if longest > self._design.history:
            self._grow_history(longest)

    def _grow_history(self, needed: int) -> None:
        """Move to a buffer with about twice the room. The old one stays claimed, to keep threads out."""
        sizes = range(max(needed, 2 * self._design.history) + 1)

        def nbytes(history: int) -> int:
            return Layout(replace(self._design, history=history).build()).nbytes

        fits = nbytes(sizes[-1]) <= self._max_bytes
        history = sizes[-1] if fits else bisect_right(sizes, self._max_bytes, lo=1, key=nbytes) - 1
        if history < needed:
            raise MemoryError(
                f"{self._design.algorithm} can keep {history:,} ticks of history within max_bytes="
                f"{self._max_bytes:,}. Call reset() between sequences, use BPTT(h) or FPBPTT(h), "
                "or raise max_bytes"
            )
        design = replace(self._design, history=history)
        layout = layout_of(design)
        buffer = layout.blank_buffer()
        header(buffer)[PLAN] = layout.code.addresses[self._layout.code.addresses.index(self._table_address)]
        header(buffer)[CLAIM] = header(self._buffer)[CLAIM]
        for name, place in self._layout.saved.items():
            corner = replace(layout.saved[name], shape=place.shape)
            corner.view(buffer)[...] = place.view(self._buffer)
        self._adopt(design, layout, buffer, self._max_bytes)
