"""A vote's age is the ticks since the latest target that it had learned from. Evidence is kept by age.

There is a bracket at each of the ages 1, 4, 16 and so on. An age between two belongs to both, in part.
"""

import math

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix64, Vector64, clear, fill
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

N_BRACKETS, AGE_RATIO = 7, 4.0
ENOUGH_EVIDENCE = 5.0  # for a bracket to count half as much as a full one
# What an empty bracket takes from an older one, halved at each step. A younger one flatters, so a tenth.
BORROWED = 0.1


class Ages(Block):
    """Outputs that are weighed together are a group: all the classes of a label, or else each by itself."""

    n_groups: int = setting()
    n_cells: int = setting()  # a cell is one bracket of one group
    memory: float = setting()  # in targets, at age 1. It doubles with each bracket, as outages are few
    youth: float = setting()  # the memory is at most this share of the targets so far
    clocks: Vector64 = state("n_groups")
    evidence: Matrix64 = state("n_groups", N_BRACKETS)
    counted_at: Matrix64 = state("n_groups", N_BRACKETS)
    mixture: Vector64 = scratch(N_BRACKETS)

    def __init__(self, n_groups: int, memory: float, youth: float) -> None:
        super().__init__(n_groups=n_groups, n_cells=n_groups * N_BRACKETS, memory=memory, youth=youth)

    @kernel
    def mix(self, group: int, age: float) -> None:
        """Set how much each bracket has to say about a vote of this age. It sums to 1, or 0 at first."""
        place, whole = place_of(age), 0.0
        own = self.evidence[group, int(place + 0.5)]
        need = BORROWED * ENOUGH_EVIDENCE / (own + ENOUGH_EVIDENCE)
        for bracket in range(N_BRACKETS):
            evidence, steps = self.evidence[group, bracket], bracket - int(place)
            borrowed = need / (1 << steps) if steps > 0 else 0.1 * need / (1 << -steps)
            share = (membership(place, bracket) + borrowed) * evidence / (evidence + ENOUGH_EVIDENCE)
            self.mixture[bracket] = share
            whole += share
        for bracket in range(N_BRACKETS if whole > 0 else 0):
            self.mixture[bracket] /= whole

    @kernel
    def count(self, group: int, bracket: int, amount: float) -> float:
        """Add to a bracket's evidence, and return the rate at which its means should take the news."""
        clock = self.clocks[group]
        memory = min(self.youth * clock, self.memory * (1 << bracket))
        kept = math.exp((self.counted_at[group, bracket] - clock) / memory) * self.evidence[group, bracket]
        self.evidence[group, bracket], self.counted_at[group, bracket] = kept + amount, clock
        return float(amount / (kept + amount))

    @kernel
    def forget(self) -> None:
        fill(self.clocks, 0.0)
        clear(self.evidence)
        clear(self.counted_at)


@inline
def place_of(age: float) -> float:
    """Among the brackets."""
    return min(math.log(age) / math.log(AGE_RATIO), N_BRACKETS - 1.0) if age > 1 else 0.0


@inline
def membership(place: float, bracket: int) -> float:
    return max(1 - abs(place - bracket), 0.0)
