"""Kalman against a plain NumPy filter and recursive least squares."""

import numpy as np
import pytest
from subjects import plant, saved_arrays

from streamrnn import BPTT, RTRL, Elman, Kalman, OnlineLearner
from streamrnn.models.auto.parts import MemberKalman, NoCell, ReadoutOnly


def flat(weights):
    return np.concatenate([weights[name].ravel() for name in "WUbVc"])


def plain_filter(weights, X, D, process_noise, initial_variance):
    """An Elman network's outputs under RTRL and the textbook filter, with all of a tick's targets at once."""
    w, (n, m), k = flat(weights), weights["U"].shape, len(weights["c"])
    in_cell = np.arange(len(w)) < n * (n + m + 1)
    ceiling = np.where(in_cell, initial_variance / 100, initial_variance)
    drift = np.where(in_cell, process_noise / 10, process_noise)
    P, R, seen = np.diag(ceiling), np.ones(k), np.zeros(k)
    h, p, outputs = np.zeros(n), np.zeros((n, in_cell.sum())), []
    for x, d in zip(X, D, strict=True):
        W, U, b, V, c = np.split(w, np.cumsum([n * n, n * m, n, k * n]))
        W, U, V = W.reshape(n, n), U.reshape(n, m), V.reshape(k, n)
        direct = np.hstack([np.kron(np.eye(n), h), np.kron(np.eye(n), x), np.eye(n)])
        h = np.tanh(W @ h + U @ x + b)
        p = (1 - h * h)[:, None] * (W @ p + direct)
        outputs.append(V @ h + c)
        if not (known := ~np.isnan(d)).any():
            continue
        H, e = np.hstack([V @ p, np.kron(np.eye(k), h), np.eye(k)])[known], (outputs[-1] - d)[known]
        seen += known
        R[known] += np.maximum(0.002, 1 / (seen[known] + 1)) * (np.minimum(e**2, 25 * R[known]) - R[known])
        gain = P @ H.T @ np.linalg.inv(H @ P @ H.T + np.diag(R[known]))
        w, P = w - gain @ e, P - gain @ H @ P
        P += np.diag(np.clip(ceiling - np.diag(P), 0, drift * R[known].mean()))
    return np.array(outputs)


@pytest.mark.parametrize(("n", "k"), [(1, 1), (5, 1), (3, 3)])
def test_it_follows_a_plain_filter(n, k):
    rng = np.random.default_rng(n)
    X, D = rng.normal(size=(150, 2)), rng.normal(size=(150, k))
    D[rng.random(D.shape) < 0.3] = np.nan
    learner = OnlineLearner(2, k, cell=Elman(n), optimizer=Kalman(1e-3, 2.0), scale=False)
    expected = plain_filter(learner.get_weights(), X, D, 1e-3, 2.0)
    np.testing.assert_allclose(learner.run(X, D), expected, atol=1e-9)


@pytest.mark.parametrize("k", [1, 3])
def test_with_no_units_and_no_drift_it_is_recursive_least_squares(k):
    """Each sample weighs 1 / R, so the weights solve a weighted ridge regression."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    D = X @ rng.normal(size=(4, k)) + 0.5 * rng.normal(size=(200, k))
    parts = {"cell": NoCell(), "algorithm": ReadoutOnly(), "optimizer": MemberKalman(0.0, 2.0)}
    learner, noises = OnlineLearner(4, k, **parts, lags=1, scale=False), []
    for x, d in zip(X, D, strict=True):
        learner.step(x, d)
        noises.append(saved_arrays(learner)["optimizer.noise"].mean())
    features = np.column_stack([X, np.ones(200)])
    weighted = features.T / noises
    expected = np.linalg.solve(weighted @ features + np.eye(5) / 2.0, weighted @ D).T
    weights = learner.get_weights()
    np.testing.assert_allclose(np.column_stack([weights["A"], weights["c"]]), expected, atol=1e-9)


def covariance(learner):
    arrays = saved_arrays(learner)
    lower, owed, ceiling = (
        arrays[f"optimizer.covariance.{name}"] for name in ("lower", "owed", "first_variances")
    )
    np.testing.assert_array_equal(lower[:8, :8], lower[:8, :8].T)
    full = np.tril(lower) + np.tril(lower, -1).T - np.outer(owed, owed)
    return full[: len(ceiling), : len(ceiling)], ceiling


@pytest.mark.parametrize("algorithm", [RTRL(), BPTT(8)])
def test_the_covariance_stays_positive_and_bounded_through_idle_spells_and_outliers(algorithm):
    x, d = plant(3000, 0)
    spiked = np.where(np.arange(3000) % 100 == 0, 25.0, d)
    learner = OnlineLearner(1, cell=Elman(6), algorithm=algorithm, optimizer=Kalman())
    for stretch in ((x, d), (np.zeros(100_000), np.zeros(100_000)), (x, spiked), (x, d)):
        outputs = learner.run(*stretch)[:, 0]
        P, ceiling = covariance(learner)
        assert np.linalg.eigvalsh(P).min() > 0 and (np.diag(P) <= ceiling * (1 + 1e-12)).all()
    assert learner.stats.skipped_updates == 0 and np.std((outputs - d)[-1000:]) < 0.15 * d.std()


def test_it_estimates_the_measurement_noise():
    x, d = plant(6000, 0)
    learner = OnlineLearner(1, cell=Elman(6), optimizer=Kalman(), scale=False)
    learner.run(x, d + np.random.default_rng(1).normal(0, 0.5, 6000))
    assert saved_arrays(learner)["optimizer.noise"][0] == pytest.approx(0.25, rel=0.2)


def test_many_outputs_share_a_small_covariance_and_still_train_the_cell():
    x, d = plant(3000, 0)
    D = d[:, None] * np.linspace(1, 2, 100)
    D[np.random.default_rng(0).random(D.shape) < 0.1] = np.nan
    learner = OnlineLearner(1, 100, cell=Elman(6), optimizer=Kalman())
    first = learner.get_weights()["W"]
    assert np.nanstd((learner.run(x, D) - D)[-500:]) < 0.2 * np.nanstd(D)
    assert learner._layout.nbytes < 150_000 and abs(learner.get_weights()["W"] - first).max() > 0.05
