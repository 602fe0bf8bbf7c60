"""p = d state / d weights, carried forward in time: in full, or only for each weight's own unit."""

from streamrnn.jit.compiler import inline
from streamrnn.linalg import (
    PANEL_COLUMNS,
    Matrix,
    Vector,
    as_matrix,
    clear,
    dot,
    lanes,
    multiply,
    transform,
    vector_matrix,
)
from streamrnn.network.cell import CellBlock
from streamrnn.runtime.block import Block, kernel, scratch, setting, state

# Sensitivities this large say nothing useful, and would take thousands of ticks to decay.
EXPLODED, TICKS_BETWEEN_CHECKS = 1e15, 64


class Sensitivities(Block):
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
        """The same over several ticks, during which the weights held still."""
        for t in range(records.rows):
            self.advance(records[t])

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


@inline
def forget_if_exploded(sensitivities: Sensitivities, ticks: int) -> None:
    sensitivities.unchecked_ticks += ticks
    if sensitivities.unchecked_ticks >= TICKS_BETWEEN_CHECKS:
        sensitivities.unchecked_ticks, p = 0, sensitivities.p
        for row in range(p.rows):
            if not dot(p[row], p[row]) < EXPLODED**2:
                sensitivities.forget()


class Dense(Sensitivities):
    """p[k, weight] for every number k of the state."""

    jacobian: Matrix = scratch("n_tracked", "n_tracked")
    spare: Matrix = scratch("n_tracked", PANEL_COLUMNS)

    @kernel
    def advance(self, record: Vector) -> None:
        self.cell.jacobian(record, self.jacobian)
        transform(self.p, self.jacobian, self.spare)
        self.cell.add_direct_effect(record, self.p)
        forget_if_exploded(self, 1)

    @kernel
    def add_gradient(self, error: Vector, gradient: Vector) -> None:
        vector_matrix(gradient[: self.p.columns], error, self.p, True)


class BlockwiseDense(Dense):
    """Advances over a span of ticks by one backward pass from each number r of the state, all at once:

    p[r](t) = eps_r(a) p(a) + the sum over the span of z delta_r'
    """

    span: int = setting()  # longer blocks go in pieces, which bounds the room for the deltas
    n_deltas: int = setting()
    eps: Matrix = scratch("n_tracked", "n_tracked")
    earlier_eps: Matrix = scratch("n_tracked", "n_tracked")
    deltas: Matrix = scratch("n_deltas", "cell.n_drives")

    @kernel
    def advance_block(self, records: Matrix) -> None:
        cell, p = self.cell, self.p
        for start in range(0, records.rows, self.span):
            piece = records[start : min(start + self.span, records.rows)]
            eps, earlier_eps = self.eps, self.earlier_eps
            clear(eps)
            for r in range(eps.rows):
                eps[r, r] = 1.0
            for t in range(piece.rows - 1, -1, -1):
                cell.deltas_of(piece[t], eps, self.deltas[t:], piece.rows)
                cell.jacobian(piece[t], self.jacobian)
                multiply(earlier_eps, eps, self.jacobian, False)
                eps, earlier_eps = earlier_eps, eps
            transform(p, eps, self.spare)
            for r in range(p.rows):
                cell.add_gradient(piece, self.deltas[r * piece.rows : (r + 1) * piece.rows], p[r])
        forget_if_exploded(self, records.rows)


class OwnUnit(Sensitivities):
    """p[part, weight] for the unit that the weight drives. Exact where units do not feed each other."""

    n_pairs: int = setting()
    n_rows: int = setting()
    n_gates: int = setting()
    jacobian: Matrix = scratch("n_pairs", "cell.n_units")
    sources: Vector = scratch("n_rows")
    gates: Vector = scratch("n_rows")

    def __init__(self, cell: CellBlock) -> None:
        sizes = {"n_rows": cell.n_weights // cell.n_units, "n_gates": cell.GATES}
        super().__init__(cell=cell, n_tracked=cell.PARTS, n_pairs=cell.PARTS**2, **sizes)

    @kernel
    def advance(self, record: Vector) -> None:
        self.advance_and_add_gradient(record, record[:0], record[:0])

    @kernel
    def advance_and_add_gradient(self, record: Vector, error: Vector, gradient: Vector) -> None:
        """In one pass, as memory sets the pace here. With an empty error it only advances."""
        cell, jacobian, n, credits = self.cell, self.jacobian, self.cell.n_units, len(error) > 0
        cell.own_jacobian(record, jacobian)
        slopes = cell.weight_rows(record, self.sources, self.gates)
        first = as_matrix(self.p[0], self.n_rows, n)
        last = as_matrix(self.p[self.n_tracked - 1], self.n_rows, n)
        for row in range(self.n_rows - 1, -1, -1):  # against the optimiser's order, to start in the cache
            source, gate = self.sources[row], int(self.gates[row])
            if self.n_tracked == 1:
                for i in lanes(first[row]):
                    first[row, i] = a = jacobian[0, i] * first[row, i] + source * slopes[gate, i]
                    if credits:
                        gradient[i + row * n] += error[i] * a
            else:
                for i in lanes(first[row]):
                    a, b = first[row, i], last[row, i]
                    new_a = jacobian[0, i] * a + jacobian[1, i] * b + source * slopes[gate, i]
                    new_b = jacobian[2, i] * a + jacobian[3, i] * b + source * slopes[self.n_gates + gate, i]
                    first[row, i], last[row, i] = new_a, new_b
                    if credits:
                        gradient[i + row * n] += error[i] * new_a + error[i + n] * new_b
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


def exact_sensitivities(cell: CellBlock, block: int = 1) -> Sensitivities:
    """The cheapest exact ones for this cell, to be advanced `block` ticks at a time."""
    if not cell.RECURRENT_GATES:
        return OwnUnit(cell)
    if block == 1:
        return Dense(cell=cell, n_tracked=cell.n_state)
    span = min(block, max(cell.n_state, 16))
    return BlockwiseDense(cell=cell, n_tracked=cell.n_state, span=span, n_deltas=span * cell.n_state)
