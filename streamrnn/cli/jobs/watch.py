"""streamrnn watch."""

from typing import Any, ClassVar

import numpy as np

import streamrnn
from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs.job import Answers, Job, Settings
from streamrnn.models.monitor.monitor import check_has_incidents
from streamrnn.tables.results import event_kinds, incident_fields


class Watch(Job):
    defaults: ClassVar[Settings] = {"--sensitivity": 1.0}

    def _new_model(self, limit: dict[str, Any]) -> Any:
        return streamrnn.Monitor(
            len(self.columns.targets),
            n_inputs=len(self.columns.inputs),
            interval=self.interval or None,
            sensitivity=self.settings["--sensitivity"],
            **self.stream_options(),
            **limit,
        )

    def _answer(self, model: Any, chunk: Chunk) -> Answers:
        if wants_incidents := self.settings.get("--incidents"):
            check_has_incidents(getattr(model, "_template", model), "--incidents")
        for key in chunk[chunk.ends_outage].keys(self.columns) if chunk.follows_outage is not None else ():
            if not (monitor := model[key] if self.columns.keys else model)._design.SUPERSEDED:
                monitor._excuse_gap()
        report = self._run_on_readings(model, chunk)
        rows = np.array(report.rows, np.intp)
        kinds, is_wanted = event_kinds(report), np.ones(len(rows), bool)
        if chunk.follows_outage is not None:  # Earlier designs cannot excuse a gap.
            is_wanted = ~chunk.follows_outage[rows] | np.array(
                [e.kind != "silent" for e in report.events], bool
            )
            kinds[chunk.follows_outage[:, None] & (kinds == "silent")] = ""
        types = dict(tick=int, channel=int, kind=object, reading=float, expected=float, score=float)
        columns: dict[str, Any] = {
            name: np.array([getattr(event, name) for event in report.events], kind)[is_wanted]
            for name, kind in types.items()
        }
        readings, rows = self._split(chunk.values)[0], rows[is_wanted]
        abnormal = np.full(readings.shape, np.nan)
        abnormal[rows, columns["channel"]] = columns["reading"]
        columns["channel"] = np.array(self.columns.targets, object)[columns["channel"]]
        written, incidents = list(columns.items()), report.incidents
        if wants_incidents:
            rows = np.array([incident.row for incident in incidents], np.intp)
            ticks = [[it.start if it.is_open else it.end, it.start] for it in incidents]
            now, start = np.array(ticks, int).reshape(-1, 2).T
            written = [("tick", now), *incident_fields(incidents, self.columns.targets), ("start", start)]
        mean, lower, upper = [None] * 3 if report.bands is None else report.bands.swapaxes(0, 1)
        found = {"abnormal": abnormal, "rows": rows, "scores": report.scores, "incidents": incidents}
        return Answers(written, readings, mean, lower, upper, kinds, **found)
