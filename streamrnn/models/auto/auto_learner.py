"""AutoLearner: an ensemble that weighs itself, with nothing to tune."""

from typing import Any, NamedTuple

import numpy as np

from streamrnn.checkpoint import DEFAULT_MAX_BYTES
from streamrnn.models.auto.design import default_design
from streamrnn.models.auto.estimator import COVERAGE, EstimatorDesign, run_with_bands
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.model import BYTE_TICKS_PER_CALL
from streamrnn.models.base.reports import report
from streamrnn.models.base.supervised import Supervised
from streamrnn.rnn.losses.named import LOSSES
from streamrnn.runtime.layout import Layout
from streamrnn.runtime.settings import whole_number

MANY_OUTPUTS = 64  # of a classifier: from here on, each further one takes the same room
# In this release or an earlier one.
MEMBER_NAMES = (
    "elman", "lstm", "replay", "reservoir", "resonators", "linear_changes", "linear_levels",
    "linear_drifting", "linear_tracking", "linear_cautious", "linear_own_channel", "ridge", "ridge_on_lags",
    "neighbours", "mean", "latest_targets", "latest_errors",
)  # fmt: skip


class Estimate(NamedTuple):
    """What `step` or `run` would return, and a band about it. The ends are NaN until targets have come."""

    mean: Floats
    lower: Floats
    upper: Floats


class _Weights(dict[str, Floats]):
    """A member that only other designs or sizes have has no weight."""

    def __missing__(self, name: str) -> Floats:
        if name not in MEMBER_NAMES:
            raise KeyError(f"{name!r} is not a member. They are {', '.join(self)}")
        return np.zeros_like(next(iter(self.values())))


class AutoLearner(Supervised[EstimatorDesign]):
    """Estimates a target from the inputs, however often or seldom the target is measured.

    Args:
        n_inputs, n_outputs: The sizes of `x` and of the prediction.
        loss: "squared", "cross_entropy" (a probability for each class) or "binary" (one for each output).
        coverage: The share of targets that the band of `estimate` should hold.
        max_delay: How many ticks late a target may arrive. One that lies h ticks in the future needs h - 1.
        min_delay: A target acts once it has come and this many ticks have passed. By default, `max_delay`.
        seed: For the members' first weights.
        max_bytes: A larger state is refused.
    """

    _kind, _design_class = "AutoLearner", EstimatorDesign

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int = 1,
        *,
        loss: str = "squared",
        coverage: float = COVERAGE,
        max_delay: int = 0,
        min_delay: int | None = None,
        seed: int = 0,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        n_inputs, n_outputs = whole_number("n_inputs", n_inputs, 1), whole_number("n_outputs", n_outputs, 1)
        max_delay = whole_number("max_delay", max_delay, 0)
        max_bytes = whole_number("max_bytes", max_bytes, 1)
        min_delay = max_delay if min_delay is None else whole_number("min_delay", min_delay, 0)
        if not isinstance(loss, str) or loss not in LOSSES:
            names = ", ".join(map(repr, LOSSES))
            raise ValueError(f"loss must be one of {names}, not {loss!r}. OnlineLearner takes others")
        options = max_delay, min_delay, loss, coverage
        # With blocks for each class, even to count the bytes would be slow.
        if loss != "squared" and n_outputs > 2 * MANY_OUTPUTS:
            smaller = (default_design(n_inputs, n, *options) for n in (MANY_OUTPUTS, 2 * MANY_OUTPUTS))
            (design, least), (_, more) = ((design, Layout(design.build()).nbytes) for design in smaller)
            if (nbytes := least + (more - least) * (n_outputs - MANY_OUTPUTS) // MANY_OUTPUTS) > max_bytes:
                raise ValueError(
                    f"this model needs about {nbytes:,} bytes, and max_bytes is {max_bytes:,}. "
                    f"Try {design.cheaper_choice()}"
                )
        super().__init__(default_design(n_inputs, n_outputs, *options), seed, max_bytes)

    def _adopt(self, *parts: Any) -> None:
        super()._adopt(*parts)
        self._run_with_bands = run_with_bands()

    def __repr__(self) -> str:
        usual = {"loss": "squared", "coverage": COVERAGE, "max_delay": None, "min_delay": self.max_delay}
        options = (f"{name}={getattr(self, name)!r}" for name in usual if getattr(self, name) != usual[name])
        return f"AutoLearner({self._design.n_inputs}, {self._design.n_outputs}, {', '.join(options)})"

    @property
    def loss(self) -> str:
        return self._loss()

    @property
    def coverage(self) -> float:
        return getattr(self._design, "coverage", COVERAGE)

    @property
    def max_delay(self) -> int:
        return self._design.max_delay

    @property
    def min_delay(self) -> int:
        return int(self._root.min_delay)

    @property
    def blend(self) -> dict[str, Floats]:
        """Each member's present weight on each output. On an output they sum to 1."""
        return _Weights(self._design.weights_by_name(self._settled()))

    def estimate(self, x: Any, d: Any = None) -> Estimate:
        """`step`, with a band that should hold `coverage` of the targets."""
        self._require_bands()
        return _with_band(self.step(x, d), self._layout.values(self._buffer).half_widths)

    def estimates(self, X: Any, D: Any = None, *, resets: Any = None) -> Estimate:
        """`run`, with bands: the `estimate` loop in compiled code, bit for bit."""
        self._require_bands()
        tables, status = self._tables(X, D, resets=resets), 0
        means, half_widths = (np.empty((len(tables), self._n_results)) for _ in range(2))
        addresses, piece = tables.addresses(means), max(BYTE_TICKS_PER_CALL // self._layout.nbytes, 1)
        with self._claimed(), self._code_for_run(len(tables)):
            for start in range(0, len(tables), piece):  # so that Python sees Ctrl-C
                rows = start, min(start + piece, len(tables))
                status |= self._run_with_bands(
                    self._buffer.ctypes.data, *rows, addresses.ctypes.data, half_widths.ctypes.data
                )
        report(status)
        return _with_band(means, half_widths)

    def _require_bands(self) -> None:
        if self._root.targets_need_check:
            raise ValueError(
                f"bands are for loss='squared'. With loss={self.loss!r}, step and run give probabilities"
            )

    def _loss(self) -> str:
        return str(self._design.loss)  # type: ignore[attr-defined]

    def _count_skipped_updates(self, fields: Any) -> int:
        return self._design.count_skipped_updates(fields)


def _with_band(mean: Floats, half_width: Floats) -> Estimate:
    return Estimate(mean, mean - half_width, mean + half_width)
