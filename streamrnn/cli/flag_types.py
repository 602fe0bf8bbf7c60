"""The text after a flag to its value."""

import io
import math
import re
import warnings
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

from streamrnn.cli.timing.parsing import COUNTS, ORDERS
from streamrnn.cli.timing.zones import zone_named
from streamrnn.models.base.times import interval_seconds
from streamrnn.models.forecaster.arguments import MOST_HORIZONS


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
positive = _kind("a positive number", float, lambda number: 0 < number < math.inf)
bound = _kind("a number, or none", _limit, lambda limit: limit == limit)
turn = _kind("a positive number, or none", _limit, lambda limit: limit is None or limit > 0)
size = _kind("a size such as 500MB or 2GiB", _bytes, lambda count: count > 0)
interval = _kind("a fixed length such as 10s, 15min, 1h or 1d", interval_seconds)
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
