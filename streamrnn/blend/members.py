"""Which learners make up the blend, for given numbers of inputs and outputs."""

from streamrnn.algorithms.rtrl import RTRL
from streamrnn.blend.parts import MemberKalman, NoCell, ReadoutOnly
from streamrnn.blend.weighing import BlendDesign, Member
from streamrnn.cells.elman import Elman
from streamrnn.engine.design import LearnerDesign


def default_blend(n_inputs: int, n_outputs: int, max_delay: int) -> BlendDesign:
    m, shared = n_inputs, {"max_delay": max_delay, "readout_gain": 0.0, "input_gain": 0.4}
    lags = max(32 // m, 1)
    network = LearnerDesign(
        2 * m,
        n_outputs,
        Elman(max(12 - m, 4)),
        RTRL(),
        MemberKalman(3e-6, 3, 3e-7, 0.03),
        lags=max(8 // m, 1),
        unlagged_inputs=m,
        **shared,
    )
    linear = LearnerDesign(
        2 * m,
        n_outputs,
        NoCell(),
        ReadoutOnly(),
        MemberKalman(1e-7, 3),
        lags=lags,
        unlagged_inputs=m,
        **shared,
    )
    return BlendDesign(m, n_outputs, max_delay, (Member("network", network), Member("linear", linear)))


def watcher(n_inputs: int, n_outputs: int) -> LearnerDesign:
    """A cheap linear learner, for a forecaster's alarm when no horizon asked for is one tick."""
    return LearnerDesign(
        n_inputs, n_outputs, NoCell(), ReadoutOnly(), MemberKalman(1e-5), lags=max(16 // n_inputs, 2)
    )
