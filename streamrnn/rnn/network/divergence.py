"""Tells when a learner that had learned has diverged, from the loss of the outputs that it issued.

With `max_delay`, that can be far above the loss that learning sees: the leading and the trailing activity
pass through different weights, and units that have stopped forgetting never make up the difference.

It sums a sample of the ticks in batches, beside the loss of predicting the targets' running mean.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector64
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.runtime.status import DIVERGED
from streamrnn.stream.moments import followed

BATCH = 32  # samples, which is about 512 targets
OVER_BEST, OVER_CONSTANT = 4.0, 2.0  # a bad batch's loss is over both
PATIENCE = 4  # bad batches in a row that begin a divergence, and others that end one
# The constant's loss is followed quickly upward and slowly downward, so that a quiet period is no yardstick.
MOST_RISE, MOST_FALL = 2.0, 0.95


class DivergenceDetector(Block):
    n_targets: int = setting()  # zero turns it off
    loss: LossBlock = setting()
    divergences: int = state(since=4)
    is_diverged: bool = state(since=4)
    bad_batches: int = state(since=4)
    samples: int = state(since=4)
    batch_loss: float = state(since=4)
    batch_constant_loss: float = state(since=4)
    best_loss: float = state(initial=1e300, since=4)
    constant_loss: float = state(since=4)
    means: Vector64 = state("n_targets", since=4)

    @kernel
    def sample(self, targets: Vector64, loss: float) -> int:
        if not self.n_targets:
            return 0
        self.samples += 1
        for k in range(self.n_targets):
            if not math.isnan(targets[k]):
                self.means[k] = followed(self.means[k], targets[k], 1 / BATCH, self.samples)
        constant_loss = self.loss.value(self.means, targets)
        if abs(loss) + abs(constant_loss) < math.inf:
            self.batch_loss += loss
            self.batch_constant_loss += constant_loss
        return 0 if self.samples % BATCH else self.close_batch()

    @kernel
    def close_batch(self) -> int:
        loss, constant, before = self.batch_loss, self.batch_constant_loss, self.constant_loss
        self.batch_loss = self.batch_constant_loss = 0.0
        if constant > 0:
            self.constant_loss = min(max(constant, MOST_FALL * before), MOST_RISE * (before or constant))
        # Ratios say nothing of a loss that can be negative.
        is_bad = loss > OVER_BEST * self.best_loss >= 0 and loss > OVER_CONSTANT * max(constant, before) > 0
        self.best_loss = min(self.best_loss, loss)
        if is_bad:
            self.bad_batches += 1
        else:
            self.bad_batches = max(self.bad_batches - 1, 0) if self.is_diverged else 0
            self.is_diverged = self.bad_batches > 0
        return DIVERGED if self.bad_batches >= PATIENCE and self.declare() else 0

    @kernel
    def declare(self) -> bool:
        """Whether this begins a divergence."""
        is_new = not self.is_diverged
        self.divergences += is_new
        self.is_diverged, self.bad_batches = True, PATIENCE
        return is_new


@inline
def is_sampled(count: int) -> bool:
    """One count in 16, spread by the golden ratio so that no period of a signal can match them."""
    return count * 40503 & 0xF000 == 0
