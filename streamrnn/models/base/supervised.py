"""The calls that OnlineLearner and AutoLearner share."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import Floats, as_flags, as_target_row, as_target_table
from streamrnn.models.base.jacobian import jacobian_of
from streamrnn.models.base.model import DesignType, Model, Tables
from streamrnn.models.base.names import Reader
from streamrnn.models.base.reports import report
from streamrnn.runtime import status as flags
from streamrnn.runtime.entries import SETTLE
from streamrnn.runtime.settings import whole_number
from streamrnn.stream.health import read_health

_empty = np.empty


@dataclass(frozen=True)
class Stats:
    """Counts since the learner was made. With `max_delay`, targets count once learning has reached them."""

    targets: int
    """Target values learned from. A class label counts as one."""
    missing_inputs: int
    outliers: int
    """Inputs and targets set aside as wild."""
    skipped_updates: int
    """Updates, or activity, dropped because they were not finite."""
    recent_loss: float
    """The loss of about the last 100 outputs with targets, as issued, in the user's units. NaN at first."""
    ticks_since_target: int
    stuck: tuple[bool, ...]
    """For each input, whether it has now kept one value for far longer than it usually does."""
    unfamiliar: tuple[bool, ...]
    """For each input, whether it is now outside the range that was seen with targets."""
    divergences: int = 0
    """Times that an OnlineLearner's error has stayed far above its own best, and above a constant's."""


class Supervised(Model[DesignType]):
    def step(self, x: Any, d: Any = None, *, out: Floats | None = None) -> Floats:
        """One tick: predict from `x`, and then learn from the target `d`, if there is one."""
        y = _empty(self._n_results) if out is None else out
        if status := self._step(self._buffer, x, d, None, y, False):
            self._finish_step(status, x, d, y)
        return y

    def _finish_step(self, status: int, x: Any, d: Any, y: Any, context: Any = None) -> None:
        """The slow path: arguments that need converting, history that needs room, errors and warnings."""
        if status & (flags.UNREAD_ARGUMENTS | flags.HISTORY_FULL):
            with self._names.reading() as read:
                x, d = self._input_row(read, x), self._target_row(read, d)
                is_array = isinstance(y, np.ndarray) and y.dtype == np.float64
                if not (is_array and y.shape == (self._n_results,) and y.flags.writeable):
                    raise ValueError(f"out must be a writable float64 array of shape ({self._n_results},)")
            results = _empty(self._n_results)
            while (status := self._step(self._buffer, x, d, context, results, True)) & flags.HISTORY_FULL:
                with self._claimed():
                    self._prepare_for(Tables(x[None], None))
            y[:] = results
        report(status)

    def learn(self, d: Any, tick: int | None = None) -> None:
        """Give the target of an earlier tick, by default the latest. It may be `max_delay` ticks older."""
        number = -1 if tick is None else whole_number("tick", tick, 0)
        if (status := self._learn(self._buffer, d, number, False)) & flags.UNREAD_ARGUMENTS:
            with self._names.reading() as read:
                d = self._target_row(read, d)
            status = self._learn(self._buffer, d, number, True)
        if status:
            self._refuse_target(status, self.ticks - 1 if tick is None else number)
            report(status)

    def _refuse_target(self, status: int, tick: int) -> None:
        latest, max_delay = self.ticks - 1, self._layout.values(self._buffer).max_delay
        if status & flags.IN_THE_FUTURE:
            so_far = f"the latest is {latest}" if self.ticks else "call step first"
            raise ValueError(f"tick {max(tick, 0)} is in the future: {so_far}")
        if status & flags.GIVEN_TWICE:
            raise ValueError(f"tick {tick} already has a target on that output, and cannot take it twice")
        if status & flags.TOO_OLD and tick < latest - max_delay:
            raise ValueError(
                f"tick {tick} is too old: the latest is {latest}, and max_delay is {max_delay}. "
                f"A target this late needs max_delay={latest - tick}"
            )
        if status & flags.TOO_OLD:
            raise ValueError(
                f"tick {tick} is too old: a reset, freezing, backward, or setting weights or activity "
                "has closed it"
            )

    def run(self, X: Any, D: Any = None, *, resets: Any = None) -> Floats:
        """The `step` loop in compiled code, bit for bit. Where `resets[t]` is true, reset before tick t."""
        return self._run_tables(self._tables(X, D, resets=resets))

    def predict(self, x: Any) -> Floats:
        """What `step(x)` would return. Changes nothing, so to score a series use `run(X)`."""
        return self._predict(x, None)

    def _predict(self, x: Any, context: Any) -> Floats:
        buffer, y = self._snapshot(), _empty(self._n_results)
        if (status := self._step(buffer, x, None, context, y, True)) & flags.UNREAD_ARGUMENTS:
            with self._names.reading(keep=False) as read:
                x = self._input_row(read, x)
            status = self._step(buffer, x, None, context, y, True)
        if status & flags.HISTORY_FULL:  # there is always one tick to spare
            self._layout.values(buffer).sequence_ticks[...] = 0
            self._step(buffer, x, None, context, y, True)
        return y

    def simulate(self, X: Any, **options: Any) -> Floats:
        """What `run(X)` would return. Changes nothing."""
        twin = copy.deepcopy(self)
        outputs: Floats = twin._present(twin._run_tables(twin._tables(X, None, **options)))
        return outputs

    def jacobian(self, X: Any, **options: Any) -> Floats:
        """`J[t, i, s, j]` is the derivative of `simulate(X)[t, i]` by `X[s, j]`. Changes nothing.

        It is zero for an input that is missing or has never varied. Its time grows with `len(X) ** 2`.
        """
        twin = copy.deepcopy(self)
        jacobian = jacobian_of(twin, twin._tables(X, None, **options), self._root.n_targets)
        return jacobian[..., twin._names.positions("x", X)]

    def _set_frozen(self, frozen: bool) -> None:
        """An update that waits in the open tick is in the weights that a user has seen, so it is kept."""
        if frozen and self._layout.values(self._buffer).is_open:
            now, settled = self._layout.values(self._snapshot()), self._settled()
            weights = (name for name in self._layout.saved if name.endswith("weights.values"))
            if not all(np.array_equal(now.at(name), settled.at(name)) for name in weights):
                report(self._command(self._buffer, SETTLE, 0))
        super()._set_frozen(frozen)

    @property
    def stats(self) -> Stats:
        fields = self._settled()
        outliers = int(fields.input_scaler.outliers + fields.target_scaler.outliers)
        skipped_updates = self._count_skipped_updates(fields)
        recent_loss = float(fields.recent_loss) if fields.scored_ticks else math.nan
        counts = int(fields.targets), int(fields.missing_inputs), outliers, skipped_updates
        return Stats(*counts, recent_loss, *read_health(fields.health), self._count_divergences(fields))

    def _count_divergences(self, fields: Any) -> int:
        return 0

    def _count_skipped_updates(self, fields: Any) -> int:
        raise NotImplementedError

    def _loss(self) -> str:
        return "squared"

    def _input_row(self, read: Reader, x: Any) -> Floats:
        return read.row("x", x, self._root.n_inputs)

    def _target_row(self, read: Reader, d: Any) -> Floats:
        size = self._root.n_targets
        return as_target_row(read.ordered_row("d", d, size), size, self._loss())

    def _tables(self, X: Any, D: Any = None, *, resets: Any = None) -> Tables:
        with self._names.reading() as read:
            inputs, size = read.table("X", X, self._root.n_inputs), self._root.n_targets
            if D is not None:
                D = read.ordered_table("D", D, size, len(inputs))
                D = as_target_table("D", D, size, len(inputs), self._loss())
            return Tables(
                inputs, D, resets=None if resets is None else as_flags("resets", resets, len(inputs))
            )
