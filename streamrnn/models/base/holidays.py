"""Turns the holidays that users name into the dates that a model stores, or says what is wrong."""

import copy
import re
import warnings
from collections.abc import Iterable
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from streamrnn.models.base.extras import require
from streamrnn.stream.calendar import Holidays
from streamrnn.stream.clock import DAY

YEARS = range(1970, 2100)  # of a region's holidays, which are stored so that loading needs no package
_KINDS = "a country or region such as 'DE' or 'US-CA', or a collection of dates"


def checked_holidays(holidays: Any, interval: float) -> Holidays:
    """None gives a setting with no days, which is false."""
    if holidays is None or (isinstance(holidays, Holidays) and not holidays):
        return Holidays()
    if not 0 < interval <= DAY:
        raise ValueError("holidays need an interval of a day or less, such as interval='1h'")
    if isinstance(holidays, Holidays):
        return holidays
    if isinstance(holidays, str):
        return _of_region(holidays)
    if not isinstance(holidays, Iterable):
        raise ValueError(f"holidays must be {_KINDS}, not {holidays!r}")
    if hasattr(holidays, "get_working_days_count"):  # the package's own calendar
        holidays = _with_all_years(copy.copy(holidays))
    return Holidays(tuple(map(_day_number, holidays)))


@lru_cache(maxsize=16)
def _of_region(name: str) -> Holidays:
    if not (parts := re.fullmatch(r"([A-Za-z]{2,3})(?:-(.+))?", name)):
        raise ValueError(f"holidays must be {_KINDS}, not {name!r}")
    package, country = require("holidays"), parts[1].upper()
    try:
        regions = {region.upper(): region for region in package.country_holidays(country).subdivisions}
    except NotImplementedError:
        raise ValueError(f"holidays knows no country {parts[1]!r}: give its ISO code, such as 'DE'") from None
    if (region := parts[2] and parts[2].upper()) and region not in regions:
        known = f"Those of {country} are {', '.join(regions)}" if regions else f"Give {country!r} alone"
        raise ValueError(f"holidays knows no region {name!r}. {known}")
    days = _with_all_years(package.country_holidays(country, subdiv=regions.get(region)))
    return Holidays(tuple(map(_day_number, days)), name.upper())


def _with_all_years(calendar: Any) -> Any:
    """The package works out a year when it is asked about it, and warns of those that its tables lack."""
    with warnings.catch_warnings(action="ignore"):
        for year in YEARS:
            calendar.get(date(year, 1, 1))
    return calendar


def _day_number(given: Any) -> int:
    day = given.astype("datetime64[D]").item() if isinstance(given, np.datetime64) else given
    try:
        day = datetime.fromisoformat(day) if isinstance(day, str) else day
        return int(day.toordinal()) - date(1970, 1, 1).toordinal()
    except (AttributeError, ValueError):
        raise ValueError(f"holidays must hold dates, or text such as '2025-12-25', not {given!r}") from None
