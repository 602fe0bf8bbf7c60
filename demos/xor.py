"""Pipelined XOR (Williams and Zipser, 1989).

Two new bits arrive on every tick, and the output must be the XOR of an earlier pair. The network has to
arrange its units into layers by itself, one for each tick of delay.
"""

from functools import partial

import numpy as np
from kit.logic import count_solutions
from kit.options import demo_parser


def delayed_xor(rng: np.random.Generator, ticks: int, delay: int) -> tuple[np.ndarray, np.ndarray]:
    bits = rng.integers(2, size=(ticks, 2))
    lag = delay - 1  # the paper counts the step from input to activity as one tick
    D = np.full((ticks, 1), np.nan)
    D[lag:, 0] = bits[:-lag, 0] ^ bits[:-lag, 1]
    return bits, D


def main() -> None:
    args = demo_parser(__doc__, ticks=30_000, seeds=20, algorithm="rtrl").parse_args()
    tasks = {f"delay {delay}": (partial(delayed_xor, delay=delay), 2 * delay) for delay in (2, 3, 4)}
    count_solutions("XOR", tasks, args)


if __name__ == "__main__":
    main()
