"""One tick of a stack of layers in JAX, with backward passes written by hand as in jax_ticks."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from peers.jax_cells import CELLS
from peers.jax_ticks import Tick, _read_out

FEW_INPUTS = 8  # a sum of this many rows fuses with its neighbours, where a product would be a call


def split_layers(weights: dict) -> list[dict]:
    count = sum(name.endswith(".U") for name in weights)
    return [{name[2:]: w for name, w in weights.items() if name[:2] == f"{k}."} for k in range(count)]


def _times(a, b):
    """Complex numbers are real pairs, so that XLA vectorises."""
    return a[0] * b[0] - a[1] * b[1], a[1] * b[0] + a[0] * b[1]


def _coefficients(nu, theta):
    decay, angle = jnp.exp(nu), jnp.exp(theta)
    kept, gamma = jnp.exp(-decay), jnp.sqrt(-jnp.expm1(-2 * decay))
    return (kept * jnp.cos(angle), kept * jnp.sin(angle)), gamma, decay, angle, kept**2 / gamma


def _lru_forward(layer, x):
    learned, carried, s, (by_nu, by_theta, by_driving) = layer
    (turn, gamma, decay, angle, gamma_by_decay), z = carried, jnp.append(x, 1.0)
    few = len(z) <= FEW_INPUTS
    drive = [sum(part[j] * z[j] for j in range(len(z))) if few else z @ part for part in learned[2]]
    kept, by_nu, by_theta, by_driving = (_times(turn, pair) for pair in (s, by_nu, by_theta, by_driving))
    s = tuple(kept[k] + gamma * drive[k] for k in range(2))
    traces = (
        tuple(by_nu[k] + decay * (gamma_by_decay * drive[k] - kept[k]) for k in range(2)),
        (by_theta[0] - angle * kept[1], by_theta[1] + angle * kept[0]),
        (by_driving[0] + gamma * z[:, None], by_driving[1]),  # one trace serves both parts of a weight
    )
    return (learned, carried, s, traces), jnp.tanh(jnp.concatenate(s))


def _lru_descend(layer, by_state):
    """The updated layer, and the error at its inputs."""
    (nu, theta, driving), carried, s, traces = layer
    real, imaginary = jnp.split(by_state, 2)
    by_input = (driving[0] @ (carried[1] * real) + driving[1] @ (carried[1] * imaginary))[:-1]
    by_nu, by_theta, by_real = (real * trace[0] + imaginary * trace[1] for trace in traces)
    by_imaginary = imaginary * traces[2][0] - real * traces[2][1]
    nu, theta, driving = nu - by_nu, theta - by_theta, (driving[0] - by_real, driving[1] - by_imaginary)
    return ((nu, theta, driving), _coefficients(nu, theta), s, traces), by_input


def lru_stack_ticks(weights: dict, rate: float) -> list[Tick]:
    """The rule of Zucchet et al. (2023)."""

    def tick(state, sample):
        (layers, readout), (x, d) = state, sample
        layers, features = list(layers), [x]
        for k, layer in enumerate(layers):
            layers[k], shown = _lru_forward(layer, features[-1])
            features.append(shown)
        y, error, readout = _read_out(readout, features[-1], d, rate)
        for k in reversed(range(len(layers))):
            layers[k], error = _lru_descend(layers[k], error * (1 - features[k + 1] ** 2))
        return (tuple(layers), readout), y

    def pack(own):
        nu, theta, driving = own["nu"], own["theta"], tuple(np.hsplit(np.vstack([own["U"].T, own["b"]]), 2))
        s, *traces = (tuple(np.zeros((2, *like.shape))) for like in (nu, nu, nu, driving[0]))
        return (nu, theta, driving), _coefficients(nu, theta), s, tuple(traces)

    return [Tick(tick, (tuple(map(pack, split_layers(weights))), (weights["V"], weights["c"])))]


def lstm_stack_ticks(weights: dict, rate: float, window: int) -> list[Tick]:
    """Truncated BPTT, a layer at a time, so that errors go down by one matrix product."""
    cell = CELLS["LSTM"]

    def one_back(recurrent, eps, row):
        slopes, error = row
        return cell.backward(recurrent, (eps[0] + error, eps[1]), slopes)

    def tick(state, sample):
        (layers, readout), (x, d) = state, sample
        stepped = []
        for (matrix,), units, tape in layers:
            z = jnp.concatenate([units[0], x, jnp.ones(1)])
            units, slopes = cell.forward((matrix,), units, z)
            tape = [
                jnp.concatenate([new[None], old[:-1]]) for new, old in zip((z, slopes), tape, strict=True)
            ]
            stepped.append((matrix, units, tape))
            x = units[0]
        y, by_h, readout = _read_out(readout, x, d, rate)
        errors, updated = jnp.zeros((window, len(x))).at[0].set(by_h), []
        for matrix, units, (zs, slopes) in reversed(stepped):
            n, at_rest = len(units[0]), tuple(map(jnp.zeros_like, units))
            deltas = jax.lax.scan(partial(one_back, matrix[:, :n]), at_rest, (slopes, errors))[1]
            errors = deltas @ matrix[:, n:-1]
            updated.insert(0, ((matrix - deltas.T @ zs,), units, (zs, slopes)))
        return (tuple(updated), readout), y

    def pack(own):
        matrices, units = cell.pack(own)
        return (
            matrices,
            units,
            (np.zeros((window, matrices[0].shape[1])), np.zeros((window, 6, len(units[0])))),
        )

    return [Tick(tick, (tuple(map(pack, split_layers(weights))), (weights["V"], weights["c"])))]
