"""The linear recurrent unit (Orvieto et al., 2023; learned online by Zucchet et al., 2023).

    lambda = exp(-exp(nu) + 1j exp(theta));  gamma = sqrt(1 - |lambda|^2)
    s = lambda s + gamma (U x + b)

No weight can take |lambda| above 1, and gamma keeps a slow unit's variance that of a fast one.
"""

from dataclasses import dataclass

import numpy as np

from streamrnn.linalg import Matrix, at_least, at_most, cos_sin, exp, expm1_of_negative, lanes, sqrt
from streamrnn.network.cell import Arrays, Cell, CellBlock, Weights
from streamrnn.runtime.block import kernel

# nu and theta are gates that only their biases drive.
NU, THETA, REAL_DRIVE, IMAGINARY_DRIVE = range(4)
REAL, IMAGINARY = range(2)
LARGEST_EXPONENT = 7.0  # beyond it a unit has no memory, or an angle of hundreds of turns
SHORTEST_MEMORY, LONGEST_MEMORY = 2.0, 500.0  # in ticks, at the start


class LRUBlock(CellBlock):
    PARTS, GATES, RECURRENT_GATES, FIRST_INPUT_GATE, CARRIES = 2, 4, 0, REAL_DRIVE, True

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
        of_real, of_imaginary = slopes[: self.GATES], slopes[self.GATES :]
        for i in lanes(units[REAL]):
            decay = exp(at_most(drives[NU, i], LARGEST_EXPONENT))
            angle = exp(at_most(drives[THETA, i], LARGEST_EXPONENT))
            lost = -expm1_of_negative(-decay)  # 1 - |lambda|, exact for slow units
            cos, sin = cos_sin(angle)
            real, imaginary = (1 - lost) * cos, (1 - lost) * sin
            gamma = sqrt(at_least(lost * (2 - lost), 1e-30))
            kept_real = real * units[REAL, i] - imaginary * units[IMAGINARY, i]
            kept_imaginary = imaginary * units[REAL, i] + real * units[IMAGINARY, i]
            units[REAL, i] = kept_real + gamma * drives[REAL_DRIVE, i]
            units[IMAGINARY, i] = kept_imaginary + gamma * drives[IMAGINARY_DRIVE, i]

            gamma_by_decay = (1 - lost) * (1 - lost) / gamma
            of_real[NU, i] = decay * (gamma_by_decay * drives[REAL_DRIVE, i] - kept_real)
            of_imaginary[NU, i] = decay * (gamma_by_decay * drives[IMAGINARY_DRIVE, i] - kept_imaginary)
            of_real[THETA, i], of_imaginary[THETA, i] = -angle * kept_imaginary, angle * kept_real
            of_real[REAL_DRIVE, i], of_imaginary[REAL_DRIVE, i] = gamma, 0.0
            of_real[IMAGINARY_DRIVE, i], of_imaginary[IMAGINARY_DRIVE, i] = 0.0, gamma
            carries[0, i], carries[1, i] = real, -imaginary
            carries[2, i], carries[3, i] = imaginary, real


@dataclass(frozen=True)
class LRU(Cell):
    """Complex linear units that do not feed each other, read out through tanh. The activity is [Re, Im].

    Its exact RTRL takes time and memory in proportion to the number of weights.
    """

    _reads_all_parts = True

    def _build(self, weights: Weights, n_inputs: int, n_outputs: int) -> CellBlock:
        return LRUBlock(weights, self.n_hidden, n_inputs)
