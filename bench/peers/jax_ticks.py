"""One tick of learning as a pure JAX function: `state, y = tick(state, (x, d))`.

Which way of writing a tick is fastest depends on the size and the CPU, so each comes as a list of variants.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from peers.jax_cells import CELLS

jax.config.update("jax_enable_x64", True)


class Tick(NamedTuple):
    function: Callable
    first_state: tuple


def _read_out(readout, features, d, rate):
    """The output, the rate times the loss's derivative by the features, and the updated readout."""
    matrix, bias = readout
    y = (matrix * features).sum(axis=1) + bias
    error = rate * (y - d)
    return y, (error[:, None] * matrix).sum(axis=0), (matrix - error[:, None] * features, bias - error)


def _advance_by_scatter(recurrent, p, slope, z):
    """Touches p the least: the slopes go into the small matrix, and z is added in place."""
    n, units = len(slope), jnp.arange(len(slope))
    p = ((slope[:, None] * recurrent) @ p.reshape(n, -1)).reshape(p.shape)
    return p.at[units, units].add(slope[:, None] * z, unique_indices=True, indices_are_sorted=True)


def _advance_by_mask(recurrent, p, slope, z):
    """Has the fewest operations: all that follows the product fuses into one loop."""
    p = (recurrent @ p.reshape(len(slope), -1)).reshape(p.shape)
    return slope[:, None, None] * (p + jnp.eye(len(slope))[:, :, None] * z)


def rtrl_ticks(weights: dict, rate: float) -> list[Tick]:
    cell = CELLS["Elman"]

    def tick(advance, state, sample):
        (matrix, readout, h, p), (x, d) = state, sample
        z = jnp.concatenate([h, x, jnp.ones(1)])
        (h,), slope = cell.forward((matrix,), (h,), z)
        y, eps, readout = _read_out(readout, h, d, rate)
        p = advance(matrix[:, : len(h)], p, slope, z)
        return (matrix - (eps @ p.reshape(len(h), -1)).reshape(matrix.shape), readout, h, p), y

    (matrix,), (h,) = cell.pack(weights)
    first = matrix, (weights["V"], weights["c"]), h, np.zeros((len(h), *matrix.shape))
    return [Tick(partial(tick, advance), first) for advance in (_advance_by_scatter, _advance_by_mask)]


def lagging_rtrl_ticks(weights: dict, rate: float) -> list[Tick]:
    """With the library's method: a sample is a span of ticks, over which the sensitivities advance once."""
    cell = CELLS["Elman"]

    def take_back(eps, records):
        """The sensitivities' factor, and the direct effects, for one error or a matrix of them."""
        deltas = []
        for recurrent, slope, _ in reversed(records):
            deltas.insert(0, eps * slope)
            eps = deltas[0] @ recurrent
        return eps, deltas, [z for *_, z in records]

    def span(outer_products, state, samples):
        (matrix, readout, h, p), records, outputs = state, [], []

        def effect(eps):
            eps, deltas, zs = take_back(eps, records)
            return eps @ p + outer_products(deltas, zs).reshape(*eps.shape[:-1], -1)

        for x, d in zip(*samples, strict=True):
            z = jnp.concatenate([h, x, jnp.ones(1)])
            (h,), slope = cell.forward((matrix,), (h,), z)
            y, eps, readout = _read_out(readout, h, d, rate)
            records.append((matrix[:, : len(h)], slope, z))
            outputs.append(y)
            if is_last := len(records) == len(samples[0]):
                p = effect(jnp.eye(len(h)))
            matrix -= (eps @ p if is_last else effect(eps)).reshape(matrix.shape)
        return (matrix, readout, h, p), jnp.stack(outputs)

    ways = (
        lambda deltas, zs: jnp.stack(deltas, axis=-1) @ jnp.stack(zs),
        lambda deltas, zs: sum(delta[..., None] * z for delta, z in zip(deltas, zs, strict=True)),
    )
    (matrix,), (h,) = cell.pack(weights)
    first = matrix, (weights["V"], weights["c"]), h, np.zeros((len(h), matrix.size))
    return [Tick(partial(span, way), first) for way in ways]


def _backward_by_shifting(backward, eps, tape, record, count):
    """The newest tick is always the first row."""
    zs, slopes = (jnp.concatenate([new[None], old[:-1]]) for new, old in zip(record, tape, strict=True))
    return (zs, slopes), jax.lax.scan(backward, eps, slopes)[1]


def _backward_on_ring(backward, eps, tape, record, count):
    """Nothing moves, at the price of computed indices."""
    window = len(tape[0])
    zs, slopes = (old.at[count % window].set(new) for new, old in zip(record, tape, strict=True))

    def one_back(age, carried):
        row = (count + window - age) % window
        eps, delta = backward(carried[0], slopes[row])
        return eps, carried[1].at[row].set(delta)

    deltas = jnp.zeros((window, *jax.eval_shape(backward, eps, record[1])[1].shape))
    return (zs, slopes), jax.lax.fori_loop(0, window, one_back, (eps, deltas))[1]


def bptt_ticks(cell_name: str, weights: dict, rate: float, window: int) -> list[Tick]:
    cell = CELLS[cell_name]

    def tick(backward_pass, state, sample):
        (matrices, readout, units, tape, count), (x, d) = state, sample
        z = jnp.concatenate([units[0], x, jnp.ones(1)])
        units, slopes = cell.forward(matrices, units, z)
        y, by_h, readout = _read_out(readout, units[0], d, rate)
        eps = by_h, *map(jnp.zeros_like, units[1:])
        backward = partial(cell.backward, matrices[0][:, : len(by_h)])
        tape, deltas = backward_pass(backward, eps, tape, (z, slopes), count)
        matrices = jax.tree.map(jnp.subtract, matrices, cell.gradient(deltas, tape[0]))
        return (matrices, readout, units, tape, count + 1), y

    matrices, units = cell.pack(weights)
    z = np.zeros(len(units[0]) + weights["U"].shape[1] + 1)
    slopes = jax.eval_shape(cell.forward, matrices, units, z)[1]
    tape = np.zeros((window, len(z))), np.zeros((window, *slopes.shape))
    first = matrices, (weights["V"], weights["c"]), units, tape, np.int64(0)
    return [Tick(partial(tick, way), first) for way in (_backward_by_shifting, _backward_on_ring)]


def lru_ticks(weights: dict, rate: float) -> list[Tick]:
    """Exact RTRL. So that XLA vectorises, complex numbers are real pairs and units are the last axis."""

    def coefficients(nu, theta):
        decay, angle = jnp.exp(nu), jnp.exp(theta)
        lost = -jnp.expm1(-decay)
        gamma = jnp.sqrt(lost * (2 - lost))
        turn = (1 - lost) * jnp.cos(angle), (1 - lost) * jnp.sin(angle)
        return *turn, gamma, decay, angle, (1 - lost) ** 2 / gamma

    def tick(state, sample):
        # The coefficients are carried over, or XLA would compute them again in every loop that reads them.
        (learned, carried, readout, s, by_nu, by_theta, by_driving), (x, d) = state, sample
        (nu, theta, driving), z = learned, jnp.append(x, 1.0)[:, None]
        real, imaginary, gamma, decay, angle, gamma_by_decay = carried

        def turned(pair, plus_real=0.0, plus_imaginary=0.0):
            a, b = pair
            return real * a - imaginary * b + plus_real, imaginary * a + real * b + plus_imaginary

        kept, drive = turned(s), [sum(part[j] * z[j] for j in range(len(z))) for part in driving]
        s = tuple(kept[k] + gamma * drive[k] for k in range(2))
        by_nu = turned(by_nu, *(decay * (gamma_by_decay * drive[k] - kept[k]) for k in range(2)))
        by_theta = turned(by_theta, -angle * kept[1], angle * kept[0])
        # s is holomorphic in the complex input weights, so one trace serves both of their parts.
        by_driving = turned(by_driving, gamma * z)

        features = jnp.tanh(jnp.concatenate(s))
        y, eps, readout = _read_out(readout, features, d, rate)
        eps = jnp.split(eps * (1 - features * features), 2)

        def descend(weight, of_real, of_imaginary):
            return weight - (eps[0] * of_real + eps[1] * of_imaginary)

        nu, theta = descend(nu, *by_nu), descend(theta, *by_theta)
        driving = descend(driving[0], *by_driving), descend(driving[1], -by_driving[1], by_driving[0])
        return ((nu, theta, driving), coefficients(nu, theta), readout, s, by_nu, by_theta, by_driving), y

    nu, theta, readout = weights["nu"], weights["theta"], (weights["V"], weights["c"])
    driving = tuple(np.hsplit(np.vstack([weights["U"].T, weights["b"]]), 2))
    at_rest = (tuple(np.zeros((2, *like.shape))) for like in (nu, nu, nu, driving[0]))
    return [Tick(tick, ((nu, theta, driving), coefficients(nu, theta), readout, *at_rest))]
