"""Outputs whose targets come far less often than the others', as a laboratory's do beside an analyser's.

A panel's outputs share their examples, and one with no target takes the estimate that it was given. That
would drown the few real targets of a scarce output. So a second set of steady panels learns only from the
ticks that have such a target, and votes on those outputs in place of the first.
"""

import math

from streamrnn.legacy.auto.moments import Moments
from streamrnn.linalg import Matrix64, Vector64, fill
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.stream.scale import fading_rate

SCARCE = 0.5  # the share of examples that lack an output's target
PLENTY = 1024.0  # of targets, however many more the first set has had


class ScarceOutputs(Block):
    moments: Moments = setting()  # of the targets
    n_rows: int = setting()
    n_served: int = state()
    examples: float = state()
    gap: int = state()  # in ticks, since the last of those
    absences: Vector64 = state("moments.size")
    counts: Vector64 = state("moments.size")  # of each output's targets among the examples
    served: Vector64 = state("moments.size")  # 1 for an output that the second set votes on
    lesson: Vector64 = scratch("moments.size")  # in which the other outputs do not vary, so sway nothing
    live: Matrix64 = scratch("n_rows", "moments.size")
    rehearsed: Matrix64 = scratch("n_rows", "moments.size")

    @kernel
    def take(self, targets: Vector64, completed: Vector64, weight: float, gap: int) -> float:
        """Set an example's `lesson`, and return its weight for the second set, or zero."""
        is_wanted, self.n_served = False, 0
        self.gap += gap
        for k in range(len(targets)):
            is_wanted |= self.absences[k] > SCARCE and not math.isnan(targets[k])
            self.absences[k] += weight * (math.isnan(targets[k]) - self.absences[k])
        for k in range(len(targets)):
            is_scarce = self.absences[k] > SCARCE
            self.counts[k] += is_wanted and is_scarce and not math.isnan(targets[k])
            self.lesson[k] = completed[k] if is_scarce else self.moments.means[k]
            # An output that has only stopped keeps the panels that learned it.
            is_known = self.counts[k] > min(self.moments.counts[k] / 2, PLENTY)
            self.served[k] = is_known and is_scarce
            self.n_served += self.served[k] > 0
        self.examples += is_wanted
        return fading_rate(self.examples, self.moments.horizon) if is_wanted else 0.0

    @kernel
    def substitute(self, votes: Matrix64, own: Matrix64) -> None:
        """Put its own votes in the last rows."""
        for k in range(votes.columns):
            for row in range(self.n_rows if self.served[k] else 0):
                votes[votes.rows - self.n_rows + row, k] = own[row, k]

    @kernel
    def forget(self) -> None:
        self.examples = self.n_served = 0
        fill(self.counts, 0.0)
