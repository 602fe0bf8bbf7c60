"""Three parts of the Forecaster's stacking, each on the kind of stream that it is there for.

    python bench/stacking.py

ablation.py cannot see them: its streams are short, its horizons at most 48, and it does not score bias.
"""

from functools import partial

import numpy as np
from ablation import rebuilt
from ablations.forecaster import VARIANTS

from streamrnn import Forecaster

SEEDS, DAY = 8, 288


def error_over_lag(make, values, horizon, lag, start):
    means = make(Forecaster(horizon=horizon)).run(values).mean[start - horizon : -horizon, 0]
    outcomes, naive = values[start:], values[start - lag : -lag]
    return np.linalg.norm(means - outcomes) / np.linalg.norm(naive - outcomes)


def week_with_no_clock(make, rng):
    """Five-minute load a day ahead: the error over that of repeating last week."""
    days = np.arange(56 * DAY) / DAY
    load = np.maximum(-np.cos(2 * np.pi * days), 0) * np.where(days % 7 < 5, 1, 0.2)
    return error_over_lag(make, load + rng.normal(0, 0.05, len(days)), DAY, 7 * DAY, 35 * DAY)


def skewed_noise(make, rng):
    """Log-normal noise: the sum of the means over that of the readings."""
    values = rng.lognormal(0, 1.2, 4000)
    return make(Forecaster()).run(values).mean[999:-1].sum() / values[1000:].sum()


def random_walk(make, rng):
    """A random walk 12 ticks ahead: the error over that of the last value."""
    return error_over_lag(make, rng.normal(size=4000).cumsum(), 12, 12, 1000)


def main():
    print("| Part | Score | With | Without |\n|---|---|--:|--:|")
    cases = {"the best seasons": week_with_no_clock, "the bias": skewed_noise, "the last value": random_walk}
    for part, case in cases.items():
        makers = (lambda model: model), partial(rebuilt, VARIANTS[part], 0)
        whole, without = np.array(
            [[case(it, np.random.default_rng(i)) for i in range(SEEDS)] for it in makers]
        )
        error = np.std(without - whole, ddof=1) / np.sqrt(SEEDS)
        print(f"| {part} | {case.__doc__} | {whole.mean():.3f} | {without.mean():.3f} ± {error:.3f} |")


if __name__ == "__main__":
    main()
