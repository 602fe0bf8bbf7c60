"""Huber, Quantile, and the weights of targets."""

import numpy as np
import pytest
from subjects import plant
from twins import assert_close, assert_same_weights, describe, finite_differences

from streamrnn import BPTT, SGD, Adam, Elman, Huber, Kalman, OnlineLearner, Quantile

rng = np.random.default_rng(0)
X, D, WEIGHTS = rng.normal(size=(30, 2)), rng.normal(size=(30, 2)), rng.uniform(0, 3, (30, 2))
D[::5, 1] = np.nan
Q = np.array([0.2, 0.9])
FORMULAS = {
    "squared": lambda e: e**2 / 2,
    Huber(0.7): lambda e: np.where(abs(e) < 0.7, e**2 / 2, 0.7 * (abs(e) - 0.35)),
    Quantile(Q): lambda e: np.maximum(-Q * e, (1 - Q) * e),
}


@pytest.mark.parametrize("loss", FORMULAS, ids=describe)
def test_the_gradient_and_the_stats_follow_the_weighted_formula(loss):
    learner = OnlineLearner(2, 2, cell=Elman(3), loss=loss, optimizer=SGD(0), scale=False)
    expected = finite_differences(learner, lambda: np.nansum(WEIGHTS * FORMULAS[loss](learner.run(X) - D)))
    assert_same_weights(learner.gradient(X, D, weights=WEIGHTS), expected, 1e-6)
    losses = np.nansum(FORMULAS[loss](learner.run(X, D) - D), axis=1)
    assert_close(learner.stats.recent_loss, losses.mean())


def test_hubers_delta_is_in_the_targets_units():
    x, d = plant(500, 0)
    small, large = (
        OnlineLearner(1, loss=Huber(0.1 * unit)).run(x, unit * (d + 5)) / unit for unit in (1, 1000)
    )
    assert_close(small, large, 1e-7)
    assert_close(*(OnlineLearner(1, loss=loss).run(x, d) for loss in (Huber(1e9), "squared")))


def test_huber_is_not_dragged_by_outliers():
    x, d = plant(10_000, 0)
    spoiled = d + 15 * (np.random.default_rng(1).random(len(d)) < 0.05)
    robust, plain = (
        abs(
            OnlineLearner(1, cell=Elman(6), optimizer=Adam(0.002, None), loss=loss).run(x, spoiled)[:, 0] - d
        )[-2000:].mean()
        for loss in (Huber(0.2), "squared")
    )
    assert robust < 0.5 * plain


def test_each_output_learns_its_own_quantile():
    x, noise = np.random.default_rng(0).uniform(0, 1, (2, 30_000))
    d = 500 + 100 * x + 200 * x * noise
    outputs = OnlineLearner(1, 2, cell=Elman(4), loss=Quantile(Q)).run(x, np.c_[d, d])
    assert (d[:, None] < outputs)[-10_000:].mean(axis=0) == pytest.approx(Q, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": Adam()},
        {"optimizer": Kalman(), "max_delay": 2},
        {"optimizer": Kalman(), "loss": "binary"},
        {"algorithm": BPTT(4, stride=2)},
    ],
    ids=describe,
)
def test_a_weight_of_zero_is_a_missing_target_and_one_is_no_weight(options):
    weighted, missing = (OnlineLearner(2, 2, cell=Elman(3), **options) for _ in range(2))
    weights, targets = 1.0 * (WEIGHTS > 1.5), 1.0 * (D > 0)
    outputs = [weighted.step(*tick) for tick in zip(X, targets, weights, strict=True)]
    np.testing.assert_array_equal(outputs, missing.run(X, np.where(weights, targets, np.nan)))
    assert weighted.stats == missing.stats


@pytest.mark.parametrize(
    ("loss", "optimizer"), [("squared", Adam(clip=None)), ("squared", Kalman()), ("binary", Kalman())]
)
def test_a_learner_settles_on_the_weighted_mean(loss, optimizer):
    d = 1.0 * (np.random.default_rng(0).random(8000) < 0.5)
    learner = OnlineLearner(1, cell=Elman(2), loss=loss, optimizer=optimizer)
    assert learner.run(0 * d, d, weights=2 + 4 * d)[-2000:].mean() == pytest.approx(0.75, abs=0.03)


def test_clipping_does_not_undo_a_weight():
    heavy, quick = (OnlineLearner(2, 2, optimizer=SGD(lr, clip=0.1)) for lr in (0.01, 0.04))
    assert_close(heavy.run(X, D, weights=4), quick.run(X, D))


def test_a_missing_target_needs_no_weight():
    outputs = OnlineLearner(2, 2).run(X, D, weights=np.where(np.isnan(D), np.nan, WEIGHTS))
    np.testing.assert_array_equal(outputs, OnlineLearner(2, 2).run(X, D, weights=WEIGHTS))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: Huber(0), "delta must"),
        (lambda: Quantile(1.0), "q must"),
        (lambda: Quantile([0.5, "a"]), "q must"),
        (lambda: OnlineLearner(1, loss=Quantile(Q)), "n_outputs is 1"),
        (lambda: OnlineLearner(1, loss=Huber), "loss must"),
        (lambda: OnlineLearner(1).step(0, 0, weight=-1.0), "weight must be at least 0"),
        (lambda: OnlineLearner(1).step(0, 0, weight=np.nan), "weight must be at least 0"),
        (lambda: OnlineLearner(2, 2).run(X, D, weights=WEIGHTS[1:]), r"shape \(30,\) or \(30, 2\)"),
        (lambda: OnlineLearner(2, 2, loss="cross_entropy").run(X, X[:, 0] > 0, weights=WEIGHTS), "shape"),
    ],
)
def test_a_wrong_setting_or_weight_is_refused(call, reason):
    with pytest.raises(ValueError, match=reason):
        call()
