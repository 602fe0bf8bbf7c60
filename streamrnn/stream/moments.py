"""Running moments. A row of them holds sums taken from its first value, to stay exact on a large offset."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64

COUNT, ANCHOR, SUM, SQUARES = range(4)


@inline
def add(moments: Vector64, value: float) -> None:
    if moments[COUNT] == 0:
        moments[ANCHOR], moments[SUM], moments[SQUARES] = value, 0.0, 0.0
    offset = value - moments[ANCHOR]
    moments[COUNT] += 1
    moments[SUM] += offset
    moments[SQUARES] += offset * offset


@inline
def mean(moments: Vector64) -> float:
    return float(moments[ANCHOR] + moments[SUM] / moments[COUNT])


@inline
def deviation(moments: Vector64) -> float:
    return math.sqrt(max(moments[SQUARES] / moments[COUNT] - (moments[SUM] / moments[COUNT]) ** 2, 0.0))


@inline
def followed(mean: float, value: float, rate: float, count: float) -> float:
    """A running mean after its `count`th value. The first few count equally."""
    if count * rate > 1:  # the usual case, which need not wait for a division
        return mean + rate * (value - mean)
    return value if count <= 1 else mean + 1 / count * (value - mean)


@inline
def clipped(value: float, most: float) -> float:
    return min(max(value, -most), most)
