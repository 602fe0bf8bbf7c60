"""A learner that is frozen for good. It needs no state for learning, and its weights are read-only data."""

from streamrnn.export.state import DeviceState, Key
from streamrnn.rnn.network.linear import StatelessAlgorithm
from streamrnn.rnn.network.optimizer import OptimizerBlock
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.runtime.block import Block, fields, kernel
from streamrnn.runtime.layout import Layout

# As constants, these leave the compiler no path to the code that learns.
_SWITCHES = {"is_frozen": 1, "pauses_when_frozen": 1, "is_paused": 1, "sums_gradient": 0, "has_gradient": 0}


class _NoOptimizer(OptimizerBlock):
    @kernel
    def update(self) -> bool:
        return True


def frozen_state(layout: Layout) -> DeviceState:
    """For the layout of a LearnerBlock."""
    root = object.__new__(LearnerBlock)  # and not a subclass, which would add a trace of gradients
    vars(root).update(vars(layout.root), has_trace=False)
    root.algorithm = StatelessAlgorithm(cell=root.network.cell)
    root.optimizer = _NoOptimizer(network=root.network, algorithm=root.algorithm, loss=root.loss)
    scalers = root.input_scaler, root.target_scaler
    read_only: dict[Key, float | None] = {(root, name): value for name, value in _SWITCHES.items()}
    startups = (scaler.startup for scaler in scalers)
    for block in (root.weights, root.network, root.divergence, *scalers, *startups):
        read_only |= _held_still(block, but=("outliers", "targets"))
    read_only |= _held_still(root.optimizer, but=("importances",))
    read_only |= {(root, name): None for name in ("unapplied_targets", "scaled_loss", "baseline_loss")}
    unused = "errors", "scaled_outputs", "unscaled_outputs", *([] if root.max_delay else ["spare_record"])
    read_only |= {(root, name): 0 for name in unused}
    return DeviceState(layout, root, read_only)


def _held_still(block: Block, but: tuple[str, ...]) -> dict[Key, float | None]:
    roles = {name: field.role for name, (_, field) in fields(type(block)).items() if name not in but}
    return {(block, name): None if it == "state" else 0 for name, it in roles.items() if it != "setting"}
