"""The losses that have no settings, which users give by name."""

from streamrnn.rnn.losses.binary import Binary
from streamrnn.rnn.losses.cross_entropy import CrossEntropy
from streamrnn.rnn.losses.squared import Squared
from streamrnn.rnn.network.loss import Loss

LOSSES: dict[str, Loss] = {"squared": Squared(), "cross_entropy": CrossEntropy(), "binary": Binary()}


def as_loss(loss: str | Loss) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str) or loss not in LOSSES:
        names = ", ".join(map(repr, LOSSES))
        raise ValueError(f"loss must be one of {names}, or a part such as Huber(1.0), not {loss!r}")
    return LOSSES[loss]
