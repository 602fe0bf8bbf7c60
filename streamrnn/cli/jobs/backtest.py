"""streamrnn backtest."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.cli.chunk import Chunk
from streamrnn.cli.jobs.forecast import Forecast
from streamrnn.cli.jobs.job import Answers
from streamrnn.tables.results import Named
from streamrnn.tables.scores import Scores, score_columns
from streamrnn.tables.streams import key_cells


class Backtest(Forecast):
    """It writes no row until the input has ended."""

    def answer(self, model: Any, chunk: Chunk) -> Answers:
        return replace(super().answer(model, chunk), columns=self._table([], []))

    def last_columns(self) -> Named:
        assert self.scoreboard
        return self._table(list(self.scoreboard.numbers), self.scoreboard.final())

    def _needs_scoreboard(self) -> bool:
        return True

    def _table(self, keys: list[str], scores: list[Scores]) -> Named:
        names, n_rows = self.columns.keys, len(self.columns.targets) * len(self.horizons)
        labels = [
            (name, np.array([key_cells(key, len(names))[i] for key in keys], object).repeat(n_rows))
            for i, name in enumerate(names)
        ]
        return labels + score_columns(scores, self.columns.targets, self.horizons)
