"""Scores the forecasts of every key at every horizon."""

from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.jobs.job import Answers, Settings
from streamrnn.tables.scores import Scores, pooled_scores
from streamrnn.tables.streams import rows_by_stream


class Scoreboard:
    def __init__(self, columns: Columns, settings: Settings, design: Any) -> None:
        self._columns, self._design = columns, design
        self._options = settings.get("--season"), settings.get("--warmup", 0)
        self.numbers: dict[str, int] = {}  # By key.
        self._streams: list[Scores] = []

    def add(self, chunk: Chunk, answers: Answers) -> None:
        assert answers.paths
        streams = chunk.streams(self._columns, self.numbers)
        for own in rows_by_stream(streams):
            if (stream := streams[own[0]]) == len(self._streams):
                self._streams.append(Scores(self._design, *self._options))
            scores, gaps = self._streams[stream], np.ones(len(own)) if chunk.gaps is None else chunk.gaps[own]
            ticks = max(scores.latest_tick, 0.0) + gaps.cumsum(dtype=float)
            scores.add(ticks, answers.reading[own], [band[own] for band in answers.paths])

    def final(self) -> list[Scores]:
        """By key's number, once the input has ended."""
        for scores in self._streams:
            scores.finish()
        return self._streams

    def verdict(self, target: int) -> str:
        """Over all keys and horizons."""
        name, found = self._columns.targets[target], pooled_scores(self.final(), target)
        if not found["count"]:
            return f"{name}: too few readings to measure the error"
        baselines = {"last value": found["mae_vs_last"], "last season": found["mae_vs_season"]}
        ratios = [f"{ratio:.2f} times {what}'s" for what, ratio in baselines.items() if np.isfinite(ratio)]
        text = f"{name}: mean absolute error {found['mae']:.4g}" + f", {' and '.join(ratios)}" * bool(ratios)
        if np.isnan(found["coverage"]):
            return f"{text}; too few readings for a band"
        return f"{text}; coverage {found['coverage']:.1%} for the {100 * self._design.coverage:g}% band"
