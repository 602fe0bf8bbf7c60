"""An echo canceller made with `cell=None` and default settings, beside a plain NLMS loop in Numba."""

import argparse
import copy

import numba
import numpy as np
from reporting import print_setup, print_table
from timing import Job, seconds_per_tick, use_one_core

from streamrnn import OnlineLearner

TICKS, SCORED = 20_000, slice(-5000, None)


def nlms(padded: np.ndarray, d: np.ndarray) -> np.ndarray:
    """`padded` starts with a zero for each tap but one, so that no sample has to move."""
    weights, y = np.zeros(len(padded) - len(d) + 1), np.empty(len(d))
    for t in range(len(d)):
        taps, output, energy = padded[t : t + len(weights)], 0.0, 1e-6
        for i in range(len(weights)):
            output += weights[i] * taps[i]
            energy += taps[i] * taps[i]
        y[t], gain = output, 0.5 * (d[t] - output) / energy
        for i in range(len(weights)):
            weights[i] += gain * taps[i]
    return y


def echo(taps: int) -> tuple[np.ndarray, np.ndarray]:
    """White noise through a room that dies away, with noise 60 dB below the echo."""
    rng = np.random.default_rng(0)
    far, room = rng.normal(size=TICKS), rng.normal(size=taps) * np.exp(-5 * np.arange(taps) / taps)
    heard = np.convolve(far, room)[:TICKS]
    return far, heard + 1e-3 * heard.std() * rng.normal(size=TICKS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--taps", type=int, default=256)
    taps = parser.parse_args().taps
    use_one_core()
    print_setup()
    (x, d), general = echo(taps), OnlineLearner(1, cell=None, lags=taps)._keep_general()
    padded, specialized = np.pad(x, (taps - 1, 0)), copy.deepcopy(general).specialize()
    plain, fast = numba.njit(nlms), numba.njit(nlms, fastmath=True)
    calls = {
        "Numba": lambda: plain(padded, d),
        "Numba with `fastmath`": lambda: fast(padded, d),
        "`run`, general": lambda: copy.deepcopy(general).run(x, d)[:, 0],
        "`run`, specialised": lambda: copy.deepcopy(specialized).run(x, d)[:, 0],
    }
    seconds = seconds_per_tick({name: Job(call, TICKS) for name, call in calls.items()})
    rows = [
        [
            name,
            10 * np.log10(d.var() / (d - call())[SCORED].var()),
            1e9 * seconds[name],
            seconds[name] / seconds["Numba"],
        ]
        for name, call in calls.items()
    ]
    print_table(
        f"An echo of {taps} taps", ["Filter", "Echo removed, dB", "ns a tick", "Time over Numba's"], rows
    )


if __name__ == "__main__":
    main()
