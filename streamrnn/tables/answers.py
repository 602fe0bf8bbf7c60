"""A forecaster's quantiles, totals and peaks for each row, which `run` does not work out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.models.base.arguments import as_floats
from streamrnn.models.base.times import Times
from streamrnn.models.fleet import Fleet
from streamrnn.models.forecaster.forecaster import Forecast
from streamrnn.tables.results import Named, aggregate_columns, quantile_columns


@dataclass(frozen=True)
class Questions:
    """What is asked of each row's forecast. It is false if nothing is."""

    levels: tuple[float, ...] = ()
    totals: bool = False

    @classmethod
    def of(cls, quantiles: Any, total: bool) -> "Questions":
        levels = as_floats("quantiles", quantiles).ravel().tolist()
        return cls(tuple(dict.fromkeys(levels)), bool(total))

    def __bool__(self) -> bool:
        return bool(self.levels or self.totals)

    def run(
        self, model: Any, keys: Sequence[Any] | None, names: Sequence[str], arguments: dict[str, Any]
    ) -> tuple[Forecast, Named]:
        """`model.run(**arguments)` a row at a time, with the answers after each."""
        template, length = model._template if isinstance(model, Fleet) else model, len(arguments["values"])
        # Asked first, so that a model which cannot answer refuses before it has learned anything.
        answers = [np.empty((length, *np.shape(answer))) for answer in self._ask(template)]
        forecasts = []
        for row in range(max(length, 1)):
            part = {name: _rows_of(given, slice(row, row + 1)) for name, given in arguments.items()}
            forecasts.append(model.run(**part) if keys is None else model.run(keys[row : row + 1], **part))
            if length:
                for table, answer in zip(
                    answers, self._ask(model if keys is None else model[keys[row]]), strict=True
                ):
                    table[row] = answer
        design = template._design
        columns = quantile_columns(
            answers[0], names, self.levels, design.shown if design.has_horizon_axis else None
        )
        for kind, table in zip(("total", "peak"), answers[1:], strict=False):
            columns += aggregate_columns(table, names, kind)
        return Forecast(*map(np.concatenate, zip(*forecasts, strict=True))), columns

    def _ask(self, forecaster: Any) -> list[Any]:
        quantiles = forecaster.quantiles(self.levels) if self.levels else ()
        return [quantiles, forecaster.total(), forecaster.peak()] if self.totals else [quantiles]


def _rows_of(given: Any, rows: slice) -> Any:
    if isinstance(given, Times):
        return Times(given.seconds[rows], given.offsets[rows])
    return None if given is None else given[rows]
