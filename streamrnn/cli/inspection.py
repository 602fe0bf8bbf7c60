"""streamrnn inspect: what a checkpoint holds, and each model's health."""

import dataclasses
import json
import math
import os
import sys
from typing import Any

import numpy as np

from streamrnn import Fleet, Monitor
from streamrnn.cli.messages import counted, quoted
from streamrnn.cli.output import CsvStream
from streamrnn.cli.resume.checkpoint import read
from streamrnn.cli.resume.settings import as_typed, command_of
from streamrnn.cli.upgrade import has_newer_design


def inspect(path: str, *, as_json: bool) -> None:
    model, notes = read(path)
    lines = [json.dumps(_record(path, model, notes), indent=2)] if as_json else _lines(path, model, notes)
    CsvStream(sys.stdout.buffer, "standard output").put("".join(f"{line}\n" for line in lines).encode())


def _record(path: str, model: Any, notes: dict[str, Any]) -> Any:
    is_fleet, settings = isinstance(model, Fleet), notes.get("settings")
    is_commands = isinstance(settings, dict)
    models = [(key, model[key]) for key in model] if is_fleet else [(None, model)]
    record = {
        "model": repr(model._template if is_fleet else model),
        "size": os.path.getsize(path),
        "frozen": model.frozen,
        "has_newer_design": has_newer_design(model),
        "command": command_of(notes) if is_commands else None,
        "flags": settings if is_commands else None,
        "last_row": notes["last_rows"][-1][:-1] if notes.get("last_rows") else None,
        "classes": (notes.get("job") or {}).get("classes"),
        "models": [{"key": key, **_details(each, notes)} for key, each in models],
    }
    return _plain(record)


def _details(model: Any, notes: dict[str, Any]) -> dict[str, Any]:
    details = {"ticks": model.ticks, "stats": _stats(model, notes)}
    if (table := getattr(model.stats, "by_horizon", None)) is not None:
        names, figures = _channel_names(model, notes, table.error.shape[1]), table._asdict()
        details["by_horizon"] = [
            {"horizon": horizon, "channel": name}
            | {field: figures[field][i, j] for field in table._fields[1:]}
            for i, horizon in enumerate(table.horizon)
            for j, name in enumerate(names)
        ]
    if isinstance(model, Monitor) and not has_newer_design(model):
        names = _channel_names(model, notes, model._design.n_channels)
        details["incidents"] = [_incident(incident, names) for incident in model.incidents]
    return details


def _incident(incident: Any, names: list[str]) -> dict[str, Any]:
    fields = {name: value for name, value in vars(incident).items() if name not in ("row", "key")}
    events = [event._asdict() | {"channel": names[event.channel]} for event in incident.events]
    return fields | {"channels": [names[channel] for channel in incident.channels], "events": events}


def _stats(model: Any, notes: dict[str, Any]) -> dict[str, Any]:
    """A monitor's figures for each channel go by the channels' names."""
    stats = dataclasses.asdict(model.stats)
    for field, value in stats.items():
        if isinstance(model, Monitor) and isinstance(value, tuple):
            stats[field] = dict(zip(_channel_names(model, notes, len(value)), value, strict=True))
    return stats


def _channel_names(model: Any, notes: dict[str, Any], count: int) -> list[str]:
    settings = notes.get("settings")
    targets = settings.get("--target") if isinstance(settings, dict) else None
    return list(map(str, targets or model._names.known.get("values") or range(count)))


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _lines(path: str, model: Any, notes: dict[str, Any]) -> list[str]:
    is_fleet = isinstance(model, Fleet)
    held = f"Fleet of {counted(len(model), 'key')}, each {model._template!r}" if is_fleet else repr(model)
    facts = {"model": held, "size": counted(os.path.getsize(path), "byte"), "frozen": _text(model.frozen)}
    if has_newer_design(model):
        facts["design"] = "a newer one exists, and `streamrnn upgrade OLD NEW` moves to it"
    if isinstance(notes.get("settings"), dict):
        facts["made by"] = f"streamrnn {command_of(notes)} {as_typed(notes['settings'])}"
    if notes.get("last_rows") and (labels := notes["last_rows"][-1][:-1]):
        facts["last row"] = ", ".join(map(quoted, labels))
    if notes.get("job"):
        facts["classes"] = ", ".join(map(quoted, notes["job"]["classes"]))
    lines = _aligned([[f"{name}:", text] for name, text in facts.items()])
    if not is_fleet:
        lines += ["", *_aligned([[f"{name}:", text] for name, text in _health(model, notes).items()])]
        lines += _by_horizon(model.stats)
    elif rows := [{"key": str(key), **_health(model[key], notes)} for key in model]:
        lines += ["", *_aligned([list(rows[0]), *(list(row.values()) for row in rows)])]
    return lines


def _health(model: Any, notes: dict[str, Any]) -> dict[str, str]:
    fields = {"ticks": model.ticks} | _stats(model, notes)
    return {name.replace("_", " "): _text(value) for name, value in fields.items()}


def _by_horizon(stats: Any) -> list[str]:
    table = getattr(stats, "by_horizon", None)
    if table is None or len(table.horizon) < 2:
        return []
    return [
        "",
        *_aligned([list(table._fields), *(list(map(_text, row)) for row in zip(*table, strict=True))]),
    ]


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return " ".join(f"{name}={_text(each)}" for name, each in value.items() if each) or "-"
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value)) or "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        "-" if value is None or value != value else f"{value:.4g}" if isinstance(value, float) else str(value)
    )


def _aligned(rows: list[list[str]]) -> list[str]:
    """Keys and names are the users' text, which must not drive the terminal."""
    rows = [
        [cell if cell.isprintable() and cell == cell.strip() else repr(cell) for cell in row] for row in rows
    ]
    widths = [min(max(map(len, column)), 60) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
