"""Puts a cell or a loss through every algorithm that suits it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamrnn.extend.trial import TICKS, Trial
from streamrnn.models.base.arguments import as_table
from streamrnn.models.learner.design import LearnerDesign
from streamrnn.rnn.algorithms.bptt import BPTT, EpochwiseBPTT
from streamrnn.rnn.algorithms.hybrid import FPBPTT
from streamrnn.rnn.algorithms.rflo import RFLO
from streamrnn.rnn.algorithms.rtrl import RTRL
from streamrnn.rnn.algorithms.snap import SnAp1
from streamrnn.rnn.algorithms.uoro import UORO
from streamrnn.rnn.cells.elman import Elman
from streamrnn.rnn.losses.named import as_loss
from streamrnn.rnn.network.algorithm import Algorithm
from streamrnn.rnn.network.cell import Cell, CellBlock
from streamrnn.rnn.network.loss import Loss
from streamrnn.rnn.optimizers.sgd import SGD

N_INPUTS = 2
SLOPES = "One tick shows it, so check the slopes that activate writes"
CARRIES = (
    "It takes more than one tick to show, so check the carries that activate writes, and that the class sets "
    "CARRIES = True if the new state depends on the old. Then check any slope that depends on the old state"
)
DERIVATIVE = "Check that derivative writes the slope of value by the network's outputs, before any link"


def check_cell(cell: Cell, *, seed: int = 0) -> None:
    """Raise AssertionError, with the likely cause, unless the cell's gradients match finite differences and
    it keeps every learner's promises. A few units are enough, and quickest.
    """
    block = LearnerDesign(N_INPUTS, 1, cell, BPTT(1), SGD(0)).build().network.cell
    rng = np.random.default_rng(seed)
    X, D = rng.normal(size=(TICKS, N_INPUTS)), rng.uniform(0.1, 0.9, (TICKS, 1))
    D[3::4] = np.nan
    elapsed = np.where(
        np.arange(TICKS) % 3 == 2, 1.0, rng.exponential(size=TICKS) if block.uses_elapsed() else 1
    )
    for algorithm, is_exact in _algorithms(cell, block):
        trial = Trial(f"{cell} under {algorithm}", X, D, elapsed, cell=cell, algorithm=algorithm, seed=seed)
        if is_exact:
            trial.check_gradient(1, SLOPES)
            trial.check_gradient(TICKS, CARRIES)
        trial.check_promises()
    Trial(str(cell), X, D, elapsed, cell=cell, algorithm=BPTT(4), seed=seed).check_float32()


def check_loss(loss: Loss | str, n_outputs: int = 2, *, targets: Any = None, seed: int = 0) -> None:
    """`check_cell` for a loss. Give some rows of `targets` if not every number is one: by default they are
    normal, or for a loss with a link, probabilities.
    """
    cell, rng = Elman(3), np.random.default_rng(seed)
    learner = LearnerDesign(N_INPUTS, n_outputs, cell, BPTT(1), SGD(0), loss).build()
    X, shape = rng.normal(size=(TICKS, N_INPUTS)), (TICKS, n_outputs)
    if targets is not None:
        D = rng.choice(as_table("targets", targets, n_outputs), TICKS)
    elif learner.loss.has_link:
        D = rng.dirichlet(np.ones(max(n_outputs, 2)), TICKS)[:, :n_outputs]
    else:
        D = rng.normal(size=shape) * np.geomspace(0.1, 10, TICKS)[:, None]
    D[3::4, slice(None) if as_loss(loss)._has_one_target else 0] = np.nan
    options: dict[str, Any] = {"cell": cell, "loss": loss, "seed": seed}
    for algorithm, is_exact in _algorithms(cell, learner.network.cell):
        trial = Trial(f"{loss} under {algorithm}", X, D, np.ones(TICKS), algorithm=algorithm, **options)
        if is_exact:
            trial.check_gradient(TICKS, DERIVATIVE)
        trial.check_promises()
    Trial(str(loss), X, D, np.ones(TICKS), algorithm=BPTT(4), **options).check_float32()


def _algorithms(cell: Cell, block: CellBlock) -> Iterator[tuple[Algorithm, bool]]:
    """Those that suit the cell, and whether each should give the true gradient."""
    is_layered, is_diagonal = len(cell._layers()) > 1, block.is_diagonal()
    for algorithm in EpochwiseBPTT(), BPTT(None), BPTT(TICKS, stride=5), FPBPTT(5):
        yield algorithm, True
    yield RTRL(), not (is_layered and is_diagonal)
    yield SnAp1(), is_diagonal and not is_layered
    if block.last_layer() is block:
        yield RFLO(), False
        if not is_diagonal:
            yield UORO(), False
