"""streamrnn learn."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

import streamrnn
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.jobs.job import Answers, Job, Settings
from streamrnn.cli.jobs.network import network_learner
from streamrnn.cli.messages import CommandError, Repeated, quoted
from streamrnn.models.base.arguments import Floats
from streamrnn.tables.results import class_columns, prediction_columns, probability_columns

LONGEST_GAP = 1000  # Ticks beyond the delay. By then a learner has forgotten what came before the gap.
USUAL_CLASSES, MOST_CLASSES = 8, 100


class Learn(Job):
    defaults: ClassVar[Settings] = {"--delay": 0}

    def __init__(self, columns: Columns, settings: Settings) -> None:
        super().__init__(columns, settings)
        self.baseline_age = settings["--delay"] + 1
        self.coverage = settings.get("--coverage")

    def _new_model(self, limit: dict[str, Any]) -> Any:
        band = {"coverage": self.coverage} if self.coverage else {}
        return self._new_learner(len(self.columns.targets), **band, **limit)

    def _new_learner(self, n_outputs: int, **options: Any) -> Any:
        learner = network_learner(self.settings) or streamrnn.AutoLearner
        return learner(len(self.columns.inputs), n_outputs, max_delay=self.settings["--delay"], **options)

    def _answer(self, model: Any, chunk: Chunk) -> Answers:
        mean, *band = self._predict(model, chunk)
        readings = self._split(chunk.values)[0]
        return Answers(prediction_columns(mean, self.columns.targets, readings, band), readings, mean, *band)

    def _predict(self, model: Any, chunk: Chunk) -> Floats:
        """The means, then any band's ends. Learners have no clock: gaps are filled, late rows get NaN."""
        rows, is_own = chunk.spread(self.baseline_age + LONGEST_GAP)
        ticks = chunk[rows]
        targets, inputs = self._split(np.where(is_own[:, None], ticks.values, np.nan))
        arguments = [*([ticks.keys(self.columns)] if self.columns.keys else []), inputs, targets]
        results = np.array(model.estimates(*arguments) if self.coverage else [model.run(*arguments)])
        answered = np.full((len(results), len(chunk), results.shape[2]), np.nan)
        answered[:, rows[is_own]] = results[:, is_own]
        return answered


class Classify(Learn):
    """Classes are numbered as they first appear, unless --classes names them."""

    def __init__(self, columns: Columns, settings: Settings) -> None:
        super().__init__(columns, settings)
        self._named: list[str] = settings["--classes"]
        self._numbers = {label: number for number, label in enumerate(self._named)}
        self._room = len(self._named) or USUAL_CLASSES
        self._unknown = Repeated()

    @property
    def classes(self) -> list[str]:
        return list(self._numbers)

    def make_room_for(self, chunks: Iterable[Chunk]) -> None:
        labels: set[str] = set()
        for chunk in () if self._named else chunks:
            labels |= set(chunk.labels[:, -1]) - {""}
            if len(labels) > MOST_CLASSES:
                name = quoted(self.columns.targets[0])
                raise CommandError(
                    f"{name} has over {MOST_CLASSES} classes. For numbers, leave out --classes"
                )
        self._room = max(self._room, len(labels))

    def saved(self) -> Any:
        return {"classes": self.classes, "room": self._room}

    def resume(self, saved: Any) -> None:
        self._numbers = {label: number for number, label in enumerate(saved["classes"])}
        self._room = saved["room"]

    def _new_model(self, limit: dict[str, Any]) -> Any:
        return self._new_learner(self._room, loss="cross_entropy", **limit)

    def _answer(self, model: Any, chunk: Chunk) -> Answers:
        given, n_seen = chunk.labels[:, -1], len(self._numbers)
        numbers = np.array([self._number(label) for label in given], float)[:, None]
        probabilities = self._predict(model, replace(chunk, values=np.c_[numbers, chunk.values[:, 1:]]))[0]

        # A class can be predicted only once an earlier row has had it.
        seen_before = np.fmax.accumulate(np.r_[n_seen, numbers[:, 0] + 1])[:-1]
        probabilities = np.where(np.arange(self._room) < seen_before[:, None], probabilities, 0)
        with np.errstate(invalid="ignore"):
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        probability = probabilities.max(axis=1)
        likeliest = np.where(np.isnan(probability), -1, probabilities.argmax(axis=1))
        name, labels = self.columns.targets[0], np.array([*self._numbers, ""], object)
        columns = class_columns(name, given, labels[likeliest], probability)
        columns += probability_columns(probabilities, name, self._named)
        return Answers(columns, numbers, np.where(likeliest < 0, np.nan, likeliest)[:, None])

    def _number(self, label: str) -> float:
        if label and label not in self._numbers:
            if len(self._numbers) < self._room:
                self._numbers[label] = len(self._numbers)
            else:
                cause = f"the model has {self._room} classes already. List all of them after --classes"
                self._unknown.warn(f"the class {quoted(label)} is taken as missing", cause)
        return self._numbers.get(label, np.nan)
