"""The extended Kalman filter, with the weights as its state (Singhal and Wu, 1989).

For each output with a target, H = dy/dw, e = y - d, and R follows the recent e^2:

    S = H P H' + R;   w -= P H' e / S;   P -= P H' H P / S

and then P grows by process_noise * R. A wild error raises its own S, so that it moves the weights little.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Vector, Vector64, add_scaled, dot, fill
from streamrnn.rnn.network.algorithm import Algorithm
from streamrnn.rnn.network.cell import Activity
from streamrnn.rnn.network.loss import LogitBlock, Loss
from streamrnn.rnn.network.optimizer import Optimizer, OptimizerBlock
from streamrnn.rnn.network.readout import Network
from streamrnn.rnn.optimizers.covariance import Covariance
from streamrnn.rnn.optimizers.filter import FilterBlock
from streamrnn.rnn.optimizers.logit_kalman import LogitKalmanBlock, SplitLogitKalmanBlock
from streamrnn.runtime.block import kernel, setting, state

NOISE_RATE = 0.002
WILD_SQUARE = 25.0  # a squared error adds to R as if it were at most this many times R
WILD_INNOVATION = 100.0  # S is at least the squared error over this
LEAST_NOISE = 1e-10  # keeps P within the precision of float64
IDLE_TICKS = 64  # a target that has repeated for this long says nothing about the noise


class KalmanBlock(FilterBlock):
    """One covariance over all the weights."""

    noise: Vector64 = state("network.n_outputs", initial=1)
    noise_samples: Vector64 = state("network.n_outputs")
    last_targets: Vector64 = state("network.n_outputs")
    repeats: Vector64 = state("network.n_outputs")

    @kernel
    def observe(self, activity: Activity, errors: Vector, targets: Vector64) -> None:
        fill(self.step, 0.0)
        noise, _ = follow_noises(self, errors, targets)
        for k in range(len(errors)):
            if not math.isnan(targets[k]):
                self.measure(activity, k, errors[k] / self.importances[k], 0.0)
        self.covariance.drift(noise)

    @kernel
    def follow_noise(self, k: int, error: float, target: float) -> None:
        self.repeats[k] = self.repeats[k] + 1 if target == self.last_targets[k] else 0.0
        self.last_targets[k] = target
        if self.repeats[k] < IDLE_TICKS:
            share = min(self.importances[k], 1.0)
            self.noise_samples[k] += share
            rate = share * max(NOISE_RATE, 1 / (self.noise_samples[k] + 1))
            self.noise[k] += rate * (min(error * error, WILD_SQUARE * self.noise[k]) - self.noise[k])
            self.noise[k] = max(self.noise[k], LEAST_NOISE)

    @kernel
    def measure(self, activity: Activity, k: int, error: float, other_variance: float) -> float:
        """Add output k's correction to `step`, and return its innovation variance."""
        covariance, step = self.covariance, self.step[: self.covariance.size]
        fill(self.direction, 0.0)
        self.direction[k] = 1.0
        variance = self.project(activity) + other_variance
        error += dot(step, covariance.jacobian)  # earlier outputs have moved the weights already
        variance = innovation_variance(self, variance, k, error)
        covariance.shrink(variance)
        add_scaled(step, -error / variance, covariance.gain)
        return variance

    @kernel
    def restart(self) -> None:
        restart_filter(self)


class SplitKalmanBlock(KalmanBlock):
    """For many outputs, at a cost that hardly grows with their number.

    The readout's rows all see the same features, so they share one covariance. `covariance` covers only the
    cell's weights, which learn from one output on each tick, in turn.
    """

    readout: Covariance = setting()
    turn: int = state()

    @kernel
    def observe(self, activity: Activity, errors: Vector, targets: Vector64) -> None:
        fill(self.step, 0.0)
        noise, count = follow_noises(self, errors, targets)
        readout, n_cell = self.readout, self.covariance.size
        variance, precision = readout.project(activity.features), 0.0
        chosen = self.turn % count if count > 1 else 0
        for k in range(len(errors)):
            if math.isnan(targets[k]):
                continue
            # The shared covariance is in units of the mean noise.
            share, error = self.noise[k] / noise, errors[k] / self.importances[k]
            if chosen == 0 and self.covariance.size:
                total = self.measure(activity, k, error, share * variance) / share
                self.covariance.drift(self.noise[k])
            else:
                total = innovation_variance(self, share * variance, k, error) / share
            chosen -= 1
            precision += 1 / total
            row = self.step[n_cell + k * readout.size : n_cell + (k + 1) * readout.size]
            add_scaled(row, -error / total, readout.gain)
        readout.shrink(count / precision)
        readout.drift(noise)
        self.turn += 1

    @kernel
    def restart(self) -> None:
        restart_filter(self)
        self.readout.is_started = False


@inline
def follow_noises(kalman: KalmanBlock, errors: Vector, targets: Vector64) -> tuple[float, int]:
    """The mean noise of the outputs that have a target, and how many they are."""
    noise, count = 0.0, 0
    for k in range(len(errors)):
        if not math.isnan(targets[k]):
            kalman.follow_noise(k, errors[k] / kalman.importances[k], targets[k])
            noise, count = noise + kalman.noise[k], count + 1
    return noise / count, count


@inline
def innovation_variance(kalman: KalmanBlock, of_weights: float, k: int, error: float) -> float:
    """NaN if the covariance has lost its positivity, which skips the update and restarts the filter."""
    variance = of_weights + kalman.overlap * kalman.noise[k] / kalman.importances[k]
    return max(variance, error * error / WILD_INNOVATION) if of_weights >= 0 else math.nan


@inline
def restart_filter(kalman: KalmanBlock) -> None:
    kalman.covariance.is_started = False
    fill(kalman.noise, 1.0)
    fill(kalman.noise_samples, 0.0)


@dataclass(frozen=True)
class Kalman(Optimizer):
    """Second-order training with no learning rate, at a cost in the square of the number of weights.

    Args:
        process_noise: How fast the readout's weights may drift: their variance per tick, as a multiple of the
            measurement noise. The cell's weights get a tenth of it.
        initial_variance: How far the readout's weights may be from their start. The cell's get a hundredth.
    """

    _needs_targets: ClassVar[bool] = True
    process_noise: float = 3e-6
    initial_variance: float = 3.0
    # Outputs times weights squared. It is a field so that checkpoints hold it.
    _most_joint_work: int = field(default=2**21, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        self._check_number("process_noise", zero=True)
        self._check_number("initial_variance")
        self._check_whole("_most_joint_work", 0)

    def _check_pairing(self, algorithm: Algorithm, loss: str | Loss) -> None:
        if not isinstance(loss, str):
            raise ValueError(
                "Kalman needs a model of the noise. It has one for 'squared', 'binary' and 'cross_entropy' "
                f"and cannot serve loss={loss!r}: use Adam()"
            )
        if not algorithm._gives_jacobian():
            raise ValueError(
                f"Kalman needs each output's derivative on every tick, and trusts it. {algorithm} "
                "cannot give that: use RTRL() or BPTT(h)"
            )

    def _cell_prior(self) -> tuple[float, float]:
        """The first variance and the drift of the cell's weights."""
        return self.initial_variance / 100, self.process_noise / 10

    def _priors(self, network: Network) -> NDArray[np.float64]:
        """A row of first variances and a row of drifts, with a column for each weight."""
        priors = np.empty((network.weights.size, 2))
        priors[:] = self.initial_variance, self.process_noise
        priors[: network.cell.n_weights] = self._cell_prior()
        return priors.T

    def _overlap(self, max_delay: int) -> float:
        return max_delay + 1.0

    def _build(self, max_delay: int, **parts: Any) -> OptimizerBlock:
        network, trains_cell = parts["network"], self._cell_prior()[0] > 0
        n_cell, size, priors = network.cell.n_weights, network.weights.size, partial(self._priors, network)
        n_fixed = 0 if trains_cell else n_cell
        parts |= {"overlap": self._overlap(max_delay), "n_fixed": n_fixed, "n_trained": size - n_fixed}
        if isinstance(parts["loss"], LogitBlock):
            return self._build_for_logits(priors, likelihood=parts["loss"], **parts)
        if trains_cell and (network.n_outputs == 1 or network.n_outputs * size**2 <= self._most_joint_work):
            return KalmanBlock(**parts, covariance=Covariance(0, size, priors))
        readout = Covariance(n_cell, network.n_features, priors)
        return SplitKalmanBlock(**parts, covariance=Covariance(0, n_cell - n_fixed, priors), readout=readout)

    def _build_for_logits(self, priors: Any, **parts: Any) -> OptimizerBlock:
        network, n_fixed, n_trained = parts["network"], parts["n_fixed"], parts["n_trained"]
        if network.n_outputs == 1 or network.n_outputs * n_trained**2 <= self._most_joint_work:
            return LogitKalmanBlock(**parts, covariance=Covariance(n_fixed, n_trained, priors))
        n_cell, n_features = network.cell.n_weights, network.n_features
        starts = range(n_cell, network.weights.size, n_features)
        rows = tuple(Covariance(start, n_features, priors) for start in starts)
        return SplitLogitKalmanBlock(**parts, covariance=Covariance(0, n_cell - n_fixed, priors), rows=rows)
