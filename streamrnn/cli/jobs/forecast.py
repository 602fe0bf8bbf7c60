"""streamrnn forecast."""

import copy
from typing import Any, ClassVar

import numpy as np

import streamrnn
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.jobs.job import Answers, Job, Settings
from streamrnn.cli.jobs.network import network_learner
from streamrnn.cli.jobs.scoreboard import Scoreboard
from streamrnn.models.base.arguments import Floats
from streamrnn.models.forecaster.paths_design import PretrainedDesign
from streamrnn.tables.answers import Questions
from streamrnn.tables.results import forecast_columns


class Forecast(Job):
    defaults: ClassVar[Settings] = {"--horizon": 1, "--coverage": 0.9, "--alarm-rate": 1e-3}

    def __init__(self, columns: Columns, settings: Settings) -> None:
        super().__init__(columns, settings)
        horizon = settings["--horizon"]
        self.is_path = isinstance(horizon, list)
        self.horizons: list[int] = horizon if self.is_path else [horizon]
        self.lead = self.baseline_age = self.horizons[-1]  # A path is scored on its far end.
        self.coverage = settings["--coverage"]
        self._questions = Questions.of(settings.get("--quantiles", ()), "--total" in settings)
        self.scoreboard: Scoreboard | None = None

    def for_learning_alone(self) -> Job:
        job = copy.copy(self)
        job._questions = Questions()
        return job

    def parts(self, model: Any, key: str | None) -> dict[str, Floats] | None:
        """Of a stream's latest path, if its model can tell them."""
        forecaster = model if key is None else model[key]
        if not isinstance(forecaster._design, PretrainedDesign):
            return None
        parts = forecaster.explain()
        known = {f"known {j}": name for j, name in enumerate(self.columns.known)}
        return {
            known.get(name, name) + " (input)" * (known.get(name) in parts): part
            for name, part in parts.items()
        }

    def _needs_scoreboard(self) -> bool:
        """The summary's own scores know nothing of restarts, or of readings that hold."""
        return "--cumulative" in self.settings or "--hold" in self.settings

    def _new_model(self, limit: dict[str, Any]) -> Any:
        bounds = self._for_each_target("--bounds")
        return streamrnn.Forecaster(
            len(self.columns.targets),
            self.settings["--horizon"],
            n_inputs=len(self.columns.inputs),
            n_known=len(self.columns.known),
            interval=self.interval or None,
            bounds=bounds and list(map(tuple, bounds)),
            wrap=self._for_each_target("--wrap"),
            coverage=self.settings["--coverage"],
            alarm_rate=self.settings["--alarm-rate"],
            learner=network_learner(self.settings),
            **self.stream_options(),
            **limit,
        )

    def _answer(self, model: Any, chunk: Chunk) -> Answers:
        if not self.scoreboard and self._needs_scoreboard():
            design = (model._template if self.columns.keys else model)._design
            self.scoreboard = Scoreboard(self.columns, self.settings, design)
        readings, names = self._split(chunk.values)[0], self.columns.targets
        if self._questions:
            keys = chunk.keys(self.columns) if self.columns.keys else None
            arguments = self._arguments(chunk) | {"future": chunk.future}
            forecast, asked = self._questions.run(model, keys, names, arguments)
        else:
            forecast, asked = self._run_on_readings(model, chunk, future=chunk.future), []
        columns = forecast_columns(forecast, names, self.horizons if self.is_path else None, readings) + asked
        mean, lower, upper = (
            band.reshape(len(chunk), len(self.horizons), len(names)) for band in forecast[:3]
        )
        alarms = np.repeat(forecast.alarm[:, None], len(names), axis=1)
        totals: Floats | None = None
        if self._questions.totals:
            ends = [[dict(asked)[f"{name}_total{end}"] for end in ("", "_lower", "_upper")] for name in names]
            totals = np.array(ends).transpose(2, 0, 1)
        paths = mean, lower, upper
        ends_of_paths = mean[:, -1], lower[:, -1], upper[:, -1]
        return Answers(
            columns, readings, *ends_of_paths, alarms, paths, totals, scores=forecast.score[:, None]
        )
