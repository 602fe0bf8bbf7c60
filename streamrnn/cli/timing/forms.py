"""The written forms of a date and a time of day. Each pattern must match all of its text."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTHS, 1) for end in (3, None)} | {"sept": 9}
_WEEKDAY_NUMBERS = {name[:end]: n for n, name in enumerate(_WEEKDAYS) for end in (3, None)}

_MARK, _GAP = r"(?:[-/.] ?| +)", r"[-/., ]*"
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", f"(?P<name>{'|'.join(sorted(_MONTH_NUMBERS, reverse=True))})"
_FULL_YEAR, _YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d(?![:-]))"
_DATES = [
    rf"{_FULL_YEAR}{_MARK}(?P<month>\d\d?){_MARK}{_DAY}\.?",
    rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<first>\d\d?){_MARK}{_DAY}{_MARK}{_YEAR}\.?",
    rf"{_FULL_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}",
    rf"{_DAY}(?: of)?{_GAP}{_NAME}{_GAP}{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}[-/, ]+{_YEAR}",
]
_FORMS = [
    re.compile(form, re.I).fullmatch
    for date in _DATES
    for form in (rf"{date}(?:(?:,? +(?:at |- )?|[-T_:,])(?P<clock>.+))?", rf"(?P<clock>.+?),? +{date}")
]
_PERIODS = [
    re.compile(form, re.I).fullmatch
    for part in (r"M?(?P<month>\d\d?)", _NAME, r"Q(?P<quarter>[1-4])")
    for form in (rf"{_FULL_YEAR}(?:{_GAP}{part})?", rf"{part}[-/., ]+{_FULL_YEAR}")
]
_WEEKDAY = re.compile(rf"(?i)\b({'|'.join(_WEEKDAY_NUMBERS)})\b\.?,? *")
_YEAR_AFTER_CLOCK = re.compile(
    r"([A-Za-z]{3} +\d\d?) (\d\d:\d\d.*) (\d{4})"
).fullmatch  # As C's ctime writes.
_TIME_OF_DAY = re.compile(
    r"""(?: (?P<hour>\d\d?) (?: [:.h](?P<minute>\d\d|(?<=:)\d) (?: [:.m](?P<second>\d\d?(?:[.,]\d+)?)s? )? )?
          | (?P<digits>\d{4}) (?P<last_digits>\d\d(?:[.,]\d+)?)? )
        (?: \s* (?i: (?P<half>[ap]) \.? (?: \s? m \.? )? (?![a-z]) ) )?
        \s* (?: (?P<utc> [Zz] | \(? (?i:UTC|GMT) \)? )
              | (?:UTC|GMT)? (?P<sign>[-+]) (?P<hours>\d\d?) (?: :? (?P<minutes>00|30|45) )?
                (?: \s [A-Z]{3,5} | \s? \( [^()]+ \) | \[ [\w/+-]+ \] )?  # The offset's own name.
              | \(? (?P<name>[A-Z]{3,5}) \)? )?""",
    re.X,
).fullmatch


class Date(NamedTuple):
    year: int
    month: int
    day: int
    weekday: int | None
    is_order_open: bool  # `month` and `day` are as written, and may be the other way round.
    has_short_year: bool


class TimeOfDay(NamedTuple):
    seconds: float
    lead: float = math.nan  # On UTC.
    zone_name: str | None = None  # Where there is no offset.


def split_time(text: str) -> tuple[Date, TimeOfDay, str]:
    """Also the text before the time of day, if that comes last. Raises ValueError for any other form."""
    bare, weekday = text, None
    if named := _WEEKDAY.search(text):
        bare, weekday = text.replace(named[0], "", 1).strip(", "), _WEEKDAY_NUMBERS[named[1].casefold()]
    if parts := _YEAR_AFTER_CLOCK(bare):
        bare = f"{parts[1]} {parts[3]} {parts[2]}"
    for match in filter(None, (form(bare) for form in _FORMS)):
        found = match.groupdict()
        if clock := read_time_of_day(found["clock"] or "0:00"):
            year, is_short = int(found["year"]), len(found["year"]) == 2
            year += (2000 if year < 69 else 1900) * is_short  # As `strptime` does.
            month = found.get("month") or found.get("first") or _MONTH_NUMBERS[found["name"].casefold()]
            date = Date(year, int(month), int(found["day"]), weekday, "first" in found, is_short)
            is_last = match.end("clock") == len(bare) and text.endswith(found["clock"]) and not parts
            return date, clock, text.removesuffix(found["clock"]) if is_last else ""
    raise ValueError(text)


def read_period(text: str) -> tuple[int, int] | None:
    """The year and the first month of a month, a quarter or a year."""
    for match in filter(None, (form(text) for form in _PERIODS)):
        found = match.groupdict()
        month = found.get("month") or _MONTH_NUMBERS.get((found.get("name") or "").casefold())
        return int(found["year"]), int(month or 3 * int(found.get("quarter") or 1) - 2)
    return None


@lru_cache(maxsize=100_000)  # A day has 86,400 whole seconds.
def read_time_of_day(text: str) -> TimeOfDay | None:
    if len(text) > 80 or not (found := _TIME_OF_DAY(text)):
        return None
    digits, half = found["digits"], found["half"]
    hour, minute = map(int, (digits[:2], digits[2:]) if digits else (found["hour"], found["minute"] or 0))
    second = float((found["second"] or found["last_digits"] or "0").replace(",", "."))
    if half:
        if hour > (12 if half in "aA" else 23):
            return None
        hour = hour % 12 + 12 * (half in "pP")
    seconds, lead = 3600 * hour + 60 * minute + second, 0.0 if found["utc"] else math.nan
    if found["sign"]:
        lead = int(found["sign"] + "1") * (3600 * int(found["hours"]) + 60 * int(found["minutes"] or 0))
    if minute >= 60 or second >= 61 or seconds > 86_400 or lead < -12 * 3600 or lead > 14 * 3600:
        return None
    return TimeOfDay(seconds, lead, found["name"])
