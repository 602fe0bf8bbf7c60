"""How well Forecaster's default bands and alarms keep their rates, on simulated streams."""

import copy

import numpy as np
from reporting import print_setup, print_table

from streamrnn import Forecaster

TICKS, SEEDS, HORIZONS = 20_000, range(5), (1, 12)
SCORED = TICKS // 2  # from here on, which is where the noise triples
WAVE = np.sin(np.arange(TICKS) / 8)
STREAMS = {
    "A wave in normal noise": lambda rng: WAVE + 0.1 * rng.normal(size=TICKS),
    "The noise triples": lambda rng: WAVE + np.repeat([0.1, 0.3], SCORED) * rng.normal(size=TICKS),
    "Heavy tails: Student's t, 2.5 degrees": lambda rng: WAVE + 0.1 * rng.standard_t(2.5, TICKS),
    "A random walk": lambda rng: np.cumsum(rng.normal(size=TICKS)),
}


def rms(errors: np.ndarray) -> float:
    return np.sqrt(np.mean(errors**2))


def measure(readings: np.ndarray, horizon: int) -> list[float]:
    """Coverage, alarms in 1,000 ticks, and the error over that of repeating the last value."""
    forecasts = Forecaster(horizon=horizon).run(readings)
    actual, issued = readings[SCORED:], slice(SCORED - horizon, -horizon)
    mean, lower, upper = (field[issued, 0] for field in forecasts[:3])
    covered = np.mean((lower <= actual) & (actual <= upper))
    return [
        100 * covered,
        1000 * forecasts.alarm[SCORED:].mean(),
        rms(actual - mean) / rms(actual - readings[issued]),
    ]


def spikes_caught(seed: int, horizon: int) -> list[bool]:
    readings = STREAMS["A wave in normal noise"](np.random.default_rng(seed))
    forecaster, caught = Forecaster(horizon=horizon), []
    for tick in range(1000, TICKS, 1000):
        forecaster.run(readings[forecaster.ticks : tick])
        caught += [copy.deepcopy(forecaster).update(WAVE[tick] + spike).alarm for spike in (-1.0, 1.0)]
    return caught


def main() -> None:
    print_setup()
    rows = []
    for name, simulate in STREAMS.items():
        for horizon in HORIZONS:
            results = np.array([measure(simulate(np.random.default_rng(seed)), horizon) for seed in SEEDS])
            ranges = zip(results.min(axis=0), results.max(axis=0), (1, 1, 3), strict=True)
            rows.append([name, horizon, *(f"{low:.{n}f} to {high:.{n}f}" for low, high, n in ranges)])
    columns = ["Stream", "Horizon", "Coverage, %", "Alarms in 1,000 ticks", "Error over repeating"]
    print_table(f"The last {SCORED:,} of {TICKS:,} ticks, over {len(SEEDS)} seeds", columns, rows)
    caught = np.concatenate([spikes_caught(seed, horizon) for seed in SEEDS for horizon in HORIZONS])
    print(f"\n{caught.sum()} of {len(caught)} spikes of 10 sigma alarmed on their own tick.")


if __name__ == "__main__":
    main()
