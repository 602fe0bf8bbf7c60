"""streamrnn inspect: what a checkpoint holds, and each model's health."""

import dataclasses
import os
import sys
from typing import Any

import numpy as np

from streamrnn import Fleet
from streamrnn.cli.messages import counted, quoted
from streamrnn.cli.output import CsvStream
from streamrnn.cli.resume.checkpoint import read
from streamrnn.cli.resume.settings import as_typed, command_of
from streamrnn.cli.upgrade import has_newer_design


def inspect(path: str) -> None:
    model, notes = read(path)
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
        lines += ["", *_aligned([[f"{name}:", text] for name, text in _health(model).items()])]
        lines += _by_horizon(model.stats)
    elif rows := [{"key": str(key), **_health(model[key])} for key in model]:
        lines += ["", *_aligned([list(rows[0]), *(list(row.values()) for row in rows)])]
    CsvStream(sys.stdout.buffer, "standard output").put("".join(f"{line}\n" for line in lines).encode())


def _health(model: Any) -> dict[str, str]:
    stats = model.stats
    fields = {field.name: getattr(stats, field.name) for field in dataclasses.fields(stats)}
    return {name.replace("_", " "): _text(value) for name, value in ({"ticks": model.ticks} | fields).items()}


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
        return " ".join(f"{name}={count}" for name, count in value.items() if count) or "-"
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
