"""Learn to be the controller of a Turing machine that balances parentheses (Williams and Zipser, 1989).

The network sees the symbol under the head and must give the machine's action. It never sees the machine's
state, and one tape follows another with no reset. A network that gets every action right would move the
head and mark the tape exactly as the machine does.

The paper's 12 units, at the other demos' learning rate, solve it on only about half of the seeds.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from kit.logic import count_solutions
from kit.options import demo_parser

SYMBOLS = "()* "
ACTIONS = ["left", "right", "mark", "balanced", "unbalanced"]
RULES = {  # (state, symbol): (actions, next state)
    ("find close", "("): ({"right"}, "find close"),
    ("find close", "*"): ({"right"}, "find close"),
    ("find close", ")"): ({"mark", "left"}, "find open"),
    ("find close", " "): ({"left"}, "check"),
    ("find open", "*"): ({"left"}, "find open"),
    ("find open", "("): ({"mark", "right"}, "find close"),
    ("find open", " "): ({"unbalanced"}, None),
    ("check", "*"): ({"left"}, "check"),
    ("check", "("): ({"unbalanced"}, None),
    ("check", " "): ({"balanced"}, None),
}


def machine(text: str) -> Iterator[tuple[str, set[str]]]:
    """The symbol read and the actions taken at each move, up to the verdict."""
    tape, head, state = list(f" {text} "), 1, "find close"
    while state:
        actions, state = RULES[state, tape[head]]
        yield tape[head], actions
        if "mark" in actions:
            tape[head] = "*"
        head += ("right" in actions) - ("left" in actions)


def random_tapes(rng: np.random.Generator) -> Iterator[str]:
    """Up to 30 parentheses, mostly few. Half of the tapes have one flipped."""
    while True:
        tape = []
        for _ in range(min(rng.geometric(0.3), 15)):
            position = rng.integers(len(tape) + 1)
            tape[position:position] = "()"
        if rng.random() < 0.5:
            position = rng.integers(len(tape))
            tape[position] = ")" if tape[position] == "(" else "("
        yield "".join(tape)


def watch_machine(rng: np.random.Generator, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    """A move lasts two ticks, with the target on the second, so that hidden units can take part in it."""
    moves = list(islice((move for tape in random_tapes(rng) for move in machine(tape)), ticks // 2 + 1))
    X = np.repeat([[symbol == known for known in SYMBOLS] for symbol, _ in moves], 2, axis=0).astype(float)
    D = np.full((len(X), len(ACTIONS)), np.nan)
    D[1::2] = [[action in taken for action in ACTIONS] for _, taken in moves]
    return X[:ticks], D[:ticks]


def main() -> None:
    args = demo_parser(__doc__, ticks=100_000, seeds=20, algorithm="rtrl").parse_args()
    count_solutions("Turing machine", {"balancing parentheses": (watch_machine, 16)}, args, rate=0.01)


if __name__ == "__main__":
    main()
