"""The sensitivities of an LRU, as complex numbers: trace = lambda trace + the direct effect.

The state is holomorphic in a complex input weight, so the trace of its imaginary part is 1j times that of its
real part. Only the real part's is kept, and the other's place in p is never read.
"""

from typing import Any

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, lanes
from streamrnn.rnn.algorithms.sensitivities import UNITS_AT_ONCE, OwnUnit, Sensitivities, forget_if_exploded
from streamrnn.rnn.cells.lru import IMAGINARY, N_GATES, REAL, REAL_DRIVE, LRUBlock, times
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.rnn.network.cell_layout import split_record
from streamrnn.runtime.block import kernel, setting


class ComplexTraces(Sensitivities):
    """The rows of weights are a pair for each input, then nu, theta and the pair of biases."""

    lru: LRUBlock = setting()

    @kernel
    def advance(self, record: Vector) -> None:
        self.advance_and_add_gradient(record, record[:0], record[:0])

    @kernel
    def advance_and_add_gradient(self, record: Vector, error: Vector, gradient: Vector) -> None:
        """In one pass, as memory sets the pace here. With an empty error it only advances."""
        cell, p, n = self.lru, self.p, self.lru.n_units
        (slopes, carries), z = split_record(cell, record), record[cell.forced_start :]
        for start in range(0, n, UNITS_AT_ONCE):
            for kept in range(cell.n_sources + 2):
                row, gate = place_of(cell, kept)
                source = z[min(kept, cell.n_inputs)]
                for j in lanes(carries[0, start : min(start + UNITS_AT_ONCE, n)]):
                    i, at = j + start, j + (start + row * n)
                    turned = times((carries[0, i], carries[2, i]), (p[REAL, at], p[IMAGINARY, at]))
                    p[REAL, at] = real = turned[0] + source * slopes[gate, i]
                    p[IMAGINARY, at] = imaginary = turned[1] + source * slopes[N_GATES + gate, i]
                    if len(error):
                        credit(gradient, at, n, gate, (error[i], error[i + n]), (real, imaginary))
        forget_if_exploded(self, 1)

    @kernel
    def add_gradient(self, error: Vector, gradient: Vector) -> None:
        p, n = self.p, self.lru.n_units
        for kept in range(self.lru.n_sources + 2):
            row, gate = place_of(self.lru, kept)
            for i in lanes(error[:n]):
                at = i + row * n
                credit(gradient, at, n, gate, (error[i], error[i + n]), (p[REAL, at], p[IMAGINARY, at]))


@inline
def place_of(cell: LRUBlock, kept: int) -> tuple[int, int]:
    """The row of weights and the gate of a trace that is kept."""
    own = kept - cell.n_inputs
    return (2 * kept, REAL_DRIVE) if own < 0 else (2 * cell.n_inputs + own, own)


@inline
def credit(gradient: Vector, at: Any, n: int, gate: int, error: Any, trace: Any) -> None:
    gradient[at] = gradient[at] + error[0] * trace[0] + error[1] * trace[1]
    if gate == REAL_DRIVE:
        gradient[at + n] = gradient[at + n] - error[0] * trace[1] + error[1] * trace[0]


def own_unit_sensitivities(cell: CellBlock) -> Sensitivities:
    if isinstance(cell, LRUBlock):
        return ComplexTraces(cell=cell, lru=cell, n_tracked=cell.PARTS)
    return OwnUnit(cell)
