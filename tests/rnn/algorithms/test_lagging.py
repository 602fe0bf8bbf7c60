"""RTRL's sensitivities lag by up to three ticks, which must show in no result."""

import copy
import pickle

import numpy as np
import pytest
from subjects import plant

from streamrnn import GRU, LSTM, SGD, Elman, Kalman, OnlineLearner
from streamrnn.models.base.model import layout_of
from streamrnn.rnn.algorithms import dense
from streamrnn.rnn.algorithms.lagging import SPAN, Lagging


@pytest.fixture
def lagging_and_stepwise(monkeypatch):
    def make(*sizes, **options):
        lagging = OnlineLearner(*sizes, **options)
        monkeypatch.setattr(dense, "LEAST_LAGGING", 10**6)
        layout_of.cache_clear()
        stepwise = OnlineLearner(*sizes, **options)
        assert isinstance(lagging._root.algorithm.sensitivities, Lagging)
        assert isinstance(stepwise._root.algorithm.sensitivities, dense.Stepwise)
        return lagging, stepwise

    yield make
    layout_of.cache_clear()


@pytest.mark.parametrize("cell", [Elman(7), GRU(9), LSTM(4)], ids=str)
@pytest.mark.parametrize("optimizer", [SGD(0.1), Kalman()], ids=["SGD", "Kalman"])
def test_it_follows_sensitivities_that_advance_on_every_tick(lagging_and_stepwise, cell, optimizer):
    """The weights move fast, and Kalman asks for several gradients on one tick."""
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(90, 2)), rng.normal(size=(90, 3))
    D[rng.random(D.shape) < 0.5] = np.nan
    resets = np.isin(np.arange(90), np.cumsum(range(9, 9 + SPAN)))  # at each place in a span
    lagging, stepwise = lagging_and_stepwise(2, 3, cell=cell, optimizer=optimizer)
    np.testing.assert_allclose(lagging.run(X, D, resets=resets), stepwise.run(X, D, resets=resets), atol=1e-9)


@pytest.mark.parametrize("owed", range(SPAN))
def test_a_skipped_update_drops_the_ticks_that_are_owed(lagging_and_stepwise, owed):
    x, d = plant(40, seed=0)
    d[12 + owed] = 1e100
    lagging, stepwise = lagging_and_stepwise(1, cell=Elman(8), optimizer=SGD(0.01), scale=False)
    np.testing.assert_allclose(lagging.run(x, d), stepwise.run(x, d), atol=1e-9)
    assert lagging.stats.skipped_updates == 1


@pytest.mark.parametrize("owed", range(SPAN))
def test_a_checkpoint_resumes_from_each_place_in_a_span(owed):
    (x, d), learner, cut = plant(40, seed=0), OnlineLearner(1, cell=GRU(8)), 2 * SPAN + owed
    expected = copy.deepcopy(learner).run(x, d)
    learner.run(x[:cut], d[:cut])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(learner)).run(x[cut:], d[cut:]), expected[cut:])
