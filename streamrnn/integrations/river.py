"""River estimators. Each `learn_one` is one tick of the stream, and predicting changes nothing."""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

import streamrnn
from streamrnn.base.arguments import as_row
from streamrnn.base.extras import require
from streamrnn.forecaster.forecaster import MOST_HORIZONS
from streamrnn.integrations.feature_slots import Features, FeatureSlots
from streamrnn.runtime.settings import whole_number

require("river")

from river import base, time_series  # noqa: E402

__all__ = ["Classifier", "Forecaster", "Regressor"]


class _Adapter:
    """The model is built by the first `learn_one`, since that tells how many features there are."""

    def __init__(self, learner: Callable[..., Any], max_features: int | None, seed: int) -> None:
        if not callable(learner):
            raise TypeError("learner must make a learner, as a class or a functools.partial of one does")
        self.learner = learner
        self.max_features = None if max_features is None else whole_number("max_features", max_features, 1)
        self.seed = seed
        self._model: Any = None
        self._features = FeatureSlots(0)

    def _build(self, n_inputs: int) -> Any:
        """None, if no model can have so few inputs."""
        raise NotImplementedError

    def _admit(self, x: Features) -> Any:
        """The inputs of a tick that is to be learned. A bad feature raises before anything changes."""
        is_first = self._model is None
        features = FeatureSlots.sized_for(x, self.max_features) if is_first else self._features
        row = features.row(x)
        if is_first:
            self._model, self._features = self._build(features.size), features
        features.admit(x)
        return row


class Regressor(_Adapter, base.Regressor):  # type: ignore[misc]
    """Predicts a number from this row's features and those of earlier rows.

    Args:
        learner: Called as `learner(n_inputs, 1, seed=seed)`.
        max_features: How many keys there is room for. By default, those of the first row that has any.
        seed: Passed to `learner`.
    """

    def __init__(
        self,
        *,
        learner: Callable[..., Any] = streamrnn.AutoLearner,
        max_features: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(learner, max_features, seed)

    def _build(self, n_inputs: int) -> Any:
        return self.learner(n_inputs, 1, seed=self.seed) if n_inputs else None

    def learn_one(self, x: Features, y: float | None) -> None:
        target, row = as_row("y", y, 1), self._admit(x)
        if self._model is not None:
            self._model.step(row, target)

    def predict_one(self, x: Features) -> float:
        return 0.0 if self._model is None else float(self._model.predict(self._features.row(x))[0])


class Classifier(_Adapter, base.Classifier):  # type: ignore[misc]
    """Predicts a label from this row's features and those of earlier rows.

    Args:
        learner: Called as `learner(n_inputs, max_classes, loss="cross_entropy", seed=seed)`. By default,
            an OnlineLearner whose readout also sees the row's features.
        max_features: How many keys there is room for. By default, those of the first row that has any.
        max_classes: How many labels there is room for.
        seed: Passed to `learner`.
    """

    def __init__(
        self,
        *,
        learner: Callable[..., Any] | None = None,
        max_features: int | None = None,
        max_classes: int = 10,
        seed: int = 0,
    ) -> None:
        default = functools.partial(streamrnn.OnlineLearner, lags=1)  # River allows no such default argument
        super().__init__(default if learner is None else learner, max_features, seed)
        self.max_classes = whole_number("max_classes", max_classes, 2)
        self._classes: dict[Hashable, int] = {}

    @property
    def _multiclass(self) -> bool:
        return True

    def _build(self, n_inputs: int) -> Any:
        return (
            self.learner(n_inputs, self.max_classes, loss="cross_entropy", seed=self.seed)
            if n_inputs
            else None
        )

    def learn_one(self, x: Features, y: Hashable) -> None:
        is_missing = y is None or (isinstance(y, float | np.floating) and math.isnan(y))
        if not is_missing and y not in self._classes and len(self._classes) == self.max_classes:
            raise ValueError(f"no room for the new label {y!r}: raise max_classes from {self.max_classes}")
        row = self._admit(x)
        if self._model is not None:
            self._model.step(row, None if is_missing else self._classes.setdefault(y, len(self._classes)))

    def predict_proba_one(self, x: Features) -> dict[Hashable, float]:
        """Over the labels seen so far."""
        if not self._classes:
            return {}
        shares = self._model.predict(self._features.row(x))[: len(self._classes)] + np.finfo(float).tiny
        return dict(zip(self._classes, (shares / shares.sum()).tolist(), strict=True))


class Forecaster(_Adapter, time_series.base.Forecaster):  # type: ignore[misc]
    """Forecasts a series, with a `streamrnn.Forecaster` for each step ahead.

    Args:
        horizon: The most steps ahead that will be asked for.
        learner: As for `streamrnn.Forecaster`.
        max_features: How many keys there is room for. By default, those of the first row.
        seed: Passed to `learner`.
    """

    def __init__(
        self,
        horizon: int = 12,
        *,
        learner: Callable[..., Any] = streamrnn.AutoLearner,
        max_features: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(learner, max_features, seed)
        self.horizon = whole_number("horizon", horizon, 1, MOST_HORIZONS)
        # River gives features with the value that they explain. So the model for h steps ahead trails by
        # h ticks, and takes each value together with the features that come h ticks after it.
        self._recent = [math.nan] * self.horizon

    def _build(self, n_inputs: int) -> Any:
        options: dict[str, Any] = {"n_inputs": n_inputs, "learner": self.learner, "seed": self.seed}
        return {steps: streamrnn.Forecaster(1, steps, **options) for steps in range(1, self.horizon + 1)}

    def learn_one(self, y: float | None, x: Features | None = None) -> None:
        value, row = as_row("y", y, 1).item(), self._admit(x or {})
        for steps, model in self._model.items():
            model.update(self._recent[-steps], row)
        self._recent = [*self._recent[1:], value]

    def forecast(self, horizon: int, xs: Sequence[Features] | None = None) -> list[float]:
        """The next `horizon` values. `xs` holds the features of each."""
        if whole_number("horizon", horizon, 1) > self.horizon:
            raise ValueError(f"this model learns {self.horizon} steps ahead: make it with horizon={horizon}")
        if xs is not None and len(xs) != horizon:
            raise ValueError(f"xs must hold the features of each of the {horizon} steps, not of {len(xs)}")
        if self._model is None:
            return [0.0] * horizon
        rows = np.array([self._features.row(x or {}) for x in ([{}] * horizon if xs is None else xs)])
        return [
            copy.deepcopy(self._model[steps]).run(self._recent[-steps:], rows[:steps]).mean.item(-1)
            for steps in range(1, horizon + 1)
        ]
