"""What freezing does to a learner's sensitivities and to `gradient`."""

import copy
from pathlib import Path

import numpy as np
import pytest
from subjects import plant, saved_arrays
from twins import Problem, assert_close, assert_same_weights, finite_differences

import streamrnn
from streamrnn import BPTT, FPBPTT, RTRL, SGD, Elman, OnlineLearner


@pytest.mark.parametrize("ticks", [10, 400], ids=["in warm-up", "settled"])
def test_a_frozen_learners_gradient_is_the_slope_of_its_loss(ticks):
    learner, (x, d) = OnlineLearner(1, cell=Elman(3)), plant(ticks + 100, 0)
    learner.run(x[:ticks], d[:ticks])
    learner.freeze()
    x, d = x[ticks:] + 6, 2 * d[ticks:] + 9  # which would move both scales
    spread = saved_arrays(learner)["target_scaler.spreads"]
    expected = finite_differences(learner, lambda: 0.5 * np.sum(((learner.run(x)[:, 0] - d) / spread) ** 2))
    assert_same_weights(learner.gradient(x, d), expected, 1e-5)


@pytest.mark.parametrize("algorithm", [RTRL(), BPTT(5), FPBPTT(4), BPTT(5, stride=4)])
def test_after_unfreezing_gradients_reach_back_only_to_that_moment(algorithm):
    problem = Problem(Elman(8), length=36, density=1)
    learner, twin, X, D = problem.learner(algorithm), problem.twin(algorithm, SGD(0.05)), problem.X, problem.D
    assert_close(learner.run(X[:12], D[:12]), twin.run(X[:12], D[:12]))
    learner.freeze()
    assert_close(learner.run(X[12:24], D[12:24]), twin.run(X[12:24], np.nan * D[12:24]))
    assert not saved_arrays(learner).get("algorithm.sensitivities.p", np.zeros(1)).any()
    learner.unfreeze()
    twin.ticks = []
    assert_close(learner.run(X[24:], D[24:]), twin.run(X[24:], D[24:]))


def test_the_targets_of_a_partial_block_wait_for_unfreezing():
    problem = Problem(Elman(3), length=6, density=1)
    paused, unbroken = problem.learner(FPBPTT(4)), problem.learner(FPBPTT(4))
    paused.run(problem.X, problem.D), unbroken.run(problem.X, problem.D)
    paused.freeze(), paused.run(problem.X), paused.reset(), paused.unfreeze()
    paused.reset(), unbroken.reset()
    assert_same_weights(paused.get_weights(), unbroken.get_weights())


def test_a_learner_of_an_older_format_keeps_its_sensitivities_until_it_is_upgraded():
    old = streamrnn.load(Path(__file__).parents[2] / "stored" / "v3" / "elman-rtrl-lagging.npz")
    for learner, keeps in (copy.deepcopy(old), True), (old.upgraded(), False):
        learner.freeze()
        learner.run(*plant(10, 0))
        assert saved_arrays(learner)["algorithm.sensitivities.p"].any() == keeps
