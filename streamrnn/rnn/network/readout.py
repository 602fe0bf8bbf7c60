"""A cell and the way its outputs are read."""

from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import (
    Matrix,
    Vector,
    add_scaled,
    as_matrix,
    copy,
    dot,
    fill,
    lanes,
    tanh,
    vector_matrix,
)
from streamrnn.rnn.network.cell import Activity, Arrays, CellBlock, Weights
from streamrnn.rnn.network.cell_layout import shifted
from streamrnn.runtime.block import Block, kernel, setting


class Network(Block):
    """Without a readout: the outputs are the first units."""

    cell: CellBlock = setting()
    weights: Weights = setting()
    n_outputs: int = setting()
    n_features: int = setting()
    input_gain: float = setting()

    def new_activity(self) -> Activity:
        cell = self.cell
        sizes = {"n_state": cell.n_state, "n_inputs": cell.n_inputs, "n_forced": cell.n_forced}
        return Activity(**sizes, n_features=self.n_features, n_outputs=self.n_outputs)

    def weight_indices(self) -> Arrays:
        return self.cell.weight_indices()

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        drawn = self.cell.draw_weights(rng)
        return {name: self.input_gain * w if name.split(".")[-1] == "U" else w for name, w in drawn.items()}

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        indices = self.weight_indices()
        for name, drawn in self.draw_weights(rng).items():
            values.weights.values[indices[name]] = drawn

    @kernel
    def forward(self, activity: Activity, record: Vector) -> None:
        self.cell.forward(activity, record)
        copy(activity.outputs, activity.units)

    @kernel
    def pull(self, activity: Activity, errors: Vector, state_error: Vector, gradient: Vector) -> None:
        """From a derivative by the outputs, set that by the state, and add that by the readout's weights."""
        fill(state_error, 0.0)
        copy(state_error[: self.n_outputs], errors)

    @kernel
    def rescale_input(self, channel: int, gain: float, shift: float) -> None:
        """Keep the outputs as they are, now that old input = gain * new input + shift."""
        self.cell.rescale_input(channel, gain, shift)

    @kernel
    def rescale_history(self, activity: Activity, channel: int, gain: float, shift: float) -> None:
        """Put the inputs that an activity remembers in the new scale."""

    @kernel
    def rescale_output(self, output: int, gain: float, shift: float, largest_bias: float) -> None:
        """Keep an output's meaning, now that old target = gain * new target + shift."""


class ReadoutNetwork(Network):
    """outputs = [V A c] features, where features = [h, this tick's inputs, earlier inputs, 1]."""

    first_read: int = setting()  # where the last layer's state starts
    n_read: int = setting()  # features that come from the state
    squashes: bool = setting()  # whether they pass through tanh
    n_current: int = setting()
    n_lagged: int = setting()  # earlier ticks offer only this many inputs, the first ones
    readout_gain: float = setting()

    def __init__(
        self, cell: CellBlock, n_outputs: int, lags: int, n_lagged: int, squashes: bool, **gains: float
    ):
        last = cell.last_layer()
        n_read, n_current = last.n_state if squashes else last.n_units, cell.n_inputs if lags else 0
        n_features = n_read + n_current + max(lags - 1, 0) * n_lagged + 1
        cell.weights.reserve(n_outputs * n_features)
        sizes = {"n_read": n_read, "n_current": n_current, "n_lagged": n_lagged, "n_features": n_features}
        sizes["first_read"] = cell.n_state - last.n_state
        super().__init__(
            cell=cell, weights=cell.weights, n_outputs=n_outputs, squashes=squashes, **sizes, **gains
        )

    def weight_indices(self) -> Arrays:
        readout = np.arange(self.cell.n_weights, self.weights.size).reshape(self.n_outputs, -1)
        lagged = {"A": readout[:, self.n_read : -1]} if self.n_current else {}
        return {**super().weight_indices(), "V": readout[:, : self.n_read], "c": readout[:, -1], **lagged}

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        drawn, spread = super().draw_weights(rng), self.readout_gain / np.sqrt(max(self.n_read, 1))
        return {**drawn, "V": spread * rng.normal(size=(self.n_outputs, self.n_read))}

    @kernel
    def forward(self, activity: Activity, record: Vector) -> None:
        self.cell.forward(activity, record)
        features, units = activity.features, activity.units[self.first_read :]
        for i in lanes(features[: self.n_read]):
            features[i] = tanh(units[i]) if self.squashes else units[i]
        if self.n_current:
            current = features[self.n_read : self.n_read + self.n_current]
            earlier = features[self.n_read + self.n_current : self.n_features - 1]
            for j in range(len(earlier) - 1, -1, -1):
                earlier[j] = earlier[j - self.n_lagged] if j >= self.n_lagged else current[j]
            copy(current, activity.inputs)
        readout, last = readout_in(self, self.weights.values), self.n_features - 1
        features[last] = 1.0  # for the gradient. Here it would often need a pack to itself
        for output in range(self.n_outputs):
            activity.outputs[output] = dot(features[:last], readout[output]) + readout[output, last]

    @kernel
    def pull(self, activity: Activity, errors: Vector, state_error: Vector, gradient: Vector) -> None:
        pull_through(self, readout_in(self, self.weights.values), activity, errors, state_error, gradient)

    @kernel
    def rescale_input(self, channel: int, gain: float, shift: float) -> None:
        self.cell.rescale_input(channel, gain, shift)
        readout = readout_in(self, self.weights.values)
        for feature in range(self.n_read, self.n_features - 1):
            if channel_of(self, feature) == channel:
                for output in range(self.n_outputs):
                    readout[output, self.n_features - 1] += shift * readout[output, feature]
                    readout[output, feature] *= gain

    @kernel
    def rescale_history(self, activity: Activity, channel: int, gain: float, shift: float) -> None:
        for feature in range(self.n_read, self.n_features - 1):
            if channel_of(self, feature) == channel:
                activity.features[feature] = (activity.features[feature] - shift) / gain

    @kernel
    def rescale_output(self, output: int, gain: float, shift: float, largest_bias: float) -> None:
        row = readout_in(self, self.weights.values)[output]
        row[self.n_features - 1] = shifted(row[self.n_features - 1], -shift, largest_bias)
        for i in lanes(row):
            row[i] /= gain


@inline
def pull_through(
    network: ReadoutNetwork,
    back: Matrix,
    activity: Activity,
    errors: Vector,
    state_error: Vector,
    gradient: Vector,
) -> None:
    """`pull`, with errors going back to the state through the weights `back`."""
    features, by_readout = activity.features, readout_in(network, gradient)
    by_feature = state_error[network.first_read : network.first_read + network.n_read]
    fill(state_error[: network.first_read], 0.0)
    fill(state_error[network.first_read + network.n_read :], 0.0)
    vector_matrix(by_feature, errors, back, False)
    for output in range(network.n_outputs):
        if errors[output] != 0:
            add_scaled(by_readout[output], errors[output], features)
    if network.squashes:
        for i in lanes(by_feature):
            by_feature[i] *= 1 - features[i] * features[i]


@inline
def readout_in(network: Network, flat: Vector) -> Matrix:
    """The readout's part of the weights or of a gradient, a row for each output."""
    readout: Matrix = as_matrix(flat[network.cell.n_weights :], network.n_outputs, network.n_features)
    return readout


@inline
def channel_of(network: ReadoutNetwork, feature: int) -> int:
    position = feature - network.n_read
    return position if position < network.n_current else (position - network.n_current) % network.n_lagged
