"""How a path's errors have been correlated, from which whole paths are drawn.

One path at a time is followed to its end. Each outcome is kept as the normal score of its quantile.
"""

import math

from streamrnn.linalg import Matrix64, Vector64, copy, fill
from streamrnn.linalg.views import Matrix32, Vector32
from streamrnn.models.forecaster.steps import Steps
from streamrnn.rnn.optimizers.linear import ratio
from streamrnn.runtime.block import Block, constant, kernel, setting, state


class ErrorPaths(Block):
    steps: Steps = setting()
    scores: Vector64 = constant()  # of the quantiles' levels
    n_levels: int = setting()
    capacity: int = setting()
    last_slot: int = setting()
    quantiles: Matrix64 = state("steps.count", "n_levels", initial=math.nan)  # of the path in hand
    is_following: bool = state()
    age: int = state()
    row: int = state(most="steps.count")
    current: Vector32 = state("steps.count")
    slot: int = state(most="last_slot")
    count: int = state(most="capacity")
    paths: Matrix32 = state("capacity", "steps.count")

    @kernel
    def take(self, reading: float, quantiles: Matrix64) -> None:
        """A tick's reading, or NaN, and the quantiles that were issued with it."""
        self.age += 1
        if not self.is_following:
            for row in range(self.steps.count):
                copy(self.quantiles[row], quantiles[row])
            self.is_following, self.age, self.row = True, 0, 0
        elif self.row < self.steps.count and self.age >= self.steps.lengths[self.row]:
            score = self.score(reading, self.quantiles[self.row])
            # An outcome that says nothing must not make its neighbours look independent.
            self.current[self.row] = self.current[max(self.row - 1, 0)] if math.isnan(score) else score
            self.row += 1
            # The next starts a tick later, so that paths of a whole day do not all start at one hour.
            if self.row == self.steps.count:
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
