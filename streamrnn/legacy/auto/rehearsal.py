"""While targets come, an ensemble keeps rehearsing their absence.

A rehearsal holds a copy of what the members knew when it began, and goes on voting from that. The targets
that really come then show how each member would have done in an outage, at every age up to its length.
"""

from streamrnn.compiler.kernels import inline
from streamrnn.runtime.block import Block, kernel, setting, state

GOLDEN = 0.6180339887498949
YOUNG_GROWTH = 1.25  # of the examples, after which a rehearsal is of another learner altogether


class Rehearsal(Block):
    shortest: float = setting()
    longest: float = setting()
    stride: float = setting()  # with a target on every tick, one tick in this many is heard
    is_on: bool = state()
    is_dense: bool = state()  # whether there is, just now
    amount: float = (
        state()
    )  # how many ticks this one's rehearsed votes stand for. Zero if they are not wanted
    count: int = state()
    last_tick: float = state()
    most_examples: float = state()

    @kernel
    def begin(self, tick: int, examples: float) -> None:
        """Most are short, to try many starts. Their lengths vary, so as not to keep step with a season."""
        self.is_on, self.count, self.most_examples = True, self.count + 1, YOUNG_GROWTH * examples
        self.last_tick = tick + self.shortest + (self.longest - self.shortest) * scatter(self.count) ** 3

    @kernel
    def is_over(self, tick: int, examples: float) -> bool:
        return self.is_on and (tick > self.last_tick or examples > self.most_examples)

    @kernel
    def plan(self, tick: int, is_dense: bool, is_frozen: bool) -> None:
        self.is_dense, self.amount = is_dense, 1.0 if self.is_on and not is_frozen else 0.0
        if is_dense:
            self.amount *= self.stride if scatter(tick) * self.stride < 1 else 0.0


@inline
def scatter(number: float) -> float:
    """Spreads whole numbers evenly from 0 to 1, with no period."""
    return number * GOLDEN % 1.0
