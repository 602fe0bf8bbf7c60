"""Which learners make up the blend, for given numbers of inputs and outputs.

Streams drift at very different speeds and need very different memories, so no one setting serves them all.
The members span those ranges, and the blend finds the ones that fit. docs/accuracy.md has their table.
"""

from streamrnn.algorithms.rtrl import RTRL
from streamrnn.auto.design import BlendDesign, Member, can_pair_channels
from streamrnn.auto.parts import MemberKalman, NoCell, ReadoutOnly
from streamrnn.cells.elman import Elman
from streamrnn.cells.lru import LRU
from streamrnn.cells.lstm import LSTM
from streamrnn.learner.design import LearnerDesign
from streamrnn.network.cell import Cell
from streamrnn.network.scaler import WILD

# Training a cell costs the square of its weights, so cells shrink as inputs grow, and at last drop out.
FEW_INPUTS, MOST_INPUTS_FOR_LSTM, MOST_INPUTS_FOR_ELMAN = 2, 16, 128
# Most members see inputs clipped to this many spreads, so that an unheard-of input cannot carry the vote.
INPUT_LIMIT = 4.0


def default_blend(n_inputs: int, n_outputs: int, max_delay: int) -> BlendDesign:
    def member(
        name: str,
        kalman: MemberKalman,
        past: int,
        cell: Cell | None = None,
        gain: float = 1.0,
        limit: float = INPUT_LIMIT,
        changes: bool = True,
        levels: bool = True,
        per_channel: bool = False,
    ) -> Member:
        """`past` is how many recent values the readout sees, over all inputs together."""
        seen, predicted = (1, 1) if per_channel else (n_inputs, n_outputs)
        design = LearnerDesign(
            (changes + levels) * seen,
            predicted,
            cell or NoCell(),
            RTRL() if kalman.cell_variance else ReadoutOnly(),
            kalman,
            lags=max(past // seen, 1),
            max_delay=max_delay,
            unlagged_inputs=seen if changes and levels else 0,
            input_gain=gain,
            readout_gain=0.0,
            input_limit=limit,
        )
        return Member(name, design, changes, levels, per_channel)

    members, few = [], n_inputs <= FEW_INPUTS
    if n_inputs <= MOST_INPUTS_FOR_ELMAN:
        units = 12 if few else 6 if n_inputs <= MOST_INPUTS_FOR_LSTM else 4
        kalman = MemberKalman(3e-6, 3.0, cell_noise=3e-7, cell_variance=0.03, overlap_power=0.5)
        members.append(member("elman", kalman, 8, Elman(units), gain=0.8, limit=WILD))
    if n_inputs <= MOST_INPUTS_FOR_LSTM:
        kalman = MemberKalman(3e-4, 3.0, cell_noise=1e-6, cell_variance=0.1)
        members.append(member("lstm", kalman, 8, LSTM(5 if few else 3), gain=0.6))
    members += [
        member(
            "reservoir", MemberKalman(1e-4, 100.0, overlap_power=0), 1, Elman(80), gain=0.6, changes=False
        ),
        member("resonators", MemberKalman(1e-5, 10.0, overlap_power=0.5), 8, LRU(40)),
        member("linear_changes", MemberKalman(1e-7, 0.1), 96, limit=WILD),
        member("linear_levels", MemberKalman(1e-5, 100.0, overlap_power=0), 96, limit=WILD, changes=False),
        member("linear_drifting", MemberKalman(1e-2, 10.0), 8),
        member("linear_tracking", MemberKalman(1.0, 3.0), 2),
        member("linear_cautious", MemberKalman(1e-7, 1e-3), 1, levels=False),
    ]
    if can_pair_channels(n_inputs, n_outputs):
        members.append(
            member("linear_own_channel", MemberKalman(1e-6, 1.0, lag_decay=2), 24, per_channel=True)
        )
    return BlendDesign(n_inputs, n_outputs, max_delay, tuple(members))


def watcher(n_inputs: int, n_outputs: int) -> LearnerDesign:
    """A cheap linear learner, for a forecaster's alarm when no horizon asked for is one tick."""
    lags = max(16 // n_inputs, 2)
    return LearnerDesign(n_inputs, n_outputs, NoCell(), ReadoutOnly(), MemberKalman(1e-5), lags=lags)
