"""Normalised least mean squares, the default for a linear filter. For taps x of running mean square P:

    w -= rate e x / (x'x + P + regularization P)

The bias counts as one more tap of power P, so that no units matter. The regularisation keeps noise from
moving the weights while the inputs are quiet, and gives a short filter the smaller steps that it needs.
"""

import math
from dataclasses import dataclass
from typing import Any

from streamrnn.linalg import Vector, Vector64, add_scaled, dot
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.linear import LinearNetwork
from streamrnn.rnn.network.optimizer import LARGEST_STEP, Optimizer, OptimizerBlock
from streamrnn.rnn.network.readout import readout_in
from streamrnn.runtime.block import kernel, scratch, setting, state
from streamrnn.stream.moments import followed

POWER_RATE = 1e-4  # slow enough to span the pauses in speech
LEAST_POWER, LARGEST_GAIN = 1e-24, 1e38  # which fits float32


class NLMSBlock(OptimizerBlock):
    """`observe` takes the step, as a pass through `gradient` would double the cost of a long filter."""

    rate: float = setting()
    regularization: float = setting()
    power: float = state()
    samples: int = state()
    is_finite: bool = scratch()

    @kernel
    def observe(self, activity: Activity, errors: Vector, targets: Vector64) -> None:
        n_taps, readout = self.network.n_features - 1, readout_in(self.network, self.network.weights.values)
        taps = activity.features[:n_taps]
        energy = dot(taps, taps)
        self.is_finite = energy < math.inf
        if not self.is_finite:
            return
        self.samples += 1
        power = self.power = max(followed(self.power, energy / n_taps, POWER_RATE, self.samples), LEAST_POWER)
        for k in range(len(errors)):
            # The error carries its target's weight, which must not make the step overshoot.
            norm = max(self.importances[k], 1.0) * (energy + power) + self.regularization * power
            gain = -self.rate * errors[k] / norm
            if abs(gain) < LARGEST_GAIN and gain * gain * (energy + power * power) < LARGEST_STEP**2:
                add_scaled(readout[k, :n_taps], gain, taps)
                readout[k, n_taps] += gain * power
            else:
                self.is_finite = False

    @kernel
    def update(self) -> bool:
        return self.is_finite

    @kernel
    def restart(self) -> None:
        self.samples = 0

    @kernel
    def largest_output_bias(self) -> float:
        return math.inf


@dataclass(frozen=True)
class NLMS(Optimizer):
    rate: float = 0.5
    regularization: float = 32.0

    def __post_init__(self) -> None:
        self._check_number("rate", below=2)
        self._check_number("regularization", zero=True)

    def _build(self, max_delay: int, **parts: Any) -> OptimizerBlock:
        if not isinstance(parts["network"], LinearNetwork):
            raise ValueError("NLMS serves only cell=None")
        return NLMSBlock(**parts, rate=self.rate, regularization=self.regularization)
