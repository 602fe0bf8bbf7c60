"""Where a network's weights go when its inputs or outputs change, and what its optimiser knows of them."""

from typing import Any, NamedTuple

import numpy as np

from streamrnn.linalg.symmetric import SQUARE
from streamrnn.models.revision.axes import NEW, Axis, same
from streamrnn.models.revision.transfer import Transfer, copy_along
from streamrnn.rnn.cells.stack import StackBlock
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.rnn.network.readout import ReadoutNetwork, channel_of


class NetworkAxes(NamedTuple):
    weights: Axis
    features: Axis
    outputs: Axis
    on_new_inputs: Any  # a mask over the new weights


def network_axes(old: Any, inputs: Axis, outputs: Axis, lagged: Axis | None = None) -> NetworkAxes:
    """`lagged` is for the first inputs, if only those have lags."""
    recurrent, n_driven = _input_weights(old.cell)
    rest = old.cell.n_weights - recurrent - inputs.n_old * n_driven
    cell, features = same(recurrent) + inputs * same(n_driven) + same(rest), same(0)
    if isinstance(old, ReadoutNetwork):
        features = same(old.n_read)
        if old.n_current:
            n_earlier = (old.n_features - 1 - old.n_read - old.n_current) // old.n_lagged
            features += inputs + same(n_earlier) * (inputs if lagged is None else lagged)
        features += same(1)
    on_new_inputs = np.concatenate([cell.is_new, np.outer(~outputs.is_new, features.is_new).ravel()])
    return NetworkAxes(cell + outputs * features, features, outputs, on_new_inputs)


def carry_weights(fields: Transfer, axes: NetworkAxes) -> None:
    """A new input's weights are zero, so that it changes no output until it has been learned."""
    fields.carry("weights.values", axes.weights)
    fields.new["weights"]["values"][axes.on_new_inputs] = 0


def carry_activity(fields: Transfer, axes: NetworkAxes) -> None:
    fields.carry("features", axes.features)
    fields.carry("outputs", axes.outputs)


def fold_into_biases(network: Any, weights: Any, channel: int, value: float) -> None:
    """Change the biases by what this input adds when it holds this value."""
    cell, (recurrent, n_driven) = _first_layer(network.cell), _input_weights(network.cell)
    biases = weights[cell.n_weights - cell.n_drives + cell.FIRST_INPUT_GATE * cell.n_units :]
    biases[:n_driven] += value * weights[recurrent + channel * n_driven :][:n_driven]
    if isinstance(network, ReadoutNetwork):
        readout = weights[network.cell.n_weights :].reshape(network.n_outputs, -1)
        own = [
            at for at in range(network.n_read, network.n_features - 1) if channel_of(network, at) == channel
        ]
        readout[:, -1] += value * readout[:, own].sum(axis=1)


def carry_moments(fields: Transfer, weights: Axis) -> None:
    """Those of gradient descent. With no mean square, Adam's first steps would be several times too long."""
    fields.carry("gradient mean", weights)
    if np.size(fields.new.get("velocity", ())):  # which is empty without momentum
        fields.carry("velocity", weights)
    if "square" in fields.new:
        fields.carry("square", weights, fill=fields.old["square"].mean())


def carry_covariance(fields: Transfer, axis: Axis, most: Any = np.inf) -> None:
    """A Kalman filter's. A new weight's variance is its prior, or `most` if that is less."""
    old, new = fields.old, fields.new
    fields.leave("first_variances", "drifts")  # which come from the settings
    if axis.is_same:
        return
    fields.leave("lower", "owed")
    known = np.tril(old["lower"] - np.outer(old["owed"], old["owed"]))[: axis.n_old, : axis.n_old]
    covariance = np.diag(np.minimum(new["first_variances"], most))
    copy_along("lower", known + np.tril(known, -1).T, covariance, axis, axis)
    squares = np.arange(len(axis)) // SQUARE
    new["lower"][: len(axis), : len(axis)] = np.where(squares[:, None] >= squares, covariance, 0.0)


def carry_filters(fields: Transfer, old: Any, new: Any, axes: NetworkAxes) -> None:
    """A Kalman optimiser's. Its covariances may be divided in another way, as their size has changed."""
    # A new input explains no more than the present error, and a wider prior would fit noise for a while.
    share = np.mean(fields.old.get("noise", np.inf)) / max(axes.on_new_inputs.sum(), 1)
    most = np.where(axes.on_new_inputs, share, np.inf)
    earlier = _covariances(old)
    for name, (start, size) in _covariances(new).items():
        sources = axes.weights.sources[start : start + size]
        choices = {
            was: Axis(np.where((first <= sources) & (sources < first + count), sources - first, NEW), count)
            for was, (first, count) in earlier.items()
        }
        if name == "readout" and name in earlier:  # which all the outputs share
            choices = {name: axes.features}
        was = max(choices, key=lambda was: int((~choices[was].is_new).sum()))
        carry_covariance(fields.within(name, was), choices[was], most[start : start + size])
        fields.within(name, was).whole()
    # With a covariance that has shrunk, a new output would hardly learn.
    if "readout" in fields.new and axes.outputs.is_new.any():
        fields.new["readout"]["is_started"][...] = False
    trained = axes.weights.sources[new.n_fixed :]
    fields.carry("first_weights", Axis(np.where(trained == NEW, NEW, trained - old.n_fixed), old.n_trained))
    fields.carry("noise noise_samples last_targets repeats", axes.outputs)
    if "turn" not in fields.old:
        fields.leave("turn")


def _covariances(optimizer: Any) -> dict[str, tuple[int, int]]:
    """The first weight that each covers, and how many."""
    blocks = {name: getattr(optimizer, name) for name in ("covariance", "readout") if name in vars(optimizer)}
    blocks |= {f"rows.{k}": row for k, row in enumerate(vars(optimizer).get("rows", ()))}
    return {name: (block._start, block.size) for name, block in blocks.items()}


def _first_layer(cell: CellBlock) -> CellBlock:
    return cell.layers[0].cell if isinstance(cell, StackBlock) else cell


def _input_weights(cell: CellBlock) -> tuple[int, int]:
    """Where the inputs' weights start, and how many each has."""
    stored = CellBlock.weight_indices(_first_layer(cell)) if cell.n_weights else None
    return (stored["W"].size, len(stored["U"])) if stored else (0, 0)
