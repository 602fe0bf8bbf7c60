"""A learner that diverges after it has learned says so, and one that is merely challenged does not."""

import numpy as np
import pytest
from subjects import plant

from streamrnn import GRU, SGD, Adam, Elman, OnlineLearner, Quantile

pytestmark = pytest.mark.filterwarnings("error")


def spoil(learner):
    learner.set_weights({"c": learner.get_weights()["c"] + 2})


@pytest.mark.parametrize("units", [1e-3, 1])
def test_each_divergence_is_counted_and_the_first_warns(units):
    """An error of twice the deviation is too small for the rule on learners that never learned."""
    x, learner = plant(3000, 0)[0], OnlineLearner(1, cell=None, optimizer=SGD(0))
    d = 100 + units * x
    learner.set_weights({"A": [[1.0]]})
    learner.run(x, d)
    assert learner.stats.divergences == 0
    spoil(learner)
    learner.run(x[:1000], d[:1000])
    with pytest.warns(RuntimeWarning, match="has diverged"):
        learner.run(x, d)
    learner.run(x, d)
    assert learner.stats.divergences == 1
    learner.set_weights({"c": [0.0]})
    learner.run(x, d)
    spoil(learner)
    learner.run(x, d)
    assert learner.stats.divergences == 2


def test_it_judges_the_outputs_that_were_issued_and_not_those_that_learning_sees():
    """A unit that never forgets keeps whatever difference there is between the two activities."""
    x, learner = plant(4000, 0)[0], OnlineLearner(1, cell=GRU(1), optimizer=SGD(0), scale=False, max_delay=5)
    learner.set_weights({"b": [0, 100, 0], "V": [[1.0]]})
    learner.run(x, 0.1 * x)
    learner._layout.values(learner._buffer).leading.units[:] = 0.5
    with pytest.warns(RuntimeWarning, match="has diverged"):
        learner.run(x, 0.1 * x)


def test_a_rate_far_too_high_counts_once():
    learner = OnlineLearner(1, optimizer=Adam(1.0))
    with pytest.warns(RuntimeWarning, match="is diverging") as caught:
        learner.run(*plant(10_000, 0))
    assert learner.stats.divergences == len(caught) == 1


@pytest.mark.parametrize("settings", [{}, {"scale": False}, {"loss": Quantile(0.99)}, {"max_delay": 20}])
def test_changes_noise_glitches_and_quiet_periods_are_no_divergence(settings):
    (x, d), rng = plant(6000, 0), np.random.default_rng(1)
    learner = OnlineLearner(1, cell=Elman(4), optimizer=Adam(0.003), **settings)
    glitched = np.where(np.arange(6000) % 500 == 0, 25, d)
    for gain, targets in [(1, d), (1, -d), (1, rng.normal(size=6000)), (1, glitched), (1e-3, d), (0, d)] * 2:
        learner.run(gain * x, gain * targets)
    assert learner.stats.divergences == 0
