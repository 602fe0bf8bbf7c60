"""Balance a pole on a cart (Barto, Sutton and Anderson, 1983) by actor-critic with eligibility traces.

The network sees the cart's position, the pole's angle and its own last push, but no velocity, so it must
remember. One output is the logit of pushing right, and the other the value of the state. The only reward is
-1 for a fall. It learns on every tick, with no replay.
"""

import math
from collections.abc import Iterator
from random import Random

import numpy as np
from kit.options import demo_parser
from kit.report import figure, print_row

from streamrnn import Adam, Elman, OnlineLearner

GRAVITY, CART_MASS, POLE_MASS, HALF_LENGTH, FORCE, SECONDS = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
TRACK, LEAN = 2.4, math.radians(12)  # past either, the pole has fallen
START = 0.05  # each number of the first state is within this of zero
LONGEST, SOLVED, JUDGED = 500, 475, 20  # ticks in an episode, and the mean that so many in a row must reach
UNITS, RATE, DISCOUNT, TRACE_DECAY, CRITIC_WEIGHT = 8, 0.0005, 0.99, 0.94, 3.0


def moved(state: tuple, push: float, functions=math) -> tuple:
    """The position, speed, angle and rate of turn one tick after a push of 1 or -1."""
    position, speed, angle, turn = state
    sin, cos, mass = functions.sin(angle), functions.cos(angle), CART_MASS + POLE_MASS
    thrust = (FORCE * push + POLE_MASS * HALF_LENGTH * turn**2 * sin) / mass
    swing = (GRAVITY * sin - cos * thrust) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / mass))
    thrust -= POLE_MASS * HALF_LENGTH * swing * cos / mass
    return (
        position + SECONDS * speed,
        speed + SECONDS * thrust,
        angle + SECONDS * turn,
        turn + SECONDS * swing,
    )


def seen(state: tuple, push: float) -> list[float]:
    return [state[0] / TRACK, 5 * state[2] / LEAN, push]


def has_fallen(state: tuple) -> bool:
    return (abs(state[0]) > TRACK) | (abs(state[2]) > LEAN)


class ActorCritic:
    """Its objective is the log-probability of the push that it chose, plus a multiple of the value."""

    def __init__(self, seed: int) -> None:
        parts = {"cell": Elman(UNITS), "optimizer": Adam(RATE, clip=None)}
        self.learner = OnlineLearner(3, 2, **parts, scale=False, trace_decay=TRACE_DECAY, seed=seed)
        self.value = None

    def act(self, observation: list[float], uniform: float) -> float:
        logit, value = self.learner.step(observation).tolist()
        if self.value is not None:
            self.learner.reinforce(DISCOUNT * value - self.value)
        probability = 0.5 + 0.5 * math.tanh(logit / 2)
        goes_right, self.value = uniform < probability, value
        self.learner.backward([goes_right - probability, CRITIC_WEIGHT])
        return 1.0 if goes_right else -1.0

    def end_episode(self, fell: bool) -> None:
        if fell:
            self.learner.reinforce(-1 - self.value)
        self.learner.reset()
        self.value = None


def episodes(agent: ActorCritic, rng: Random) -> Iterator[int]:
    """The length of each."""
    while True:
        state, push, length = tuple(rng.uniform(-START, START) for _ in range(4)), 0.0, 0
        while length < LONGEST and not has_fallen(state):
            push = agent.act(seen(state, push), rng.random())
            state, length = moved(state, push), length + 1
        agent.end_episode(has_fallen(state))
        yield length


def train(seed: int, most_ticks: int) -> list[int]:
    lengths, ticks, life = [], 0, episodes(ActorCritic(seed), Random(seed))
    while ticks < most_ticks and not is_solved(lengths):
        lengths.append(next(life))
        ticks += lengths[-1]
    return lengths


def is_solved(lengths: list[int]) -> bool:
    return sum(lengths[-JUDGED:]) >= JUDGED * SOLVED


def main() -> None:
    args = demo_parser(__doc__, ticks=300_000, seeds=10).parse_args()
    print_row("Pole, velocities hidden", "ticks", "first episodes", "last episodes")
    runs = []
    for seed in range(args.seeds):
        runs.append(lengths := train(seed, args.ticks))
        print_row(
            f"seed {seed}",
            sum(lengths),
            *(round(np.mean(it)) for it in (lengths[:JUDGED], lengths[-JUDGED:])),
        )
    print_row("solved", sum(map(is_solved, runs)))

    if args.plot:
        with figure(args.plot, "Balancing a pole: one line a seed, red if unsolved") as axes:
            for lengths in runs:
                recent = np.convolve(lengths, np.ones(JUDGED) / JUDGED)[: len(lengths)]
                axes.plot(np.cumsum(lengths), recent, color="C0" if is_solved(lengths) else "C3", linewidth=1)
            axes.set(xlabel="tick", ylabel=f"mean of the last {JUDGED} episodes, ticks")


if __name__ == "__main__":
    main()
