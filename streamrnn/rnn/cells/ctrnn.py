"""The continuous-time network, tau dh/dt = tanh(W h + U x + b) - h, with a learned tau for each unit.

A tick holds the drive still over the time elapsed, and solves the rest exactly, so no gap is unstable:

    h += (1 - exp(-elapsed / tau)) (tanh(W h + U x + b) - h)
"""

from dataclasses import dataclass

import numpy as np

from streamrnn.linalg import Matrix, at_least, at_most, exp, expm1_of_negative, lanes, tanh
from streamrnn.rnn.network.cell import Arrays, Cell, CellBlock, Weights
from streamrnn.runtime.block import kernel

DRIVE, LOG_TAU = range(2)
LEAST_LOG_TAU, MOST_TAUS = -30.0, 60.0  # keep the products finite, and are far past any memory
SHORTEST_TAU, LONGEST_TAU = 0.5, 10.0  # at the start


class CTRNNBlock(CellBlock):
    GATES, UNDRIVEN_GATES, CARRIES, TIMED = 2, 1, True, True

    def weight_indices(self) -> Arrays:
        stored = super().weight_indices()
        b, log_tau = np.split(stored["b"], 2)
        return {**stored, "b": b, "log_tau": log_tau}

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        log_tau = rng.uniform(np.log(SHORTEST_TAU), np.log(LONGEST_TAU), self.n_units)
        return {**super().draw_weights(rng), "log_tau": log_tau}

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        for i in lanes(units[0]):
            taus = at_most(self.elapsed * exp(-at_least(drives[LOG_TAU, i], LEAST_LOG_TAU)), MOST_TAUS)
            share, goal = -expm1_of_negative(-taus), tanh(drives[DRIVE, i])
            gap = goal - units[0, i]
            units[0, i] += share * gap
            slopes[DRIVE, i] = share * (1 - goal * goal)
            slopes[LOG_TAU, i] = -taus * (1 - share) * gap
            carries[0, i] = 1 - share


@dataclass(frozen=True)
class CTRNN(Cell):
    """Leaky units in continuous time, with learned time constants, and a linear readout."""

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return CTRNNBlock(weights, self.n_hidden, n_inputs)
