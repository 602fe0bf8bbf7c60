"""Tuned numbers are stored with a model, and are the ones that its kernels read."""

import pickle
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

from bench import size
from streamrnn import AutoLearner, Forecaster, Monitor, OnlineLearner
from streamrnn.models.base.model import Model
from streamrnn.runtime.layout import Layout
from streamrnn.stream.scaler import Scaling
from streamrnn.stream.tuning import Tuning


def test_a_stored_model_keeps_its_own_numbers():
    usual, lenient = OnlineLearner(1), OnlineLearner(1)
    Model.__init__(lenient, replace(usual._design, scaling=Scaling(wild=100)), 0)
    lenient, readings = pickle.loads(pickle.dumps(lenient)), np.r_[np.tile([-1.0, 1.0], 200), 50]
    for learner in (usual, lenient):
        learner.run(readings, np.zeros(401))
    assert (usual.stats.outliers, lenient.stats.outliers) == (1, 0)


@pytest.mark.parametrize("wrong", [-1, np.nan, np.inf, "4", True])
def test_a_number_that_cannot_be_meant_is_refused(wrong):
    with pytest.raises(ValueError, match="far must be a finite number"):
        Scaling(far=wrong)


def nudged(settings):
    """A design whose tunings all differ from their defaults."""
    if isinstance(settings, tuple):
        return tuple(map(nudged, settings))
    if not is_dataclass(settings):
        return settings
    changes = {field.name: nudged(getattr(settings, field.name)) for field in fields(settings)}
    if isinstance(settings, Tuning):
        changes |= {name: value * 1.001 for name, value in changes.items() if isinstance(value, float)}
    return replace(settings, **changes)


def tunings_in(design):
    return {block for block in Layout(design.build()).places if isinstance(block, Tuning)}


@pytest.mark.parametrize(
    "make",
    [
        lambda: OnlineLearner(1),
        lambda: AutoLearner(2),
        lambda: Monitor(2),
        lambda: Forecaster(2, n_known=1),
        lambda: Forecaster(learner=OnlineLearner),
    ],
)
def test_no_block_of_a_new_model_falls_back_on_a_default(make):
    design = make()._design
    assert tunings_in(design) and not tunings_in(design) & tunings_in(nudged(design))


def constants_in(source):
    return [name for kind, _, name in size.tuned_numbers(source) if kind == "constants"]


@pytest.mark.parametrize("folder", size.FOLDERS)
def test_no_tuned_number_is_a_constant_of_a_module(folder):
    assert constants_in("A, B = range(2)\nFLAG = 1 << 9\nRATE, TINY = 0.3, 1e-30") == ["RATE"]
    found = [name for path in (size.PACKAGE / folder).glob("*.py") for name in constants_in(path.read_text())]
    assert not found, "make it a field of a Tuning or, if it could never be tuned, list it in bench/size.py"
