"""Reads a CSV recording."""

import csv
import math
from pathlib import Path

import numpy as np


def number(text: str | None) -> float:
    try:
        value = float(text)
    except (TypeError, ValueError):
        return math.nan
    return value if math.isfinite(value) else math.nan


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """The numeric columns by name, with NaN in the gaps. Timestamps and other text are left out."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        header, *rows = list(csv.reader(file)) or [[]]
    # A blank or short line is a gap in time, not a line to skip.
    columns = {
        name: np.array([number(row[i]) if i < len(row) else math.nan for row in rows])
        for i, name in enumerate(header)
    }
    numeric = {name: values for name, values in columns.items() if not np.isnan(values).all()}
    if not numeric:
        raise SystemExit(f"{path}: expected comma-separated numbers under a header line")
    return numeric
