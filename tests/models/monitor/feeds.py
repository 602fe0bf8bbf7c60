"""Simulated feeds for the monitor's tests. Faults begin at ONSET."""

import numpy as np

TICKS, ONSET = np.arange(5000), 3000
NOISE = 0.1


def wave(seed, length=None):
    ticks = TICKS if length is None else np.arange(length)
    return 50 + 1.5 * np.sin(ticks / 11) + NOISE * np.random.default_rng(seed).normal(size=len(ticks))


def during(start, stop=np.inf):
    return (start <= TICKS) & (stop > TICKS)


def drifting(seed, length=None, memory=0.95):
    values = np.random.default_rng(seed).normal(size=length or len(TICKS))
    for tick in range(1, len(values)):
        values[tick] += memory * values[tick - 1]
    return values / values.std()


def since(report, tick=ONSET - 500):
    return [event for event in report.events if event.tick >= tick]
