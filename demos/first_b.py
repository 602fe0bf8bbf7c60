"""The first b after an a (Williams and Zipser, 1989).

One of the letters a, b, c, d arrives on every tick. The output must be 1 on the first b since an a, however
long ago that a was, so no window on the input would do: one unit has to become a flip-flop.
"""

import numpy as np
from kit.logic import count_solutions
from kit.options import demo_parser

LETTERS = np.array(list("abcd"))


def first_b_after_a(rng: np.random.Generator, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    letters = rng.choice(LETTERS, ticks)
    D = np.zeros((ticks, 1))
    armed = False
    for t, letter in enumerate(letters.tolist()):
        D[t] = armed and letter == "b"
        armed = letter == "a" or (armed and letter != "b")
    return (letters[:, None] == LETTERS).astype(float), D


def main() -> None:
    args = demo_parser(__doc__, ticks=10_000, seeds=20, algorithm="rtrl").parse_args()
    count_solutions("Sequence recognition", {"first b after an a": (first_b_after_a, 2)}, args)


if __name__ == "__main__":
    main()
