"""The text of a time to seconds. A time is accepted only when all of its text is explained."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from streamrnn.cli.bad_lines import BadLine
from streamrnn.cli.messages import quoted
from streamrnn.cli.timing.forms import Date, TimeOfDay, read_period, read_time_of_day, split_time
from streamrnn.models.base.arguments import Floats

EPOCH, DAY = datetime(1970, 1, 1), 86_400
# For --time-format: seconds in a unit, and the seconds at which counting starts.
COUNTS = {"s": (1, 0), "ms": (1e-3, 0), "us": (1e-6, 0), "ns": (1e-9, 0), "excel": (DAY, -25_569 * DAY)}
ORDERS = {"dmy": True, "mdy": False}  # Whether the day is first.
_LATEST = 1e11  # In seconds this is the year 5138, and in milliseconds 1973.
_UNIX_DIGITS = (13, 16, 19)  # Of the units below a second, from 2001 to 2286.

_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?").fullmatch
_DIGITS_OF_DATE = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([012]\d([0-5]\d){0,2})?"
).fullmatch
_CLOCK = re.compile(r"(?<![-+\d])((?:[01]?\d|2[0-4]):[0-5]\d(?::(?:[0-5]\d|60)(?:[.,]\d+)?)?)(?![:\d])").split
_ALL_PLAIN_ISO = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?Z?\n)*+", re.A
).fullmatch
_PLAIN_ISO = re.compile(r"[\d-]{10}[T ][\d:.]{5,}(Z|\+(0\d|1[0-4]):[03]0|-(0\d|1[01]):[03]0)?").fullmatch
_RANGE = re.compile(r"\s+(?:-|to)\s+|\s*\N{EN DASH}\s*|/(?=\d{4}-?\d\d-?\d\d|P)").split
_END_OF_RANGE = re.compile(r"\d\d?:\d\d(:\d\d)?|P(\d+[YMWD])*(T([\d.]+[HMS])+)?(?<!P)").fullmatch
# Digits that are far likelier to be such a date than a count of seconds, by their number.
_DATES_LIKE_COUNTS = {6: ("%y%m%d", "%d%m%y", "%Y%m"), 8: ("%d%m%Y", "%m%d%Y"), 10: ("%y%m%d%H%M",)}
_DAY_ZERO = re.compile(r"^(?:1899-12-3[01]|1900-01-01|1970-01-01)[T ](?=\d\d?:)")
_MIDNIGHT = re.compile(r"(?<=\d)[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$")
_YEAR_LAST = re.compile(r"(?<![\w./:+-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+(?:\d\d){1,2}(?![:\d])").search

Moment = tuple[float, float]  # Seconds on the text's own clock, and that clock's lead on UTC or NaN.


class OpenDate(Exception):
    """A date's day and month could be either way round."""


class TimeParser:
    def __init__(
        self,
        layout: str | None,
        *,
        zone: tzinfo | None = None,
        warn: Callable[[str], None],
        counts_months: bool = False,
    ) -> None:
        self._counts_months = counts_months
        self._layout, self._zone, self._warn = None if layout in ORDERS else layout, zone, warn
        self.day_first = ORDERS.get(layout or "")
        # The latest text up to its time of day, and that day's midnight: the next is usually of the same day.
        self._day: tuple[str, float] | None = None
        self._last_short_date: datetime | None = None
        self._has_read_count = self._may_be_days = False

    def follow(self, text: str) -> None:
        """An earlier run has accepted this time, so a count that merely looks like a date needs no flag."""
        self._has_read_count = bool(_NUMBER(text) and not _DIGITS_OF_DATE(text))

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
        """A range is timed by its start."""
        try:
            return self._read_one(text)
        except (ValueError, ArithmeticError) as error:
            with suppress(ValueError, ArithmeticError):
                start, end = _RANGE(text)
                seconds, lead = self._read_one(start)
                end_lead = math.nan if _END_OF_RANGE(end) else self._read_one(end)[1]
                return seconds, end_lead if math.isnan(lead) else lead
            raise BadLine(f"{quoted(text)} {self._fault_of(text)}") from error

    def joined(self, columns: Sequence[Sequence[str]]) -> Sequence[str]:
        """One text for each row's time columns."""
        if len(columns) == 1:
            return columns[0]
        if self._counts_months and len(columns) == 2 and not self._layout:
            pairs = zip(*columns, strict=True)
            return [" ".join(pair) if read_period(" ".join(pair)) else _with_marks(pair) for pair in pairs]
        return list(map(" ".join if self._layout else _with_marks, zip(*columns, strict=True)))

    def _read_one(self, text: str) -> Moment:
        if self._counts_months and self._layout is None and (period := read_period(text)):
            return _as_moment(datetime(*period, 1))
        if self._day and text.startswith(self._day[0]):
            clock = read_time_of_day(text[len(self._day[0]) :])
            if clock and not clock.zone_name:
                return self._day[1] + clock.seconds, clock.lead
        if self._layout in COUNTS or (self._layout is None and _NUMBER(text)):
            return self._read_number(text)
        if self._layout is not None:
            return self._read_by_pattern(text, self._layout)
        if _PLAIN_ISO(text):
            with suppress(ValueError):
                return _as_moment(datetime.fromisoformat(text))
        date, clock, opening = split_time(text)
        midnight = _as_moment(self._read_date(date, text))[0]
        self._day = (opening, midnight) if opening else None
        return midnight + clock.seconds, self._lead(clock, midnight + clock.seconds)

    def _fault_of(self, text: str) -> str:
        if self._layout:
            return f"is not a time in --time-format {self._layout}"
        if len(_CLOCK(text)) > 3 and " " in text and not re.search(r"[-+]\d\d:\d\d", text):
            return "has two times of day; leave one out of --time, or give --time-format"
        if not self._counts_months and read_period(text):
            return "has no day; give --interval 1mo, 3mo or 1y, or else --time-format"
        if read_time_of_day(text):
            return (
                "lacks a year, month and day; add their columns with more --time flags, or give --time-format"
            )
        return "is not a whole date and time in any usual form; add --time-format"

    def _read_by_pattern(self, text: str, pattern: str) -> Moment:
        try:
            moment = datetime.strptime(text, pattern)
        except ValueError:
            if "%H:%M" not in pattern or "24:00" not in text:
                raise
            moment = datetime.strptime(text.replace("24:00", "00:00", 1), pattern)
            if moment.time() != datetime.min.time():
                raise
            moment += timedelta(days=1)
        if "%Z" in pattern and not moment.tzinfo and re.search("UTC|GMT", text):  # `strptime` drops it.
            moment = moment.replace(tzinfo=UTC)
        return _as_moment(moment)

    def _read_number(self, text: str) -> Moment:
        count = float(text.replace(",", "."))
        if self._layout is not None:
            unit, start = COUNTS[self._layout]
            count = round(count * unit + start, 6)
        elif _DIGITS_OF_DATE(text) and (len(text) > 10 or (len(text) == 8 and not self._has_read_count)):
            return _as_moment(datetime.strptime(text, "%Y%m%d%H%M%S"[: len(text) - 2]))
        else:
            if not self._has_read_count:
                self._check_first_count(text, count)
            if self._may_be_days and len(text) > 9 and count < 60_000:
                raise BadLine(f"{quoted(text)} could be a spreadsheet's days; add --time-format excel, or s")
            while _LATEST <= abs(count) < 1e20:
                count /= 1000
        if not abs(count) < _LATEST:
            raise ValueError(text)
        return count, math.nan if self._layout == "excel" else 0.0

    def _check_first_count(self, text: str, count: float) -> None:
        if _DIGITS_OF_DATE(text):
            raise BadLine(f"{quoted(text)} could be a date or Unix seconds; add --time-format %Y%m%d%H, or s")
        patterns = () if 1e9 <= count < 2e9 else _DATES_LIKE_COUNTS.get(len(text), ())  # From 2001 to 2033.
        for pattern in patterns:
            with suppress(ValueError):
                if (
                    1900 <= (date := datetime.strptime(text, pattern)).year < 2100
                    and f"{date:{pattern}}" == text
                ):
                    raise BadLine(
                        f"{quoted(text)} could be a date or seconds; add --time-format {pattern}, or s"
                    )
        if abs(count) >= 1e10 and len(text if text.isdigit() else str(int(count))) not in _UNIX_DIGITS:
            raise BadLine(
                f"{quoted(text)} is no Unix time of this century in any unit; add --time-format with its "
                "unit, or with a pattern such as %y%m%d%H%M%S"
            )
        self._may_be_days = 30_000 < count < 60_000  # From 1982 to 2064.
        if self._may_be_days:
            self._warn(f"{text} is read as seconds. For a spreadsheet's days, add --time-format excel")
        self._has_read_count = True

    def _read_date(self, date: Date, text: str) -> datetime:
        month, day = date.month, date.day
        if date.is_order_open and month != day:
            shown = month > 12 if (month > 12) != (day > 12) else None
            if shown is None and self.day_first is None and month <= 12:
                raise OpenDate(
                    f"the date in {quoted(text)} could have its day or its month first. "
                    "Say which with --time-format dmy or --time-format mdy"
                )
            if shown is not None and self.day_first not in (None, shown):
                raise BadLine(f"{quoted(text)} has day and month the other way round; see --time-format")
            if self.day_first if shown is None else shown:
                month, day = day, month
            datetime(date.year, month, day)  # An impossible date shows nothing.
            self.day_first = self.day_first if shown is None else shown
        moment = datetime(date.year, month, day)
        if date.weekday not in (None, moment.weekday()):
            raise BadLine(f"{quoted(text)} names another day of the week than its date; see --time-format")
        if date.has_short_year:
            last, self._last_short_date = self._last_short_date, moment
            if last and last.year != moment.year and (last.month, last.day) == (moment.month, moment.day):
                raise BadLine(f"{quoted(text)} seems to have its year first; say so with --time-format")
        return moment

    def _lead(self, clock: TimeOfDay, shown: float) -> float:
        """A zone's short name means nothing alone: IST is in Ireland, Israel and India."""
        if not (name := clock.zone_name):
            return clock.lead
        if not self._zone:
            raise BadLine(f"the zone {quoted(name)} needs its full name, as in --timezone Europe/Berlin")
        moment = (EPOCH + timedelta(seconds=shown)).replace(tzinfo=self._zone)
        leads = {_as_moment(each)[1] for each in (moment, moment.replace(fold=1)) if each.tzname() == name}
        if len(leads) == 1:
            return leads.pop()
        if name not in (moment.replace(month=month, day=1).tzname() for month in (1, 7)):
            raise BadLine(
                f"{quoted(name)} is no name of --timezone {self._zone}; mend that, or see --time-format"
            )
        return math.nan  # As CET often stands for summer time too.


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
