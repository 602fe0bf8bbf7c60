"""Bring numbers of any size into a network's range, a pack at a time."""

from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import at_least, sqrt


@inline
def compressed(x: Any) -> Any:
    """Like x near zero, and like its square root far out."""
    return x / sqrt(1 + at_least(x, -x))


@inline
def soft_log(x: Any) -> Any:
    """Near half the logarithm of a number that is not negative, and -4 at zero."""
    return 4 * sqrt(sqrt(sqrt(x))) - 4
