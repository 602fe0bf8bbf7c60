"""Cells for the JAX peer, with backward passes written by hand.

pack(weights)                     -> the cell's matrices, and its state at rest: a tuple that starts with h
forward(matrices, state, z)       -> the next state, and the slopes to keep; z = [h, x, 1]
backward(recurrent, eps, slopes)  -> eps a tick earlier, and the deltas
gradient(deltas, zs)              -> like the matrices, the first of which starts with W
"""

import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid


class Elman:
    PARTS = 1

    def pack(self, weights):
        at_rest = tuple(np.zeros((self.PARTS, weights["W"].shape[1])))
        return (np.column_stack([weights["W"], weights["U"], weights["b"]]),), at_rest

    def forward(self, matrices, state, z):
        h = jnp.tanh(matrices[0] @ z)
        return (h,), 1 - h * h

    def backward(self, recurrent, eps, slopes):
        delta = eps[0] * slopes
        return (delta @ recurrent,), delta

    def gradient(self, deltas, zs):
        return (deltas.T @ zs,)


class LSTM(Elman):
    PARTS = 2

    def forward(self, matrices, state, z):
        i, f, g, o = jnp.split(matrices[0] @ z, 4)
        i, f, g, o = sigmoid(i), sigmoid(f), jnp.tanh(g), sigmoid(o)
        c = f * state[1] + i * g
        shown = jnp.tanh(c)
        by_gates = g * i * (1 - i), state[1] * f * (1 - f), i * (1 - g * g), shown * o * (1 - o)
        return (o * shown, c), jnp.stack([*by_gates, o * (1 - shown * shown), f])

    def backward(self, recurrent, eps, slopes):
        by_c = eps[1] + eps[0] * slopes[4]
        delta = (jnp.stack([by_c, by_c, by_c, eps[0]]) * slopes[:4]).ravel()
        return (delta @ recurrent, by_c * slopes[5]), delta


class GRU:
    def pack(self, weights):
        matrices = weights["W"], np.column_stack([weights["U"], weights["b"]]), weights["b_hn"]
        return matrices, (np.zeros_like(weights["b_hn"]),)

    def forward(self, matrices, state, z):
        (h,), (recurrent, driving, recall_bias) = state, matrices
        from_h, from_x = (recurrent @ h).reshape(3, -1), (driving @ z[len(h) :]).reshape(3, -1)
        (r, u), recalled = sigmoid(from_h[:2] + from_x[:2]), from_h[2] + recall_bias
        g = jnp.tanh(from_x[2] + r * recalled)
        by_fresh = (1 - u) * (1 - g * g)
        slopes = by_fresh * recalled * r * (1 - r), (h - g) * u * (1 - u), by_fresh * r, by_fresh, u
        return (g + u * (h - g),), jnp.stack(slopes)

    def backward(self, recurrent, eps, slopes):
        delta = eps[0] * slopes[:4]
        return (delta[:3].ravel() @ recurrent + eps[0] * slopes[4],), delta

    def gradient(self, deltas, zs):
        window, _, n = deltas.shape
        from_h = deltas[:, :3].reshape(window, -1)
        from_x = jnp.concatenate([deltas[:, :2], deltas[:, 3:]], axis=1).reshape(window, -1)
        return from_h.T @ zs[:, :n], from_x.T @ zs[:, n:], deltas[:, 2].sum(axis=0)


CELLS = {"Elman": Elman(), "GRU": GRU(), "LSTM": LSTM()}
