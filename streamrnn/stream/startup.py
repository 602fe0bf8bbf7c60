"""Tells when a channel that has only ever idled, at a few exact levels, begins to run.

Its scale so far is that of the steps between those levels, which says nothing of the signal to come.
"""

from streamrnn.linalg import Matrix64, Vector64
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import COUNT, add

MOST_STEPS = 32  # a channel that has changed this often has a scale of its own
PAUSE, IDLE_RUN = 4, 16  # repeats of one value
RUN = 4  # changes with no pause between them


class StartupDetector(Block):
    n_channels: int = setting()
    steps: Vector64 = state("n_channels", since=2)
    levels: Vector64 = state("n_channels", since=2)
    repeats: Vector64 = state("n_channels", since=2)
    has_idled: Vector64 = state("n_channels", since=2)
    run: Matrix64 = state("n_channels", 4, since=2)  # moments of the readings since the last pause

    @kernel
    def starts_up(self, j: int, reading: float, has_scale: bool, may_move: bool) -> bool:
        """Take readings while `steps` is below MOST_STEPS. True once at most: `run` is then the scale."""
        if reading == self.levels[j]:
            self.repeats[j] += 1
            if self.repeats[j] > PAUSE:
                self.run[j, COUNT] = 0.0
            if self.repeats[j] > IDLE_RUN and has_scale:
                self.has_idled[j] = 1.0
            return False
        self.levels[j], self.repeats[j] = reading, 0.0
        add(self.run[j], reading)
        if self.run[j, COUNT] < RUN:
            self.steps[j] += 1
        elif may_move:
            self.steps[j] = MOST_STEPS
            return bool(self.has_idled[j])
        return False
