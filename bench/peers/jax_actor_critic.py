"""The actor-critic of demos/pole.py in JAX: an Elman network, RTRL by hand, an eligibility trace and Adam."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pole

jax.config.update("jax_enable_x64", True)

N, N_SOURCES = pole.UNITS, pole.UNITS + 4


class Carry(NamedTuple):
    weights: jax.Array  # [W U b] and then [V c], flat
    mean: jax.Array
    square: jax.Array
    updates: jax.Array
    trace: jax.Array
    h: jax.Array
    p: jax.Array
    value: jax.Array
    has_value: jax.Array


def first_carry(named):
    matrices = [np.column_stack([named[name] for name in names]) for names in ("WUb", "Vc")]
    weights = np.concatenate([matrix.ravel() for matrix in matrices])
    zeros, state = 0 * weights, (np.zeros(N), np.zeros((N, N * N_SOURCES)), np.float64(0), np.False_)
    return Carry(*map(jnp.asarray, (weights, zeros, zeros, np.float64(0), zeros, *state)))


def reinforced(carry, error, is_due):
    gradient, updates = -error * carry.trace, carry.updates + 1
    mean, square = 0.9 * carry.mean + 0.1 * gradient, 0.999 * carry.square + 0.001 * gradient**2
    step = mean / (1 - 0.9**updates) / (jnp.sqrt(square / (1 - 0.999**updates)) + 1e-8)
    new = carry.weights - pole.RATE * step, mean, square, updates
    return Carry(*(jnp.where(is_due, *pair) for pair in zip(new, carry, strict=False)), *carry[4:])


def act(carry, observation, uniform):
    cell, readout = (
        carry.weights[: N * N_SOURCES].reshape(N, -1),
        carry.weights[N * N_SOURCES :].reshape(2, -1),
    )
    z = jnp.concatenate([carry.h, observation, jnp.ones(1)])
    h = jnp.tanh(cell @ z)
    direct = (jnp.eye(N)[:, :, None] * z).reshape(N, -1)
    p = (1 - h * h)[:, None] * (cell[:, :N] @ carry.p + direct)
    logit, value = readout @ (features := jnp.append(h, 1.0))
    probability = jax.nn.sigmoid(logit)
    goes_right = uniform < probability
    by_outputs = jnp.stack([goes_right - probability, pole.CRITIC_WEIGHT])
    gradient = jnp.concatenate([by_outputs @ readout[:, :N] @ p, jnp.outer(by_outputs, features).ravel()])
    carry = reinforced(carry, pole.DISCOUNT * value - carry.value, carry.has_value)
    trace = pole.TRACE_DECAY * carry.trace + gradient
    return Carry(*carry[:4], trace, h, p, value, jnp.asarray(np.True_)), 2.0 * goes_right - 1


def end_episode(carry, fell):
    return Carry(*reinforced(carry, -1 - carry.value, fell)[:4], *map(jnp.zeros_like, carry[4:]))


class CalledEachTick:
    """For a world outside JAX. It has the calls of the demo's agent."""

    _act = staticmethod(jax.jit(lambda carry, row: act(carry, row[:3], row[3]), donate_argnums=0))
    _end_episode = staticmethod(jax.jit(end_episode))

    def __init__(self, weights):
        self.carry = first_carry(weights)

    def act(self, observation, uniform):
        self.carry, push = self._act(self.carry, np.array([*observation, uniform]))
        return float(push)

    def end_episode(self, fell):
        self.carry = self._end_episode(self.carry, fell)


@jax.jit
def scanned(carry, uniforms, starts):
    """The world too is compiled, which only a simulated one allows."""

    def tick(held, drawn):
        (carry, state, push, length), (uniform, start) = held, drawn
        carry, push = act(carry, jnp.stack(pole.seen(state, push)), uniform)
        state = jnp.stack(pole.moved(state, push, jnp))
        fell = pole.has_fallen(state)
        return jax.lax.cond(
            fell | (length + 1 == pole.LONGEST),
            lambda: (end_episode(carry, fell), start, 0 * push, 0 * length),
            lambda: (carry, state, push, length + 1),
        ), None

    return jax.lax.scan(tick, (carry, starts[-1], np.float64(0), np.int64(0)), (uniforms, starts))[0]
