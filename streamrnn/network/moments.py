"""A row of moments holds sums taken from its first value, which keeps them exact on a large offset."""

import math

from streamrnn.jit.compiler import inline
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
