"""Plants: inputs, and a target that follows from them through delays, lags, curves, hysteresis and drift."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.signal import lfilter

from train.simulator.noise import bursts, lagged, log_uniform, pick, red_noise, standardized, switches


class Plant(NamedTuple):
    """A row for each tick. Classes come one-hot."""

    family: str
    inputs: np.ndarray
    targets: np.ndarray


def excitation(rng, n, pace, period):
    """What drives a plant. It changes in about `pace` ticks, and `period` is the ticks in a day."""
    kind = pick(rng, {"red": 3, "smooth": 3, "steps": 2, "switch": 1, "tones": 1, "daily": 2, "bursts": 0.5})
    ticks, pace = np.arange(n), pace * log_uniform(rng, 0.5, 2)
    if kind == "steps":
        values = rng.uniform(size=n + 1)[np.cumsum(rng.random(n) < 1 / (1 + 2 * pace))]
    elif kind == "switch":
        values = switches(rng, n, 2 + 2 * pace, 2 + 2 * pace).astype(float)
    elif kind == "tones":
        rates = rng.uniform(0.1, 1.5, rng.integers(3, 30)) / (1 + pace)
        values = np.sin(np.outer(ticks, rates) + rng.uniform(0, 2 * np.pi, len(rates))).sum(axis=1)
    elif kind == "daily":
        values = np.sin(2 * np.pi * ticks / period + rng.uniform(0, 2 * np.pi))
        values += rng.uniform(0.2, 1.5) * red_noise(rng, n, period * log_uniform(rng, 0.3, 10))
    elif kind == "bursts":
        values = bursts(rng, n, log_uniform(rng, 0.02, 0.1), pace)
    else:
        values = red_noise(rng, n, pace, smooth=kind == "smooth")
    return standardized(values)


def curve(rng, values):
    """A static nonlinearity."""
    gain, offset = log_uniform(rng, 0.7, 3), rng.normal(0, 0.6)
    shapes = {
        "saturation": lambda v: np.tanh(gain * v),
        "limit": lambda v: np.clip(gain * v, -1, 1),
        "threshold": lambda v: np.maximum(v, 0),
        "dead zone": lambda v: v - np.clip(v, -0.6, 0.6),
        "peak": lambda v: np.exp(-0.5 * gain * v**2),
        "square": lambda v: np.clip(v, -4, 4) ** 2,
        "growth": lambda v: np.exp(0.6 * np.clip(v, -4, 4)),
    }
    return standardized(shapes[rng.choice(list(shapes))](values.clip(-6, 6) - 0.7 * offset))


def ringing(rng, values, pace):
    """Through one mode of vibration."""
    angle = min(log_uniform(rng, 0.3, 2) / pace, 2.0)
    radius = np.exp(-angle * log_uniform(rng, 0.03, 0.7))
    return lfilter([0, 1], [1, -2 * radius * np.cos(angle), radius**2], values - values[0])


def response(rng, values, pace):
    """Through a linear system, which may begin with a dead time."""
    if rng.random() < 0.35:
        delay = int(log_uniform(rng, 1, 30))
        values = np.concatenate([np.full(delay, values[0]), values[:-delay]])
    kind, ticks = (
        pick(rng, {"lag": 4, "two": 2, "ringing": 1.5, "lead": 1, "none": 1}),
        log_uniform(rng, 1, 50),
    )
    if kind == "ringing":
        values = ringing(rng, values, min(pace, 20))
    elif kind == "lead":
        values = values - rng.uniform(0.5, 1) * lagged(values, ticks)
    elif kind != "none":
        values = lagged(lagged(values, ticks / 3) if kind == "two" else values, ticks)
    return standardized(values)


def _sum_of(rng, parts):
    return standardized(sum(rng.choice([-1, 1]) * log_uniform(rng, 0.3, 1) * part for part in parts))


@njit
def _backlash(values, play):
    held = values.copy()
    for t in range(1, len(held)):
        held[t] = min(max(held[t - 1], values[t] - play), values[t] + play)
    return held


@njit
def _tanks(inflow, rate, brim):
    """The level of the second of two tanks that drain by gravity, and may overflow."""
    upper, lower, levels = 1.0, 1.0, np.empty(len(inflow))
    for t in range(len(inflow)):
        upper = min(max(upper + rate * (inflow[t] - np.sqrt(upper)), 0.0), brim)
        levels[t] = lower = min(max(lower + rate * (np.sqrt(upper) - np.sqrt(lower)), 0.0), brim)
    return levels


@njit
def _spring(force, angle, damping, hardening):
    """Duffing's oscillator."""
    position, speed, positions, step = 0.0, 0.0, np.empty(len(force)), angle / 8
    for t in range(len(force)):
        for _ in range(8):
            speed += step * (force[t] - 2 * damping * speed - position - hardening * position**3)
            position += step * speed
        positions[t] = position
    return positions


def linear(rng, causes, pace):
    return _sum_of(rng, [response(rng, cause, pace) for cause in causes])


def saturating(rng, causes, pace):
    """A curve before the dynamics (Hammerstein), after them (Wiener), or both."""
    where = rng.choice(["before", "after", "both"])
    output = linear(rng, causes if where == "after" else [curve(rng, cause) for cause in causes], pace)
    return output if where == "before" else curve(rng, output)


def static(rng, causes, pace):
    """Curves and products with no memory."""
    pairs = rng.integers(len(causes), size=(rng.integers(3), 2))
    products = [standardized(np.tanh(causes[a]) * causes[b]) for a, b in pairs]
    return _sum_of(rng, [cause if rng.random() < 0.4 else curve(rng, cause) for cause in causes] + products)


def bilinear(rng, causes, pace):
    """One input sets the gain of the others."""
    return linear(rng, causes, pace) * (1 + np.tanh(response(rng, causes[-1], pace)))


def hysteresis(rng, causes, pace):
    """Play in a gear, or friction that turns with the direction."""
    first, *others = causes
    if rng.random() < 0.6:
        first = _backlash(first, rng.uniform(0.2, 1))
    else:
        speed = np.diff(lagged(first, 1 + pace / 4), prepend=first[0])
        first = standardized(speed) + rng.uniform(0.5, 2) * np.tanh(10 * speed / speed.std())
    return _sum_of(rng, [standardized(lagged(first, log_uniform(rng, 0.3, 5))), *others[:1]])


def tanks(rng, causes, pace):
    inflow = np.maximum(1 + 0.5 * _sum_of(rng, causes), 0)
    return _tanks(inflow, log_uniform(rng, 0.04, 0.5), rng.uniform(1.2, 4))


def vibrating(rng, causes, pace):
    """A stiffening spring, or a structure with a few modes."""
    force, pace = _sum_of(rng, causes), min(pace, 15)
    if rng.random() < 0.5:
        return _sum_of(rng, [standardized(ringing(rng, force, pace)) for _ in range(rng.integers(2, 5))])
    angle = min(log_uniform(rng, 0.5, 2) / pace, 1.0)
    return _spring(force.clip(-4, 4), angle, log_uniform(rng, 0.08, 0.5), log_uniform(rng, 0.02, 0.5))


FAMILIES = linear, saturating, static, bilinear, hysteresis, tanks, vibrating, saturating


def _sensors(rng, n, n_inputs, pace):
    """The true values, which may share causes, and what is read of them."""
    period = rng.choice([24, 48, 96, 144])
    true = np.array([excitation(rng, n, pace, period) for _ in range(n_inputs)])
    if n_inputs > 2 and rng.random() < 0.6:
        shared = rng.normal(size=(n_inputs, 2)) @ true[:2]
        true = np.array([standardized(row) for row in shared + log_uniform(rng, 0.2, 2) * true])
    noise = log_uniform(rng, 0.01, 0.3) * (rng.random() < 0.5)
    return true, true + noise * rng.normal(size=true.shape)


def _disturbed(rng, output):
    """With what the inputs do not show: drifts of level and gain, other causes, and noise."""
    n = len(output)
    if rng.random() < 0.25:
        output = output * (1 + rng.uniform(0.1, 0.4) * red_noise(rng, n, log_uniform(rng, 300, 3000)))
    for chance, largest, ticks in (0.4, 0.8, (300, 5000)), (0.55, 0.7, (3, 100)):
        if rng.random() < chance:
            output = output + log_uniform(rng, 0.1, largest) * red_noise(rng, n, log_uniform(rng, *ticks))
    return output + log_uniform(rng, 0.01, 0.3) * (rng.standard_t(rng.choice([3, 30]), n))


def plant(seed, classes=False, varying=False):
    """One of some thousands of ticks, in arbitrary units. With `classes`, its output is cut into 2 to 4.

    With `varying`, its gain changes within tens or hundreds of ticks, for a cause that no input shows.
    """
    rng, family = np.random.default_rng([seed, classes]), FAMILIES[seed % len(FAMILIES)]
    n, pace = int(log_uniform(rng, 2500, 10_000)), log_uniform(rng, 1, 40)
    n_inputs = pick(rng, {1: 3, 2: 2, 3: 1.5, 5: 1.5, 8: 1.5, 14: 0.7}) + 2 * (family is static)
    true, read = _sensors(rng, n, n_inputs, pace)
    causes = list(true[rng.permutation(n_inputs)[: rng.integers(min(2, n_inputs), min(n_inputs, 5) + 1)]])
    output = standardized(family(rng, causes, pace))
    if varying:
        output = output * (1 + rng.uniform(0.3, 1.5) * red_noise(rng, n, log_uniform(rng, 30, 500), True))
    output = _disturbed(rng, output)
    inputs = (read.T + rng.normal(0, 5, n_inputs)) * 10 ** rng.uniform(-2, 3, n_inputs)
    if not classes:
        return Plant(
            family.__name__, inputs, (output[:, None] + rng.normal(0, 5)) * log_uniform(rng, 0.01, 1e3)
        )
    shares = rng.dirichlet(np.full(rng.choice([2, 2, 3, 4]), 3.0))
    labels = np.searchsorted(np.quantile(output, np.cumsum(shares)[:-1]), output)
    return Plant(family.__name__, inputs, np.eye(len(shares))[labels])
