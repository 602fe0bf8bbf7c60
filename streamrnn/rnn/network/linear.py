"""No hidden units: a linear filter on the latest inputs."""

import numpy as np

from streamrnn.linalg import Vector, add_scaled, copy, dot
from streamrnn.rnn.network.algorithm import AlgorithmBlock
from streamrnn.rnn.network.cell import Activity, Arrays, CellBlock
from streamrnn.rnn.network.readout import ReadoutNetwork, readout_in
from streamrnn.runtime.block import kernel, scratch


class LinearNetwork(ReadoutNetwork):
    """Its cell has no units, and only gives the other blocks their sizes.

    The features are the inputs with the oldest first, as a vector loop can move them only towards its start.
    """

    def __init__(self, cell: CellBlock, n_outputs: int, lags: int) -> None:
        super().__init__(cell, n_outputs, max(lags, 1), cell.n_inputs, False, input_gain=0, readout_gain=0)

    def weight_indices(self) -> Arrays:
        stored = super().weight_indices()
        newest_first = stored["A"].reshape(self.n_outputs, -1, self.n_current)[:, ::-1]
        return {"A": newest_first.reshape(self.n_outputs, -1), "c": stored["c"]}

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        return {}

    @kernel
    def forward(self, activity: Activity, record: Vector) -> None:
        features, n_taps = activity.features, self.n_features - 1
        newest = n_taps - self.n_current
        copy(features[:newest], features[self.n_current :])
        for j in range(self.n_current):
            features[newest + j] = activity.inputs[j]
        features[n_taps] = 1.0
        readout = readout_in(self, self.weights.values)
        for output in range(self.n_outputs):
            activity.outputs[output] = dot(features[:n_taps], readout[output]) + readout[output, n_taps]

    @kernel
    def pull(self, activity: Activity, errors: Vector, state_error: Vector, gradient: Vector) -> None:
        by_readout = readout_in(self, gradient)
        for output in range(self.n_outputs):
            if errors[output] != 0:
                add_scaled(by_readout[output], errors[output], activity.features)


class StatelessAlgorithm(AlgorithmBlock):
    """For a cell with no units, or with fixed weights: the readout's gradient is the whole of it."""

    latest: Vector = scratch("cell.record_size")

    @kernel
    def record(self) -> Vector:
        return self.latest

    @kernel
    def advance(self) -> None:
        pass

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        pass

    @kernel
    def forget(self) -> None:
        pass
