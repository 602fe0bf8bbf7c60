"""River estimators. Each `learn_one` is one tick of the stream, and predicting changes nothing."""

import copy
import inspect
import math
import traceback
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

import streamrnn
from streamrnn.integrations import separate_steps
from streamrnn.integrations.feature_slots import Features, FeatureSlots
from streamrnn.models.base.arguments import Floats, as_row
from streamrnn.models.base.extras import require
from streamrnn.models.forecaster.arguments import MOST_HORIZONS
from streamrnn.runtime.settings import whole_number

require("river")

from river import anomaly, base, time_series  # noqa: E402

__all__ = ["AnomalyDetector", "Classifier", "Forecaster", "Regressor"]

# River moved these classes from one package to the other.
_anomaly_base: Any = base if hasattr(base, "AnomalyDetector") else anomaly.base
_Detector: Any = _anomaly_base.AnomalyDetector


def _checked(learner: Any) -> Any:
    if not callable(learner):
        raise TypeError("learner must make a learner, as a class or a functools.partial of one does")
    return learner


def _is_filter_learning() -> bool:
    """Whether we were called from the `learn_one` of one of River's anomaly filters.

    A filter calls only `score_one` for a row that it withholds, and nothing else tells that from a question.
    """
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    learners = (frame.f_locals.get("self") for frame in frames if frame.f_code.co_name == "learn_one")
    return any(isinstance(learner, _anomaly_base.AnomalyFilter) for learner in learners)


class _Adapter:
    """The model is built by the first `learn_one`, since that tells how many features there are."""

    def __init__(self, max_features: int | None, seed: int) -> None:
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
        super().__init__(max_features, seed)
        self.learner = _checked(learner)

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
        learner: Called as `learner(n_inputs, max_classes, loss="cross_entropy", seed=seed)`.
            By default, an AutoLearner.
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
        super().__init__(max_features, seed)
        self.learner = streamrnn.AutoLearner if learner is None else _checked(learner)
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
    """Forecasts a series with one `streamrnn.Forecaster`, whose known inputs are the features.

    Args:
        horizon: The most steps ahead that will be asked for.
        learner: As for `streamrnn.Forecaster`.
        max_features: How many keys there is room for. By default, those of the first row.
        seed: For the first weights.
    """

    # River gives features only with the value that they explain. So the model trails by `horizon` rows,
    # which wait here as (value, features) until the features that follow them are known.
    _waiting: tuple[tuple[float, Floats], ...] = ()
    _recent: list[float] | None = None  # only in pickles that have a model for each step

    def __init__(
        self,
        horizon: int = 12,
        *,
        learner: Callable[..., Any] | None = None,
        max_features: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(max_features, seed)
        self.learner = None if learner is None else _checked(learner)
        self.horizon = whole_number("horizon", horizon, 1, MOST_HORIZONS)

    def _build(self, n_inputs: int) -> Any:
        options: dict[str, Any] = {"learner": self.learner, "seed": self.seed}
        if self._recent is not None:
            return separate_steps.build(self.horizon, n_inputs, options)
        return streamrnn.Forecaster(1, range(1, self.horizon + 1), n_known=n_inputs, **options)

    def learn_one(self, y: float | None, x: Features | None = None) -> None:
        value, row = as_row("y", y, 1).item(), self._admit(x or {})
        if self._recent is not None:
            self._recent = separate_steps.learn(self._model, self._recent, value, row)
        elif not row.size:
            self._model.update(value)
        else:
            waiting = (*self._waiting, (value, row))
            if len(waiting) > self.horizon:
                self._model.update(waiting[0][0], future=np.array([later for _, later in waiting[1:]]))
            self._waiting = waiting[-self.horizon :]

    def forecast(self, horizon: int, xs: Sequence[Features] | None = None) -> list[float]:
        """The next `horizon` values. `xs` holds the features of each."""
        if whole_number("horizon", horizon, 1) > self.horizon:
            raise ValueError(f"this model learns {self.horizon} steps ahead: make it with horizon={horizon}")
        if xs is not None and len(xs) != horizon:
            raise ValueError(f"xs must hold the features of each of the {horizon} steps, not of {len(xs)}")
        if self._model is None:
            return [0.0] * horizon
        coming = np.full((self.horizon, self._features.size), np.nan)
        for step, x in enumerate(() if xs is None else xs):
            coming[step] = self._features.row(x or {})
        if self._recent is not None:
            return separate_steps.forecast(self._model, self._recent, coming[:horizon])
        if self._waiting:
            values, rows = zip(*self._waiting, strict=True)
            path = copy.deepcopy(self._model).run(values, future=np.vstack([*rows, coming])).mean[-1]
        else:
            path = self._model.forecast().mean
        return list(path[:horizon, 0].tolist())


class AnomalyDetector(_Adapter, _Detector):  # type: ignore[misc]
    """Scores each row with a `streamrnn.Monitor` that has a channel for each feature. Above 1 is abnormal.

    Under a filter such as `ThresholdFilter`, it still takes every row that the filter is given to learn. The
    monitor keeps abnormal rows from spoiling it, and without them it could never see a new level last.

    Args:
        sensitivity: As for `streamrnn.Monitor`.
        max_features: How many keys there is room for. By default, those of the first row that has any.
        seed: For the first weights.

    Attributes:
        events: Those that the latest `learn_one` raised, each as `(feature, event)`.
    """

    _has_taken_row = False  # as a filter scored it, so it must not again if the filter passes it on

    def __init__(self, *, sensitivity: float = 1.0, max_features: int | None = None, seed: int = 0) -> None:
        super().__init__(max_features, seed)
        self.sensitivity = sensitivity
        self.events: list[tuple[Hashable, streamrnn.Event]] = []

    def _build(self, n_inputs: int) -> Any:
        return streamrnn.Monitor(n_inputs, sensitivity=self.sensitivity, seed=self.seed) if n_inputs else None

    def learn_one(self, x: Features) -> None:
        if not (self._has_taken_row and _is_filter_learning()):
            self._take(x)
        self._has_taken_row = False

    def score_one(self, x: Features) -> float:
        if _is_filter_learning():
            score, self._has_taken_row = self._take(x), True
            return score
        if self._model is None:
            return 0.0
        return float(copy.deepcopy(self._model).update(self._features.row(x)).scores.max())

    def _take(self, x: Features) -> float:
        row = self._admit(x)
        if self._model is None:
            return 0.0
        report = self._model.update(row)
        self.events = [(self._features.key_of(event.channel), event) for event in report.events]
        return float(report.scores.max())
