"""The text of a time to seconds. `datetime`, NumPy and dateutil read it; this keeps them from guessing."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from dateutil import parser

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.messages import quoted
from streamrnn.models.base.arguments import Floats

EPOCH, DAY = datetime(1970, 1, 1), 86_400
# For --time-format: seconds in a unit, and the seconds at which counting starts.
COUNTS = {"s": (1, 0), "ms": (1e-3, 0), "us": (1e-6, 0), "ns": (1e-9, 0), "excel": (DAY, -25_569 * DAY)}
ORDERS = {"dmy": True, "mdy": False}  # Whether the day is first.
_LATEST = 1e11  # In seconds this is the year 5138, and in milliseconds 1973.
_MOST_REMEMBERED = 100_000  # Days and clocks. A day has 86,400 whole seconds.

_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?").fullmatch
_DIGITS_OF_DATE = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([012]\d([0-5]\d){0,2})?"
).fullmatch
_CLOCK = re.compile(r"(?<![-+\d])((?:[01]?\d|2[0-4]):[0-5]\d(?::(?:[0-5]\d|60)(?:[.,]\d+)?)?)(?![:\d])").split
_ALL_PLAIN_ISO = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?Z?\n)*+", re.A
).fullmatch
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?=$| ?[aApP])")
_DAY_ZERO = re.compile(r"^(?:1899-12-3[01]|1900-01-01|1970-01-01)[T ](?=\d\d?:)")
_MIDNIGHT = re.compile(r"(?<=\d)[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$")
_YEAR_LAST = re.compile(r"(?<![\w./:+-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(?:\d\d){1,2}(?![:\d])").search
_BEFORE_OFFSET = re.compile(r"(GMT|UTC)(?=[-+]\d)")  # dateutil would turn the sign round, as POSIX does.

Moment = tuple[float, float]  # Seconds on the text's own clock, and that clock's lead on UTC or NaN.


class OpenDate(Exception):
    """A date's day and month could be either way round."""


class TimeParser:
    def __init__(self, layout: str | None = None, *, has_zone: bool, warn: Callable[[str], None]) -> None:
        self._layout, self._has_zone = None if layout in ORDERS else layout, has_zone
        self.day_first = ORDERS.get(layout or "")
        self._clock_is_apart = self._layout is None or bool(re.search("%[HI]:%M", self._layout))
        self._days: dict[str, tuple[float, float, int]] = {}
        self._clocks: dict[str, tuple[int, float, str]] = {}
        # The latest text but for its clock, and its entry in `_days`: the next is usually of the same day.
        self._around: tuple[str, str, tuple[float, float, int]] | None = None
        self._last_short_date: datetime | None = None
        self._has_read_number = False
        self._digits_are_dates = self._may_be_days = False
        self._warn = warn

    def read_plain(self, texts: Sequence[str]) -> Floats | None:
        """A whole column of ISO times in UTC or with no zone at once, or None if some need `read`."""
        text = "\n".join([*texts, ""])
        if self._layout is not None or text.count("Z") not in (0, len(texts)) or not _ALL_PLAIN_ISO(text):
            return None
        try:
            moments = np.array([each.removesuffix("Z") for each in texts], "datetime64[us]")
        except ValueError:
            return None
        return np.stack(
            [moments.astype(np.int64) / 1e6, np.full(len(texts), 0 if "Z" in text else np.nan)], 1
        )

    def read(self, text: str) -> Moment:
        if self._around and text.startswith(self._around[0]) and text.endswith(self._around[1]):
            before, after, (seconds, lead, hours) = self._around
            if clock := self._clocks.get(text[len(before) : len(text) - len(after)]):
                return seconds + (clock[0] % hours - 1) * 3600 + clock[1], lead
        try:
            if self._layout is None and text[4:5] == "-" and text[13:14] in ":":
                try:
                    return _as_moment(datetime.fromisoformat(text))
                except ValueError:
                    pass
            if self._layout in COUNTS or (self._layout is None and _NUMBER(text)):
                return self._read_number(text)
            return self._read_by_day(text)
        except (ValueError, ArithmeticError) as error:
            hint = f"--time-format {self._layout}" if self._layout else "any usual form; add --time-format"
            raise BadLine(f"{quoted(text)} is not a time in {hint}") from error

    def joined(self, columns: Sequence[Sequence[str]]) -> Sequence[str]:
        """One text for each row's time columns."""
        if len(columns) == 1:
            return columns[0]
        return list(map(" ".join if self._layout else _with_marks, zip(*columns, strict=True)))

    def _read_number(self, text: str) -> Moment:
        count = float(text.replace(",", "."))
        if self._layout is None and not self._has_read_number:
            self._settle_numbers(text, count)
        if self._may_be_days and len(text) > 9 and count < 60_000:
            raise BadLine(f"{quoted(text)} could be a spreadsheet's days; add --time-format excel, or s")
        if self._digits_are_dates:
            return _as_moment(datetime.strptime(text, "%Y%m%d%H%M%S"[: len(text) - 2]))
        if self._layout is not None:
            unit, start = COUNTS[self._layout]
            count = round(count * unit + start, 6)
        while self._layout is None and _LATEST <= abs(count) < 1e20:
            count /= 1000
        if not abs(count) < _LATEST:
            raise ValueError(text)
        return count, math.nan if self._layout == "excel" else 0.0

    def _settle_numbers(self, text: str, count: float) -> None:
        self._digits_are_dates = bool(_DIGITS_OF_DATE(text))
        if self._digits_are_dates and len(text) == 10:
            raise BadLine(f"{quoted(text)} could be a date or Unix seconds; add --time-format %Y%m%d%H, or s")
        self._may_be_days = 30_000 < count < 60_000  # From 1982 to 2064.
        if self._may_be_days:
            self._warn(f"{text} is read as seconds. For a spreadsheet's days, add --time-format excel")
        self._has_read_number = True

    def _read_by_day(self, text: str) -> Moment:
        """A general parser takes as long as ten rows, so it reads each day once and the clock is added."""
        if self._layout is None and ":" not in text:
            text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)
        if len(self._days) + len(self._clocks) >= _MOST_REMEMBERED:
            self._days, self._clocks = {}, {}
        day, hour, past_hour = text, 1, 0.0
        if len(parts := _CLOCK(text, 1) if self._clock_is_apart else []) == 3:
            hour, past_hour, one_o_clock = self._clocks[parts[1]] = _read_clock(parts[1])
            day = parts[0] + one_o_clock + parts[2]
        if (known := self._days.get(day)) is None:
            if self._layout is None and len(parts) == 3 and _CLOCK(parts[2], 1)[1:]:
                raise BadLine(f"{quoted(text)} has two times of day")  # dateutil would take the last.
            moment = self._parse(day, text)
            is_twelve_hour = re.search(r"(?i)(?<![a-z])[ap]\.?m\b", day) or moment.hour == 13
            known = self._days[day] = *_as_moment(moment), 12 if is_twelve_hour else 25
        self._around = (parts[0], parts[2], known) if len(parts) == 3 else None
        return known[0] + (hour % known[2] - 1) * 3600 + past_hour, known[1]

    def _parse(self, day: str, text: str) -> datetime:
        if self._layout is not None:
            return datetime.strptime(day, self._layout)
        day = _BEFORE_OFFSET.sub("", day)
        if date := _YEAR_LAST(day):
            shown = day_first_shown_by([day])
            if shown is None and self.day_first is None and int(date[1]) != int(date[2]):
                raise OpenDate(
                    f"the date in {quoted(text)} could have its day or its month first. "
                    "Say which with --time-format dmy or --time-format mdy"
                )
            if shown is not None and self.day_first not in (None, shown):
                raise BadLine(f"{quoted(text)} has day and month the other way round; see --time-format")
            self.day_first = self.day_first if shown is None else shown
        options: dict[str, Any] = {"dayfirst": bool(date and self.day_first), "tzinfos": self._zone_named}
        moment: datetime = parser.parse(day, default=datetime(2000, 1, 1), **options)
        if parser.parse(day, default=datetime(2004, 3, 3), **options).date() != moment.date():
            raise BadLine(
                f"{quoted(text)} lacks a year, month or day; add their columns with more --time flags, "
                "or give --time-format"
            )
        if str(moment.year) not in day:
            self._check_short_year(moment, text)
        return moment

    def _check_short_year(self, moment: datetime, text: str) -> None:
        last, self._last_short_date = self._last_short_date, moment
        if last and last.year != moment.year and (last.month, last.day) == (moment.month, moment.day):
            raise BadLine(f"{quoted(text)} seems to have its year first; say so with --time-format")

    def _zone_named(self, name: str | None, lead: int | None) -> int | None:
        if name and lead is None and not self._has_zone:  # IST is in Ireland, Israel and India.
            raise BadLine(f"the zone {quoted(name)} needs its full name, as in --timezone Europe/Berlin")
        return lead


def _read_clock(clock: str) -> tuple[int, float, str]:
    """The hour, the seconds past it, and one o'clock in the same form."""
    hour, minute, *second = clock.replace(",", ".").split(":")
    form = "01:00" + ":00" * bool(second) + "".join(f"{mark}0" for mark in ".," if mark in clock)
    return int(hour), 60 * int(minute) + sum(map(float, second)), form


def as_time_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _as_moment(moment: datetime) -> Moment:
    if moment.tzinfo is None:
        return (moment - EPOCH).total_seconds(), math.nan
    lead = (moment.utcoffset() or timedelta()).total_seconds()
    return moment.timestamp() + lead, lead


def day_first_shown_by(texts: Iterable[str]) -> bool | None:
    for date in filter(None, map(_YEAR_LAST, texts)):
        if (int(date[1]) > 12) != (int(date[2]) > 12):
            return int(date[1]) > 12
    return None


def _without_filler(first: str, second: str) -> Sequence[str]:
    """Spreadsheets and databases fill up a date with midnight, and a clock with their first day."""
    if not (_CLOCK(second, 1)[1:] or second.isdigit()):
        return first, second
    return [_MIDNIGHT.sub("", _DAY_ZERO.sub("", cell)) for cell in (first, second)]


def _with_marks(cells: Sequence[str]) -> str:
    """Bare numbers are a date's three, then hour, minute and second."""
    if len(cells) == 2 and (len(cells[0]) > 10 or len(cells[1]) > 15):  # Only long cells can have filler.
        cells = _without_filler(*cells)
    n_date = 3 if len(cells) > 2 and cells[0].isdigit() and cells[2].isdigit() else 1
    date, clock = "-".join(cell.zfill(2) for cell in cells[:n_date]), cells[n_date:]
    if clock and clock[0].isdigit() and len(clock[0]) <= 2:
        return f"{date} {':'.join(cell.zfill(2) for cell in [*clock, '00'][: max(len(clock), 2)])}"
    if len(clock) == 1 and clock[0].isdigit():  # 930 is half past nine.
        return f"{date} {clock[0].zfill(4)}"
    return " ".join([date, *clock])
