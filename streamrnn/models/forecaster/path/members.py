"""The blend of a new path forecaster. The rest of the model has the long memory, so this one is small."""

from functools import partial

from streamrnn.models.auto.design import BlendDesign, can_pair_channels
from streamrnn.models.auto.members import new_member
from streamrnn.models.auto.parts import MemberKalman
from streamrnn.rnn.cells.elman import Elman
from streamrnn.rnn.cells.lstm import LSTM
from streamrnn.stream.scaler import WILD


def path_blend(n_inputs: int, n_outputs: int, horizons: tuple[int, ...]) -> BlendDesign:
    max_delay = min(horizons) - 1
    member = partial(new_member, n_inputs, n_outputs, max_delay)
    fixed = MemberKalman(1e-4, 100.0, overlap_power=0)
    members = [
        member("reservoir", fixed, 1, Elman(80), gain=0.6, changes=False),
        member("linear_drifting", MemberKalman(1e-2, 10.0), 8),
        member("linear_tracking", MemberKalman(1.0, 3.0), 2),
        member("linear_cautious", MemberKalman(1e-7, 1e-3), 1, levels=False),
    ]
    # Training a cell costs the square of its weights, so cells shrink as inputs grow, and at last drop out.
    if n_inputs <= 128:
        trained = MemberKalman(3e-6, 3.0, cell_noise=3e-7, cell_variance=0.03, overlap_power=0.5)
        units = 10 if n_inputs <= 2 else 6 if n_inputs <= 16 else 4
        members.append(member("elman", trained, 8, Elman(units), gain=0.8, limit=WILD))
    if n_inputs <= 16 and len(horizons) <= 8:  # a path needs the room for its knots
        drifting = MemberKalman(3e-4, 3.0, cell_noise=1e-6, cell_variance=0.1)
        members.append(member("lstm", drifting, 8, LSTM(4 if n_inputs <= 2 else 3), gain=0.6))
    if n_inputs > 1:
        steady = MemberKalman(1e-5, 100.0, overlap_power=0)
        members.append(member("linear_levels", steady, 96, limit=WILD, changes=False))
    if can_pair_channels(n_inputs, n_outputs):
        own = MemberKalman(1e-6, 1.0, lag_decay=2)
        members.append(member("linear_own_channel", own, 24, per_channel=True))
    return BlendDesign(n_inputs, n_outputs, max_delay, tuple(members))
