"""Layers, each fed at the same tick by what a readout would see of the one before.

The stack's state, record, drives and weights are those of its layers, end to end.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Vector, as_matrix, lanes, tanh
from streamrnn.rnn.network.cell import Activity, Arrays, Cell, CellBlock, Weights
from streamrnn.rnn.network.declarations import built
from streamrnn.runtime.block import Block, Blocks, item, kernel, scratch, setting

PASSED_ROWS = 16  # ticks whose errors go down to a layer together


class Layer(Block):
    cell: CellBlock = setting()
    first_state: int = setting()
    first_record: int = setting()
    first_drive: int = setting()
    first_below: int = setting()  # where the state that feeds it starts
    squashes: bool = setting()  # whether that passes through tanh
    passed: Matrix = scratch(PASSED_ROWS, "cell.n_inputs")  # inputs on the way up, and errors on the way down

    @kernel
    def pass_down(self, records: Matrix, deltas: Matrix, errors: Matrix) -> None:
        """Add to the stack's errors what this layer's deltas mean for the layer below, tick by tick."""
        cell = self.cell
        first_input = self.first_record + cell.record_size - 1 - cell.n_inputs
        for start in range(0, deltas.rows, PASSED_ROWS):
            stop = min(start + PASSED_ROWS, deltas.rows)
            cell.pull_to_inputs(deltas[start:stop], self.passed)
            for t in range(start, stop):
                pulled, below, inputs = (
                    self.passed[t - start],
                    errors[t, self.first_below :],
                    records[t, first_input:],
                )
                for i in lanes(pulled):
                    below[i] += pulled[i] * (1 - inputs[i] * inputs[i]) if self.squashes else pulled[i]


class StackBlock(CellBlock):
    """Supplies only what backpropagation needs. algorithms/layers.py builds the other algorithms on that."""

    SPECIALIZED = False
    layers: Blocks[Layer] = setting()
    n_layers: int = setting()

    def __init__(self, weights: Weights, cells: list[CellBlock], squashed: list[bool]) -> None:
        layers, n_state, record_size, n_drives = [], 0, 0, 0
        for cell, below, squashes in zip(
            cells, [0, *(c.n_state for c in cells)], [False, *squashed], strict=False
        ):
            starts = {"first_state": n_state, "first_record": record_size, "first_drive": n_drives}
            layers.append(Layer(cell=cell, **starts, first_below=n_state - below, squashes=squashes))
            n_state, n_drives = n_state + cell.n_state, n_drives + cell.n_drives
            record_size += cell.record_size
        Block.__init__(
            self,
            weights=weights,
            layers=tuple(layers),
            n_layers=len(layers),
            n_units=cells[-1].n_units,
            n_inputs=cells[0].n_inputs,
            n_state=n_state,
            n_drives=n_drives,
            n_weights=weights.size,
            record_size=record_size,
            **dict.fromkeys(("n_forced", "n_fed_back", "n_sources", "forced_start", "first_weight"), 0),
        )

    def weight_indices(self) -> Arrays:
        return {
            f"{index}.{name}": layer.cell.first_weight + positions
            for index, layer in enumerate(self.layers)
            for name, positions in layer.cell.weight_indices().items()
        }

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        return {
            f"{index}.{name}": drawn
            for index, layer in enumerate(self.layers)
            for name, drawn in layer.cell.draw_weights(rng).items()
        }

    def last_layer(self) -> CellBlock:
        return self.layers[-1].cell

    def is_diagonal(self) -> bool:
        return all(layer.cell.is_diagonal() for layer in self.layers)

    def uses_elapsed(self) -> bool:
        return any(layer.cell.uses_elapsed() for layer in self.layers)

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        """Each layer has its own."""

    @kernel
    def forward(self, activity: Activity, record: Vector) -> None:
        for index in range(self.n_layers):
            layer = item(self.layers, index)
            inputs = activity.units[layer.first_below :] if index else activity.inputs
            if layer.squashes:
                for i in lanes(layer.passed[0]):
                    layer.passed[0, i] = tanh(inputs[i])
                inputs = layer.passed[0]
            layer.cell.elapsed = self.elapsed
            layer.cell.forward_as_layer(inputs, state_of(layer, activity.units), record_of(layer, record))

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
        """A layer at a time, from the last: no error goes up, so each has all its own by its turn."""
        for index in range(self.n_layers - 1, -1, -1):
            layer = item(self.layers, index)
            own_errors, own_deltas = errors[:, layer.first_state :], deltas_in(layer, deltas)
            layer.cell.backward(
                records_of(layer, records),
                own_errors,
                own_deltas,
                state_of(layer, eps),
                head,
                fresh,
                beyond,
            )
            fresh = records.rows  # errors come down at every tick
            if index:
                layer.pass_down(records, own_deltas, errors)

    @kernel
    def add_gradient(self, records: Matrix, deltas: Matrix, gradient: Vector) -> None:
        for index in range(self.n_layers):
            layer = item(self.layers, index)
            own_gradient = gradient[layer.cell.first_weight :]
            layer.cell.add_gradient(records_of(layer, records), deltas_in(layer, deltas), own_gradient)

    @kernel
    def rescale_input(self, channel: int, gain: float, shift: float) -> None:
        item(self.layers, 0).cell.rescale_input(channel, gain, shift)


@inline
def state_of(layer: Layer, whole: Vector) -> Vector:
    part: Vector = whole[layer.first_state : layer.first_state + layer.cell.n_state]
    return part


@inline
def record_of(layer: Layer, whole: Vector) -> Vector:
    part: Vector = whole[layer.first_record : layer.first_record + layer.cell.record_size]
    return part


@inline
def records_of(layer: Layer, whole: Matrix) -> Matrix:
    part: Matrix = whole[:, layer.first_record : layer.first_record + layer.cell.record_size]
    return part


@inline
def deltas_in(layer: Layer, whole: Matrix) -> Matrix:
    part: Matrix = whole[:, layer.first_drive : layer.first_drive + layer.cell.n_drives]
    return part


@inline
def as_row(vector: Vector) -> Matrix:
    row: Matrix = as_matrix(vector, 1, len(vector))
    return row


@dataclass(frozen=True, init=False, repr=False)
class Stack(Cell):
    """`Stack(cell, cell, ...)`: layers, each fed by the one before. The readout sees the last."""

    layers: tuple[Cell, ...]

    def __init__(self, *cells: Cell, layers: Any = (), n_hidden: int | None = None) -> None:
        """The keywords are the fields, as a checkpoint gives them. `n_hidden` is always the last layer's."""
        if not (cells := (*cells, *layers)):
            raise ValueError("a Stack needs at least one cell, as in Stack(LRU(16), LRU(16))")
        for cell in cells:
            if not isinstance(cell, Cell):
                raise TypeError(f"each argument of Stack must be a cell such as GRU(16), not {cell!r}")
            if cell._output_range() is not None:
                raise ValueError(f"{cell} cannot be a layer, as its first units are the outputs: use Elman")
        self._keep("layers", tuple(layer for cell in cells for layer in cell._layers()))
        self._keep("n_hidden", cells[-1].n_hidden)

    def __repr__(self) -> str:
        return f"Stack({', '.join(map(repr, self.layers))})"

    def _layers(self) -> tuple[Cell, ...]:
        return self.layers

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        cells = []
        for layer in self.layers:
            cells.append(cell := built(layer, CellBlock, weights, n_inputs, n_outputs))
            n_inputs = cell.n_state if layer._reads_all_parts else cell.n_units
        return StackBlock(weights, cells, [layer._reads_all_parts for layer in self.layers])
