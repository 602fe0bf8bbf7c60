"""The text after a flag to its value."""

import io
import math
import re
import warnings
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import Any

from streamrnn.cli.timing.parsing import COUNTS, ORDERS
from streamrnn.cli.timing.zones import zone_named
from streamrnn.models.base.times import interval_seconds
from streamrnn.models.forecaster.arguments import MOST_HORIZONS
from streamrnn.service.access import Listen


def _kind(
    wanted: str, parse: Callable[[str], Any], accepts: Callable[[Any], object] = lambda _: True
) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        with suppress(ValueError, LookupError, OSError, OverflowError):
            if accepts(value := parse(text)):
                return value
        raise ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


def whole(least: int) -> Callable[[str], Any]:
    return _kind(f"a whole number of at least {least}", int, lambda number: number >= least)


def _horizons(text: str) -> int | list[int]:
    with suppress(ValueError):
        return int(text)
    steps: set[int] = set()
    for part in text.split(","):
        first, last = map(int, part.split("-") if "-" in part else (part, part))
        if not 0 <= last - first < MOST_HORIZONS:
            raise ValueError(text)
        steps.update(range(first, last + 1))
    return sorted(steps)


def _bytes(text: str) -> int:
    number, prefix, binary = re.findall(r"(?i)^([\d.e_]+?) ?([kmgt]?)(i?)b?$", text.strip())[0]
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix.lower() or " "))


def _limit(text: str) -> float | None:
    return None if text.lower() == "none" or math.isinf(float(text)) else float(text)


def holidays(text: str) -> str | list[str]:
    """A region, or the dates themselves, so that a checkpoint does not depend on a file."""
    if re.fullmatch(r"[A-Za-z]{2,3}(-[^./]+)?", text):
        return text.upper()
    try:
        is_listed = re.fullmatch(r"[\d\s,-]+", text)
        lines = text.split(",") if is_listed else Path(text).read_text("utf-8-sig", "replace").splitlines()
        cells = [re.split(r"[,;\s]", line.strip())[0].strip('"') for line in lines if line.strip()]
        has_header = len(cells) > 1 and not any(map(str.isdigit, cells[0]))
        return sorted({date.fromisoformat(cell).isoformat() for cell in cells[has_header:] or [""]})
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ArgumentTypeError(
            f"{text!r} is not a region such as DE or US-CA, dates such as 2025-12-24,2025-12-31, "
            f"or a file with such a date on each line ({cause})"
        ) from error


def zone(text: str) -> tzinfo:
    try:
        return zone_named(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def _is_pattern(text: str) -> bool:
    """Whether `strptime` can use it. It finds a repeated or unknown directive only when it is called."""
    try:
        with warnings.catch_warnings(action="ignore"):
            datetime.strptime("\0", text)
    except (ValueError, IndexError, re.error) as error:
        return "%" in text and "does not match" in str(error)
    return False


share = _kind("a number between 0 and 1", float, lambda number: 0 < number < 1)
levels = _kind(
    "a list of levels between 0 and 1, such as 0.1,0.5,0.9",
    lambda text: list(map(float, text.split(","))),
    lambda numbers: all(0 < number < 1 for number in numbers),
)
positive = _kind("a positive number", float, lambda number: 0 < number < math.inf)
bound = _kind("a number, or none", _limit, lambda limit: limit == limit)
turn = _kind("a positive number, or none", _limit, lambda limit: limit is None or limit > 0)
size = _kind("a size such as 500MB or 2GiB", _bytes, lambda count: count > 0)
interval = _kind(
    "a fixed length such as 10s, 15min, 1h, 1d or 1w, or months as in 1mo, 3mo or 1y", interval_seconds
)
listen = _kind("a port, or an address such as 0.0.0.0:8080 or [::1]:8080", Listen.parse)
encoding = _kind("a known text encoding", str, lambda name: io.TextIOWrapper(io.BytesIO(), encoding=name))
horizons = _kind(
    f"a whole number of at least 1, or up to {MOST_HORIZONS:,} such, as in 1-48 or 1,6,24",
    _horizons,
    lambda steps: (steps if isinstance(steps, int) else steps[0]) >= 1,
)
time_format = _kind(
    f"one of {', '.join([*ORDERS, *COUNTS])}, or a pattern as in '%d/%m/%Y %H:%M'",
    lambda text: "s" if text == "%s" else text,
    lambda text: text in ORDERS or text in COUNTS or _is_pattern(text),
)
