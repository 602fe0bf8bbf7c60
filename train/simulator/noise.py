"""Random processes and draws that the families of streams are made from."""

import numpy as np
from scipy.signal import lfilter


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng, odds):
    """A key of `odds`, with a chance in proportion to its value."""
    chances = np.array(list(odds.values()), float)
    return list(odds)[rng.choice(len(odds), p=chances / chances.sum())]


def lagged(values, ticks):
    """A first-order lag with this time constant, which starts at rest on the first value."""
    keep = np.exp(-1 / max(ticks, 1e-3))
    return lfilter([1 - keep], [1, -keep], values, zi=[keep * values[0]])[0]


def red_noise(rng, n, ticks, smooth=False, degrees=None):
    """A stationary autoregression of deviation about 1, with this time constant.

    With `smooth` it has a derivative, and with `degrees` its shocks are Student's t.
    """
    keep = np.exp(-1 / max(ticks, 1e-3))
    shocks = rng.standard_t(degrees, n) * np.sqrt(1 - 2 / degrees) if degrees else rng.standard_normal(n)
    values = lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, zi=[keep * rng.standard_normal()])[0]
    return lagged(values, ticks * log_uniform(rng, 0.03, 0.6)) if smooth else values


def resonance(rng, n, period, cycles):
    """Noise through a resonator that rings for about this many cycles. Its deviation is 1."""
    radius, lead_in = np.exp(-1 / (period * cycles)), min(int(2 * period * cycles), 2000)
    poles = [1, -2 * radius * np.cos(2 * np.pi / period), radius**2]
    return standardized(lfilter([1], poles, rng.standard_normal(n + lead_in))[lead_in:])


def switches(rng, n, ticks_off, ticks_on, regularity=1.0):
    """0 and 1 in turn, for gamma-distributed times of these means. A regularity of 1 has no memory."""
    count = int(2 * n / (ticks_off + ticks_on)) + 20
    lengths = rng.gamma(regularity, np.tile([ticks_off, ticks_on], count) / regularity)
    start = rng.uniform(0, lengths[:2].sum())
    return (np.searchsorted(np.cumsum(lengths), start + np.arange(n)) % 2).astype(float)


def bursts(rng, n, rate, ticks):
    """Positive shocks of heavy-tailed sizes, at this rate a tick, that die away in about `ticks`."""
    shocks = (rng.random(n) < rate) * rng.lognormal(0, rng.uniform(0.2, 1), n)
    return lfilter([1], [1, -np.exp(-1 / ticks)], shocks)


def standardized(values):
    return (values - values.mean()) / (values.std() + 1e-12)
