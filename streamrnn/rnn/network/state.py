"""All that a learner is made of and holds. learning.py and tick.py work on it."""

from streamrnn.compiler.kernels import inline
from streamrnn.linalg import Matrix, Matrix64, Vector, Vector64
from streamrnn.rnn.network.algorithm import AlgorithmBlock
from streamrnn.rnn.network.cell import Activity, Weights
from streamrnn.rnn.network.delay import SupervisedBlock
from streamrnn.rnn.network.divergence import DivergenceDetector
from streamrnn.rnn.network.loss import LossBlock
from streamrnn.rnn.network.optimizer import OptimizerBlock
from streamrnn.rnn.network.readout import Network
from streamrnn.runtime.block import scratch, setting, state
from streamrnn.stream.health import Health
from streamrnn.stream.scaler import Scaler

# A tick's context. Unless the first entry is above zero, the others are taken to be 1.
IS_GIVEN, ELAPSED, FIRST_IMPORTANCE = range(3)


class LearnerState(SupervisedBlock):
    weights: Weights = setting()
    network: Network = setting()
    algorithm: AlgorithmBlock = setting()
    optimizer: OptimizerBlock = setting()
    loss: LossBlock = setting()
    input_scaler: Scaler = setting()
    target_scaler: Scaler = setting()
    health: Health = setting()
    divergence: DivergenceDetector = setting()
    trailing: Activity = setting()
    leading: Activity = setting()
    is_float32: bool = setting()
    loss_needs_units: bool = setting()  # the user's, where the targets are scaled
    holds_scales: bool = setting()  # of the inputs, while no target comes
    takes_gradients: bool = setting()  # from `backward`
    has_trace: bool = setting()  # so it is a TracedLearnerBlock
    clip_room: float = setting()
    has_one_target: bool = setting()
    longest_sequence: int = setting()  # zero for no limit
    lowest_target: float = setting()
    highest_target: float = setting()
    target_slack: float = setting()  # a target this far outside that range is wild

    sums_gradient: bool = state()  # for `gradient`: gradients add up, and the weights stay
    # Whether the algorithm stops while the learner is frozen. One that an older format stored carries on.
    pauses_when_frozen: bool = state(since=4)
    is_paused: bool = state(since=4)
    sequence_ticks: int = state()
    unapplied_targets: int = state()
    skipped_updates: int = state()
    warned: int = state()
    scaled_loss: float = state()
    baseline_loss: float = state(initial=1)
    held_inputs: Vector64 = state("n_inputs")
    inputs_seen: Vector64 = state("n_inputs")
    past_inputs: Matrix64 = state("n_slots", "n_inputs")
    past_seen: Matrix64 = state("n_slots", "n_inputs")
    past_contexts: Matrix64 = state("n_slots", "n_context", since=2)
    # Ticks that begin a sequence are flagged, with the activity that they begin from.
    reset_is_due: bool = state()
    past_resets: Vector64 = state("n_slots")
    past_starts: Matrix = state("n_slots", "trailing.n_state")
    has_gradient: bool = scratch()  # in `target_row`, for the tick that is closing
    accepted_inputs: Vector64 = scratch("n_inputs")
    accepted_targets: Vector64 = scratch("n_targets")
    scaled_outputs: Vector64 = scratch("n_targets")
    unscaled_outputs: Vector64 = scratch("n_targets")
    errors: Vector = scratch("n_targets")
    spare_record: Vector = scratch("network.cell.record_size")


@inline
def context_of(learner: LearnerState, slot: int, entry: int) -> float:
    return float(learner.past_contexts[slot, entry]) if learner.past_contexts[slot, IS_GIVEN] else 1.0
