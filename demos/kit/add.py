"""The Add task: from random bits x, give the probability 0.5 + 0.5 x(t-5) - 0.25 x(t-9)."""

import numpy as np

from streamrnn import Elman, OnlineLearner

# The least cross-entropy possible, in nats.
BOUNDS = {"no memory": 0.662, "nearer lag only": 0.519, "both lags": 0.454}


def network(algorithm, units: int, seed: int) -> OnlineLearner:
    return OnlineLearner(1, cell=Elman(units), algorithm=algorithm, loss="binary", scale=False, seed=seed)


def add_task(rng: np.random.Generator, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    bits = rng.integers(2, size=9 + ticks).astype(float)
    return bits[9:], 0.5 + 0.5 * bits[4:-5] - 0.25 * bits[:-9]


def draw_bounds(axes) -> None:
    for (name, bound), style in zip(BOUNDS.items(), [":", "-.", "--"], strict=True):
        axes.axhline(bound, color="gray", linestyle=style, linewidth=1, label=name)
    axes.set_ylabel("cross-entropy (nats)")
