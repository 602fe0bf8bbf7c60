"""Eligibility traces over the gradients that `backward` gives:

    trace = decay trace + gradient       as each tick closes
    w moves along error * trace          for `reinforce(error)`

An error that comes while a tick is open waits until it closes, so that the tick's gradient is taken at the
weights that gave its outputs. It still meets the trace as it was when it came.
"""

from streamrnn.linalg import Vector, Vector64, dot, fill, lanes
from streamrnn.rnn.network.learning import errors_from_gradient, update
from streamrnn.rnn.network.optimizer import LARGEST_STEP
from streamrnn.rnn.network.tick import LearnerBlock, close_sequence
from streamrnn.runtime.block import kernel, scratch, setting, state


class TracedLearnerBlock(LearnerBlock):
    trace_decay: float = setting()
    pending_error: float = state()
    trace: Vector = state("weights.size")
    error_row: Vector64 = scratch(1)

    @kernel
    def learn_from_gradient(self, slot: int) -> None:
        if errors_from_gradient(self, slot):
            self.optimizer.add_gradient(self.trailing, self.errors)

    @kernel
    def settle(self) -> int:
        if not (self.is_open or self.pending_error):
            return 0
        status, decay, error = 0, 1.0, self.pending_error
        if self.is_open:
            self.is_open = False
            status, decay = self.learn(self.newest), self.trace_decay
        trace, gradient = self.trace, self.optimizer.gradient
        for i in lanes(trace):
            trace[i], gradient[i] = decay * trace[i] + gradient[i], -error * trace[i]
        self.pending_error = 0.0
        if error:
            update(self)
        if not dot(trace, trace) < LARGEST_STEP**2:
            fill(trace, 0.0)
            self.skipped_updates += 1
        return status

    @kernel
    def end_sequence(self) -> None:
        close_sequence(self)
        fill(self.trace, 0.0)
