"""The designs of the Kalman-trained members, which learn from each target once, as it comes."""

import math
from dataclasses import dataclass, replace
from functools import partial

from streamrnn.models.auto.parts import MemberKalman, NoCell, ReadoutOnly
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.algorithms.rtrl import RTRL
from streamrnn.rnn.cells.elman import Elman
from streamrnn.runtime.settings import Settings


@dataclass(frozen=True)
class KalmanMember(Settings):
    """A learner of each input's change and level."""

    name: str
    design: LearnerDesign

    def __post_init__(self) -> None:
        self._check_part("design", LearnerDesign, "a learner's design")


def kalman_members(
    n_inputs: int, n_outputs: int, max_delay: int, min_delay: int, loss: str
) -> tuple[KalmanMember, ...]:
    # Errors overlap by as long as targets really take, and not by as long as they may.
    lateness = math.log(min_delay + 1, max_delay + 1) if max_delay else 1.0
    learner = partial(
        LearnerDesign,
        2 * n_inputs,
        n_outputs,
        loss=loss,
        lags=max(8 // n_inputs, 1),
        max_delay=max_delay,
        unlagged_inputs=n_inputs,
        input_gain=0.5,
        readout_gain=0.0,
        holds_scales=True,
    )
    members = []
    if n_inputs <= 128:  # training a cell costs the square of its weights
        # Units that start saturated are slow to find a plant's dynamics. So a modest input gain starts them
        # nearly linear, and the readout is left free to be large.
        kalman = MemberKalman(
            initial_variance=30.0, cell_noise=3e-7, cell_variance=0.03, overlap_power=lateness / 2
        )
        cell = Elman(12 if n_inputs <= 2 else 6 if n_inputs <= 4 else 4)
        members.append(KalmanMember("elman", learner(cell, RTRL(), kalman)))
    linear = partial(learner, NoCell(), ReadoutOnly(), input_limit=4.0)
    for name, noise, past in ("linear_drifting", 1e-2, 8), ("linear_tracking", 1.0, 2):
        kalman = MemberKalman(noise if loss == "squared" else noise / 10, overlap_power=lateness)
        members.append(KalmanMember(name, linear(kalman, lags=max(past // n_inputs, 1))))
        if min_delay < max_delay:  # a learner takes its targets in order, so a twin takes the prompt ones
            prompt = replace(kalman, overlap_power=1.0)
            twin = replace(members[-1].design, optimizer=prompt, max_delay=min_delay)
            members.append(KalmanMember(name, twin))
    return tuple(members)


def watcher(n_inputs: int, n_outputs: int) -> LearnerDesign:
    """A cheap linear learner, for a forecaster's alarm when no horizon asked for is one tick."""
    lags = max(16 // n_inputs, 2)
    return LearnerDesign(n_inputs, n_outputs, NoCell(), ReadoutOnly(), MemberKalman(1e-5), lags=lags)
