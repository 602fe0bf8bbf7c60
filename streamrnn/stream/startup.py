"""Tells when a channel that has only ever idled, at a few exact levels, begins to run.

Its scale so far is that of the steps between those levels, which says nothing of the signal to come.
"""

from streamrnn.linalg import Matrix64, Vector64
from streamrnn.runtime.block import Block, kernel, setting, state
from streamrnn.stream.moments import COUNT, add
from streamrnn.stream.tuning import Tuning


class Startup(Tuning):
    most_steps: float = 32.0  # a channel that has changed this often has a scale of its own
    pause: float = 4.0  # repeats of one value
    idle_run: float = 16.0
    run: float = 4.0  # changes with no pause between them


class StartupDetector(Block):
    rules: Startup = setting()
    n_channels: int = setting()
    steps: Vector64 = state("n_channels", since=2)
    levels: Vector64 = state("n_channels", since=2)
    repeats: Vector64 = state("n_channels", since=2)
    has_idled: Vector64 = state("n_channels", since=2)
    run: Matrix64 = state("n_channels", 4, since=2)  # moments of the readings since the last pause

    @kernel
    def starts_up(self, j: int, reading: float, has_scale: bool, may_move: bool) -> bool:
        """Take readings while `steps` is below `most_steps`. True once at most: `run` is then the scale."""
        if reading == self.levels[j]:
            self.repeats[j] += 1
            if self.repeats[j] > self.rules.pause:
                self.run[j, COUNT] = 0.0
            if self.repeats[j] > self.rules.idle_run and has_scale:
                self.has_idled[j] = 1.0
            return False
        self.levels[j], self.repeats[j] = reading, 0.0
        add(self.run[j], reading)
        if self.run[j, COUNT] < self.rules.run:
            self.steps[j] += 1
        elif may_move:
            self.steps[j] = self.rules.most_steps
            return bool(self.has_idled[j])
        return False
