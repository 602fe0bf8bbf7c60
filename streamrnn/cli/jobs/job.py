"""What the commands' jobs share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from numpy.typing import NDArray

import streamrnn
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.messages import CommandError
from streamrnn.models.base.arguments import Floats
from streamrnn.models.base.times import Times
from streamrnn.tables.results import Named
from streamrnn.tables.streams import Indices

# The flags that decide the model, by name. Checkpoints hold them, so a flag that is absent must always mean
# what the command did before the flag existed.
Settings = dict[str, Any]
STREAM_FLAGS = ("--cumulative", "--hold", "--holidays")


@dataclass(frozen=True)
class Answers:
    """The results for a chunk. `columns` are written. The rest, by row and target, are scored and drawn."""

    columns: Named
    reading: Floats
    mean: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    alarms: NDArray[Any] | None = None  # True, or an event's kind.
    paths: tuple[Floats, Floats, Floats] | None = None  # Mean, lower and upper, with an axis for horizons.
    totals: Floats | None = None  # With --total: its mean, lower and upper, on a last axis.
    abnormal: Floats | None = None  # An event's reading, which may have come a few rows before it.
    rows: Indices | None = None  # Those of the chunk that `columns` are about, if not all.
    scores: Floats | None = None  # With one column, if the targets share it.
    incidents: Sequence[Any] = ()  # Those that opened or closed.


class Job:
    defaults: ClassVar[Settings]
    lead = 0  # How many ticks lie between a prediction and the reading that it is scored on.
    baseline_age = 1  # How many ticks old the latest reading was when that prediction was issued.
    coverage: float | None = None  # Of the bands, if there are any.

    def __init__(self, columns: Columns, settings: Settings) -> None:
        self.columns, self.settings = columns, settings
        self.interval: float = settings.get("--interval", 0.0)
        self.wraps: list[float | None] = self._for_each_target("--wrap") or [None] * len(columns.targets)

    def new_model(self, max_bytes: int | None) -> Any:
        limit = {"max_bytes": max_bytes} if max_bytes else {}
        with refusals_as_messages():
            model = self._new_model(limit)
            return streamrnn.Fleet(model, **limit) if self.columns.keys else model

    def answer(self, model: Any, chunk: Chunk) -> Answers:
        """The labels lead the columns."""
        with refusals_as_messages():
            answers = self._answer(model, chunk)
        labels = chunk.labels if answers.rows is None else chunk.labels[answers.rows]
        return replace(answers, columns=[*zip(self.columns.labels, labels.T, strict=False), *answers.columns])

    def blank_columns(self, model: Any) -> Named:
        """The names and types of the output."""
        chunk = Chunk.empty(self.columns, timed=bool(self.interval))
        return self.answer(model, chunk).columns

    def for_learning_alone(self) -> "Job":
        """This job without any costly columns, for rows that will not be written."""
        return self

    def last_columns(self) -> Named:
        """What is written when the input has ended."""
        return []

    def stream_options(self) -> dict[str, Any]:
        """Arguments that a Forecaster and a Monitor share, if their flags are set."""
        flags = [flag for flag in STREAM_FLAGS if flag in self.settings]
        return {flag.removeprefix("--"): self.settings[flag] for flag in flags}

    def saved(self) -> Any:
        """What a checkpoint must hold besides the model, for `resume`."""
        return None

    def resume(self, saved: Any) -> None:
        pass

    def _new_model(self, limit: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _answer(self, model: Any, chunk: Chunk) -> Answers:
        raise NotImplementedError

    def _for_each_target(self, flag: str) -> list[Any] | None:
        given = self.settings.get(flag)
        return given and given * (len(self.columns.targets) // len(given))

    def _split(self, values: Floats) -> tuple[Floats, Floats]:
        """Targets and inputs."""
        n_targets = len(self.columns.targets)
        return values[:, :n_targets], values[:, n_targets : n_targets + len(self.columns.inputs)]

    def _run_on_readings(self, model: Any, chunk: Chunk, **options: Any) -> Any:
        run = partial(model.run, chunk.keys(self.columns)) if self.columns.keys else model.run
        return run(**self._arguments(chunk), **options)

    def _arguments(self, chunk: Chunk) -> dict[str, Any]:
        readings, inputs = self._split(chunk.values)
        times = None if chunk.times is None else Times(*chunk.times.T)
        return {"values": readings, "X": inputs if self.columns.inputs else None, "times": times}


@contextmanager
def refusals_as_messages() -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as refusal:
        raise CommandError(_as_flags(str(refusal))) from refusal


def _as_flags(text: str) -> str:
    return text.replace("max_bytes", "--max-bytes").replace("upgraded()", "streamrnn upgrade")
