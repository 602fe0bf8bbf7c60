"""Adaptive conformal inference (Gibbs and Candes, 2021), which holds a band to its rate of misses.

A band's reach is a model's own estimate times a factor. Each band, as it was issued, moves the factor up if
it missed and a little down if not. So misses settle at the rate asked for, whatever the errors' distribution.
"""

import math
from statistics import NormalDist

from streamrnn.compiler.kernels import inline

FACTOR_RANGE = 6.0  # of the factor's logarithm, so that it cannot wind up


@inline
def adapted(log_factor: float, missed: bool, miss_rate: float, rate: float) -> float:
    """The factor's logarithm after one more outcome."""
    return min(max(log_factor + rate * (missed - miss_rate), -FACTOR_RANGE), FACTOR_RANGE)


def normal_multiple(rate: float) -> float:
    """The multiple of the mean absolute error that a normal error exceeds at this rate."""
    return -NormalDist().inv_cdf(rate / 2) * math.sqrt(math.pi / 2)
