"""Where a local time, in seconds since 1970, lies in the week and the year."""

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.stream.clock import DAY, WEEK

FRIDAY, SATURDAY, SUNDAY, MONDAY = 1, 2, 3, 4  # 1970 began on a Thursday
N_DATES, JULIAN_YEAR = 366, 365.25 * DAY
_FIRST_OF_MARCH = 790  # of the leap year 1972, in days since 1970


@inline
def share_of(cycle: float, time: float) -> float:
    """`time % cycle / cycle` for a cycle of whole seconds. It takes the slow `%` only where it must."""
    rest = float(time - np.floor(time / cycle) * cycle)
    return (rest if 0 <= rest < cycle and abs(time) < 1e15 else time % cycle) / cycle


@inline
def day_of_week(time: float) -> int:
    part = share_of(WEEK, time)
    return min(int(part * 7), 6) if 0 <= part <= 1 else 0


@inline
def is_weekend(time: float) -> bool:
    return SATURDAY <= day_of_week(time) <= SUNDAY


@inline
def day_of_year(time: float) -> int:
    """Counted from March, so that a leap day comes last and dates keep their numbers."""
    days = (time // DAY - _FIRST_OF_MARCH) % 1461
    return int(days - 365 * min(days // 365, 3)) if 0 <= days < 1461 else 0
