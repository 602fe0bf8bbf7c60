"""Writes a folder of simulated streams, of kinds that the recordings lack, for bench/accuracy.py.

python bench/synthetic_streams.py FOLDER
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

TICKS = 8000


def mackey_glass(ticks):
    x = np.full(ticks + 500, 1.2)
    for t in range(17, len(x) - 1):
        x[t + 1] = 0.9 * x[t] + 0.2 * x[t - 17] / (1 + x[t - 17] ** 10)
    return x[500:]


def streams(rng):
    """Each stream's horizon, and its columns. The last is the target; with horizon 0 it is not an input."""
    t = np.arange(TICKS)

    def noise(scale=1.0):
        return scale * rng.normal(size=TICKS)

    def smooth(pole):
        return lfilter([np.sqrt(1 - pole**2)], [1, -pole], noise())

    u, v = smooth(0.7), smooth(0.9)
    pulses = lfilter([1], [1, -0.7], (t % 37 == 0) * (1 + noise(0.1)))
    return {
        "fast_drift": (0, [u, v, np.sin(t / 80) * u + np.cos(t / 130) * v + noise(0.1)]),
        "saturating_plant": (0, [u, lfilter([0, 1], [1, -0.8], np.tanh(2 * u)) + noise(0.05)]),
        "long_period": (
            24,
            [np.sin(2 * np.pi * t / 288) + 0.5 * np.sin(4 * np.pi * t / 288 + 1) + noise(0.1)],
        ),
        "long_horizon": (84, [mackey_glass(TICKS)]),
        "spiky": (1, [pulses + noise(0.02)]),
        "quantised": (3, [np.round(2 * smooth(0.99))]),
        "heavy_tails": (1, [lfilter([1], [1, -1.5, 0.7], rng.standard_t(2.5, TICKS))]),
        "random_walk": (12, [np.cumsum(noise())]),
        "switching": (1, [40.0 * (t // 300 % 2) + smooth(0.8)]),
        "very_short": (1, [(np.sin(t / 3) + 0.02 * t + noise(0.1))[:200]]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    index = []
    for name, (horizon, columns) in streams(np.random.default_rng(0)).items():
        names = [f"c{number}" for number in range(len(columns))]
        table = np.column_stack(columns)
        np.savetxt(folder / f"{name}.csv", table, delimiter=",", header=",".join(names), comments="")
        task, inputs = ("forecast", names) if horizon else ("regress", names[:-1])
        entry = {"task": task, "inputs": inputs, "targets": names[-1:], "horizon": horizon}
        index.append({"name": name, "file": f"{name}.csv", **entry})
    (folder / "streams.json").write_text(json.dumps(index, indent=1))


if __name__ == "__main__":
    main()
