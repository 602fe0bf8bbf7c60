"""The hybrid's work on a block is spread over the next, and may be finished on another CPU."""

import pickle

import numpy as np
import pytest

from streamrnn import FPBPTT, Elman, OnlineLearner

BLOCK = 12


@pytest.mark.parametrize("saved_at", range(1, BLOCK))
def test_a_block_is_finished_with_the_split_that_began_it(saved_at):
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(2, 8 * BLOCK, 1))
    here, elsewhere = (OnlineLearner(1, cell=Elman(12), algorithm=FPBPTT(BLOCK)) for _ in range(2))
    expected, start = here.run(X, D), 3 * BLOCK
    elsewhere.run(X[:start], D[:start])
    fields = elsewhere._layout.values(elsewhere._buffer).algorithm.sensitivities
    assert fields.steps_owed == fields.block.n_steps, "no step of this block has been taken yet"
    fields.panel[...] = 5  # which is no CPU's
    elsewhere.run(X[start : start + saved_at], D[start : start + saved_at])
    resumed, rest = pickle.loads(pickle.dumps(elsewhere)), slice(start + saved_at, None)
    assert resumed._layout.values(resumed._buffer).algorithm.sensitivities.panel == 5
    np.testing.assert_allclose(resumed.run(X[rest], D[rest]), expected[rest], rtol=0, atol=1e-12)


def test_the_stored_split_is_the_one_that_is_used():
    """Were it not, changing it in the middle of the product could do no harm."""
    X, D = np.random.default_rng(0).normal(size=(2, 8 * BLOCK, 1))
    outputs = []
    for panel in (None, 5):
        learner, middle = OnlineLearner(1, cell=Elman(12), algorithm=FPBPTT(BLOCK)), 3 * BLOCK + BLOCK // 2
        learner.run(X[:middle], D[:middle])
        if panel:
            learner._layout.values(learner._buffer).algorithm.sensitivities.panel[...] = panel
        outputs.append(learner.run(X[middle:], D[middle:]))
    assert abs(outputs[0] - outputs[1]).max() > 1e-9
