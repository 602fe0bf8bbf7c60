"""Unbiased online recurrent optimisation (Tallec and Ollivier, 2018).

The sensitivities are estimated by the outer product of a vector s over the state and w over the weights.
With random signs v, and factors rho that balance the norms so as to lessen the variance:

    s = rho_0 jacobian s + rho_1 v
    w = w / rho_0 + v' (the direct effect of the weights) / rho_1
    dL/dw = (e' s) w
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Vector, add_scaled, as_matrix, dot, fill, lanes
from streamrnn.rnn.algorithms.sensitivities import EXPLODED
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import CellBlock
from streamrnn.runtime.block import kernel, scratch, state

TINY = 1e-7
# A linear congruential generator, with Knuth's multiplier. Its top bit gives the signs.
MULTIPLIER, INCREMENT, RANDOM_BITS = 6364136223846793005, 1442695040888963407, 62


class UOROBlock(AlgorithmBlock):
    random: int = state()
    latest: Vector = state("cell.record_size")
    over_state: Vector = state("cell.n_state")
    over_weights: Vector = state("cell.n_weights")
    signs: Matrix = scratch(1, "cell.n_state")
    deltas: Matrix = scratch(1, "cell.n_drives")
    direct: Vector = scratch("cell.n_weights")

    def initialize(self, values: Any, rng: np.random.Generator) -> None:
        values.random[...] = rng.integers(2**RANDOM_BITS)

    @kernel
    def record(self) -> Vector:
        return self.latest

    @kernel
    def advance(self) -> None:
        cell, s, w, signs, direct = self.cell, self.over_state, self.over_weights, self.signs[0], self.direct
        for k in range(len(signs)):
            self.random = (self.random * MULTIPLIER + INCREMENT) & ((1 << RANDOM_BITS) - 1)
            signs[k] = 2 * (self.random >> (RANDOM_BITS - 1)) - 1
        cell.push(self.latest, s)
        cell.deltas_of(self.latest, self.signs, self.deltas, 1)
        fill(direct, 0.0)
        cell.add_gradient(as_matrix(self.latest, 1, len(self.latest)), self.deltas, direct)

        norm_s, norm_w, norm_direct = norm(s), norm(w), norm(direct)
        if not norm_s * norm_w + norm_direct < EXPLODED:
            self.forget()
            return
        rho_0 = math.sqrt((norm_w + TINY) / (norm_s + TINY))
        rho_1 = math.sqrt((norm_direct + TINY) / norm(signs))
        for i in lanes(s):
            s[i] = rho_0 * s[i] + rho_1 * signs[i]
        for i in lanes(w):
            w[i] = (1 / rho_0) * w[i] + (1 / rho_1) * direct[i]

    @kernel
    def credit(self, error: Vector, gradient: Vector) -> None:
        add_scaled(gradient[: len(self.over_weights)], dot(error, self.over_state), self.over_weights)

    @kernel
    def forget(self) -> None:
        fill(self.over_state, 0.0)
        fill(self.over_weights, 0.0)


@inline
def norm(vector: Vector) -> float:
    return math.sqrt(dot(vector, vector))


@dataclass(frozen=True)
class UORO(Algorithm):
    """A noisy but unbiased estimate of RTRL's gradient. Its random signs follow the learner's seed."""

    def _build(self, cell: CellBlock, history: int) -> AlgorithmBlock:
        if not cell.RECURRENT_GATES:
            raise ValueError("UORO gains nothing where units do not feed each other, as in LRU: use RTRL()")
        return UOROBlock(cell=cell)
