"""p = d state / d weights, carried forward in time: in full, or only for each weight's own unit."""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import (
    Matrix,
    Vector,
    as_matrix,
    clear,
    dot,
    lanes,
    vector_matrix,
)
from streamrnn.linalg.hardware import panel_columns
from streamrnn.linalg.views import moved_to
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import kernel, rarely, scratch, setting, state
from streamrnn.runtime.thread_pool import ParallelBlock

# Sensitivities this large say nothing useful, and would take thousands of ticks to decay.
EXPLODED, TICKS_BETWEEN_CHECKS = 1e15, 64
UNITS_AT_ONCE = 256  # so that what all their rows of weights share stays in the L1 cache


class Sensitivities(ParallelBlock):
    cell: CellBlock = setting()
    n_tracked: int = setting()  # numbers of state for each weight
    unchecked_ticks: int = state()
    p: Matrix = state("n_tracked", "cell.n_weights")

    @kernel
    def advance(self, record: Vector) -> None:
        """p(t) = jacobian(t) p(t-1) + the direct effect of the weights at t."""
        raise NotImplementedError

    @kernel
    def advance_block(self, records: Matrix) -> None:
        """The same over several ticks, during which the weights held still. It may wait for `catch_up`."""
        for t in range(records.rows):
            self.advance(records[t])

    @kernel
    def catch_up(self, ticks_left: int) -> None:
        """Do this tick's share of what `advance_block` has put off. With no ticks left, do all of it."""

    @kernel
    def add_gradient(self, error: Vector, gradient: Vector) -> None:
        """gradient += error' p."""
        raise NotImplementedError

    @kernel
    def advance_and_add_gradient(self, record: Vector, error: Vector, gradient: Vector) -> None:
        self.advance(record)
        self.add_gradient(error, gradient)

    @kernel
    def forget(self) -> None:
        clear(self.p)

    @kernel
    def check_size(self) -> None:
        self.unchecked_ticks, p = 0, self.p
        for row in range(p.rows):
            if not dot(p[row], p[row]) < EXPLODED**2:
                self.forget()


@inline
def forget_if_exploded(sensitivities: Sensitivities, ticks: int) -> None:
    sensitivities.unchecked_ticks += ticks
    if sensitivities.unchecked_ticks >= TICKS_BETWEEN_CHECKS:
        rarely(sensitivities).check_size()


class Dense(Sensitivities):
    """p[k, weight] for every number k of the state."""

    jacobian: Matrix = scratch("n_tracked", "n_tracked")
    spare: Matrix = scratch("n_tracked", "n_spare")

    @property
    def n_spare(self) -> int:
        return panel_columns()

    def workspace_bytes(self) -> int:
        return 8 * self.n_tracked * self.n_spare

    @kernel
    def add_gradient(self, error: Vector, gradient: Vector) -> None:
        vector_matrix(gradient[: self.p.columns], error, self.p, True)


@inline
def spare_in(dense: Dense, workspace: int) -> Matrix:
    spare: Matrix = moved_to(dense.spare, workspace) if workspace else dense.spare
    return spare


@inline
def square_at(stacked: Matrix, index: int) -> Matrix:
    square: Matrix = stacked[index * stacked.columns : (index + 1) * stacked.columns]
    return square


class OwnUnit(Sensitivities):
    """p[part, weight] for the unit that the weight drives. Exact where units do not feed each other."""

    through_weights: bool = setting()  # whether a unit's weights onto itself carry p forward
    n_pairs: int = setting()
    n_rows: int = setting()
    n_gates: int = setting()
    jacobian: Matrix = scratch("n_pairs", "cell.n_units")
    sources: Vector = scratch("n_rows")
    gates: Vector = scratch("n_rows")

    def __init__(self, cell: CellBlock, through_weights: bool = True) -> None:
        sizes = {
            "through_weights": through_weights,
            "n_rows": cell.n_weights // cell.n_units,
            "n_gates": cell.GATES,
        }
        super().__init__(cell=cell, n_tracked=cell.PARTS, n_pairs=cell.PARTS**2, **sizes)

    @kernel
    def advance(self, record: Vector) -> None:
        self.advance_and_add_gradient(record, record[:0], record[:0])

    @kernel
    def advance_and_add_gradient(self, record: Vector, error: Vector, gradient: Vector) -> None:
        """In one pass, as memory sets the pace here. With an empty error it only advances."""
        cell, jacobian, n, credits = self.cell, self.jacobian, self.cell.n_units, len(error) > 0
        if self.through_weights:
            cell.own_jacobian(record, jacobian)
        else:
            cell.carried_jacobian(record, jacobian)
        slopes = cell.weight_rows(record, self.sources, self.gates)
        first = as_matrix(self.p[0], self.n_rows, n)
        last = as_matrix(self.p[self.n_tracked - 1], self.n_rows, n)
        for start in range(0, n, UNITS_AT_ONCE):
            for row in range(self.n_rows):
                source, gate = self.sources[row], int(self.gates[row])
                for j in lanes(first[row, start : min(start + UNITS_AT_ONCE, n)]):
                    i = j + start
                    if self.n_tracked == 1:
                        first[row, i] = a = jacobian[0, i] * first[row, i] + source * slopes[gate, i]
                        if credits:
                            gradient[i + row * n] += error[i] * a
                    else:
                        a, b = first[row, i], last[row, i]
                        new_a = jacobian[0, i] * a + jacobian[1, i] * b + source * slopes[gate, i]
                        new_b = (
                            jacobian[2, i] * a + jacobian[3, i] * b + source * slopes[self.n_gates + gate, i]
                        )
                        first[row, i], last[row, i] = new_a, new_b
                        if credits:
                            gradient[i + row * n] = (
                                gradient[i + row * n] + error[i] * new_a + error[i + n] * new_b
                            )
        forget_if_exploded(self, 1)

    @kernel
    def add_gradient(self, error: Vector, gradient: Vector) -> None:
        n = self.cell.n_units
        by_weight, by_state = as_matrix(gradient, self.n_rows, n), as_matrix(error, self.n_tracked, n)
        for part in range(self.n_tracked):
            p = as_matrix(self.p[part], self.n_rows, n)
            for row in range(self.n_rows):
                for i in lanes(by_state[part]):
                    by_weight[row, i] += by_state[part, i] * p[row, i]
