"""RTRL's gradient on every tick, from sensitivities that advance only on every fourth.

p is kept as of tick a, with the records and Jacobians of the ticks since. The weights have moved meanwhile,
so only the Jacobians of the time give the gradient that advancing p on every tick would:

    gradient = eps(a)' p(a) + the sum over those ticks of z delta'

When SPAN ticks have gathered, each row r of p takes them in by the same formula, for a unit error on number r
of the state. So the n^4 product comes once for all of them.
"""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Vector, as_matrix, clear, copy, multiply, transform, vector_matrix
from streamrnn.linalg.vectors import set_identity
from streamrnn.linalg.views import address_of, moved_to
from streamrnn.rnn.algorithms.sensitivities import Dense, forget_if_exploded, spare_in, square_at
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import kernel, scratch, setting, state
from streamrnn.runtime.thread_pool import run_in_parallel

# Checkpoints depend on this. A longer span is faster on average, but its last tick is over 4 times the mean.
SPAN = 4
NUMBERS_AT_ONCE = 2**14  # of p, so that each step over them finds them in the L2 cache


class Lagging(Dense):
    n_stacked: int = setting()
    sources_at_once: int = setting()
    n_owed: int = state(most=SPAN - 1, since=3)  # ticks that p has yet to take in
    records: Matrix = state(SPAN, "cell.record_size", since=3)
    jacobians: Matrix = state("n_stacked", "n_tracked", since=3)
    eps: Matrix = scratch(SPAN, "n_tracked")  # the error, taken back to before each tick
    deltas: Matrix = scratch(SPAN, "cell.n_drives")
    # The same for a unit error on each number of the state.
    all_eps: Matrix = scratch("n_stacked", "n_tracked")
    all_deltas: Matrix = scratch("n_stacked", "cell.n_drives")
    gradient_at: int = scratch()  # where workers find it, or zero if there is no error

    def __init__(self, cell: CellBlock) -> None:
        at_once = 4 * max(NUMBERS_AT_ONCE // (4 * cell.n_state * cell.n_drives), 1)  # whole tiles of rows
        super().__init__(
            cell=cell, n_tracked=cell.n_state, n_stacked=SPAN * cell.n_state, sources_at_once=at_once
        )

    @kernel
    def advance(self, record: Vector) -> None:
        self.advance_and_add_gradient(record, record[:0], record[:0])

    @kernel
    def advance_and_add_gradient(self, record: Vector, error: Vector, gradient: Vector) -> None:
        """With an empty error it only advances."""
        cell, t = self.cell, self.n_owed
        copy(self.records[t], record)
        cell.jacobian_at(cell.weights.values[cell.first_weight :], record, square_at(self.jacobians, t))
        self.n_owed += 1
        if len(error) or self.n_owed == SPAN:
            self.add_gradient(error, gradient)

    @kernel
    def add_gradient(self, error: Vector, gradient: Vector) -> None:
        """At the end of a span, p advances in the same pass, just ahead of the error."""
        self.gradient_at = address_of(gradient) if len(error) else 0
        if len(error):
            take_error_back(self, error[: self.n_tracked], gradient)
        if self.n_owed == SPAN:
            take_state_back(self)
        if self.n_workers and self.sources_at_once < self.cell.n_sources:  # less is not worth sharing
            run_in_parallel(self)
        elif self.n_owed == SPAN:
            self.pass_over(0, self.cell.n_sources, gradient, self.spare)
        else:
            vector_matrix(gradient[: self.p.columns], self.eps[0], self.p, True)
        self.gradient_at = 0  # an exported state holds no address
        if self.n_owed == SPAN:
            self.n_owed = 0
            forget_if_exploded(self, SPAN)

    @kernel
    def pass_over(self, first: int, stop: int, gradient: Vector, spare: Matrix) -> None:
        """The work on the columns of p for the weights on z[first:stop]."""
        cell, p = self.cell, self.p
        for start in range(first, stop, self.sources_at_once):
            end = min(start + self.sources_at_once, stop)
            left, right = cell.weights_before(start), cell.weights_before(end)
            if self.n_owed == SPAN:
                transform(p[:, left:right], square_at(self.all_eps, 0), spare)
                for r in range(p.rows):
                    deltas = self.all_deltas[r * SPAN : (r + 1) * SPAN]
                    cell.add_gradient_for(self.records, deltas, p[r], start, end)
            if self.gradient_at:
                vector_matrix(gradient[left:right], self.eps[0], p[:, left:right], True)

    @kernel
    def work(self, part: int, workspace: int) -> None:
        n_sources, n_parts = self.cell.n_sources, self.n_workers + 1
        first, stop = n_sources * part // n_parts, n_sources * (part + 1) // n_parts
        self.pass_over(first, stop, moved_to(self.p[0], self.gradient_at), spare_in(self, workspace))

    @kernel
    def forget(self) -> None:
        self.n_owed = 0
        clear(self.p)


@inline
def take_error_back(lagging: Lagging, error: Vector, gradient: Vector) -> None:
    """Add the owed ticks' share of the gradient, and leave eps(a) in the first row of `eps`."""
    cell, owed = lagging.cell, lagging.n_owed % SPAN
    if not owed:
        copy(lagging.eps[0], error)
        return
    for t in range(owed - 1, -1, -1):
        cell.deltas_of(lagging.records[t], as_matrix(error, 1, len(error)), lagging.deltas[t:], 1)
        vector_matrix(lagging.eps[t], error, square_at(lagging.jacobians, t), False)
        error = lagging.eps[t]
    cell.add_gradient_for(lagging.records[:owed], lagging.deltas[:owed], gradient, 0, cell.n_sources)


@inline
def take_state_back(lagging: Lagging) -> None:
    """Fill `all_deltas`, and leave d state / d state(a) in the first square of `all_eps`."""
    eps = lagging.jacobian
    set_identity(eps)
    for t in range(SPAN - 1, -1, -1):
        lagging.cell.deltas_of(lagging.records[t], eps, lagging.all_deltas[t:], SPAN)
        earlier = square_at(lagging.jacobians, t)
        if t < SPAN - 1:
            multiply(square_at(lagging.all_eps, t), eps, earlier, False)
            earlier = square_at(lagging.all_eps, t)
        eps = earlier
