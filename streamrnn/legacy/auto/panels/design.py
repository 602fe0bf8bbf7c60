"""The settings of the steady panels: those that learn from features, and never drift."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, product

import numpy as np
from numpy.typing import NDArray

from streamrnn.legacy.auto.features import FIRST_MEAN, Features
from streamrnn.legacy.auto.moments import Moments
from streamrnn.legacy.auto.panels.neighbours import Neighbours
from streamrnn.legacy.auto.panels.panel import Panel
from streamrnn.legacy.auto.panels.ridge import Ridge
from streamrnn.legacy.auto.rehearsal import Rehearsal
from streamrnn.runtime.settings import Settings
from streamrnn.stream.neighbours import Examples

NO_LIMIT = 1e9  # in deviations: a rare class is no outlier


@dataclass(frozen=True)
class SteadyDesign(Settings):
    """The blocks that take these say what each means."""

    n_lags: int
    n_kinds: int
    spans: tuple[float, ...]
    input_limit: float
    target_limit: float
    horizon: float
    penalties: tuple[float, ...]
    lag_penalties: tuple[float, ...]
    n_bent_units: int  # each on one feature
    n_mixed_units: int  # each on a few, drawn at random
    ticks_per_solution: int
    capacity: int
    n_searched: int
    rests_when_dense: bool
    n_few: int
    n_many: int
    most_spacing: float
    level_effect: float
    independent_gap: float
    most_emphasis: float
    emphasis_rate: float
    emphasis_decay: float

    def __post_init__(self) -> None:
        for name in ("n_lags", "n_bent_units", "n_mixed_units"):
            self._check_whole(name, 0)
        for name in ("n_kinds", "ticks_per_solution", "capacity", "n_searched", "n_few", "n_many"):
            self._check_whole(name, 1)
        for name in (
            "input_limit",
            "target_limit",
            "horizon",
            "most_spacing",
            "level_effect",
            "independent_gap",
            "most_emphasis",
            "emphasis_rate",
            "emphasis_decay",
        ):
            self._check_number(name)
        self._check_flag("rests_when_dense")
        numbers = *self.spans, *self.penalties, *self.lag_penalties
        if not (self.penalties and self.lag_penalties and all(0 < number < math.inf for number in numbers)):
            raise ValueError(
                "spans and penalties must be finite numbers above 0, with a penalty of each kind"
            )
        if len(self.spans) != max(self.n_kinds - FIRST_MEAN, 0):
            raise ValueError("there must be a span for each kind of feature that is a running mean")

    def build_features(self, n_inputs: int, n_outputs: int, n_slots: int, limits_targets: bool) -> Features:
        size, limit = (
            n_inputs * (self.n_lags + self.n_kinds),
            self.target_limit if limits_targets else NO_LIMIT,
        )
        return Features(
            n_inputs,
            self.n_lags,
            self.n_kinds,
            self.spans,
            n_slots=n_slots,
            moments=Moments(size=size, limit=self.input_limit, horizon=self.horizon),
            target_moments=Moments(size=n_outputs, limit=limit, horizon=self.horizon),
        )

    def build_panels(self, features: Features, rehearsal: Rehearsal) -> list[Panel]:
        """In the order of `NAMES`."""
        n, n_trends = features.n_inputs, features.size - features.n_lagged
        ridge = partial(
            Ridge,
            rehearsal=rehearsal,
            features=features,
            ticks_per_solution=self.ticks_per_solution,
            n_leading=n,
        )
        on_trends = ridge(
            self.penalties,
            partial(self._draw_units, n),
            first=features.n_lagged,
            n_linear=n_trends,
            n_units=self.n_bent_units + self.n_mixed_units,
            n_cuts=3,
        )
        neighbours = Neighbours(
            n_rows=2,
            rehearsal=rehearsal,
            n_searched=self.n_searched,
            rests_when_dense=self.rests_when_dense,
            features=features,
            examples=Examples(self.capacity, n_trends, features.target_moments.size, self.n_many + 1),
            ridge=on_trends,
            linear_row=len(self.penalties) // 2 * on_trends.n_cuts + 1,
            n_few=self.n_few,
            most_spacing=self.most_spacing,
            level_effect=self.level_effect,
            independent_gap=self.independent_gap,
            most_emphasis=self.most_emphasis,
            emphasis_rate=self.emphasis_rate,
            emphasis_decay=self.emphasis_decay,
        )
        if not self.n_lags:
            return [on_trends, neighbours]
        on_lags = ridge(
            self.lag_penalties, None, first=0, n_linear=features.n_lagged + n, n_units=0, n_cuts=1
        )
        return [on_trends, neighbours, on_lags]

    def _draw_units(
        self, n: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weights of the features on the units, and the units' biases. Knots are in spreads."""
        n_trends, n_units = n * self.n_kinds, self.n_bent_units + self.n_mixed_units
        levels, changes, trends = range(n), range(n, min(2 * n, n_trends)), range(n, n_trends)
        bends = chain(  # a gain, a knot and a feature, the likeliest to matter first
            product([2], [0, -1, 1], levels),
            product([2], [0], trends),
            product([20], [0], changes),
            product([2], [-1.5, 1.5], trends),
            product([3], [-0.5, 0.5, -1.5, 1.5], levels),
        )
        mixing, biases, n_bent = np.zeros((n_trends, n_units)), np.zeros(n_units), 0
        for gain, knot, feature in islice(bends, self.n_bent_units):
            mixing[feature, n_bent], biases[n_bent] = gain, -gain * knot
            n_bent += 1
        odds = np.where(np.arange(n_trends) < n, max(self.n_kinds - 1, 1), 1)  # as many levels as trends
        for unit in range(n_bent, n_units):
            chosen = rng.choice(n_trends, min(3, n_trends), replace=False, p=odds / odds.sum())
            mixing[chosen, unit], biases[unit] = 0.75 * rng.normal(size=len(chosen)), rng.normal()
        return mixing, biases


NAMES = "ridge", "neighbours", "ridge_on_lags"
