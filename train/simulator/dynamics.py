"""Streams that follow no clock: noise, growth, oscillators, heartbeats, machines and chaos."""

import numpy as np
from numba import njit
from scipy.signal import lfilter

from train.simulator.noise import lagged, log_uniform, pick, red_noise, resonance, standardized, switches


def noise(rng, n):
    """White or red noise, or a walk, where it is hard to beat the mean or the last value."""
    degrees = pick(rng, {None: 4, 5: 1, 2.5: 1})
    white = red_noise(rng, n, 0, degrees=degrees)
    kind = pick(rng, {"white": 3, "walk": 3, "red": 3, "smooth": 2})
    if kind == "white":
        return white
    if kind == "walk":
        values = np.cumsum(white * np.exp(rng.choice([0, 0.5]) * red_noise(rng, n, 50)))
    else:
        values = red_noise(rng, n, log_uniform(rng, 1, 300), kind == "smooth", degrees)
    step = np.diff(values).std()
    return values + rng.choice([0, log_uniform(rng, 0.1, 5)]) * step * rng.standard_normal(n)


def growth(rng, n):
    ticks = np.arange(n)
    slope = 1 + rng.choice([0, 0, log_uniform(rng, 0.05, 1)]) * red_noise(rng, n, log_uniform(rng, 5, 2000))
    values = np.cumsum(slope * np.exp(rng.choice([0, 0, rng.uniform(-2, 3)]) * ticks / n))
    season = np.sin(2 * np.pi * ticks / log_uniform(rng, 5, 300)) * rng.choice([0, 0, 3])
    scatter = season + red_noise(rng, n, rng.choice([0, 0, log_uniform(rng, 1, 30)]))
    return (values + log_uniform(rng, 0.05, 100) * scatter) * rng.choice([1, 1, 1, -1])


def oscillation(rng, n):
    """Tones, resonances and breathing: sums of waves whose phases and sizes wander, or hold."""
    values, period = np.zeros(n), log_uniform(rng, 4, 400)
    for part in range(rng.integers(1, 4)):
        own = max(period * (log_uniform(rng, 0.15, 6) if part else 1), 2.2)
        if rng.random() < 0.35:
            wave = resonance(rng, n, own, log_uniform(rng, 0.3, 20))
        else:
            wander = rng.choice([0, log_uniform(rng, 0.005, 0.25)])
            phase = np.cumsum(np.exp(wander * red_noise(rng, n, own * log_uniform(rng, 0.5, 10), True))) / own
            phase = 2 * np.pi * (phase + rng.random())
            wave = np.sin(phase + rng.choice([0, rng.random()]) * np.sin(phase + rng.uniform(0, 6)))
            wave *= np.exp(2 * wander * red_noise(rng, n, own * log_uniform(rng, 0.5, 10), True))
        values += wave * (log_uniform(rng, 0.1, 1) if part else 1)
    return _measured(rng, values, period)


def heartbeat(rng, n):
    """Sharp pulses of one shape at nearly even times, on a wandering baseline."""
    period = log_uniform(rng, 12, 350)
    count = int(2 * n / period) + 4
    gaps = period * np.exp(log_uniform(rng, 0.005, 0.15) * red_noise(rng, count, log_uniform(rng, 0.3, 10)))
    beats = np.cumsum(gaps * np.where(rng.random(count) < rng.choice([0, 0.02]), 0.7, 1)) - 2 * period
    latest = np.searchsorted(beats, np.arange(n)).clip(1, count - 1) - 1
    since, values = (np.arange(n) - beats[latest]) / period, np.zeros(n)
    main = rng.uniform(0.1, 0.35)
    for part in range(rng.integers(1, 6)):
        centre, width = (rng.uniform(0.05, 0.7), log_uniform(rng, 0.01, 0.08)) if part else (main, 0)
        width = max(width or log_uniform(rng, 0.008, 0.1), 0.5 / period)
        values += (rng.normal(0, 0.2) if part else 1) * np.exp(-0.5 * ((since - centre) / width) ** 2)
    return _measured(rng, values * rng.lognormal(0, log_uniform(rng, 0.01, 0.2), count)[latest], period)


def machine(rng, n):
    """Starts and stops, a thermostat's cycle, a tank that fills and is emptied, or changing set points."""
    period = log_uniform(rng, 8, 600)
    duty = rng.uniform(0.1, 0.9)
    running = switches(rng, n, period * (1 - duty), period * duty, log_uniform(rng, 1, 3000))
    stage = np.cumsum(np.diff(running, prepend=running[0]) != 0)
    kind = pick(rng, {"on and off": 3, "tank": 1, "set points": 2})
    if kind == "tank":
        starts = np.r_[0, np.flatnonzero(np.diff(stage // 2)) + 1]
        values = (np.arange(n) - starts[stage // 2]) * rng.choice([-1.0, 1.0])
    else:
        levels = rng.lognormal(0, rng.choice([0, 0.2]) if kind == "on and off" else 0.5, stage[-1] + 1)
        values = levels[stage] * (running if kind == "on and off" else 1)
        values = lagged(values, period * log_uniform(rng, 0.002, 0.5))
    if rng.random() < 0.3:  # quiet while it stands
        return values * (1 + log_uniform(rng, 0.005, 0.2) * red_noise(rng, n, log_uniform(rng, 0.2, 10)))
    return _measured(rng, values, period)


@njit(cache=True)
def _flow(is_lorenz, state, shape, step, n):
    """Lorenz's or Rossler's system, by the midpoint rule."""
    path, parts = np.empty((n, 3)), int(step / (0.01 if is_lorenz else 0.05)) + 1
    x, y, z = state[0], state[1], state[2]
    for t in range(n):
        for _ in range(parts):
            a, b, c = x, y, z
            for share in (0.5, 1.0):
                if is_lorenz:
                    dx, dy, dz = 10 * (b - a), a * (24 + 20 * shape - c) - b, a * b - 8 / 3 * c
                else:
                    dx, dy, dz = -b - c, a + 0.2 * b, 0.2 + c * (a - 4 - 3 * shape)
                length = share * step / parts
                a, b, c = x + length * dx, y + length * dy, z + length * dz
            x, y, z = a, b, c
        path[t] = x, y, z
    return path


@njit(cache=True)
def _delayed_map(kind, start, shape, n):
    """Mackey and Glass's equation, Henon's map or the logistic map."""
    values, delay = np.full(n + 32, start), int(17 + 14 * shape)
    for t in range(32, n + 32):
        last, old = values[t - 1], values[t - delay]
        if kind == 0:
            values[t] = 0.9 * last + 0.2 * old / (1 + old**10)
        elif kind == 1:
            values[t] = 1 - (1.2 + 0.2 * shape) * last**2 + 0.3 * values[t - 2]
        else:
            values[t] = (3.6 + 0.39 * shape) * last * (1 - last)
    return values[32:]


def chaos(rng, n):
    kind, lead_in = pick(rng, {"lorenz": 4, "rossler": 2, 0: 2, 1: 0.5, 2: 0.5}), 200
    if isinstance(kind, str):
        step = (0.7 if kind == "lorenz" else 6) / log_uniform(rng, 5, 50)
        path = _flow(kind == "lorenz", rng.normal(2, 1, 3), rng.random(), step, n + lead_in)
        values = path[lead_in:, rng.integers(3)] ** rng.choice([1, 2])
    else:
        stride = rng.integers(1, 7) if kind == 0 else 1
        values = _delayed_map(kind, rng.uniform(0.1, 0.5), rng.random(), stride * (n + lead_in))
        values = values[::stride][lead_in:]
    return standardized(values) + log_uniform(rng, 0.003, 0.2) * rng.standard_normal(n)


def intermittent(rng, n):
    """Sales of a spare part, or rain: mostly zero."""
    chance = log_uniform(rng, 0.04, 0.6) * np.exp(rng.choice([0, 0, 0.7]) * red_noise(rng, n, 100))
    if rng.random() < 0.3:
        chance = switches(rng, n, log_uniform(rng, 10, 200), log_uniform(rng, 2, 20))
    sizes = 1 + rng.poisson(log_uniform(rng, 0.1, 20) * rng.lognormal(0, rng.choice([0, 0.7]), n))
    return (rng.random(n) < chance) * sizes.astype(float)


def _measured(rng, values, period):
    """With a wandering baseline, and a sensor's noise."""
    n, values = len(values), standardized(values)
    baseline = rng.choice([0, log_uniform(rng, 0.03, 1)]) * red_noise(
        rng, n, period * log_uniform(rng, 0.5, 30)
    )
    hiss = lfilter([1, rng.choice([0, rng.random()])], [1], rng.standard_normal(n))
    return values + baseline + log_uniform(rng, 0.003, 0.6) * hiss
