"""A model's results as named columns. Stored files and schemas hold these names, so they never change."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.models.base.arguments import Floats

# Not a mapping, as a target may itself be called "score". Text has the dtype `object`.
Named = list[tuple[str, NDArray[Any]]]


def forecast_columns(
    forecast: Any, names: Sequence[str], horizons: Sequence[int] | None, readings: Floats | None = None
) -> Named:
    """`horizons` is None for a forecast with no axis for them. Each reading leads its own columns."""
    suffixes = _suffixes(horizons)
    bands = {"forecast": forecast.mean, "lower": forecast.lower, "upper": forecast.upper}
    tables = {
        f"_{kind}{suffix}": band.reshape(len(band), len(suffixes), len(names))[:, index]
        for index, suffix in enumerate(suffixes)
        for kind, band in bands.items()
    }
    return [*_by_target(names, readings, tables), ("score", forecast.score), ("alarm", forecast.alarm)]


def quantile_columns(
    quantiles: Floats, names: Sequence[str], levels: Sequence[float], horizons: Sequence[int] | None
) -> Named:
    suffixes = _suffixes(horizons)
    table = quantiles.reshape(len(quantiles), len(levels), len(suffixes), len(names))
    tables = {
        f"_q{level}{suffix}": table[:, i, j]
        for j, suffix in enumerate(suffixes)
        for i, level in enumerate(levels)
    }
    return _by_target(names, None, tables)


def aggregate_columns(bands: Floats, names: Sequence[str], kind: str) -> Named:
    """`bands` has each row's mean, lower and upper end of a total or a peak."""
    return _by_target(
        names, None, {f"_{kind}{end}": bands[:, i] for i, end in enumerate(["", "_lower", "_upper"])}
    )


def prediction_columns(
    predicted: Floats, names: Sequence[str], readings: Floats | None = None, band: Sequence[Floats] = ()
) -> Named:
    if predicted.shape[1] > len(names):  # The one target is a class index.
        return probability_columns(predicted, names[0], range(predicted.shape[1]))
    tables = {"_predicted": predicted, **dict(zip(["_lower", "_upper"], band, strict=False))}
    return _by_target(names, readings, tables)


def class_columns(name: str, given: NDArray[Any], likeliest: NDArray[Any], probability: Floats) -> Named:
    return [(name, given), (f"{name}_predicted", likeliest), (f"{name}_probability", probability)]


def probability_columns(probabilities: Floats, name: str, classes: Sequence[object]) -> Named:
    return [(f"{name}_predicted_{label}", probabilities[:, index]) for index, label in enumerate(classes)]


def monitor_columns(result: Any, names: Sequence[str], readings: Floats | None = None) -> Named:
    return _by_target(names, readings, {"_score": result.scores, "_event": event_kinds(result)})


def incident_fields(incidents: Sequence[Any], names: Sequence[str]) -> Named:
    """A row for each, as it opens or closes. `channels` is a JSON list, as a name may hold any separator."""
    ranked = [[names[channel] for channel in incident.channels] for incident in incidents]
    return [
        ("incident", np.array([incident.id for incident in incidents], int)),
        ("state", np.array(["opened" if it.is_open else "closed" for it in incidents], object)),
        ("cause", np.array([channels[0] for channels in ranked], object)),
        ("channels", np.array([json.dumps(channels, ensure_ascii=False) for channels in ranked], object)),
        ("score", np.array([incident.score for incident in incidents], float)),
        ("reason", np.array([incident.reason or "" for incident in incidents], object)),
    ]


def incident_columns(result: Any, names: Sequence[str]) -> Named:
    """`incident_fields` on the rows that opened or closed one. Other rows have NaN or the empty text."""
    columns: Named = []
    for name, values in incident_fields(result.incidents, names):
        is_text = values.dtype == object
        column = np.full(len(result.scores), "" if is_text else np.nan, object if is_text else float)
        column[[incident.row for incident in result.incidents]] = values
        columns.append((name if name == "incident" else f"incident_{name}", column))
    return columns


def event_kinds(result: Any) -> NDArray[Any]:
    """For each row and channel, the kind of the event that came out there, or the empty text."""
    kinds = np.full(result.scores.shape, "", object)
    for row, event in zip(result.rows, result.events, strict=True):
        kinds[row, event.channel] = event.kind
    return kinds


def distinct(columns: Named) -> dict[str, NDArray[Any]]:
    """For a format that cannot hold a name twice, the later column gets a trailing underscore."""
    table: dict[str, NDArray[Any]] = {}
    for name, column in columns:
        while name in table:
            name += "_"
        table[name] = column
    return table


def _suffixes(horizons: Sequence[int] | None) -> list[str]:
    return [""] if horizons is None else [f"_{steps}" for steps in horizons]


def _by_target(names: Sequence[str], readings: Floats | None, tables: dict[str, NDArray[Any]]) -> Named:
    tables = tables if readings is None else {"": readings, **tables}
    return [
        (name + suffix, table[:, index])
        for index, name in enumerate(names)
        for suffix, table in tables.items()
    ]
