"""Tuned numbers are stored with a model, and are the ones that its kernels read."""

import pickle
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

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


def nudged(settings, made):
    """A design whose tunings all differ from their defaults. They are added to `made`."""
    if isinstance(settings, tuple):
        return tuple(nudged(each, made) for each in settings)
    if not is_dataclass(settings):
        return settings
    changes = {field.name: nudged(getattr(settings, field.name), made) for field in fields(settings)}
    if not isinstance(settings, Tuning):
        return replace(settings, **changes)
    changes |= {name: value * 0.999 for name, value in changes.items() if isinstance(value, float)}
    made.add(tuning := replace(settings, **changes))
    return tuning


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
    layout = Layout(nudged(make()._design, made := set()).build())
    used = {block for block in layout.places if isinstance(block, Tuning)}
    assert used and used <= made
