"""The linear recurrent unit (Orvieto et al., 2023; learned online by Zucchet et al., 2023).

    lambda = exp(-exp(nu) + 1j exp(theta));  gamma = sqrt(1 - |lambda|^2)
    s = lambda s + gamma (U x + b)

No weight can take |lambda| above 1, and gamma keeps a slow unit's variance that of a fast one. Over a time
e, with the input held, it takes what e such steps would come to:

    s = lambda^e s + gamma (lambda^e - 1) / (lambda - 1) (U x + b)
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, at_least, at_most, cos_sin, exp, expm1_of_negative, lanes, sqrt
from streamrnn.rnn.network.cell import Arrays, Cell, CellBlock, Weights
from streamrnn.runtime.block import kernel

N_GATES = 4
# nu and theta are gates that only their biases drive.
NU, THETA, REAL_DRIVE, IMAGINARY_DRIVE = range(N_GATES)
REAL, IMAGINARY = range(2)
LARGEST_EXPONENT = 7.0  # beyond it a unit has no memory, or an angle of hundreds of turns
LARGEST_ANGLE = 1e5  # the turn of one very long gap, past which cos_sin is not accurate
SHORTEST_MEMORY, LONGEST_MEMORY = 2.0, 500.0  # in ticks, at the start


class LRUBlock(CellBlock):
    PARTS, GATES, RECURRENT_GATES, FIRST_INPUT_GATE, CARRIES = 2, N_GATES, 0, REAL_DRIVE, True
    TIMED = True

    def weight_indices(self) -> Arrays:
        stored = super().weight_indices()
        nu, theta, b = np.split(stored["b"], [self.n_units, 2 * self.n_units])
        return {"nu": nu, "theta": theta, "U": stored["U"], "b": b}

    def draw_weights(self, rng: np.random.Generator) -> Arrays:
        nu = -rng.uniform(np.log(SHORTEST_MEMORY), np.log(LONGEST_MEMORY), self.n_units)
        # A unit turns by up to a few radians in the time that it remembers.
        theta = np.log(np.minimum(np.exp(nu) * rng.uniform(0.1, 6.0, self.n_units), np.pi))
        return {"nu": nu, "theta": theta, "U": super().draw_weights(rng)["U"]}

    @kernel
    def activate(self, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
        for gate in range(NU, THETA + 1):  # a loop of its own, so that the CPU can overlap several units
            for i in lanes(drives[gate]):
                drives[gate, i] = exp(at_most(drives[gate, i], LARGEST_EXPONENT))
        if self.elapsed == 1:  # so that the compiler drops the rest from the usual loop
            turn(1.0, drives, units, slopes, carries)
        else:
            turn(self.elapsed, drives, units, slopes, carries)


@inline
def turn(elapsed: float, drives: Matrix, units: Matrix, slopes: Matrix, carries: Matrix) -> None:
    of_real, of_imaginary = slopes[:N_GATES], slopes[N_GATES:]
    for i in lanes(units[REAL]):
        decay, angle = drives[NU, i], drives[THETA, i]
        lost = -expm1_of_negative(-decay)  # 1 - |lambda|, exact for slow units
        cos, sin = cos_sin(angle)
        gamma = sqrt(at_least(lost * (2 - lost), 1e-30))
        earlier = units[REAL, i], units[IMAGINARY, i]
        drive = drives[REAL_DRIVE, i], drives[IMAGINARY_DRIVE, i]
        factor = (1 - lost) * cos, (1 - lost) * sin
        if elapsed == 1:
            moved = kept = times(factor, earlier)  # `moved` is the derivative by log lambda
            gain = gamma, 0 * gamma
            fed = drive
        else:
            factor, steps, steps_by_log = after(elapsed, decay, angle)
            kept, fed, more = times(factor, earlier), times(steps, drive), times(steps_by_log, drive)
            moved = elapsed * kept[0] + gamma * more[0], elapsed * kept[1] + gamma * more[1]
            gain = gamma * steps[0], gamma * steps[1]
        units[REAL, i], units[IMAGINARY, i] = kept[0] + gamma * fed[0], kept[1] + gamma * fed[1]

        gamma_by_decay = (1 - lost) * (1 - lost) / gamma
        of_real[NU, i] = decay * (gamma_by_decay * fed[0] - moved[0])
        of_imaginary[NU, i] = decay * (gamma_by_decay * fed[1] - moved[1])
        of_real[THETA, i], of_imaginary[THETA, i] = -angle * moved[1], angle * moved[0]
        of_real[REAL_DRIVE, i], of_imaginary[REAL_DRIVE, i] = gain[0], gain[1]
        of_real[IMAGINARY_DRIVE, i], of_imaginary[IMAGINARY_DRIVE, i] = -gain[1], gain[0]
        carries[0, i], carries[1, i] = factor[0], -factor[1]
        carries[2, i], carries[3, i] = factor[1], factor[0]


# A complex number here is a pair of packs.


@inline
def times(a: Any, b: Any) -> Any:
    return a[0] * b[0] - a[1] * b[1], a[1] * b[0] + a[0] * b[1]


@inline
def power_less_one(decay: Any, angle: Any) -> Any:
    """exp(-decay + 1j angle) - 1, which stays exact near zero."""
    shrink = expm1_of_negative(-decay)
    cos, sin = cos_sin(0.5 * at_most(angle, LARGEST_ANGLE))
    return shrink - 2 * (1 + shrink) * sin * sin, 2 * (1 + shrink) * sin * cos


@inline
def after(elapsed: float, decay: Any, angle: Any) -> Any:
    """lambda^e, the sum of steps (lambda^e - 1) / (lambda - 1), and its derivative by log lambda."""
    one, many = power_less_one(decay, angle), power_less_one(elapsed * decay, elapsed * angle)
    square = at_least(one[0] * one[0] + one[1] * one[1], 1e-30)
    inverse, factor = (one[0] / square, -one[1] / square), (1 + many[0], many[1])
    steps = times(many, inverse)
    lag = times(steps, (1 + one[0], one[1]))
    return factor, steps, times((elapsed * factor[0] - lag[0], elapsed * factor[1] - lag[1]), inverse)


@dataclass(frozen=True)
class LRU(Cell):
    """Complex linear units that do not feed each other, read out through tanh. The activity is [Re, Im].

    Its exact RTRL takes time and memory in proportion to the number of weights.
    """

    _reads_all_parts = True

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return LRUBlock(weights, self.n_hidden, n_inputs)
