"""Adaptive conformal inference (Gibbs and Candes, 2021), which holds a band to its rate of misses.

A band's reach is a model's own estimate times a factor. Each band, as it was issued, moves the factor up if
it missed and a little down if not. So misses settle at the rate asked for, whatever the errors' distribution.
"""

import math
from statistics import NormalDist

from streamrnn.compiler.kernels import inline
from streamrnn.stream.moments import clipped


@inline
def adapted(log_factor: float, missed: bool, miss_rate: float, rate: float, most: float) -> float:
    """The factor's logarithm after one more outcome. It stays within `most` of 0, so it cannot wind up."""
    return clipped(log_factor + rate * (missed - miss_rate), most)


def normal_multiple(rate: float) -> float:
    """The multiple of the mean absolute error that a normal error exceeds at this rate."""
    return -NormalDist().inv_cdf(rate / 2) * math.sqrt(math.pi / 2)
