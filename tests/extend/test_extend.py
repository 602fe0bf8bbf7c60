"""A user's own cell or loss works wherever it is defined, and each mistake in one is named."""

import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from twins import describe, forced

import streamrnn
from streamrnn import CTRNN, GRU, LRU, LSTM, Elman, Huber, OnlineLearner, Quantile, Stack, WilliamsZipser
from streamrnn.extend import check_cell, check_loss
from streamrnn.runtime.settings import Settings

RELEASED = (Path(__file__).parent / "released_cell.py").read_text()
IMPORTS = "import math\nfrom dataclasses import dataclass\nfrom streamrnn.extend import *\n"
CELL = IMPORTS + RELEASED[RELEASED.index("class LeakyBlock") :]
LOSS = f"""{IMPORTS}
class PoissonBlock(LossBlock):
    @kernel
    def link(self, outputs: Vector, y: Vector64) -> None:
        for k in range(len(y)):
            y[k] = math.exp(min(outputs[k], 30.0))

    @kernel
    def value(self, y: Vector64, d: Vector64) -> float:
        total = 0.0
        for k in range(len(y)):
            if not math.isnan(d[k]):
                total += y[k] - d[k] * math.log(y[k])
        return total

    @kernel
    def derivative(self, y: Vector64, d: Vector64, errors: Vector) -> None:
        for k in range(len(y)):
            errors[k] = y[k] - d[k]

@dataclass(frozen=True)
class Poisson(Loss):
    def _build(self, n_outputs):
        return PoissonBlock()
"""


@pytest.fixture
def define(monkeypatch):
    """Runs source that has no file, as a notebook does."""
    monkeypatch.setattr(Settings, "_kinds", dict(Settings._kinds))

    def run(source, old="", new=""):
        assert old in source
        monkeypatch.setitem(sys.modules, "notebook", module := types.ModuleType("notebook"))
        exec(source.replace(old, new), vars(module))
        return module

    return run


@pytest.mark.parametrize(
    "cell",
    [
        *(make(3) for make in (Elman, WilliamsZipser, forced, GRU, LSTM, LRU, CTRNN)),
        Elman(3, "relu"),
        Stack(LRU(2), LRU(2)),
        Stack(GRU(2), CTRNN(2)),
    ],
    ids=describe,
)
def test_our_own_cells_pass(cell):
    check_cell(cell)


@pytest.mark.parametrize(
    "loss", ["squared", "binary", "cross_entropy", Huber(), Quantile([0.1, 0.7])], ids=describe
)
def test_our_own_losses_pass(loss):
    check_loss(loss)


def test_the_first_releases_example_still_works_and_can_be_a_layer(define):
    leaky = define(RELEASED).Leaky
    check_cell(leaky(5, leak=0.3))
    check_cell(Stack(leaky(2), leaky(2)))


def test_a_users_loss_with_a_link_learns_a_rate(define):
    loss, rng = define(LOSS).Poisson(), np.random.default_rng(0)
    check_loss(loss, 1, targets=[0, 1, 4])
    x = rng.normal(size=8000)
    rate = np.exp(1 + np.tanh(x))
    outputs = OnlineLearner(1, cell=Elman(4), loss=loss).run(x, rng.poisson(rate))[:, 0]
    assert abs(outputs / rate - 1)[-1000:].mean() < 0.1


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("def activate", "def activte", "LeakyBlock.*activate"),
        ("    CARRIES = True\n", "", "LeakyBlock.*CARRIES = True"),
        ("CARRIES = True", "CARRIES, PARTS = True, 3", "PARTS must"),
        ("CARRIES = True", "CARRIES, RECURRENT_GATES = True, 2", "RECURRENT_GATES must"),
        ("CARRIES = True", "CARRIES, UNDRIVEN_GATES = True, 1", "no gate for the inputs"),
        ("tanh(drives", "tanh(self.elapsed * drives", "TIMED = True"),
        ("carries: Matrix", "carries", "carries"),
        ("def _build", "def build", "Leaky must supply _build"),
        ("return LeakyBlock", "LeakyBlock", "must return a CellBlock"),
        (", leak=self.leak", "", "LeakyBlock.*leak"),
    ],
)
def test_a_wrongly_declared_cell_is_refused_by_name(define, old, new, named):
    with pytest.raises(TypeError, match=named):
        OnlineLearner(1, cell=define(CELL, old, new).Leaky(3))


@pytest.mark.parametrize("name", ["value", "derivative"])
def test_a_kernel_that_is_not_supplied_is_refused_by_name(define, name):
    with pytest.raises(TypeError, match=f"PoissonBlock.*{name}"):
        OnlineLearner(1, loss=define(LOSS, f"def {name}", "def other").Poisson())


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [("fresh * fresh", "fresh", "check the slopes"), ("= 1 - self.leak", "= 0.49", "check the carries")],
)
def test_a_wrong_derivative_fails_the_check_with_its_likely_cause(define, old, new, named):
    with pytest.raises(AssertionError, match=named):
        check_cell(define(CELL, old, new).Leaky(3))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("= y[k] - d[k]\n", "= 1 - d[k] / y[k]\n", "before any link"),
        ("not math.isnan(d[k])", "True", "is NaN"),
    ],
)
def test_a_wrong_loss_fails_the_check_with_its_likely_cause(define, old, new, named):
    with pytest.raises(AssertionError, match=named):
        check_loss(define(LOSS, old, new).Poisson())


def test_a_cell_from_python_c_with_string_annotations_and_our_name_captures_no_checkpoint(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    OnlineLearner(1, cell=Elman(3)).save(ours)
    script = f"""from __future__ import annotations
{CELL.replace("class Leaky(", "class Elman(")}
import streamrnn
assert type(streamrnn.load({str(ours)!r})._design.cell) is streamrnn.Elman
learner = streamrnn.OnlineLearner(1, cell=Elman(3))
learner.run([1, 2, 4], [0, 1, 0])
learner.save({str(theirs)!r})
assert streamrnn.load({str(theirs)!r}).step(1) == learner.step(1)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(ValueError, match=r"__main__\.Elman|Elman.*__main__"):
        streamrnn.load(theirs)
