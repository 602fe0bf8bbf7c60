"""Kalman under the two losses for classes, against Newton's method in NumPy."""

import numpy as np
import pytest

from streamrnn import Adam, Elman, Kalman, OnlineLearner
from streamrnn.models.auto.parts import MemberKalman, NoCell, ReadoutOnly


def probabilities(loss, logits):
    odds = np.exp(logits)
    return odds / (1 + odds if loss == "binary" else odds.sum(axis=-1, keepdims=True))


def labelled(loss, n_outputs, ticks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ticks, 3))
    P = probabilities(loss, X @ rng.normal(size=(3, n_outputs)) - np.linspace(0, 3, n_outputs))
    return X, P, 1.0 * (rng.random(P.shape) < P if loss == "binary" else rng.multinomial(1, P))


@pytest.mark.parametrize(("loss", "k"), [("binary", 1), ("binary", 2), ("cross_entropy", 3)])
def test_a_linear_classifier_follows_online_newton_steps(loss, k):
    X, _, D = labelled(loss, k, 200)
    parts = {"cell": NoCell(), "algorithm": ReadoutOnly(), "optimizer": MemberKalman(0.0, 0.1)}
    outputs = OnlineLearner(3, k, **parts, loss=loss, lags=1, scale=False).run(X, D)
    w, information = np.zeros(4 * k), np.eye(4 * k) / 0.1
    for x, d, y in zip(X, D, outputs, strict=True):
        H = np.kron(np.eye(k), [*x, 1])
        p = probabilities(loss, H @ w)
        np.testing.assert_allclose(y, p, atol=1e-9)
        information += H.T @ (np.diag(p * (1 - p)) if loss == "binary" else np.diag(p) - np.outer(p, p)) @ H
        w -= np.linalg.solve(information, H.T @ (p - d))


@pytest.mark.parametrize(("loss", "k"), [("binary", 1), ("cross_entropy", 4), ("cross_entropy", 40)])
def test_a_network_comes_closer_to_the_true_probabilities_than_under_adam(loss, k):
    X, P, D = labelled(loss, k, 5000)
    learners = [OnlineLearner(3, k, cell=Elman(6), optimizer=it, loss=loss) for it in (Kalman(), Adam())]
    kalman, adam = (abs(learner.run(X, D) - P)[-1000:].mean() for learner in learners)
    assert kalman < min(adam, 0.5 * abs(P - P.mean(axis=0)).mean()) and not learners[0].stats.skipped_updates
