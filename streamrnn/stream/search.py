"""The lowest few of a long vector of distances, which may be of either dtype."""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, lanes
from streamrnn.linalg.bits import first_of, lanes_below


@inline
def _is_dip(values: Vector, at: int) -> bool:
    """A flat bottom counts once, at its start. An end counts if it is below its one neighbour."""
    from_above = at == 0 or not values[at - 1] <= values[at]
    return from_above and (at == len(values) - 1 or not values[at + 1] < values[at])


@inline
def lowest(values: Vector, places: Vector64, found: Vector64, dips_only: bool) -> int:
    """Put the lowest values in `found`, in rising order, and their indices in `places`. Returns how many.

    That is at most `len(found)`. Ties go to the earlier index, and NaN and infinity are never found.
    With `dips_only`, only local minima count, so that one good match does not come with its neighbours.
    """
    count, limit = 0, math.inf
    for i in lanes(values):
        low = lanes_below(i, values[i], limit)
        while low:
            at, low = first_of(i, low), low & (low - 1)
            if values[at] < limit and (not dips_only or _is_dip(values, at)):
                count, limit = _insert(places, found, count, at, values[at], limit)
    return count


@inline
def lowest_dips(
    values: Vector, first: int, stop: int, limit: float, places: Vector64, found: Vector64
) -> int:
    """`lowest` for the dips under `limit` from `first` up to `stop`, which have neighbours on both sides."""
    count = 0
    for i in lanes(values[: max(stop - first, 0)]):
        here = values[i + first]
        low = lanes_below(i, here, limit)
        if low:
            low &= lanes_below(i, here, values[i + (first - 1)]) & ~lanes_below(
                i, values[i + (first + 1)], here
            )
        while low:
            at, low = first + first_of(i, low), low & (low - 1)
            if values[at] < limit:
                count, limit = _insert(places, found, count, at, values[at], limit)
    return count


@inline
def _insert(
    places: Vector64, found: Vector64, count: int, at: int, value: float, limit: float
) -> tuple[int, float]:
    """Returns the new count, and the limit for later values."""
    count = min(count + 1, len(found))
    rank = count - 1
    while rank > 0 and found[rank - 1] > value:
        found[rank], places[rank] = found[rank - 1], places[rank - 1]
        rank -= 1
    found[rank], places[rank] = value, at
    return count, found[count - 1] if count == len(found) else limit
