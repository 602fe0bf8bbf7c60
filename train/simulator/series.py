"""One stream of any family, as a sensor would give it: `simulate(np.random.default_rng(seed), n)`."""

from typing import NamedTuple

import numpy as np

from train.simulator import dynamics, seasonal
from train.simulator.noise import bursts, lagged, log_uniform, pick, red_noise, standardized, switches

DAY, MONDAY = 86_400, 1_736_121_600
YEAR = 365.25 * DAY

INTERVALS = {
    None: 30, 60: 1.5, 300: 9, 600: 2, 900: 6, 1800: 10, 3600: 28, 7200: 1, 14_400: 1, 21_600: 0.5,
    DAY: 12, 7 * DAY: 1.5, YEAR / 12: 3, YEAR / 4: 0.5,
}  # fmt: skip
WITHIN_A_DAY = {
    seasonal.activity: 38, seasonal.crowd: 15, seasonal.temperature: 12, seasonal.surface_temperature: 7,
    seasonal.sunlight: 6, seasonal.scheduled: 8, seasonal.unseasonal: 18, seasonal.plain_wave: 2,
}  # fmt: skip
OVER_DAYS = {seasonal.trade: 80, seasonal.plain_wave: 5}
UNTIMED = {
    dynamics.noise: 20, dynamics.growth: 12, dynamics.oscillation: 22, dynamics.heartbeat: 12,
    dynamics.machine: 15, dynamics.chaos: 14, dynamics.intermittent: 8,
}  # fmt: skip


class Series(NamedTuple):
    values: np.ndarray  # NaN where a reading is missing
    interval: float | None  # in seconds, or None for a stream that comes with no times
    times: np.ndarray  # Unix seconds
    is_holiday: np.ndarray  # as far as the forecaster is told
    period: float  # the ticks in its shortest season, or zero
    family: str


def simulate(rng, n, interval="any", is_clean=False):
    """`is_clean` leaves out gaps, glitches, shifts and all else that a monitor would call a fault."""
    interval = pick(rng, INTERVALS) if interval == "any" else interval
    seconds = interval or pick(rng, {300: 1, 900: 1, 1800: 1, 3600: 3, DAY: 1})
    times = MONDAY + seconds * (rng.integers(max(round(7 * DAY / seconds), 12)) + np.arange(n))
    period = DAY / seconds if seconds < DAY else 7 if seconds == DAY else YEAR / seconds
    days = (times - MONDAY) / DAY
    is_told = rng.random() < 0.3  # and then they are many, so that there are enough to learn from
    share = (0.1 if is_told else rng.choice([0, 0.015, 0.03, 0.05])) * (seconds <= DAY)
    holidays = rng.random(int(days[-1]) + 3) < share
    told = holidays[days.astype(int)] & is_told
    if rng.random() < (0.68 if interval is None else 0.2 if seconds == DAY else 0.1):
        family = pick(rng, UNTIMED | ({dynamics.intermittent: 40} if interval == DAY else {}))
        values, period = family(rng, n), 0
    else:
        family = pick(rng, WITHIN_A_DAY if seconds < DAY else OVER_DAYS)
        if seconds < DAY and rng.random() < 0.25:  # its times are in UTC, and its people are not
            days = np.maximum(days + rng.integers(-9, 12) / 24, 0)
        calendar = seasonal.Calendar(period, days + 1e-9, holidays[days.astype(int)])
        values = family(rng, calendar)
        if seconds < DAY and family is not seasonal.plain_wave and not is_clean and rng.random() < 0.55:
            values = seasonal.with_odd_days(rng, values, calendar) * rng.choice([1] * 9 + [-1])
    is_plain = family in (seasonal.crowd, seasonal.surface_temperature) and rng.random() < 0.6
    if not is_plain and family not in (dynamics.intermittent, seasonal.sunlight, seasonal.plain_wave):
        values = _in_units(rng, values if is_clean else _upset(rng, values), is_timed=bool(period))
    values = values * log_uniform(rng, 0.01, 1000)
    return Series(
        values if is_clean else _damaged(rng, values), interval, times, told, period, family.__name__
    )


def _upset(rng, values):
    """Shifts of level, trends and bursts, which really happen."""
    n, spread = len(values), values.std()
    if rng.random() < 0.15:
        shifts = (rng.random(n) < log_uniform(rng, 0.5, 10) / n) * rng.standard_normal(n)
        values = values + spread * log_uniform(rng, 0.3, 4) * lagged(
            np.cumsum(shifts), log_uniform(rng, 0.1, 10)
        )
    if rng.random() < 0.1:
        values = values + spread * log_uniform(rng, 0.5, 15) * rng.choice([-1, 1, 1]) * np.arange(n) / n
    if rng.random() < 0.22:
        shocks = bursts(rng, n, log_uniform(rng, 0.001, 0.04), log_uniform(rng, 0.2, 15))
        values = values + spread * log_uniform(rng, 0.2, 3) * rng.choice([-1, 1, 1]) * shocks
    return values


def _in_units(rng, values, is_timed):
    """As a count, a skewed or a saturating quantity, or one on an offset, and perhaps in coarse steps."""
    scores = standardized(values)
    kind = pick(rng, {"as it is": 3, "offset": 4 if is_timed else 9, "skewed": 2, "count": 1.5, "limited": 1})
    if kind == "offset":
        values = scores + log_uniform(rng, 2, 100)
    elif kind == "skewed":
        values = np.exp(np.clip(scores * rng.uniform(0.1, 0.8), -5, 4))
    elif kind == "count":
        rate = np.exp(np.clip(scores * rng.uniform(0.2, 1), -5, 3))
        rate = rate if rng.random() < 0.5 else np.maximum(scores - np.quantile(scores, 0.03), 0) + 0.03
        spread = rng.lognormal(0, rng.choice([0, 0, log_uniform(rng, 0.1, 0.8)]), len(rate))
        return rng.poisson(np.minimum(rate * spread * log_uniform(rng, 1, 1000), 1e9)).astype(float)
    elif kind == "limited":
        values = np.clip(scores + rng.uniform(-0.3, 1.5), 0, rng.choice([np.inf, np.inf, 2.5]))
    if rng.random() < 0.15:
        step = values.std() * log_uniform(rng, 0.02, 0.7) + 1e-12
        values = np.round(values / step) * step
    return np.cumsum(np.abs(values)) if rng.random() < 0.015 else values


def _damaged(rng, values):
    """What sensors and links do to a stream."""
    n, values = len(values), values.copy()
    if rng.random() < 0.06:  # another site, or other units, from some tick on
        start = int(n * rng.uniform(0.1, 0.7))
        other = values[start:] if rng.random() < 0.5 else np.roll(values, rng.integers(n))[start:]
        values[start:] = other * log_uniform(rng, 0.003, 30)
    if rng.random() < 0.05:  # stuck
        is_live = switches(rng, n, log_uniform(rng, 3, 60), log_uniform(rng, 200, 2000)) > 0
        values = values[np.maximum.accumulate(np.where(is_live, np.arange(n), 0))]
    if rng.random() < 0.06:  # glitches
        at = rng.random(n) < log_uniform(rng, 0.001, 0.02)
        values[at] = rng.choice([0, 1]) * (values[at] + 4 * values.std() * red_noise(rng, n, 0)[at])
    if rng.random() < 0.12:
        values[rng.random(n) < log_uniform(rng, 0.003, 0.4)] = np.nan
    if rng.random() < 0.2:
        values[switches(rng, n, n / 2, n * log_uniform(rng, 0.003, 0.25), 2) > 0] = np.nan
    return values
