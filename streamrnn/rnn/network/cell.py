"""What a cell is, and the derivative products that every cell gets from that.

A cell has n units. Each has GATES drives and PARTS numbers of state, the first of which is its activity h:

    a(t) = W h(t-1) + U x(t) + b
    state(t) = F(a(t), state(t-1)), unit by unit

A cell supplies F, which may depend on the time elapsed since t-1, and writes its derivatives into the
tick's record:

    slopes[part, gate] = d state_part(t) / d a_gate(t)
    carries[part, earlier] = d state_part(t) / d state_earlier(t-1), other than through W

The record ends with z = [h(t-1), x(t), 1]. The weights are stored transposed, as W', U' and b in one run of
rows of n numbers. So weight [row, i] belongs to unit i, and every loop runs along units.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import (
    Matrix,
    Vector,
    add_scaled,
    as_matrix,
    clear,
    copy,
    lanes,
    matrix_vector,
    scaled_transpose,
    vector_matrix,
)
from streamrnn.linalg.small import by_diagonals, diagonal_product
from streamrnn.linalg.views import arguments_are_apart
from streamrnn.rnn.network.cell_layout import (
    CellLayout,
    add_outer_products,
    copy_carries,
    driven_part,
    rows_before,
    shifted,
    split_record,
    split_weights,
    weigh_parts,
)
from streamrnn.rnn.network.declarations import check_declarations
from streamrnn.runtime.block import Block, kernel, scratch, setting, state
from streamrnn.runtime.settings import Settings

Arrays = dict[str, NDArray[Any]]

LARGEST_BIAS = 1.0  # that a move of scale may cause, as a saturated unit stops learning


class Weights(Block):
    """All of a network's weights in one vector: the cell's, then the readout's."""

    size: int = setting()
    values: Vector = state("size")

    def reserve(self, count: int) -> None:
        self.size += count


class Activity(Block):
    """Where a network is in its sequence."""

    n_state: int = setting()
    n_inputs: int = setting()
    n_features: int = setting()
    n_outputs: int = setting()
    n_forced: int = setting()
    units: Vector = state("n_state")
    forced: Vector = state("n_forced")  # 1 where a teacher has replaced a unit's activity
    features: Vector = state("n_features")
    outputs: Vector = state("n_outputs")
    inputs: Vector = scratch("n_inputs")


class CellBlock(CellLayout):
    SPECIALIZED = True
    TIMED: ClassVar[bool] = False  # whether F reads `elapsed`

    weights: Weights = setting()
    elapsed: float = scratch()
    drives: Vector = scratch("n_drives")

    def __init__(self, weights: Weights, n_units: int, n_inputs: int, n_forced: int = 0, **own: Any) -> None:
        check_declarations(type(self))
        n_fed_back = n_units if self.RECURRENT_GATES else 0
        input_gates = self.GATES - self.FIRST_INPUT_GATE - self.UNDRIVEN_GATES
        rows = n_fed_back * self.RECURRENT_GATES + n_inputs * input_gates + self.GATES
        forced_start = n_units * self.PARTS * (self.GATES + self.CARRIES * self.PARTS)
        weights.reserve(rows * n_units)
        super().__init__(
            weights=weights,
            n_units=n_units,
            n_inputs=n_inputs,
            n_forced=n_forced,
            n_fed_back=n_fed_back,
            n_sources=n_fed_back + n_inputs + 1,
            n_state=self.PARTS * n_units,
            n_drives=self.GATES * n_units,
            first_weight=weights.size - rows * n_units,
            n_weights=rows * n_units,
            forced_start=forced_start,
            record_size=forced_start + n_forced + n_fed_back + n_inputs + 1,
            **own,
        )

    def weight_indices(self) -> Arrays:
        """For each weight that users see, in their shape, its position in the vector of weights."""
        n, fed_back = self.n_units, self.n_fed_back
        ends = fed_back * self.RECURRENT_GATES * n, self.n_weights - self.n_drives
        w, u, b = np.split(np.arange(self.n_weights), ends)
        return {
            "U": u.reshape(self.n_inputs, -1).T,
            "W": w.reshape(fed_back, self.RECURRENT_GATES * n).T,
            "b": b,
        }

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        """First weights, by the names of `weight_indices`. The rest are zero."""
        n, indices = self.n_units, self.weight_indices()
        rotations = [np.linalg.qr(rng.normal(size=(n, n))) for _ in range(self.RECURRENT_GATES)]
        drawn = {
            "U": rng.normal(size=indices["U"].shape) * 0.5 / np.sqrt(self.n_inputs),
            "b": rng.uniform(-0.5, 0.5, indices["b"].shape),
        }
        if rotations:
            drawn["W"] = 0.8 * np.vstack([q * np.sign(np.diag(r)) for q, r in rotations])
        return drawn

    def last_layer(self) -> "CellBlock":
        return self

    def is_diagonal(self) -> bool:
        """Whether no unit feeds another of its layer."""
        return not self.RECURRENT_GATES

    def uses_elapsed(self) -> bool:
        return self.TIMED

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        """Apply F to `units` in place. Each matrix has a row for each part, gate, or pair of them."""
        raise NotImplementedError

    @kernel
    def forward(self, activity: Activity, record: Vector) -> None:
        for unit in range(self.n_forced):
            record[self.forced_start + unit] = activity.forced[unit]
            activity.forced[unit] = 0.0
        step_units(self, activity.inputs, activity.units, record)

    @kernel
    def forward_as_layer(self, inputs: Vector, units: Vector, record: Vector) -> None:
        step_units(self, inputs, units, record)

    @kernel
    def backward(
        self,
        records: Matrix,
        errors: Matrix,
        deltas: Matrix,
        eps: Vector,
        head: int,
        fresh: int,
        beyond: bool,
    ) -> None:
        """The backward pass over a ring of ticks, from the row before `head`. It carries `eps` along.

            eps += errors(t);  deltas(t) = slopes' eps;  eps = W' deltas(t) + carries' eps

        Only the newest `fresh` ticks have errors, which are used up. Only with `beyond` does `eps` go
        on to the tick before the oldest.
        """
        arguments_are_apart()
        w, t = own_weights(self)[0], head
        units = as_matrix(eps, self.PARTS, self.n_units)
        diagonals = by_diagonals(w, records.rows)
        for age in range(records.rows):
            t = (t or records.rows) - 1
            if age < fresh:
                for i in lanes(eps[: self.n_state]):
                    eps[i] += errors[t, i]
                    errors[t, i] = 0.0
            slopes, carries = split_record(self, records[t])
            delta = as_matrix(deltas[t], self.GATES, self.n_units)
            for i in lanes(units[0]):
                first, last = units[0, i], units[self.PARTS - 1, i]
                for gate in range(self.GATES):
                    delta[gate, i] = weigh_parts(self, slopes, gate, self.GATES, i, first, last)
                for part in range(self.PARTS * self.CARRIES):
                    units[part, i] = weigh_parts(self, carries, part, self.PARTS, i, first, last)
            if self.RECURRENT_GATES and (age < records.rows - 1 or beyond):
                if diagonals.rows:
                    diagonal_product(units[0], diagonals, deltas[t, : w.columns], self.CARRIES)
                else:
                    matrix_vector(units[0], w, deltas[t, : w.columns], self.CARRIES, age)
            for unit in range(self.n_forced):
                eps[unit] *= 1 - records[t, self.forced_start + unit]

    @kernel
    def pull_to_inputs(self, deltas: Matrix, out: Matrix) -> None:
        """out[t] = U' deltas[t]."""
        u = own_weights(self)[1]
        for t in range(deltas.rows):
            matrix_vector(out[t], u, driven_part(self, deltas[t]), False)

    @kernel
    def deltas_of(self, record: Vector, eps: Matrix, deltas: Matrix, stride: int) -> None:
        """deltas[r * stride] = slopes' eps[r], for each row r."""
        slopes = split_record(self, record)[0]
        for r in range(eps.rows):
            units = as_matrix(eps[r], self.PARTS, self.n_units)
            delta = as_matrix(deltas[r * stride], self.GATES, self.n_units)
            for i in lanes(units[0]):
                first, last = units[0, i], units[self.PARTS - 1, i]
                for gate in range(self.GATES):
                    delta[gate, i] = weigh_parts(self, slopes, gate, self.GATES, i, first, last)

    @kernel
    def add_gradient(self, records: Matrix, deltas: Matrix, gradient: Vector) -> None:
        """gradient += the sum over these ticks of z(t) deltas(t)'."""
        add_outer_products(self, records, deltas, gradient, 0, self.n_sources)

    @kernel
    def add_gradient_for(
        self, records: Matrix, deltas: Matrix, gradient: Vector, first: int, stop: int
    ) -> None:
        """`add_gradient`, only for the weights on z[first:stop]."""
        add_outer_products(self, records, deltas, gradient, first, stop)

    @kernel
    def weights_before(self, source: int) -> int:
        """How many of the weights are on z[:source]."""
        w, u, b = own_weights(self)
        fed_back, inputs = rows_before(self, source)
        return fed_back * w.columns + inputs * u.columns + (len(b) if source == self.n_sources else 0)

    @kernel
    def jacobian_at(self, weights: Vector, record: Vector, out: Matrix) -> None:
        """out = d state(t) / d state(t-1), for these weights of the cell's."""
        w, n = split_weights(self, weights)[0], self.n_units
        slopes, carries = split_record(self, record)
        for part in range(self.PARTS):
            rows = out[part * n : (part + 1) * n]
            for gate in range(self.RECURRENT_GATES):
                by_gate = w[:, gate * n : (gate + 1) * n]
                scaled_transpose(rows[:, :n], slopes[part * self.GATES + gate], by_gate, gate > 0)
            if self.n_fed_back < self.n_state:
                clear(rows[:, self.n_fed_back :])
            for earlier in range(self.PARTS * self.CARRIES):
                for unit in range(n):
                    rows[unit, earlier * n + unit] += carries[part * self.PARTS + earlier, unit]
        for source in range(self.n_forced):
            for k in range(out.rows):
                out[k, source] *= 1 - record[self.forced_start + source]

    @kernel
    def own_jacobian(self, record: Vector, out: Matrix) -> None:
        """out[part * PARTS + earlier, i] = d state_part(t) / d state_earlier(t-1), within unit i."""
        w, n, slopes = own_weights(self)[0], self.n_units, split_record(self, record)[0]
        copy_carries(self, record, out)
        for part in range(self.PARTS):
            by_activity = out[part * self.PARTS]
            for gate in range(self.RECURRENT_GATES):
                for unit in range(n):
                    by_activity[unit] += slopes[part * self.GATES + gate, unit] * w[unit, gate * n + unit]
            for unit in range(self.n_forced):
                by_activity[unit] *= 1 - record[self.forced_start + unit]

    @kernel
    def carried_jacobian(self, record: Vector, out: Matrix) -> None:
        """`own_jacobian` without the path through W."""
        copy_carries(self, record, out)

    @kernel
    def push(self, record: Vector, tangent: Vector) -> None:
        """tangent = jacobian tangent, without building the Jacobian."""
        for unit in range(self.n_forced):
            tangent[unit] *= 1 - record[self.forced_start + unit]
        w = own_weights(self)[0]
        slopes, carries = split_record(self, record)
        units = as_matrix(tangent, self.PARTS, self.n_units)
        drives = as_matrix(self.drives, self.GATES, self.n_units)
        vector_matrix(self.drives[: w.columns], tangent[: w.rows], w, False)
        for i in lanes(units[0]):
            first, last = units[0, i], units[self.PARTS - 1, i]
            for part in range(self.PARTS):
                moved = 0 * first
                if self.CARRIES:
                    moved = weigh_parts(self, carries, part * self.PARTS, 1, i, first, last)
                for gate in range(self.RECURRENT_GATES):
                    moved += slopes[part * self.GATES + gate, i] * drives[gate, i]
                units[part, i] = moved

    @kernel
    def weight_rows(self, record: Vector, sources: Vector, gates: Vector) -> Matrix:
        """The slopes, and for each row of weights its source and gate, so that directly

        d state_part,i(t) / d weight[row, i] = sources[row] * slopes[part * GATES + gates[row], i]
        """
        z, row = record[self.forced_start + self.n_forced :], 0
        for j in range(len(z)):
            is_input = self.n_fed_back <= j < len(z) - 1
            stop = self.RECURRENT_GATES if j < self.n_fed_back else self.GATES
            for gate in range(is_input * self.FIRST_INPUT_GATE, stop - is_input * self.UNDRIVEN_GATES):
                sources[row], gates[row] = z[j], gate
                row += 1
        return split_record(self, record)[0]

    @kernel
    def rescale_input(self, channel: int, gain: float, shift: float) -> None:
        """Keep the drives as they are if the biases allow, now that old input = gain * new input + shift."""
        _, u, b = own_weights(self)
        driven = driven_part(self, b)
        for k in range(u.columns):
            driven[k] = shifted(driven[k], shift * u[channel, k], LARGEST_BIAS)
        add_scaled(u[channel], gain - 1, u[channel])


@inline
def step_units(cell: CellBlock, inputs: Vector, units: Vector, record: Vector) -> None:
    z, h, drives = record[cell.forced_start + cell.n_forced :], cell.n_fed_back, cell.drives
    copy(z[:h], units)
    for j in range(cell.n_inputs):
        z[h + j] = inputs[j]
    z[h + cell.n_inputs] = 1.0
    if cell.RECURRENT_GATES == cell.GATES and cell.FIRST_INPUT_GATE + cell.UNDRIVEN_GATES == 0:
        vector_matrix(
            drives, z, as_matrix(cell.weights.values[cell.first_weight :], len(z), len(drives)), False
        )
    else:
        w, u, b = own_weights(cell)
        copy(drives, b)
        vector_matrix(drives[: w.columns], z[:h], w, True)
        vector_matrix(driven_part(cell, drives), z[h : h + u.rows], u, True)
    slopes, carries = split_record(cell, record)
    n = cell.n_units
    cell.activate(as_matrix(drives, cell.GATES, n), as_matrix(units, cell.PARTS, n), slopes, carries)


@inline
def own_weights(cell: CellBlock) -> tuple[Matrix, Matrix, Vector]:
    return split_weights(cell, cell.weights.values[cell.first_weight :])


@dataclass(frozen=True)
class Cell(Settings):
    """The settings of a recurrent layer."""

    _reads_all_parts: ClassVar[bool] = False  # the readout sees tanh of the whole state, and not h
    n_hidden: int

    def __post_init__(self) -> None:
        self._check_whole("n_hidden", 1)

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        raise TypeError(f"{type(self).__name__} must supply _build(self, weights, n_inputs, n_outputs)")

    def _layers(self) -> "tuple[Cell, ...]":
        return (self,)

    def _output_range(self) -> tuple[float, float] | None:
        """If the cell's first units are the outputs, the values they can take. None if it has a readout."""
        return None
