"""How a path's errors have hung together, from which whole paths are drawn.

One path at a time is followed to its end. Each outcome is kept as the normal score of its quantile.
"""

import math

from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, constant, kernel, setting, state


class ErrorPaths(Block):
    steps: Vector64 = constant()
    n_steps: int = setting()
    scores: Vector64 = constant()  # of the quantiles' levels
    n_levels: int = setting()
    capacity: int = setting()
    last_slot: int = setting()
    quantiles: Matrix64 = state("n_steps", "n_levels", initial=math.nan)  # of the path that is being followed
    is_following: bool = state()
    age: int = state()
    row: int = state(most="n_steps")
    current: Vector32 = state("n_steps")
    slot: int = state(most="last_slot")
    count: int = state(most="capacity")
    paths: Matrix32 = state("capacity", "n_steps")

    @kernel
    def take(self, reading: float, quantiles: Matrix64) -> None:
        """A tick's reading, or NaN, and the quantiles that were issued with it."""
        self.age += 1
        if not self.is_following:
            for row in range(self.n_steps):
                copy(self.quantiles[row], quantiles[row])
            self.is_following, self.age, self.row = True, 0, 0
        elif self.row < self.n_steps and self.age >= self.steps[self.row]:
            score = self.score(reading, self.quantiles[self.row])
            # An outcome that says nothing must not make its neighbours look independent.
            self.current[self.row] = self.current[max(self.row - 1, 0)] if math.isnan(score) else score
            self.row += 1
            # The next starts a tick later, so that paths of a whole day do not all start at one hour.
            if self.row == self.n_steps:
                copy(self.paths[self.slot], self.current)
                self.count, self.is_following = max(self.count, self.slot + 1), False
                self.slot = self.slot + 1 if self.slot < self.last_slot else 0

    @kernel
    def score(self, reading: float, quantiles: Vector64) -> float:
        """NaN for a reading that is missing, or that rests on a limit with some quantiles."""
        k, scores = 1, self.scores
        while k < self.n_levels - 1 and reading > quantiles[k]:
            k += 1
        if not abs(reading - quantiles[0]) > 0:
            return math.nan
        share = ratio(reading - quantiles[k - 1], quantiles[k] - quantiles[k - 1], 0.0)
        return float(scores[k - 1] + min(max(share, -1.0), 2.0) * (scores[k] - scores[k - 1]))

    @kernel
    def restart(self) -> None:
        self.is_following, self.count, self.slot = False, 0, 0
        fill(self.current, 0.0)
