"""Healthy machines, and faults on one sensor or many: `simulate(np.random.default_rng(seed))`."""

import math
from typing import NamedTuple

import numpy as np

from train.simulator import series
from train.simulator.noise import (
    bursts,
    lagged,
    log_uniform,
    pick,
    red_noise,
    resonance,
    standardized,
    switches,
)


class Machine(NamedTuple):
    values: np.ndarray  # a column for each sensor
    inputs: np.ndarray | None = None
    interval: float | None = None
    times: np.ndarray | None = None
    idle: np.ndarray | None = None  # the values, had no scheduled work been done


class Fault(NamedTuple):
    kind: str
    start: int
    stop: int
    cause: int  # the sensor that is at fault, or that shows it first


def _noise(rng, n):
    return red_noise(
        rng, n, rng.choice([0, 0, log_uniform(rng, 0.3, 3)]), degrees=pick(rng, {None: 4, 8: 1, 4: 0.5})
    )


def _measured(rng, columns):
    """Some sensors are coarse, some are analysers that are read now and then, and some drop readings."""
    for column in columns.T:
        if rng.random() < 0.12:
            step = np.diff(column).std() * log_uniform(rng, 0.2, 2)
            column[:] = np.round(column / step) * step
        elif rng.random() < 0.06:
            every = rng.integers(2, 6)
            column[:] = column[np.arange(len(column)) // every * every]
        if rng.random() < 0.05:
            column[rng.random(len(column)) < log_uniform(rng, 0.002, 0.2)] = np.nan
    return (columns + rng.normal(0, 30, columns.shape[1])) * np.exp(rng.normal(0, 2, columns.shape[1]))


def process(rng, n):
    """Sensors that share a few disturbances, some with a lag, beside temperatures that wander."""
    count = round(log_uniform(rng, 3, 30))
    causes = [red_noise(rng, n, log_uniform(rng, 1, 60), rng.random() < 0.3) for _ in range(1 + count // 4)]
    columns = np.empty((n, count))
    for column in columns.T:
        kind = pick(rng, {"shared": 6, "alone": 3, "wandering": 1.5})
        if kind == "wandering":
            warming = rng.normal(0, 2) * np.exp(-np.arange(n) / log_uniform(rng, 200, 3000))
            column[:] = warming + red_noise(rng, n, log_uniform(rng, 150, 3000), True)
            column += log_uniform(rng, 0.005, 0.2) * _noise(rng, n)
            continue
        shared = sum(rng.normal() * causes[rng.integers(len(causes))] for _ in range(2))
        column[:] = standardized(lagged(shared, rng.choice([0, 0, log_uniform(rng, 1, 20)]))) * (
            kind == "shared"
        )
        column += log_uniform(rng, 0.03, 1) * _noise(rng, n)
    return Machine(_measured(rng, columns))


def start_and_stop(rng, n):
    """A pump with one or two speeds, whose sensors are quieter or exactly zero while it stands."""
    period, duty = log_uniform(rng, 40, 500), rng.uniform(0.35, 0.85)
    running = switches(rng, n, period * (1 - duty), period * duty, log_uniform(rng, 3, 100))
    stage = np.cumsum(np.diff(running, prepend=running[0]) != 0)
    speed = running * rng.choice([1, rng.choice([1, 0.6])], stage[-1] + 1)[stage]
    columns = np.empty((n, rng.integers(1, 5)))
    for column in columns.T:
        level, idle = (
            lagged(speed, rng.choice([0, 0, log_uniform(rng, 0.3, 4)])),
            rng.choice([0, rng.random()]),
        )
        column[:] = level + log_uniform(rng, 0.004, 0.05) * np.where(running, 1, idle) * _noise(rng, n)
    return Machine(columns * log_uniform(rng, 1, 500))


def driven(rng, n):
    """Sensors that follow set points or the weather, with a lag or a saturation."""
    inputs = np.empty((n, rng.integers(1, 3)))
    for column in inputs.T:
        stage = np.cumsum(rng.random(n) < log_uniform(rng, 0.005, 0.05))
        weather = red_noise(rng, n, log_uniform(rng, 20, 500), True) + np.sin(np.arange(n) / 15.3)
        column[:] = rng.uniform(-2, 2, n)[stage] if rng.random() < 0.5 else weather
    columns = np.empty((n, rng.integers(1, 4)))
    for column in columns.T:
        drive = standardized(inputs @ rng.normal(size=inputs.shape[1]))
        drive = np.tanh(drive / 2) if rng.random() < 0.25 else drive
        column[:] = lagged(drive, rng.choice([0, log_uniform(rng, 0.5, 15)]))
        column += log_uniform(rng, 0.02, 0.3) * _noise(rng, n)
    return Machine(_measured(rng, columns), inputs)


def metric(rng, n):
    """A server's load or a count of requests: skewed, with a day's rhythm, and often in bursts."""
    day = rng.choice([0, rng.random()]) * np.sin(2 * np.pi * np.arange(n) / 288)
    values = np.exp(day + log_uniform(rng, 0.02, 0.6) * red_noise(rng, n, log_uniform(rng, 0.2, 30)))
    shocks = bursts(rng, n, log_uniform(rng, 0.003, 0.05), log_uniform(rng, 0.2, 6))
    values = values + rng.choice([0, log_uniform(rng, 0.3, 30)]) * values.std() * shocks
    return Machine(
        (rng.poisson(values * log_uniform(rng, 1, 50)) if rng.random() < 0.4 else values)[:, None] * 1.0
    )


def rotating(rng, n):
    """Vibration, or the ripple of a pump: a few tones and resonances, faster than any season."""
    columns, ticks = np.empty((n, rng.integers(1, 3))), np.arange(n)
    for column in columns.T:
        column[:] = log_uniform(rng, 0.02, 0.3) * _noise(rng, n)
        for _ in range(rng.integers(1, 4)):
            period = log_uniform(rng, 3, 40)
            tone = np.sin(2 * np.pi * (ticks / period + rng.random()))
            ringing = resonance(rng, n, period, log_uniform(rng, 2, 50))
            column += log_uniform(rng, 0.3, 1) * (tone if rng.random() < 0.5 else ringing)
    return Machine(_measured(rng, columns))


def scheduled(rng, n):
    """A load with daily work, from a short job to a whole shift, whose start and size vary a little."""
    interval = pick(rng, {300: 1, 900: 2, 3600: 1})
    day, idle = 86400 // interval, 10 + _noise(rng, n)[:, None]
    values, size, length = idle.copy(), log_uniform(rng, 5, 60), math.ceil(day * log_uniform(rng, 0.01, 0.4))
    for start in range(rng.integers(day), n, day):
        values[start + rng.integers(2 if day > 24 else 1) :][:length] += size * rng.uniform(0.9, 1.1)
    return Machine(values, None, interval, interval * np.arange(n, dtype=float), idle)


def lone_series(rng, n):
    stream = series.simulate(rng, n, pick(rng, {None: 3, 300: 2, 900: 2, 3600: 1}), is_clean=True)
    return Machine(stream.values[:, None], None, stream.interval, stream.times if stream.interval else None)


MACHINES = {
    process: 3,
    start_and_stop: 1.5,
    driven: 1.5,
    metric: 2,
    rotating: 1,
    scheduled: 1,
    lone_series: 2,
}
FAULTS = {
    "spike": 2, "shift": 3, "noise": 2, "oscillation": 1, "drift": 1.5, "stuck": 0.7, "silent": 0.3,
    "spreading": 3, "wear": 1,
}  # fmt: skip
LENGTHS = {"spike": (8, 8), "drift": (400, 800), "wear": (2500, 5000)}  # the others last 60 to 800 ticks


def _usual_size(column, is_brief):
    """What a person would measure a fault against: the noise, or for a brief one the largest steps."""
    steps = np.abs(np.diff(column[np.isfinite(column)]))
    slow = np.abs(np.diff(column[np.isfinite(column)][::16]))
    size = (
        np.quantile(steps, 0.99) / 3.6
        if is_brief
        else max(np.quantile(slow, 0.7) / 1.5, np.quantile(steps, 0.9) / 2.3)
    )
    return size or np.nanstd(column) or 1.0


def inject(rng, values, fault, strength):
    """Change `values` in place. The same generator's state and strength give the same fault again."""
    rows, ticks = slice(fault.start, fault.stop), np.arange(fault.stop - fault.start)
    column, sign = values[:, fault.cause], rng.choice([-1, 1])
    size = strength * _usual_size(column[: fault.start], fault.kind == "spike")
    if fault.kind == "spike":
        column[fault.start] += sign * (5 + strength) * size / strength * 1.5
    elif fault.kind == "noise":
        column[rows] += 0.6 * size * rng.standard_normal(len(ticks))
    elif fault.kind == "oscillation":
        column[rows] += size * np.sin(2 * np.pi * ticks / log_uniform(rng, 3, 60))
    elif fault.kind in ("drift", "wear"):
        column[rows] += (1.5 if fault.kind == "drift" else 0.5) * sign * size * ticks / len(ticks)
    elif fault.kind in ("stuck", "silent"):
        column[rows] = column[fault.start] if fault.kind == "stuck" else np.nan
    else:
        column[rows] += sign * size * -np.expm1(-(ticks + 1) / rng.choice([0.01, log_uniform(rng, 1, 30)]))
    others = np.flatnonzero(rng.random(values.shape[1]) < 0.4) if fault.kind == "spreading" else []
    for other in set(others) - {fault.cause}:
        rise = -np.expm1(-np.maximum(ticks - log_uniform(rng, 3, 100), 0) / log_uniform(rng, 2, 100))
        values[rows, other] += (
            rng.normal(0, 0.7) * strength * _usual_size(values[: fault.start, other], False) * rise
        )


def simulate(rng):
    """A machine, and its faults in their order. A quarter of the machines have one fault again and again."""
    family, lead_in = pick(rng, MACHINES), round(log_uniform(rng, 500 if rng.random() < 0.4 else 1500, 5000))
    is_recurring, plans, start = rng.random() < 0.25, [], lead_in
    for number in range(4 if is_recurring else 2):
        if not (number and is_recurring):
            kind, seed, strength = pick(rng, FAULTS), rng.integers(2**32), log_uniform(rng, 2, 15)
        length = round(log_uniform(rng, *LENGTHS.get(kind, (60, 800))))
        plans.append((kind, start, start + length, seed, strength))
        start += length + rng.integers(400, 1200)
    machine, faults = family(rng, start), []
    for kind, begin, stop, seed, strength in plans:
        own = np.random.default_rng(seed)
        if machine.idle is not None and own.random() < 0.5:  # a day's work is not done
            faults.append(Fault("missed", begin, stop := begin + 86400 // machine.interval, 0))
            machine.values[begin:stop] = machine.idle[begin:stop]
        else:
            faults.append(Fault(kind, begin, stop, int(own.integers(machine.values.shape[1]))))
            inject(own, machine.values, faults[-1], strength)
    return machine, faults, family.__name__
