"""Stored AutoLearners, carried into today's design."""

from pathlib import Path

import numpy as np
import pytest
from plants import nrmse, smooth
from subjects import assert_same_state

import streamrnn
from streamrnn import AutoLearner

STORED = Path(__file__).parents[2] / "stored"


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_an_ensemble_keeps_what_it_knew_though_no_more_targets_come(version):
    old = streamrnn.load(STORED / version / "auto-two-outputs.npz")
    x = smooth(np.random.default_rng(0), 3500)[:, 0]
    D = np.c_[np.tanh(2 * x), 3 * x + 5]
    old.run(x[:3000], D[:3000])
    new = old.upgraded()
    assert new._design == AutoLearner(1, 2, max_delay=3, min_delay=1)._design
    assert (new.ticks, new.stats.missing_inputs) == (old.ticks, old.stats.missing_inputs)
    mean, lower, upper = new.estimates(x[3000:])
    assert nrmse(mean[:, 0], D[3000:, 0]) < 0.3 and nrmse(mean[:, 1], D[3000:, 1]) < 0.3
    assert (lower < upper).all()


@pytest.mark.parametrize("name", ["v1/auto", "v1/auto-two-outputs", "v3/auto-two-outputs", "v3/auto-softmax"])
def test_it_goes_on_learning_and_the_old_one_is_unchanged(name):
    old, twin = (streamrnn.load(STORED / f"{name}.npz") for _ in range(2))
    new, design = old.upgraded(), old._design
    assert_same_state(old, twin)
    X = smooth(np.random.default_rng(1), 2000, design.n_inputs)
    D = np.tile(X[:, :1], design.n_outputs) if old.loss == "squared" else np.eye(2)[(X[:, 0] > 0) * 1]
    assert np.isfinite(new.simulate(X[:5])).all()
    assert (new.run(X, D) - D)[1000:].std() < 0.4 * D.std()
