"""Identify a plant online, freeze the model, and steer the plant to set points with it.

The plant is two tanks, one draining into the other. A pump fills the first, and the level of the second is to
be controlled. On each tick the controller plans the pump's next moves on the model, by one Gauss-Newton step
from the last plan, and makes the first of them.
"""

import numpy as np
from kit.options import demo_parser
from kit.report import figure, print_row

from streamrnn import AutoLearner

SET_POINTS, HOLD = (40.0, 70.0, 25.0), 80  # in cm, and the ticks for each
PLANNED = 12  # ticks
LOWEST, HIGHEST = 0.0, 100.0  # the pump's speed, in percent
SMOOTHNESS = 0.3  # the cost of a move of 1%, beside that of an error of 1 cm


class Tanks:
    def __init__(self, rng: np.random.Generator) -> None:
        self.upper, self.lower, self.rng = 25.0, 25.0, rng

    def measure_after(self, pump: float) -> float:
        between = 3.0 * np.sqrt(self.upper)
        self.upper = max(self.upper + 0.32 * pump - between, 0.0)
        self.lower = max(self.lower + between - 3.0 * np.sqrt(self.lower), 0.0)
        return self.lower + self.rng.normal(scale=0.2)


def identify(tanks: Tanks, learner: AutoLearner, ticks: int) -> float:
    """Hold the pump at random speeds for random times. Returns its last speed."""
    pump = 50.0
    for _ in range(ticks):
        if tanks.rng.random() < 0.1:
            pump = tanks.rng.uniform(25, HIGHEST)
        learner.step(pump, tanks.measure_after(pump))
    return pump


def improve(learner: AutoLearner, plan: np.ndarray, last_pump: float, goal: float) -> np.ndarray:
    levels, slopes = learner.simulate(plan)[:, 0], learner.jacobian(plan)[:, 0, :, 0]
    moves = np.eye(PLANNED) - np.eye(PLANNED, k=-1)
    residuals = np.concatenate([goal - levels, -SMOOTHNESS * np.diff(plan, prepend=last_pump)])
    change = np.linalg.lstsq(np.vstack([slopes, SMOOTHNESS * moves]), residuals, rcond=None)[0]
    return np.clip(plan + np.clip(change, -10, 10), LOWEST, HIGHEST)


def steer(tanks: Tanks, learner: AutoLearner, pump: float, goals: np.ndarray) -> np.ndarray:
    """The pump's speed and the level on each tick."""
    plan, offset, log = np.full(PLANNED, pump), 0.0, []
    for goal in goals:
        plan = improve(learner, plan, pump, goal - offset)
        pump, plan = plan[0], np.append(plan[1:], plan[-1])
        level = tanks.measure_after(pump)
        offset += 0.3 * (level - learner.step(pump)[0] - offset)  # the model's error, taken to last
        log.append((pump, level))
    return np.array(log).T


def main() -> None:
    args = demo_parser(__doc__, ticks=3000).parse_args()
    tanks, learner = Tanks(np.random.default_rng(args.seed)), AutoLearner(1, seed=args.seed)
    pump = identify(tanks, learner, args.ticks)
    learner.freeze()
    goals = np.repeat(SET_POINTS, HOLD)
    pumps, levels = steer(tanks, learner, pump, goals)

    print_row("Set point", "ticks to 2 cm", "RMS error, cm")
    for goal, errors in zip(SET_POINTS, (levels - goals).reshape(-1, HOLD), strict=True):
        settling = np.flatnonzero(abs(errors) > 2).max(initial=-1) + 1
        print_row(f"{goal:g} cm", settling, float(np.sqrt(np.mean(errors[HOLD // 2 :] ** 2))))

    if args.plot:
        with figure(args.plot, "Steering with a frozen model", 2) as (top, bottom):
            top.plot(goals, "k--", label="set point")
            top.plot(levels, label="level")
            top.set(ylabel="cm")
            bottom.plot(pumps)
            bottom.set(xlabel="tick", ylabel="pump, %")


if __name__ == "__main__":
    main()
