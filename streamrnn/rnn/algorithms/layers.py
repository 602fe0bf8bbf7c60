"""The algorithms that carry sensitivities forward, for a stack of layers."""

from streamrnn.linalg import Matrix, Vector, clear, copy, transform
from streamrnn.linalg.vectors import set_identity
from streamrnn.rnn.algorithms.bptt import BPTT, EpochwiseBPTT
from streamrnn.rnn.algorithms.complex_traces import own_unit_sensitivities
from streamrnn.rnn.algorithms.dense import Spanwise, add_direct_effects, deltas_from
from streamrnn.rnn.algorithms.hybrid import FPBPTT, HybridBlock
from streamrnn.rnn.algorithms.rtrl import RTRL, ForwardBlock, LazyBlock
from streamrnn.rnn.algorithms.sensitivities import Sensitivities, forget_if_exploded
from streamrnn.rnn.algorithms.snap import SnAp1
from streamrnn.rnn.cells.stack import StackBlock, as_row, record_of, state_of
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.runtime.block import Blocks, item, kernel, scratch, setting


class LayerwiseBlock(LazyBlock):
    """The rule of Zucchet et al. (2023). Each layer has sensitivities to its own weights only, and errors go
    down from layer to layer at the same tick. That leaves out what a layer remembers of the one below.
    """

    stack: StackBlock = setting()
    layers: Blocks[Sensitivities] = setting()
    errors: Vector = scratch("cell.n_state")
    deltas: Vector = scratch("cell.n_drives")

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        copy(self.errors, error)
        for index in range(self.stack.n_layers - 1, -1, -1):
            layer, sensitivities = item(self.stack.layers, index), item(self.layers, index)
            record, own_error = record_of(layer, self.latest), state_of(layer, self.errors)
            own_gradient = gradient[layer.cell.first_weight :]
            if self.is_behind:
                sensitivities.advance_and_add_gradient(record, own_error, own_gradient)
            else:
                sensitivities.add_gradient(own_error, own_gradient)
            if index:
                layer.cell.deltas_of(record, as_row(own_error), as_row(self.deltas), 1)
                layer.pass_down(as_row(self.latest), as_row(self.deltas), as_row(self.errors))
        self.is_behind = False

    @kernel
    def end_tick(self, gradient: Vector, ends_sequence: bool) -> bool:
        for index in range(self.stack.n_layers if self.is_behind else 0):
            item(self.layers, index).advance(record_of(item(self.stack.layers, index), self.latest))
        self.is_behind = False
        return True

    @kernel
    def forget(self) -> None:
        for index in range(self.stack.n_layers):
            item(self.layers, index).forget()


class ThroughLayers(Spanwise):
    """Exact. A stack has no Jacobian of its own, so the backward passes go one by one. They read the present
    weights, and so cannot wait for the next block as `Blockwise`'s do.
    """

    errors: Matrix = scratch("span", "n_tracked")
    deltas: Matrix = scratch("n_deltas", "cell.n_drives")

    @kernel
    def advance(self, record: Vector) -> None:
        self.advance_block(as_row(record))

    @kernel
    def advance_block(self, records: Matrix) -> None:
        eps, p = self.jacobian, self.p
        clear(self.errors)
        for start in range(0, records.rows, self.span):
            piece = records[start : min(start + self.span, records.rows)]
            set_identity(eps)
            for r in range(p.rows):
                self.cell.backward(piece, self.errors, deltas_from(self.deltas, piece, r), eps[r], 0, 0, True)
            transform(p, eps, self.spare)
            add_direct_effects(self, piece, self.deltas, 0, p.rows)
        forget_if_exploded(self, records.rows)


def build_for_stack(algorithm: Algorithm, stack: StackBlock, history: int) -> AlgorithmBlock:
    if isinstance(algorithm, SnAp1) or (isinstance(algorithm, RTRL) and stack.is_diagonal()):
        layers = tuple(own_unit_sensitivities(layer.cell) for layer in stack.layers)
        return LayerwiseBlock(cell=stack, stack=stack, layers=layers)
    if isinstance(algorithm, RTRL):
        return ForwardBlock(cell=stack, sensitivities=ThroughLayers(stack, 1))
    if isinstance(algorithm, FPBPTT):
        sensitivities = ThroughLayers(stack, algorithm.h)
        return HybridBlock(cell=stack, capacity=algorithm.h, stride=algorithm.h, sensitivities=sensitivities)
    if isinstance(algorithm, BPTT | EpochwiseBPTT):
        return algorithm._build(stack, history)
    raise ValueError(
        f"{algorithm} is a rule for one layer. For a Stack use BPTT(h), RTRL(), FPBPTT(h) or SnAp1()"
    )
