"""AutoLearner: the blend finds the members that fit."""

import json
from pathlib import Path

import numpy as np
import pytest
from subjects import plant

from streamrnn import AutoLearner

DATA = Path(__file__).parents[3] / "shared" / "data"


def leader(learner, output=0):
    return max(learner.blend, key=lambda name: learner.blend[name][output])


def test_each_output_gets_the_members_that_suit_it():
    x, dynamic = plant(4000, 0)
    drifting = np.sin(np.arange(4000) / 40) * x
    learner = AutoLearner(1, 2)
    D = np.column_stack([dynamic, drifting])
    errors = (learner.run(x, D) - D)[-1000:].std(axis=0) / D.std(axis=0)
    assert (errors < 0.15).all()
    assert (leader(learner, 0) in ("elman", "lstm", "ridge"), leader(learner, 1)) == (True, "linear_tracking")
    np.testing.assert_allclose(sum(learner.blend.values()), 1)


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(100, 100), (100, 1), (1, 100), (300, 2)])
def test_it_stays_usable_when_wide(n_inputs, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, n_inputs))
    D = X @ rng.normal(size=(n_inputs, n_outputs))
    learner = AutoLearner(n_inputs, n_outputs)
    assert (learner.run(X, D) - D)[-100:].std() < 0.3 * D.std()
    assert learner._layout.nbytes < 40e6


def test_an_absurd_size_is_refused_at_once():
    with pytest.raises(ValueError, match="max_bytes"):
        AutoLearner(10**7, 10**7)


@pytest.mark.skipif(not DATA.is_dir(), reason="the recordings are not in ../shared/data")
def test_it_beats_the_best_peer_on_the_silverbox():
    x, d = np.loadtxt(DATA / "silverbox.csv", delimiter=",", skiprows=1).T
    peers = json.loads((DATA / "peers.json").read_text())["silverbox"]
    errors = (AutoLearner(1).run(x, d)[:, 0] - d)[len(d) // 5 :]
    assert np.sqrt(np.mean(errors**2)) / d.std() < 0.3 * min(peer["score"] for peer in peers.values())
