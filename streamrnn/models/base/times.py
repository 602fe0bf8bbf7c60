"""Turns the intervals and times that users pass into what a `Clock` reads, or says what is wrong."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats
from streamrnn.stream.clock import DAY, MONTH, WEEK, YEAR

SHORTEST_INTERVAL = 1e-5  # float64 holds a Unix time to a quarter of a microsecond
YEAR_10000 = 253_402_300_800
_KINDS = "Unix seconds, a datetime, or NumPy's or pandas' own"
_UNITS = {
    name: seconds
    for names, seconds in {
        "us microsecond microseconds": 1e-6,
        "ms millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": DAY,
        "w week weeks": WEEK,
        "mo month months": MONTH,
        "q quarter quarters": 3 * MONTH,
        "y yr year years": YEAR,
    }.items()
    for name in names.split()
}
_NUMBER = r"\d+\.?\d*|\.\d+"
_TERM = re.compile(rf"\s*({_NUMBER})?\s*([a-zA-Z]+)\s*")
# pandas' names, such as "W-MON", "MS", "BME" and "QE-DEC". The rows' own times say where in it a tick lies.
_PANDAS_NAME = re.compile(r"(\d*)(?:(W)|B?([MQYA])[SE]?)(?:-[A-Z]{3})?")
_PANDAS_UNITS = {"W": WEEK, "M": MONTH, "Q": 3 * MONTH, "Y": YEAR, "A": YEAR}
ZONES = "time zones"  # among a model's names: whether the dates and times that it has had were zoned


class Times(NamedTuple):
    """Times that have been parsed already: Unix seconds, and the seconds that their zone is ahead of UTC."""

    seconds: Floats
    offsets: Floats


def interval_seconds(interval: Any) -> float:
    """The length of a tick. None, for a stream without times, gives zero. A month is `MONTH`."""
    if interval is None:
        return 0.0
    seconds = math.nan
    if isinstance(interval, str):
        seconds = _seconds_in_text(interval)
    elif isinstance(interval, timedelta):
        seconds = interval.total_seconds()
    elif isinstance(interval, np.timedelta64):
        if (unit := np.datetime_data(interval.dtype)[0]) in ("Y", "M"):
            seconds = float(interval / np.timedelta64(1, "M")) * MONTH
        elif unit != "generic":
            seconds = float(interval / np.timedelta64(1, "s"))
    elif isinstance(getattr(interval, "freqstr", None), str):  # the `freq` of a pandas index
        seconds = _seconds_in_text(interval.freqstr)
    elif isinstance(interval, Real) and not isinstance(interval, bool):
        seconds = float(interval)
    if not SHORTEST_INTERVAL <= seconds < YEAR_10000:
        raise ValueError(
            "interval must be a fixed length of at least 10 microseconds, or whole months: seconds, "
            f"a timedelta, or text such as '15min', '1h', '1d', '1w', '1mo' or '1y', not {interval!r}"
        )
    return seconds


def _seconds_in_text(text: str) -> float:
    if re.fullmatch(_NUMBER, text.strip()):
        return float(text)
    if name := _PANDAS_NAME.fullmatch(text.strip()):
        count = int(name[1] or 1)
        if name[3] == "M" and count and 12 % count:  # "15M" and "250MS" are hardly meant as months
            return math.nan
        return count * _PANDAS_UNITS[name[2] or name[3]]
    terms = _TERM.findall(text)
    if _TERM.sub("", text) or any(unit in ("M", "MS") for _, unit in terms):
        return math.nan
    units = [_UNITS.get(unit.lower(), math.nan) for _, unit in terms]
    seconds = sum(float(count or 1) * unit for (count, _), unit in zip(terms, units, strict=True))
    return math.nan if seconds % MONTH and any(unit >= MONTH for unit in units) else seconds


def is_in_months(interval: float) -> bool:
    return interval > 0 and not interval % MONTH


def interval_text(seconds: float) -> str:
    """As a constructor's argument: the seconds, or text for months, whose seconds no one knows."""
    return repr(f"{seconds / MONTH:.0f}mo") if is_in_months(seconds) else f"{seconds:.15g}"


def time_row(
    time: Any, interval: float, is_first: bool = False, known: dict[str, Any] | None = None
) -> tuple[float, float] | None:
    """One time as the clock's columns, or None for a model with no interval.

    `is_first` says that the model has had no time yet. Later, an absurd one is left to the clock.
    `known` is that of the model's `Names`, where it is noted whether times have a zone.
    """
    if not _is_wanted("time", time, interval):
        return None
    row = _seconds_and_zone("time", time)
    if not math.isfinite(row[0]):
        raise ValueError(f"time is missing ({time!r}), and a model with an interval needs it")
    if is_first:
        _check_unit("time", abs(row[0]))
    if known is not None and type(time) is not float:
        _check_zone("time", time, known)
    return row


def time_table(
    times: Any, interval: float, length: int, is_first: bool = False, known: dict[str, Any] | None = None
) -> Floats | None:
    """`time_row` for each of `length` rows."""
    if not _is_wanted("times", times, interval):
        return None
    times, offsets = times if isinstance(times, Times) else (times, 0.0)
    if hasattr(times, "to_pylist"):  # Arrow, whose zone NumPy would drop
        times = times.to_pylist()
    given = np.array(times, object) if isinstance(times, list | tuple) else times
    if np.shape(given) != (length,):
        raise ValueError(f"times must have shape ({length},), not {np.shape(given)}")
    table = np.zeros((length, 2))
    if (zoned := universal_and_local(given)) is not None:
        table[:, 0] = _seconds(zoned[0])
        table[:, 1] = np.round(_seconds(zoned[1]) - table[:, 0])
    elif (array := np.asarray(given)).dtype.kind in "Miuf":
        table[:, 0], table[:, 1] = _seconds(array) if array.dtype.kind == "M" else array, offsets
    elif length:
        table[:] = [_seconds_and_zone("times", time) for time in array]
        if len({time.tzinfo is None for time in array if isinstance(time, datetime) and time == time}) > 1:
            raise ValueError("times must all have a zone, or all have none")
    if np.ma.isMaskedArray(given):
        table[np.ma.getmaskarray(given)] = np.nan
    if (missing := np.flatnonzero(~np.isfinite(table[:, 0]))).size:
        raise ValueError(f"times is missing in row {missing[0]}, and a model with an interval needs it")
    if length > (0 if is_first else 1):
        _check_unit("times", np.abs(table[:, 0]).min())
    if known is not None and length:
        _check_zone("times", array[0] if zoned is None else datetime.min.replace(tzinfo=UTC), known)
    return table


def tick_numbers(seconds: Floats, interval: float) -> Floats:
    """Numbers whose differences are those of the times' ticks. As in the clock, they may set the phase."""
    intervals = seconds / interval
    phase = np.angle(np.exp(2j * np.pi * (intervals % 1)).sum()) / (2 * np.pi)
    return np.floor(intervals - (phase if abs(phase) > 0.25 else 0.0) + 0.5)


def _check_zone(name: str, time: Any, known: dict[str, Any]) -> None:
    """A time with no zone is read as UTC, so among zoned ones it would be hours out. Numbers go with both."""
    if isinstance(time, date | np.datetime64):
        kind = "naive" if getattr(time, "tzinfo", None) is None else "zoned"
        if known.setdefault(ZONES, (kind,)) != (kind,):
            now, before = ("no", "one") if kind == "naive" else ("a", "none")
            raise ValueError(
                f"{name} has {now} zone, but this model's earlier times had {before}. "
                "Give all times a zone, or none"
            )


def _is_wanted(name: str, given: Any, interval: float) -> bool:
    if interval and given is None:
        raise ValueError(f"{name} is missing, and a model with an interval needs it")
    if given is not None and not interval:
        raise ValueError(f"{name} needs a model that was made with an interval, such as interval='15min'")
    return bool(interval)


def _check_unit(name: str, seconds: float) -> None:
    if seconds >= YEAR_10000:
        raise ValueError(f"{name} must be in seconds, and {seconds:.0f} is past the year 9999. Milliseconds?")


def _seconds(moments: Any) -> Any:
    microseconds = moments.astype("datetime64[us]")
    return np.where(np.isnat(microseconds), np.nan, microseconds.astype(np.int64) / 1e6)


def universal_and_local(times: Any) -> tuple[Any, Any] | None:
    """For a column of pandas or Polars that has a zone."""
    dtype: Any = getattr(times, "dtype", None)
    if getattr(dtype, "tz", None) is not None:
        column = getattr(times, "dt", times)
        return np.asarray(column.tz_convert(None)), np.asarray(column.tz_localize(None))
    if getattr(dtype, "time_zone", None) is not None:
        return times.to_numpy(), times.dt.replace_time_zone(None).to_numpy()
    if hasattr(dtype, "pyarrow_dtype") and getattr(dtype.pyarrow_dtype, "tz", None):
        return universal_and_local(times.astype(f"datetime64[us, {dtype.pyarrow_dtype.tz}]"))
    return None


def _seconds_and_zone(name: str, time: Any) -> tuple[float, float]:
    """A time with no zone is read as UTC, so that no result depends on the machine's own zone."""
    if isinstance(time, datetime):
        if time != time:  # pandas' NaT
            return math.nan, 0.0
        zone = time.utcoffset()
        if zone is None:
            return time.replace(tzinfo=UTC).timestamp(), 0.0
        return time.timestamp(), zone.total_seconds()
    if isinstance(time, np.datetime64 | date):
        return float(_seconds(np.datetime64(time))), 0.0
    if isinstance(time, Real) and not isinstance(time, bool | np.timedelta64):
        return float(time), 0.0
    if time is None:
        return math.nan, 0.0
    if hasattr(time, "start_time"):  # a period of pandas
        return _seconds_and_zone(name, time.start_time)
    raise ValueError(f"{name} must be {_KINDS}, not {time!r}")
