"""streamrnn backtest."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.columns import Columns
from streamrnn.cli.jobs.forecast import Forecast
from streamrnn.cli.jobs.job import Answers, Settings
from streamrnn.tables.results import Named
from streamrnn.tables.scores import Scores, pooled_scores, score_columns
from streamrnn.tables.streams import key_cells, rows_by_stream


class Backtest(Forecast):
    """It writes no row until the input has ended."""

    def __init__(self, columns: Columns, settings: Settings) -> None:
        super().__init__(columns, settings)
        self._numbers: dict[str, int] = {}
        self.scores: list[Scores] = []  # By stream.

    def answer(self, model: Any, chunk: Chunk) -> Answers:
        answers = super().answer(model, chunk)
        design = (model._template if self.columns.keys else model)._design
        streams = chunk.streams(self.columns, self._numbers)
        for own in rows_by_stream(streams):
            if (stream := streams[own[0]]) == len(self.scores):
                self.scores.append(
                    Scores(design, self.settings.get("--season"), self.settings.get("--warmup", 0))
                )
            scores, gaps = self.scores[stream], np.ones(len(own)) if chunk.gaps is None else chunk.gaps[own]
            assert answers.paths
            ticks = max(scores.latest_tick, 0.0) + gaps.cumsum(dtype=float)
            scores.add(ticks, answers.reading[own], [band[own] for band in answers.paths])
        return replace(answers, columns=self._table(0))

    def last_columns(self) -> Named:
        for scores in self.scores:
            scores.finish()
        return self._table(len(self.scores))

    def verdict(self, target: int) -> str:
        """Over all keys and horizons."""
        name, found = self.columns.targets[target], pooled_scores(self.scores, target)
        if not found["count"]:
            return f"{name}: too few readings to measure the error"
        baselines = {"last value": found["mae_vs_last"], "last season": found["mae_vs_season"]}
        ratios = [f"{ratio:.2f} times {what}'s" for what, ratio in baselines.items() if np.isfinite(ratio)]
        text = f"{name}: mean absolute error {found['mae']:.4g}" + f", {' and '.join(ratios)}" * bool(ratios)
        if np.isnan(found["coverage"]):
            return f"{text}; too few readings for a band"
        return f"{text}; coverage {found['coverage']:.1%} for the {100 * self.settings['--coverage']:g}% band"

    def _table(self, n_streams: int) -> Named:
        names, n_rows = self.columns.keys, len(self.columns.targets) * len(self.horizons)
        cells = (
            [key_cells(key, len(names)) for key in list(self._numbers)[:n_streams]]
            if names and n_streams
            else []
        )
        keys = [
            (name, np.array([key[i] for key in cells], object).repeat(n_rows)) for i, name in enumerate(names)
        ]
        return keys + score_columns(self.scores[:n_streams], self.columns.targets, self.horizons)
