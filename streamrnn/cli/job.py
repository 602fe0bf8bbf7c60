"""What is to be learned and by which model: the part of a command that a checkpoint is tied to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamrnn
from streamrnn.base.arguments import Floats
from streamrnn.cli.messages import CommandError
from streamrnn.cli.reader import Chunk, Columns

CELLS = {"elman": streamrnn.Elman, "gru": streamrnn.GRU, "lstm": streamrnn.LSTM, "lru": streamrnn.LRU}
WINDOWED_ALGORITHMS = {"bptt": streamrnn.BPTT, "fpbptt": streamrnn.FPBPTT}
FORWARD_ALGORITHMS = {"rtrl": streamrnn.RTRL, "snap1": streamrnn.SnAp1, "uoro": streamrnn.UORO}
RATED_OPTIMIZERS = {"adam": streamrnn.Adam, "sgd": streamrnn.SGD}


@dataclass(frozen=True)
class Network:
    """A single network in place of the blend. Each field is named after its flag."""

    cell: str
    units: int
    algorithm: str
    window: int | None
    optimizer: str
    learning_rate: float | None

    def learner(self) -> Callable[..., Any]:
        return partial(
            streamrnn.OnlineLearner,
            cell=CELLS[self.cell](self.units),
            algorithm=FORWARD_ALGORITHMS[self.algorithm]()
            if self.window is None
            else WINDOWED_ALGORITHMS[self.algorithm](self.window),
            optimizer=streamrnn.Kalman()
            if self.learning_rate is None
            else RATED_OPTIMIZERS[self.optimizer](self.learning_rate),
        )


@dataclass(frozen=True)
class Answers:
    """The model's results for a chunk, with a row for each row and a column for each target."""

    mean: Floats
    lower: Floats
    upper: Floats
    score: Floats  # This and `alarm` are for the row as a whole.
    alarm: NDArray[np.bool_]


@dataclass(frozen=True)
class Job:
    columns: Columns
    network: Network | None

    @property
    def lead(self) -> int:
        """How many rows lie between a prediction and the reading that it is for."""
        raise NotImplementedError

    @property
    def baseline_age(self) -> int:
        """How many rows old the latest reading was when the prediction for a row was issued."""
        raise NotImplementedError

    def new_model(self) -> Any:
        with _refusals_as_messages():
            model = self._new_model(self.network.learner() if self.network else streamrnn.AutoLearner)
            return model if self.columns.key is None else streamrnn.Fleet(model)

    def answer(self, model: Any, chunk: Chunk) -> Answers:
        run = model.run if self.columns.key is None else partial(model.run, chunk.labels[-1])
        targets, inputs = np.hsplit(chunk.values, [len(self.columns.targets)])
        with _refusals_as_messages():
            return self._answer(run, targets, inputs)

    def settings(self) -> dict[str, Any]:
        """By flag, with the defaults filled in."""
        columns = self.columns
        flags = {"target": columns.targets, "input": columns.inputs, "key": columns.key}
        flags |= {name: value for name, value in vars(self).items() if name not in ("columns", "network")}
        flags |= vars(self.network) if self.network else {}
        return {
            f"--{name.replace('_', '-')}": value for name, value in flags.items() if value not in (None, ())
        }

    def _new_model(self, learner: Callable[..., Any]) -> Any:
        raise NotImplementedError

    def _answer(self, run: Callable[..., Any], targets: Floats, inputs: Floats) -> Answers:
        raise NotImplementedError


@dataclass(frozen=True)
class Forecast(Job):
    horizon: int
    coverage: float
    alarm_rate: float

    @property
    def lead(self) -> int:
        return self.horizon

    @property
    def baseline_age(self) -> int:
        return self.horizon

    def _new_model(self, learner: Callable[..., Any]) -> Any:
        return streamrnn.Forecaster(
            len(self.columns.targets),
            self.horizon,
            n_inputs=len(self.columns.inputs),
            coverage=self.coverage,
            alarm_rate=self.alarm_rate,
            learner=learner,
        )

    def _answer(self, run: Callable[..., Any], targets: Floats, inputs: Floats) -> Answers:
        results = run(targets, inputs if self.columns.inputs else None)
        return Answers(results.mean, results.lower, results.upper, results.score, results.alarm)


@dataclass(frozen=True)
class Learn(Job):
    delay: int

    @property
    def lead(self) -> int:
        return 0

    @property
    def baseline_age(self) -> int:
        return self.delay + 1

    def _new_model(self, learner: Callable[..., Any]) -> Any:
        return learner(len(self.columns.inputs), len(self.columns.targets), max_delay=self.delay)

    def _answer(self, run: Callable[..., Any], targets: Floats, inputs: Floats) -> Answers:
        no_band = np.full(targets.shape, np.nan)
        return Answers(run(inputs, targets), no_band, no_band, no_band[:, 0], np.zeros(len(targets), bool))


@contextmanager
def _refusals_as_messages() -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as refusal:
        raise CommandError(str(refusal)) from refusal
