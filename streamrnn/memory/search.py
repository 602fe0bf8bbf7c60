"""The lowest few of a long vector of distances, which may be of either dtype."""

import math

from streamrnn.jit.compiler import inline
from streamrnn.linalg import Vector, Vector64, at_most, is_positive, lanes, total, zero_pack

STRETCH = 64  # numbers that are passed over together, when none of them is low enough


@inline
def _any_below(values: Vector, limit: float) -> bool:
    least = zero_pack(values) + limit
    for i in lanes(values):
        least = at_most(least, values[i])
    return bool(total(is_positive(limit - least)) > 0)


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
    for start in range(0, len(values), STRETCH):
        stop = min(start + STRETCH, len(values))
        if not _any_below(values[start:stop], limit):
            continue
        for at in range(start, stop):
            value = values[at]
            if not value < limit or (dips_only and not _is_dip(values, at)):
                continue
            count = min(count + 1, len(found))
            rank = count - 1
            while rank > 0 and found[rank - 1] > value:
                found[rank], places[rank] = found[rank - 1], places[rank - 1]
                rank -= 1
            found[rank], places[rank] = value, at
            if count == len(found):
                limit = found[count - 1]
    return count
