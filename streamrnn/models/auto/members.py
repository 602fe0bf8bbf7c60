"""What a new AutoLearner is made of, for given numbers of inputs and outputs.

Streams drift at very different speeds and need very different memories, so no one setting serves them all.
The members span those ranges, and the jury finds the ones that fit. docs/auto-learner.md has their table.
"""

import math
from dataclasses import replace
from functools import partial

from streamrnn.models.auto.design import BlendDesign, Member, can_pair_channels
from streamrnn.models.auto.ensemble_design import EnsembleDesign
from streamrnn.models.auto.jury.design import JuryDesign
from streamrnn.models.auto.panels.design import SteadyDesign
from streamrnn.models.auto.parts import MemberKalman, NoCell, ReadoutOnly
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.algorithms.rtrl import RTRL
from streamrnn.rnn.cells.elman import Elman
from streamrnn.rnn.cells.lru import LRU
from streamrnn.rnn.network.cell import Cell
from streamrnn.stream.scaler import WILD

# Training a cell costs the square of its weights, so cells shrink as inputs grow, and at last drop out.
FEW_INPUTS, SOME_INPUTS, MOST_INPUTS_FOR_ELMAN = 2, 16, 128
# Most members see inputs clipped to this many spreads, so that an unheard-of input cannot carry the vote.
INPUT_LIMIT = 4.0


# These cost little, and lose most by waiting for `max_delay`, so they have twins that wait for `min_delay`.
PROMPT_MEMBERS = "linear_drifting", "linear_tracking"
# Ridge regressions and the search cost more with each feature, so an input has fewer when inputs are many.
TREND_FEATURES, LAGGED_VALUES, REMEMBERED_VALUES = 56, 64, 2**17
SPANS = (), (16.0,), (8.0, 64.0), (4.0, 16.0, 64.0), (4.0, 16.0, 64.0, 256.0)  # by how many there is room for

JURY = JuryDesign(
    rates=(1.0, 1 / 8, 1 / 64),
    fading_age=2000.0,
    memory=500.0,
    youth=0.4,
    evenness=0.2,
    drift_age=32.0,
    doubt=0.7,
    late_age=1000.0,
    tolerance=3.0,
    largest_square=4.0,
    factor_rate=0.15,
    growth=0.25,
    most_growth=2.0,
)


def default_ensemble(
    n_inputs: int, n_outputs: int, max_delay: int, min_delay: int, loss: str, coverage: float
) -> EnsembleDesign:
    blends = [default_blend(n_inputs, n_outputs, max_delay, min_delay, loss)]
    if min_delay < max_delay:
        prompt = default_blend(n_inputs, n_outputs, min_delay, min_delay, loss)
        blends.append(replace(prompt, members=tuple(m for m in prompt.members if m.name in PROMPT_MEMBERS)))
    return EnsembleDesign(
        n_inputs,
        n_outputs,
        max_delay,
        min_delay,
        loss,
        coverage,
        tuple(blends),
        _steady_panels(n_inputs, rests_when_dense=loss == "squared"),
        JURY,
        drifting_noise=1e-5,
        shortest_rehearsal=96,
        longest_rehearsal=864,
        rehearsal_stride=4 if n_outputs <= 4 or loss != "squared" else 8,
    )


def _steady_panels(n_inputs: int, rests_when_dense: bool) -> SteadyDesign:
    n_kinds = min(max(TREND_FEATURES // n_inputs, 2 if n_inputs <= TREND_FEATURES else 1), 7)
    return SteadyDesign(
        n_lags=LAGGED_VALUES // n_inputs - 1 if n_inputs <= SOME_INPUTS else 0,
        n_kinds=n_kinds,
        spans=SPANS[max(n_kinds - 3, 0)],
        input_limit=6.0,
        target_limit=10.0,
        horizon=8192.0,
        penalties=(5e-4, 3e-2, 1.0),
        lag_penalties=(1e-6, 1e-2, 1.0),
        n_bent_units=32,
        n_mixed_units=32,
        ticks_per_solution=48,
        capacity=min(max(REMEMBERED_VALUES // (n_kinds * n_inputs), 256), 2048),
        n_searched=20,
        rests_when_dense=rests_when_dense,
        n_few=5,
        n_many=16,
        most_spacing=3.0,
        level_effect=0.1,
        independent_gap=2.0,
        most_emphasis=3.0,
        emphasis_rate=2.0,
        emphasis_decay=0.1,
    )


def default_blend(
    n_inputs: int, n_outputs: int, max_delay: int, min_delay: int | None = None, loss: str = "squared"
) -> BlendDesign:
    # Errors overlap by as long as targets really take, and not by as long as they may.
    lateness = math.log(min_delay + 1, max_delay + 1) if min_delay is not None and max_delay else 1.0
    member = partial(
        new_member, n_inputs, n_outputs, max_delay, lateness=lateness, loss=loss, holds_scales=True
    )
    members, few = [], n_inputs <= FEW_INPUTS
    if n_inputs <= MOST_INPUTS_FOR_ELMAN:
        units = 12 if few else 6 if n_inputs <= SOME_INPUTS else 4
        kalman = MemberKalman(3e-6, 3.0, cell_noise=3e-7, cell_variance=0.03, overlap_power=0.5)
        members.append(member("elman", kalman, 8, Elman(units), gain=0.8, limit=WILD))
    if loss != "squared":  # each class has its own row of weights, so these are fewer and smaller
        members += [
            member("resonators", MemberKalman(1e-5, 1.0, overlap_power=0.5), 8, LRU(16)),
            member("linear_levels", MemberKalman(1e-6, 3.0, overlap_power=0), 4, changes=False),
            member("linear_drifting", MemberKalman(1e-3, 3.0), 8),
            member("linear_tracking", MemberKalman(0.1, 3.0), 2),
        ]
        return BlendDesign(n_inputs, n_outputs, max_delay, tuple(members), loss, holds_scales=True)
    members += [
        member(
            "reservoir", MemberKalman(1e-4, 100.0, overlap_power=0), 1, Elman(80), gain=0.6, changes=False
        ),
        member("resonators", MemberKalman(1e-5, 10.0, overlap_power=0.5), 8, LRU(40)),
        member("linear_changes", MemberKalman(1e-7, 0.1), 96, limit=WILD),
        member("linear_drifting", MemberKalman(1e-2, 10.0), 8),
        member("linear_tracking", MemberKalman(1.0, 3.0), 2),
        member("linear_cautious", MemberKalman(1e-7, 1e-3), 1, levels=False),
    ]
    if few:
        kalman = MemberKalman(1e-5, 100.0, overlap_power=0)
        members.append(member("linear_levels", kalman, 96, limit=WILD, changes=False))
    if can_pair_channels(n_inputs, n_outputs):
        members.append(
            member("linear_own_channel", MemberKalman(1e-6, 1.0, lag_decay=2), 24, per_channel=True)
        )
    return BlendDesign(n_inputs, n_outputs, max_delay, tuple(members), holds_scales=True)


def new_member(
    n_inputs: int,
    n_outputs: int,
    max_delay: int,
    name: str,
    kalman: MemberKalman,
    past: int,
    cell: Cell | None = None,
    gain: float = 1.0,
    limit: float = INPUT_LIMIT,
    changes: bool = True,
    levels: bool = True,
    per_channel: bool = False,
    *,
    lateness: float = 1.0,
    loss: str = "squared",
    holds_scales: bool = False,
) -> Member:
    """`past` is how many recent values the readout sees, over all inputs together."""
    seen, predicted = (1, 1) if per_channel else (n_inputs, n_outputs)
    design = LearnerDesign(
        (changes + levels) * seen,
        predicted,
        cell or NoCell(),
        RTRL() if kalman.cell_variance else ReadoutOnly(),
        replace(kalman, overlap_power=lateness * kalman.overlap_power),
        loss,
        lags=max(past // seen, 1),
        max_delay=max_delay,
        unlagged_inputs=seen if changes and levels else 0,
        input_gain=gain,
        readout_gain=0.0,
        input_limit=limit,
        holds_scales=holds_scales,
    )
    return Member(name, design, changes, levels, per_channel)


def watcher(n_inputs: int, n_outputs: int) -> LearnerDesign:
    """A cheap linear learner, for a forecaster's alarm when no horizon asked for is one tick."""
    lags = max(16 // n_inputs, 2)
    return LearnerDesign(n_inputs, n_outputs, NoCell(), ReadoutOnly(), MemberKalman(1e-5), lags=lags)
