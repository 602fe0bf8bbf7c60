"""Where things are in a cell's weights and records, and the steps that its kernels share."""

from typing import Any, ClassVar

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Vector, as_matrix, copy, fill, multiply
from streamrnn.runtime.block import Block, setting


class CellLayout(Block):
    """The sizes of a cell. cell.py has the notation."""

    PARTS: ClassVar[int] = 1  # 1 or 2
    GATES: ClassVar[int] = 1
    RECURRENT_GATES: ClassVar[int] = 1  # W drives this many gates, from the first on
    FIRST_INPUT_GATE: ClassVar[int] = 0  # U drives the gates from this one on
    UNDRIVEN_GATES: ClassVar[int] = 0  # but not this many, the last: their biases are the unit's own weights
    CARRIES: ClassVar[bool] = False  # whether F reads the earlier state

    n_units: int = setting()
    n_inputs: int = setting()
    n_forced: int = setting()
    n_fed_back: int = setting()
    n_sources: int = setting()  # the length of z
    n_state: int = setting()
    n_drives: int = setting()
    first_weight: int = setting()  # in `weights`, which the layers of a stack share
    n_weights: int = setting()
    forced_start: int = setting()
    record_size: int = setting()


@inline
def add_outer_products(
    cell: CellLayout, records: Matrix, deltas: Matrix, gradient: Vector, first: int, stop: int
) -> None:
    z, h = records[:, cell.forced_start + cell.n_forced :], cell.n_fed_back
    if cell.RECURRENT_GATES == cell.GATES and cell.FIRST_INPUT_GATE + cell.UNDRIVEN_GATES == 0:
        multiply(as_matrix(gradient, stop, cell.n_drives)[first:], z[:, first:stop].T, deltas, True)
        return
    w, u, b = split_weights(cell, gradient)
    (w_first, u_first), (w_stop, u_stop) = rows_before(cell, first), rows_before(cell, stop)
    multiply(w[w_first:w_stop], z[:, w_first:w_stop].T, deltas[:, : w.columns], True)
    driven = deltas[:, cell.FIRST_INPUT_GATE * cell.n_units :]
    multiply(u[u_first:u_stop], z[:, h + u_first : h + u_stop].T, driven[:, : u.columns], True)
    if stop == cell.n_sources:
        multiply(as_matrix(b, 1, cell.n_drives), z[:, h + u.rows :].T, deltas, True)


@inline
def rows_before(cell: CellLayout, source: int) -> tuple[int, int]:
    """The rows of W' and of U' that weigh z[:source]."""
    return min(source, cell.n_fed_back), min(max(source - cell.n_fed_back, 0), cell.n_inputs)


@inline
def shifted(bias: float, shift: float, limit: float) -> float:
    """bias + shift, but no further out than `limit`, as ramps would push it without end."""
    limit = max(limit, abs(bias))
    return min(max(bias + shift, -limit), limit)


@inline
def split_weights(cell: CellLayout, flat: Vector) -> tuple[Matrix, Matrix, Vector]:
    """W', U' and b, in the weights or in a gradient."""
    w = as_matrix(flat, cell.n_fed_back, cell.RECURRENT_GATES * cell.n_units)
    input_gates = cell.GATES - cell.FIRST_INPUT_GATE - cell.UNDRIVEN_GATES
    u = as_matrix(flat[w.rows * w.columns :], cell.n_inputs, input_gates * cell.n_units)
    return w, u, flat[cell.n_weights - cell.n_drives : cell.n_weights]


@inline
def driven_part(cell: CellLayout, drives: Vector) -> Vector:
    """The gates that U drives."""
    part: Vector = drives[
        cell.FIRST_INPUT_GATE * cell.n_units : (cell.GATES - cell.UNDRIVEN_GATES) * cell.n_units
    ]
    return part


@inline
def split_record(cell: CellLayout, record: Vector) -> tuple[Matrix, Matrix]:
    """The slopes and the carries."""
    slopes = as_matrix(record, cell.PARTS * cell.GATES, cell.n_units)
    return slopes, as_matrix(record[slopes.rows * cell.n_units :], cell.CARRIES * cell.PARTS**2, cell.n_units)


@inline
def copy_carries(cell: CellLayout, record: Vector, out: Matrix) -> None:
    for pair in range(out.rows):
        if cell.CARRIES:
            copy(out[pair], split_record(cell, record)[1][pair])
        else:
            fill(out[pair], 0.0)


@inline
def weigh_parts(cell: CellLayout, table: Matrix, row: int, step: int, i: Any, first: Any, last: Any) -> Any:
    """The sum over the state's parts of table[row + part * step, i] times that part's pack."""
    if cell.PARTS == 2:
        return table[row, i] * first + table[row + step, i] * last
    return table[row, i] * first
