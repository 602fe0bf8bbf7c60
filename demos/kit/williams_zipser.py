"""The one way in which every Williams-Zipser demo trains its networks."""

from kit.options import ALGORITHMS
from streamrnn import Adam, OnlineLearner, WilliamsZipser

# Logistic units need large weights before they switch, so the rate is above the default.
RATE = 0.03


def network(
    n_inputs: int, n_outputs: int, cell: WilliamsZipser, algorithm: str, seed: int, rate: float = RATE
) -> OnlineLearner:
    return OnlineLearner(
        n_inputs,
        n_outputs,
        cell=cell,
        algorithm=ALGORITHMS[algorithm],
        optimizer=Adam(rate),
        scale=False,
        seed=seed,
    )
