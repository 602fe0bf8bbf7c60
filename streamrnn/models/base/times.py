"""Turns the intervals and times that users pass into what a `Clock` reads, or says what is wrong."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamrnn.models.base.arguments import Floats

SHORTEST_INTERVAL = 1e-5  # float64 holds a Unix time to a quarter of a microsecond
_YEAR_10000 = 253_402_300_800
_KINDS = "Unix seconds, a datetime, or NumPy's or pandas' own"
_UNITS = {
    name: seconds
    for names, seconds in {
        "us microsecond microseconds": 1e-6,
        "ms millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for name in names.split()
}
_NUMBER = r"\d+\.?\d*|\.\d+"
_TERM = re.compile(rf"\s*({_NUMBER})?\s*([a-zA-Z]+)\s*")


class Times(NamedTuple):
    """Times that have been parsed already: Unix seconds, and the seconds that their zone is ahead of UTC."""

    seconds: Floats
    offsets: Floats


def interval_seconds(interval: Any) -> float:
    """The length of a tick. None, for a stream without times, gives zero."""
    if interval is None:
        return 0.0
    seconds = math.nan
    if isinstance(interval, str):
        seconds = _seconds_in_text(interval)
    elif isinstance(interval, timedelta):
        seconds = interval.total_seconds()
    elif isinstance(interval, np.timedelta64):
        if np.datetime_data(interval.dtype)[0] not in ("Y", "M", "generic"):
            seconds = float(interval / np.timedelta64(1, "s"))
    elif isinstance(getattr(interval, "freqstr", None), str):  # the `freq` of a pandas index
        seconds = _seconds_in_text(interval.freqstr)
    elif isinstance(interval, Real) and not isinstance(interval, bool):
        seconds = float(interval)
    if not SHORTEST_INTERVAL <= seconds < _YEAR_10000:
        raise ValueError(
            "interval must be a fixed length of at least 10 microseconds: seconds, a timedelta, "
            f"or text such as '15min', '1h' or '1d', not {interval!r}"
        )
    return seconds


def _seconds_in_text(text: str) -> float:
    if re.fullmatch(_NUMBER, text.strip()):
        return float(text)
    terms = _TERM.findall(text)
    if _TERM.sub("", text) or any(unit in ("M", "MS") for _, unit in terms):  # months, to pandas
        return math.nan
    return sum(float(count or 1) * _UNITS.get(unit.lower(), math.nan) for count, unit in terms)


def time_row(time: Any, interval: float, is_first: bool = False) -> tuple[float, float] | None:
    """One time as the clock's columns, or None for a model with no interval.

    `is_first` says that the model has had no time yet. Later, an absurd one is left to the clock.
    """
    if not _is_wanted("time", time, interval):
        return None
    row = _seconds_and_zone("time", time)
    if not math.isfinite(row[0]):
        raise ValueError(f"time is missing ({time!r}), and a model with an interval needs it")
    if is_first:
        _check_unit("time", abs(row[0]))
    return row


def time_table(times: Any, interval: float, length: int, is_first: bool = False) -> Floats | None:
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
    return table


def _is_wanted(name: str, given: Any, interval: float) -> bool:
    if interval and given is None:
        raise ValueError(f"{name} is missing, and a model with an interval needs it")
    if given is not None and not interval:
        raise ValueError(f"{name} needs a model that was made with an interval, such as interval='15min'")
    return bool(interval)


def _check_unit(name: str, seconds: float) -> None:
    if seconds >= _YEAR_10000:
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
    raise ValueError(f"{name} must be {_KINDS}, not {time!r}")
