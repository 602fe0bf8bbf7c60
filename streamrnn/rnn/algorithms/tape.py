"""A ring of recent ticks, and the one backward pass over it."""

from streamrnn.linalg import Matrix, Vector, copy, fill
from streamrnn.rnn.network.algorithm import AlgorithmBlock
from streamrnn.runtime.block import kernel, rarely, scratch, setting, state


class TapeBlock(AlgorithmBlock):
    """Backpropagates over the last `capacity` ticks, once every `stride` ticks or, for zero, at a reset."""

    capacity: int = setting()
    stride: int = setting()
    head: int = state(most="capacity")  # the row after the newest
    length: int = state(most="capacity")
    waiting: int = state()  # ticks since the last update
    has_errors: bool = state()
    records: Matrix = state("capacity", "cell.record_size")
    errors: Matrix = state("capacity", "cell.n_state")  # those not yet backpropagated
    deltas: Matrix = scratch("capacity", "cell.n_drives")
    eps: Vector = scratch("cell.n_state")

    @kernel
    def record(self) -> Vector:
        row: Vector = self.records[self.head if self.head < self.capacity else 0]
        return row

    @kernel
    def advance(self) -> None:
        self.head = self.head + 1 if self.head < self.capacity else 1
        self.length = max(self.length, self.head)
        self.waiting += 1

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        copy(self.errors[self.head - 1], error)
        self.has_errors = True
        if self.stride == 1:
            self.backpropagate(gradient)

    @kernel
    def end_tick(self, gradient: Vector, ends_sequence: bool) -> bool:
        if not ends_sequence and (self.stride == 0 or self.waiting < self.stride):
            return False
        if self.has_errors:
            rarely(self).backpropagate(gradient)
        self.waiting = 0
        return True

    @kernel
    def backpropagate(self, gradient: Vector) -> None:
        self.backward_pass(gradient, False)

    @kernel
    def backward_pass(self, gradient: Vector, beyond: bool) -> None:
        """Add the gradient of the stored errors. With `beyond`, `eps` keeps what reaches the tick before."""
        length = max(self.length, self.head)  # which a damaged state need not keep to
        records, deltas = self.records[:length], self.deltas[:length]
        fill(self.eps, 0.0)
        self.cell.backward(records, self.errors, deltas, self.eps, self.head, max(self.waiting, 1), beyond)
        self.cell.add_gradient(records, deltas, gradient)
        self.has_errors = False

    @kernel
    def forget(self) -> None:
        self.head = self.length = self.waiting = 0
