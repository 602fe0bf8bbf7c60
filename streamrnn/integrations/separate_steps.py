"""How River forecasters that were pickled with a model for each step ahead carry on.

The model for h steps trails by h ticks, and takes each value with the features that come h ticks after it.
`recent` holds the latest values, one for each step.
"""

import copy
from typing import Any

from streamrnn.models.base.arguments import Floats
from streamrnn.models.forecaster import Forecaster

Models = dict[int, Forecaster]


def build(horizon: int, n_inputs: int, options: dict[str, Any]) -> Models:
    return {steps: Forecaster(1, steps, n_inputs=n_inputs, **options) for steps in range(1, horizon + 1)}


def learn(models: Models, recent: list[float], value: float, row: Floats) -> list[float]:
    """Returns the new `recent`."""
    for steps, model in models.items():
        model.update(recent[-steps], row)
    return [*recent[1:], value]


def forecast(models: Models, recent: list[float], coming: Floats) -> list[float]:
    return [
        copy.deepcopy(models[steps]).run(recent[-steps:], coming[:steps]).mean.item(-1)
        for steps in range(1, len(coming) + 1)
    ]
