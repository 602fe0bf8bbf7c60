"""Streams that follow the clock: human activity, sunlight, temperature, scheduled jobs, and sales."""

from typing import NamedTuple

import numpy as np

from train.simulator.noise import bursts, lagged, log_uniform, pick, red_noise, standardized, switches


class Calendar(NamedTuple):
    """Where each tick lies. `period` is the ticks in the shortest season: a day, a week or a year."""

    period: float
    days: np.ndarray  # since a Monday's midnight, by the clock that the stream really follows
    is_holiday: np.ndarray


def daily_shape(rng, hours):
    """One day of activity, from 0 up to about 1."""

    def bump(centre, width):
        return np.exp(-0.5 * (((hours - centre + 12) % 24 - 12) / width) ** 2)

    kind = pick(rng, {"working day": 5, "waves": 3, "peaks": 2})
    if kind == "waves":
        orders = np.arange(1, 11)[:, None]
        sizes = rng.standard_normal((10, 1)) / orders ** rng.uniform(0.8, 2.5)
        shape = (sizes * np.cos(2 * np.pi * (orders * hours / 24 + rng.random((10, 1))))).sum(axis=0)
    else:
        since, length = (hours - 3) % 24, rng.uniform(8, 17)
        start, edge = rng.uniform(1.5, 6), log_uniform(rng, 0.1, 1.6)
        shape = np.tanh((since - start) / edge) - np.tanh(
            (since - start - length) / edge / rng.uniform(0.8, 3)
        )
        shape *= 0.5 if kind == "working day" else rng.uniform(0.05, 0.3)
        for centre in (rng.uniform(7, 10), rng.uniform(16, 21), rng.uniform(0, 24)):
            shape += rng.uniform(-0.25, 0.9) * (rng.random() < 0.7) * bump(centre, log_uniform(rng, 0.5, 3))
    if rng.random() < 0.25:  # detail that repeats exactly
        shape += np.ptp(shape) * log_uniform(rng, 0.005, 0.08) * rng.standard_normal(len(hours))
    return (shape - shape.min()) / (np.ptp(shape) + 1e-12)


def weather(rng, n, period):
    """Fronts that last for days, with changes within the day."""
    slow = red_noise(rng, n, period * log_uniform(rng, 0.7, 8), rng.random() < 0.7)
    return slow + log_uniform(rng, 0.05, 0.6) * red_noise(rng, n, period * log_uniform(rng, 0.05, 0.5), True)


def disturbance(rng, n, period):
    """Noise on three time scales, of deviation about 1, whose size comes and goes."""
    degrees = pick(rng, {None: 3, 5: 2, 3: 1})
    slow = red_noise(rng, n, period * log_uniform(rng, 1, 40), rng.random() < 0.5)
    medium = red_noise(rng, n, period * log_uniform(rng, 0.03, 0.8), rng.random() < 0.5, degrees)
    white = red_noise(rng, n, 0, degrees=degrees)
    sizes = np.array([log_uniform(rng, 0.1, 1.5), log_uniform(rng, 0.15, 1.5), log_uniform(rng, 0.01, 1.5)])
    volatility = np.exp(rng.uniform(0, 0.6) * red_noise(rng, n, period * log_uniform(rng, 0.1, 8)))
    return (sizes[0] * slow + volatility * (sizes[1] * medium + sizes[2] * white)) / np.linalg.norm(sizes)


def activity(rng, calendar):
    """Load, traffic or demand: a working day's shape, a day off's, and what the weather adds."""
    period, days, n = calendar.period, calendar.days, len(calendar.days)
    grid = np.arange(round(period)) * 24 / round(period)
    slot, weekday = np.rint(days % 1 * len(grid)).astype(int) % len(grid), days.astype(int) % 7
    usual, off, other = (daily_shape(rng, grid) for _ in range(3))
    values = usual[slot]
    if rng.random() < 0.8:
        mix = rng.uniform(0, 0.9)
        off = ((1 - mix) * np.roll(usual, int(rng.uniform(0, 0.1) * period)) + mix * off) * rng.uniform(
            0.05, 1.1
        )
        off *= rng.choice([1, 1, rng.uniform(0, 0.3)])  # an office or a school is all but shut
        rest = np.zeros(7)
        rest[pick(rng, {(5, 6): 10, (6,): 1.5, (4, 5): 0.5}),] = 1
        rest[5] *= rng.choice([1, rng.uniform(0.4, 1)])
        resting = np.maximum(rest[weekday], calendar.is_holiday * rng.choice([1] * 7 + [rng.random()]))
        values = values + lagged(resting, period * log_uniform(rng, 0.005, 0.12)) * (off - usual)[slot]
        own = log_uniform(rng, 0.005, 0.15)  # each day of the week has its own size and shape
        values = values * lagged(1 + own * rng.standard_normal(7)[weekday], period / 12)
        values += own * lagged(rng.standard_normal(7)[weekday], period / 12) * other[slot]
    morphing = log_uniform(rng, 0.01, 0.3) * red_noise(rng, n, period * log_uniform(rng, 1, 60), True)
    values = values + morphing * (other - usual)[slot]
    values = values * np.exp(log_uniform(rng, 0.02, 0.5) * weather(rng, n, period))
    if rng.random() < 0.15:  # storms and shutdowns
        stopped = switches(rng, n, period * log_uniform(rng, 8, 60), period * log_uniform(rng, 0.2, 5))
        values = values * (1 - rng.uniform(0.3, 1) * lagged(stopped, period / 20))
    if rng.random() < 0.15:  # less what its own solar panels make
        values = values - log_uniform(rng, 0.5, 8) * sunlight(rng, calendar)
    busy = (1 + rng.choice([0, 1, 4, 15]) * np.maximum(values, 0)) ** rng.uniform(0.5, 1)
    return values + log_uniform(rng, 0.01, 0.9) * busy / busy.mean() * disturbance(rng, n, period)


def crowd(rng, calendar):
    """Many people's trips, calls or appliances: very regular, with noise in proportion to the sum."""
    period, days, n = calendar.period, calendar.days, len(calendar.days)
    hours, since_dawn = days % 1 * 24, days + 7 - rng.uniform(3, 5) / 24  # a night belongs to its evening
    weekday, is_off = since_dawn.astype(int) % 7, ((since_dawn % 7 >= 5) | calendar.is_holiday)

    def peak(earliest, latest, narrowest, widest):
        apart = (hours - rng.uniform(earliest, latest) + 12) % 24 - 12
        return np.exp(-0.5 * (apart / rng.uniform(narrowest, widest)) ** 2)

    late = rng.uniform(0, 2.5) * lagged(1.0 * is_off, period / 24) / 24
    awake = np.cos(2 * np.pi * (days - rng.uniform(0.57, 0.68) - late)) + rng.uniform(0.2, 0.8)
    awake = 1 / (1 + np.exp(-awake * log_uniform(rng, 3, 15)))
    rush = rng.uniform(0, 1) * peak(7, 9.5, 0.6, 1.6) + rng.uniform(0.1, 1) * peak(16.5, 19.5, 0.8, 2.2)
    evenings = np.array([0, 0.15, 0.3, 0.55, 1, 1, 0]) * rng.choice([0, rng.random()]) + rng.uniform(0, 0.4)
    purposes = [
        awake * np.where(is_off, rng.uniform(0.5, 1.2), 1) * rng.uniform(0.2, 1),
        rush * np.where(is_off, rng.uniform(0, 0.6), 1) * log_uniform(rng, 0.1, 1.5),
        peak(11.5, 15, 2, 4) * np.where(is_off, rng.uniform(0, 1), rng.uniform(0, 0.5)),
        peak(20, 24, 1.2, 2.5) * evenings[weekday],
    ]
    roughness, own = log_uniform(rng, 0.02, 0.3), log_uniform(rng, 0.01, 0.15)
    values = log_uniform(rng, 0.01, 1.5) + sum(
        purpose
        * (1 + own * rng.standard_normal(7))[weekday]
        * np.exp(roughness * red_noise(rng, n, period * log_uniform(rng, 0.1, 3), True))
        for purpose in purposes
    )
    rain = switches(rng, n, period * log_uniform(rng, 2, 20), period * log_uniform(rng, 0.05, 0.6))
    values = values * (1 - rng.choice([0, rng.uniform(0, 0.8)]) * lagged(rain, period / 24))
    return values * np.exp(
        roughness * (rng.random() * weather(rng, n, period) + disturbance(rng, n, period) / 2)
    )


def surface_temperature(rng, calendar):
    """A roof, a road or a sensor in the sun: a large, smooth swing, which only clouds disturb."""
    period, n = calendar.period, len(calendar.days)
    heating = sunlight(rng, calendar)
    quick, slow = (lagged(heating, period * log_uniform(rng, *span)) for span in ((0.005, 0.08), (0.1, 0.5)))
    air = log_uniform(rng, 0.02, 0.3) * red_noise(rng, n, period * log_uniform(rng, 1, 6), True)
    hiss = log_uniform(rng, 0.001, 0.03) * red_noise(rng, n, period * log_uniform(rng, 0.005, 0.1))
    return quick + rng.uniform(0.1, 2) * slow + air + hiss


def sunlight(rng, calendar, is_cloudy=True):
    days, n = calendar.days, len(calendar.days)
    season = rng.uniform(0.05, 0.5) * np.cos(2 * np.pi * (days / 365 + rng.random()))
    clear = np.maximum(season - np.cos(2 * np.pi * (days - rng.normal(0.02, 0.03))), 0) ** rng.uniform(
        0.9, 1.5
    )
    fronts = rng.uniform(-1.5, 4) + rng.uniform(1, 4) * weather(
        rng, n, calendar.period * log_uniform(rng, 0.1, 0.6)
    )
    passing = log_uniform(rng, 0.1, 2) * red_noise(rng, n, calendar.period * log_uniform(rng, 0.01, 0.1))
    return clear * (rng.uniform(0, 0.25) + 1 / (1 + np.exp(-fronts - passing)) if is_cloudy else 1)


def temperature(rng, calendar):
    period, n = calendar.period, len(calendar.days)
    heating = sunlight(rng, calendar, rng.random() < 0.8)
    warmth = lagged(heating, period * log_uniform(rng, 0.02, 0.35))
    warmth = standardized(warmth) + rng.choice([0, rng.random()]) * standardized(lagged(heating, period / 50))
    gusts = (1 + rng.uniform(0, 5) * heating) * red_noise(rng, n, period * log_uniform(rng, 0.004, 0.1))
    year = rng.uniform(0, 4) * np.cos(2 * np.pi * (calendar.days / 365 + rng.random()))
    values = warmth + year + log_uniform(rng, 0.15, 3) * weather(rng, n, period)
    return (
        values + log_uniform(rng, 0.01, 0.2) * gusts + log_uniform(rng, 0.02, 1) * disturbance(rng, n, period)
    )


def scheduled(rng, calendar):
    """Jobs and heaters that a timer starts, a little early or late, over a quiet background."""
    period, days, n = calendar.period, calendar.days, len(calendar.days)
    values, repeats = np.zeros(n), rng.choice([1, 1, 1, 2, 4, 24] if period >= 96 else [1, 1, 2])
    cycle = np.floor(days * repeats).astype(int)
    cycle -= cycle[0]
    for _ in range(rng.integers(1, 4)):
        count, length = cycle[-1] + 1, max(log_uniform(rng, 0.01, 0.4), repeats / period)
        starts = rng.random() + rng.choice([0, 0.003, 0.02]) * rng.standard_normal(count)
        lengths = length * np.exp(rng.choice([0, 0.15]) * rng.standard_normal(count))
        sizes = rng.lognormal(0, log_uniform(rng, 0.01, 0.4), count) * (
            rng.random(count) > rng.choice([0, 0.1])
        )
        values += (
            rng.lognormal(0, 0.5) * sizes[cycle] * ((days * repeats - starts[cycle]) % 1 < lengths[cycle])
        )
    if rng.random() < 0.45:
        values *= (days % 7 < 5) & ~calendar.is_holiday
    values = lagged(values, rng.choice([0, 0, period * log_uniform(rng, 0.005, 0.1)]))
    background = disturbance(rng, n, period) if rng.random() < 0.5 else rng.standard_normal(n)
    return values + log_uniform(rng, 0.005, 0.3) * background * rng.choice([1, 1, 1, 0])


def unseasonal(rng, calendar):
    """A process or a server on which the day leaves a faint mark, or none."""
    n, period = len(calendar.days), calendar.period
    values = disturbance(rng, n, period * log_uniform(rng, 0.2, 2))
    if rng.random() < 0.4:
        values += log_uniform(rng, 0.5, 5) * bursts(
            rng, n, log_uniform(rng, 0.003, 0.2), log_uniform(rng, 0.3, 10)
        )
    if rng.random() < 0.3:
        down = switches(rng, n, period * log_uniform(rng, 1, 10), period * log_uniform(rng, 0.05, 1))
        values -= log_uniform(rng, 1, 10) * lagged(down, log_uniform(rng, 0.3, 30))
    return values + rng.choice([0, log_uniform(rng, 0.1, 1)]) * standardized(activity(rng, calendar))


def with_odd_days(rng, values, calendar):
    """No two days are alike: each has its own size, a few are far off, and the base moves for hours."""
    period, n = calendar.period, len(values)
    day = (calendar.days + 1 - 3 / 24).astype(int)
    sizes = log_uniform(rng, 0.02, 0.35) * red_noise(rng, day[-1] + 1, log_uniform(rng, 0.2, 3), degrees=3)
    sizes += (rng.random(len(sizes)) < log_uniform(rng, 0.01, 0.15)) * rng.normal(-0.4, 0.5, len(sizes))
    base = np.quantile(values, rng.choice([0.03, 0.1, 0.3]))
    values = base + (values - base) * lagged(np.exp(sizes.clip(-3, 1))[day], period / 20)
    if rng.random() < 0.4 and values.min() != base:
        moved = switches(rng, n, period * log_uniform(rng, 2, 20), period * log_uniform(rng, 0.05, 2))
        stage = np.cumsum(np.diff(moved, prepend=moved[0]) != 0)
        values += values.std() * log_uniform(rng, 0.1, 1) * moved * rng.standard_normal(stage[-1] + 1)[stage]
    return values


def trade(rng, calendar):
    """Daily, weekly, monthly or quarterly figures, with a trend."""
    period, days, n = calendar.period, calendar.days, len(calendar.days)
    orders = np.arange(1, 13)[:, None]
    sizes = rng.standard_normal((12, 1)) / orders ** rng.uniform(0.3, 2)
    year = (sizes * np.cos(2 * np.pi * (orders * days / 365.25 + rng.random((12, 1))))).sum(axis=0)
    season = standardized(year) * (rng.random() < 0.85)
    if period == 7:
        week = rng.standard_normal(7) * log_uniform(rng, 0.05, 1)
        week[5:] += rng.choice([-1, -1, -1, 1]) * rng.uniform(0, 3) * rng.uniform(0.6, 1, 2)
        on_holiday = week[6] * rng.choice([1, 1, 1, 1, rng.uniform(0, 1.3)])
        weekly = np.where(calendar.is_holiday, on_holiday, week[days.astype(int) % 7])
        season = season * log_uniform(rng, 0.05, 2) + weekly * (rng.random() < 0.9)
    season = season * np.exp(
        log_uniform(rng, 0.02, 0.3) * red_noise(rng, n, period * log_uniform(rng, 1, 30))
    )
    slope = rng.normal(0.4, 0.6) + rng.uniform(0, 1) * red_noise(rng, n, period * log_uniform(rng, 2, 30))
    trend = np.cumsum(slope) / max(period, 365.25 / np.diff(days).mean()) * log_uniform(rng, 0.05, 4)
    return season + trend * (rng.random() < 0.7) + log_uniform(rng, 0.04, 1.5) * disturbance(rng, n, period)


def plain_wave(rng, calendar):
    """A fixed shape in white noise, where nothing beats the mean of all its past."""
    turns, n = np.arange(len(calendar.days)) / calendar.period, len(calendar.days)
    orders = np.arange(1, rng.choice([2, 2, 4, 12]))[:, None]
    shape = (np.cos(2 * np.pi * (orders * turns + rng.random(orders.shape))) / orders).sum(axis=0)
    return shape + log_uniform(rng, 0.01, 1.5) * rng.standard_normal(n)
