"""The settings of one learner, checked against each other, and the blocks that they make."""

import math
from dataclasses import dataclass
from functools import partial

from streamrnn.rnn.algorithms.hybrid import FPBPTT
from streamrnn.rnn.algorithms.layers import build_for_stack
from streamrnn.rnn.algorithms.rflo import RandomFeedbackNetwork
from streamrnn.rnn.algorithms.rtrl import RTRL
from streamrnn.rnn.cells.elman import TANH, PlainBlock
from streamrnn.rnn.cells.stack import StackBlock
from streamrnn.rnn.losses.named import as_loss
from streamrnn.rnn.network.algorithm import Algorithm, AlgorithmBlock
from streamrnn.rnn.network.cell import Cell, CellBlock, Weights
from streamrnn.rnn.network.declarations import built
from streamrnn.rnn.network.divergence import DivergenceDetector
from streamrnn.rnn.network.linear import LinearNetwork, StatelessAlgorithm
from streamrnn.rnn.network.loss import LogitBlock, Loss, LossBlock
from streamrnn.rnn.network.optimizer import Optimizer
from streamrnn.rnn.network.readout import Network, ReadoutNetwork
from streamrnn.rnn.network.state import FIRST_IMPORTANCE
from streamrnn.rnn.network.tick import LearnerBlock
from streamrnn.rnn.network.traces import TracedLearnerBlock
from streamrnn.runtime.root import Design
from streamrnn.runtime.settings import whole_number
from streamrnn.runtime.thread_pool import MOST_THREADS
from streamrnn.stream.health import Health, HealthRules
from streamrnn.stream.scaler import Scaler, Scaling

TARGET_SLACK = 10.0
# A new scale costs a linear filter time in proportion to its length, so a long one waits out pauses.
LAGS_PER_BACKOFF = 4


@dataclass(frozen=True)
class LearnerDesign(Design):
    n_inputs: int
    n_outputs: int
    cell: Cell | None
    algorithm: Algorithm
    optimizer: Optimizer
    loss: str | Loss = "squared"
    scale: bool = True
    lags: int = 0
    max_delay: int = 0
    dtype: str = "float64"
    unlagged_inputs: int = 0  # the readout sees this many inputs, the last ones, at the present tick only
    input_gain: float = 2.5  # of the first weights
    readout_gain: float = 0.1
    input_limit: float = Scaling().wild  # in spreads
    history: int = 64  # the room for a sequence, if the algorithm keeps all of it
    holds_scales: bool = False  # an input's moves only while targets come, and none is kept from idling
    threads: int = 1  # inside `run`
    trace_decay: float = 0.0
    scaling: Scaling = Scaling()
    health: HealthRules = HealthRules()

    def __post_init__(self) -> None:
        for name in ("n_inputs", "n_outputs", "history"):
            self._check_whole(name, 1)
        for name in ("lags", "max_delay", "unlagged_inputs"):
            self._check_whole(name, 0)
        for name in ("input_gain", "readout_gain", "input_limit"):
            self._check_number(name, zero=True)
        self._check_number("trace_decay", zero=True)
        self._check_part("algorithm", Algorithm, "RTRL()")
        if self.cell is None:
            self._keep("algorithm", RTRL())  # with no recurrent state, every one gives the same gradient
        else:
            self._check_part("cell", Cell, "Elman(16)")
        self._check_part("optimizer", Optimizer, "Adam()")
        built(as_loss(self.loss), LossBlock, self.n_outputs)
        self._check_choice("dtype", ("float64", "float32"))
        self._check_flag("scale")
        self._check_flag("holds_scales")
        self._keep("threads", whole_number("threads", self.threads, 1, MOST_THREADS))
        self.optimizer._check_pairing(self.algorithm, self.loss)
        if self.unlagged_inputs >= self.n_inputs:
            raise ValueError("unlagged_inputs must be below n_inputs")
        if self.cell is not None and self.cell._output_range() is not None:
            self._check_without_readout(self.cell)
        if self.trace_decay:
            self._check_traces()

    def _check_traces(self) -> None:
        if self.trace_decay > 1:
            raise ValueError(f"trace_decay must be from 0 to 1, not {self.trace_decay!r}")
        if reason := self.why_no_gradients():
            raise ValueError(f"trace_decay works through backward(), and {reason}")
        if not self.algorithm._credits_at_once():
            raise ValueError(
                f"trace_decay needs each tick's gradient on that tick, and {self.algorithm} gives it only at "
                "the end of a block: use RTRL() or BPTT(h)"
            )

    def why_no_gradients(self) -> str | None:
        """What keeps this learner from serving `backward`, if anything does."""
        if self.optimizer._needs_targets:
            name = type(self.optimizer).__name__
            return f"{name} needs targets, and cannot learn from a gradient alone: use Adam() or SGD(lr)"
        if self.max_delay:
            return "a learner with max_delay learns from an earlier tick than the latest: use max_delay=0"
        if not as_loss(self.loss)._build(self.n_outputs).has_link_derivative():
            return (
                f"the derivative of the link of {self.loss} is not known: use loss='squared', which has none"
            )
        return None

    def _check_without_readout(self, cell: Cell) -> None:
        reason = f"{type(cell).__name__} has no readout, as its first units are its outputs"
        if as_loss(self.loss)._build(self.n_outputs).has_link:
            raise ValueError(
                f"loss={self.loss!r} needs logits, and {reason}: use 'squared', or an Elman cell"
            )
        if self.lags:
            raise ValueError(f"lags feed the readout, and {reason}: use lags=0, or an Elman cell")
        if self.n_outputs > cell.n_hidden:
            raise ValueError(f"n_outputs must be at most n_hidden, which is {cell.n_hidden}: {reason}")

    def keeps_all_history(self) -> bool:
        return self.algorithm._keeps_all_history()

    def cheaper_choice(self) -> str:
        return "fewer units, BPTT(h) with a small h or SnAp1(), Adam(), or a smaller max_delay or lags"

    def build(self, is_member: bool = False) -> LearnerBlock:
        """A member of another model leaves its inputs' health and its loss for that one to watch."""
        network, algorithm = self._build_linear() if self.cell is None else self._build_recurrent(self.cell)
        if self.threads > 1 and not (network.cell.n_fed_back and isinstance(self.algorithm, RTRL | FPBPTT)):
            raise ValueError(
                "threads share out the sensitivities of RTRL() or FPBPTT(h), for one layer whose units feed "
                f"each other. cell={self.cell} with {self.algorithm} has none to share: use threads=1"
            )
        output_range = None if self.cell is None else self.cell._output_range()
        loss_settings = as_loss(self.loss)
        loss = loss_settings._build(self.n_outputs)
        scales_targets = self.scale and not loss.has_link and not output_range
        lowest, highest = output_range or (-math.inf, math.inf)
        trailing = network.new_activity()
        backoff = self.lags / LAGS_PER_BACKOFF if self.cell is None else 1.0
        scaler = partial(Scaler, detects_startup=self.holds_scales, least_backoff=backoff, rules=self.scaling)
        trace = {"trace_decay": self.trace_decay} if self.trace_decay else {}
        return (TracedLearnerBlock if trace else LearnerBlock)(
            self.n_inputs,
            self.n_outputs,
            self.max_delay,
            targets_need_check=isinstance(loss, LogitBlock),
            n_context=FIRST_IMPORTANCE + self.n_outputs,
            weights=network.weights,
            network=network,
            algorithm=algorithm,
            optimizer=self.optimizer._build(self.max_delay, network=network, algorithm=algorithm, loss=loss),
            loss=loss,
            loss_needs_units=scales_targets and not loss_settings._is_scale_free,
            clip_room=loss_settings._clip_room,
            has_one_target=loss_settings._has_one_target,
            input_scaler=scaler(self.n_inputs, self.scale, self.input_limit),
            target_scaler=scaler(self.n_outputs, scales_targets),
            holds_scales=self.holds_scales,
            health=Health(0 if is_member else self.n_inputs, self.health),
            divergence=DivergenceDetector(n_targets=0 if is_member else self.n_outputs, loss=loss),
            takes_gradients=self.why_no_gradients() is None,
            has_trace=bool(trace),
            **trace,
            trailing=trailing,
            leading=network.new_activity() if self.max_delay else trailing,
            is_float32=self.dtype == "float32",
            longest_sequence=self.history if self.keeps_all_history() else 0,
            lowest_target=lowest,
            highest_target=highest,
            target_slack=TARGET_SLACK if self.scale else math.inf,
        )

    def _build_linear(self) -> tuple[Network, AlgorithmBlock]:
        cell = PlainBlock(Weights(size=0), 0, self.n_inputs, activation=TANH)
        return LinearNetwork(cell, self.n_outputs, self.lags), StatelessAlgorithm(cell=cell)

    def _build_recurrent(self, settings: Cell) -> tuple[Network, AlgorithmBlock]:
        cell = built(settings, CellBlock, Weights(size=0), self.n_inputs, self.n_outputs)
        if cell.n_forced and self.max_delay:
            raise ValueError("teacher_forcing needs each target before the next tick, so max_delay must be 0")
        network: Network
        if settings._output_range():
            sizes = {"n_outputs": self.n_outputs, "n_features": 0}
            network = Network(cell=cell, weights=cell.weights, input_gain=self.input_gain, **sizes)
        else:
            network = (RandomFeedbackNetwork if self.algorithm._has_random_feedback() else ReadoutNetwork)(
                cell,
                self.n_outputs,
                self.lags,
                n_lagged=self.n_inputs - self.unlagged_inputs,
                squashes=settings._layers()[-1]._reads_all_parts,
                input_gain=self.input_gain,
                readout_gain=self.readout_gain,
            )
        history = self.history + 1  # one tick to spare, for `predict` at the limit
        if isinstance(cell, StackBlock):
            return network, build_for_stack(self.algorithm, cell, history)
        return network, self.algorithm._build(cell, history)
