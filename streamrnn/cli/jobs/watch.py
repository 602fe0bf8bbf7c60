"""streamrnn watch."""

from typing import Any, ClassVar

import numpy as np

import streamrnn
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs.job import Answers, Job, Settings
from streamrnn.tables.results import event_kinds


class Watch(Job):
    defaults: ClassVar[Settings] = {"--sensitivity": 1.0}

    def _new_model(self, limit: dict[str, Any]) -> Any:
        return streamrnn.Monitor(
            len(self.columns.targets),
            n_inputs=len(self.columns.inputs),
            interval=self.interval or None,
            sensitivity=self.settings["--sensitivity"],
            **limit,
        )

    def _answer(self, model: Any, chunk: Chunk) -> Answers:
        report = self._run_on_readings(model, chunk)
        types = dict(tick=int, channel=int, kind=object, reading=float, expected=float, score=float)
        columns: dict[str, Any] = {
            name: np.array([getattr(event, name) for event in report.events], kind)
            for name, kind in types.items()
        }
        readings, rows = self._split(chunk.values)[0], np.array(report.rows, np.intp)
        abnormal = np.full(readings.shape, np.nan)
        abnormal[rows, columns["channel"]] = columns["reading"]
        columns["channel"] = np.array(self.columns.targets, object)[columns["channel"]]
        kinds = event_kinds(report)
        return Answers(list(columns.items()), readings, alarms=kinds, abnormal=abnormal, rows=rows)
