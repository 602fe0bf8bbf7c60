"""The full sensitivities of one layer, advanced tick by tick or block by block."""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import PANEL_COLUMNS, Matrix, Vector, as_matrix, clear, copy, lanes, multiply, transform
from streamrnn.linalg.small import add_to_diagonals
from streamrnn.linalg.vectors import set_identity
from streamrnn.rnn.algorithms.complex_traces import own_unit_sensitivities
from streamrnn.rnn.algorithms.lagging import Lagging
from streamrnn.rnn.algorithms.sensitivities import (
    Dense,
    Sensitivities,
    forget_if_exploded,
    spare_in,
    square_at,
)
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import kernel, scratch, setting, state
from streamrnn.runtime.thread_pool import run_in_parallel

# With a smaller state, lagging costs more in calls than it saves in products. Checkpoints depend on this.
LEAST_LAGGING = 7


class Stepwise(Dense):
    """p = jacobian p + the direct effect, on every tick.

    The weights are rows of one for each unit. A weight's direct effect is on its own unit only.
    """

    n_parts: int = setting()
    n_gates: int = setting()
    n_rows: int = setting()
    sources: Vector = scratch("n_rows")
    gates: Vector = scratch("n_rows")
    direct: Matrix = scratch("n_parts", "cell.n_weights")

    def __init__(self, cell: CellBlock) -> None:
        sizes = {"n_parts": cell.PARTS, "n_gates": cell.GATES, "n_rows": cell.n_weights // cell.n_units}
        super().__init__(cell=cell, n_tracked=cell.n_state, **sizes)

    @kernel
    def advance(self, record: Vector) -> None:
        cell, p, n = self.cell, self.p, self.cell.n_units
        cell.jacobian_at(cell.weights.values[cell.first_weight :], record, self.jacobian)
        slopes = cell.weight_rows(record, self.sources, self.gates)
        for part in range(self.n_parts):
            direct = as_matrix(self.direct[part], self.n_rows, n)
            for row in range(self.n_rows):
                gate = part * self.n_gates + (int(self.gates[row]) if self.n_gates > 1 else 0)
                for i in lanes(direct[row]):
                    direct[row, i] = self.sources[row] * slopes[gate, i]
        transform(p, self.jacobian, self.spare)
        for part in range(self.n_parts):
            add_to_diagonals(p[part * n : (part + 1) * n], self.direct[part])
        forget_if_exploded(self, 1)


@inline
def edge(p: Matrix, part: int, panel: int) -> int:
    """The first column of one of `p.rows` nearly equal parts, each of whole panels."""
    return p.columns if part == p.rows else p.columns * part // p.rows // panel * panel


class Spanwise(Dense):
    """Advances over a span of ticks by one backward pass from each number r of the state:

    p[r](t) = eps_r(a) p(a) + the sum over the span of z delta_r'
    """

    length: int = setting()  # of a block
    span: int = setting()  # longer blocks go in pieces, which bounds the room for the deltas
    n_deltas: int = setting()

    def __init__(self, cell: CellBlock, length: int, **own: int) -> None:
        span, n = span_for(cell, length), cell.n_state
        super().__init__(cell=cell, n_tracked=n, length=length, span=span, n_deltas=span * n, **own)


def span_for(cell: CellBlock, length: int) -> int:
    return min(length, max(cell.n_state, 16))


@inline
def deltas_from(deltas: Matrix, piece: Matrix, r: int) -> Matrix:
    """Those of the backward pass from number r of the state."""
    own: Matrix = deltas[r * piece.rows : (r + 1) * piece.rows]
    return own


@inline
def add_direct_effects(dense: Spanwise, piece: Matrix, deltas: Matrix, first: int, stop: int) -> None:
    for r in range(first, stop):
        dense.cell.add_gradient(piece, deltas_from(deltas, piece, r), dense.p[r])


class Blockwise(Spanwise):
    """Takes all the backward passes at once.

    It does so during the next block, in steps of about equal cost: one for each tick of the backward
    pass, then n_tracked parts of the product with p, then the sum for each r.
    """

    n_eps: int = setting()
    n_steps: int = setting()
    steps_owed: int = state(most="n_steps", since=2)
    # The width by which p is split, as another CPU may finish the block. An older format had this CPU's.
    panel: int = state(since=5)
    # The block that p has yet to take in, and the weights during it.
    records: Matrix = state("length", "cell.record_size", since=2)
    weights: Vector = state("cell.n_weights", since=2)
    eps: Matrix = state("n_eps", "n_tracked", since=2)  # two, which the backward pass goes between
    deltas: Matrix = state("n_deltas", "cell.n_drives", since=2)
    # The steps that workers are to share.
    first_parallel: int = scratch()
    n_parallel: int = scratch()

    def __init__(self, cell: CellBlock, length: int) -> None:
        n_pieces = -(-length // span_for(cell, length))
        super().__init__(cell, length, n_eps=2 * cell.n_state, n_steps=length + 2 * cell.n_state * n_pieces)

    @kernel
    def advance(self, record: Vector) -> None:
        """Never called: only whole blocks come."""

    @kernel
    def advance_block(self, records: Matrix) -> None:
        for t in range(records.rows):
            copy(self.records[t], records[t])
        copy(self.weights, self.cell.weights.values[self.cell.first_weight :])
        self.steps_owed, self.panel = self.n_steps, PANEL_COLUMNS

    @kernel
    def catch_up(self, ticks_left: int) -> None:
        if not self.steps_owed:
            return
        # Workers come only in `run`, where no tick has a deadline, and need larger shares than a tick's.
        kept = 0 if self.n_workers else self.n_steps * ticks_left // (self.length - 1)
        while self.steps_owed > kept:
            step, count = self.n_steps - self.steps_owed, 1
            piece, at = piece_of(self, step)
            if at < piece.rows:
                self.step_back(piece, at)
            else:
                count = min(self.steps_owed - kept, self.n_tracked - (at - piece.rows) % self.n_tracked)
                if self.n_workers:
                    self.first_parallel, self.n_parallel = step, count
                    run_in_parallel(self)
                else:
                    self.update_p(step, count, self.spare)
            self.steps_owed -= count
        if not self.steps_owed:
            forget_if_exploded(self, self.length)

    @kernel
    def forget(self) -> None:
        self.steps_owed = 0
        clear(self.p)

    @kernel
    def step_back(self, piece: Matrix, done: int) -> None:
        eps, t = eps_after(self, done), piece.rows - 1 - done
        if done == 0:
            set_identity(eps)
        self.cell.deltas_of(piece[t], eps, self.deltas[t:], piece.rows)
        self.cell.jacobian_at(self.weights, piece[t], self.jacobian)
        multiply(eps_after(self, done + 1), eps, self.jacobian, False)

    @kernel
    def update_p(self, step: int, count: int, spare: Matrix) -> None:
        """Some steps of the product, or some of the sums."""
        (piece, at), p, n = piece_of(self, step), self.p, self.n_tracked
        first = at - piece.rows
        if first < n:
            panel = self.panel or PANEL_COLUMNS
            columns = p[:, edge(p, first, panel) : edge(p, first + count, panel)]
            transform(columns, eps_after(self, piece.rows), spare)
        else:
            add_direct_effects(self, piece, self.deltas, first - n, first - n + count)

    @kernel
    def work(self, part: int, workspace: int) -> None:
        n_parts = self.n_workers + 1
        first, stop = self.n_parallel * part // n_parts, self.n_parallel * (part + 1) // n_parts
        if first < stop:
            self.update_p(self.first_parallel + first, stop - first, spare_in(self, workspace))


@inline
def piece_of(dense: Blockwise, step: int) -> tuple[Matrix, int]:
    """The ticks that a step is about, and its number among the steps for them."""
    piece, at = divmod(step, dense.span + 2 * dense.n_tracked)
    return dense.records[piece * dense.span : min((piece + 1) * dense.span, dense.length)], at


@inline
def eps_after(dense: Blockwise, steps: int) -> Matrix:
    return square_at(dense.eps, steps % 2)


def exact_sensitivities(cell: CellBlock, block: int = 1) -> Sensitivities:
    """The cheapest exact ones for this cell, to be advanced `block` ticks at a time."""
    if not cell.RECURRENT_GATES:
        return own_unit_sensitivities(cell)
    if block > 1:
        return Blockwise(cell, block)
    return Stepwise(cell) if cell.n_state < LEAST_LAGGING else Lagging(cell)
