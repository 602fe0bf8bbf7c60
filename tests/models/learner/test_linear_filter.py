"""`cell=None`: a linear filter on the inputs and their lags."""

import numpy as np
import pytest
from twins import assert_close

from streamrnn import BPTT, SGD, Kalman, OnlineLearner


def taps_of(X, lags):
    """A row for each tick, with the newest inputs first."""
    padded = np.vstack([np.zeros((lags - 1, X.shape[1])), X])
    return np.hstack([padded[lags - 1 - lag : len(padded) - lag] for lag in range(lags)])


def echo(ticks, loudness=1):
    rng = np.random.default_rng(0)
    far, room = loudness * rng.normal(size=ticks), rng.normal(size=256) * np.exp(-np.arange(256) / 50)
    room[:20] = 0
    heard = np.convolve(far, room)[:ticks]
    return far, heard + 1e-3 * heard.std() * rng.normal(size=ticks)


def decibels(d, y):
    return 10 * np.log10(np.var(d[-2000:]) / np.mean((d - y[:, 0])[-2000:] ** 2))


@pytest.mark.parametrize(("n_inputs", "lags"), [(1, 70), (3, 5), (2, 0)])
@pytest.mark.parametrize("optimizer", [None, SGD(0.01)])
def test_it_is_the_textbook_filter(n_inputs, lags, optimizer):
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(200, n_inputs)), rng.normal(size=(200, 2))
    D[rng.random(200) < 0.2, 1] = np.nan
    taps = taps_of(X, max(lags, 1))
    A, c, expected = np.zeros((2, taps.shape[1])), np.zeros(2), []
    for t, (x, d) in enumerate(zip(taps, D, strict=True)):
        expected.append(A @ x + c)
        error, power = np.nan_to_num(expected[-1] - d), np.mean(taps[: t + 1] ** 2)
        rate, bias_rate = (0.01, 0.01) if optimizer else np.array([0.5, 0.5 * power]) / (x @ x + 33 * power)
        A, c = A - rate * np.outer(error, x), c - bias_rate * error
    learner = OnlineLearner(n_inputs, 2, cell=None, lags=lags, optimizer=optimizer, scale=False)
    assert_close(learner.run(X, D), expected)
    assert list(learner.get_weights()) == ["A", "c"] and learner.get_activity().size == 0
    assert_close(learner.get_weights()["A"], A)


@pytest.mark.parametrize(
    ("size", "settings"), [(1, {}), (3e4, {"dtype": "float32"}), (1e-4, {"scale": False})]
)
def test_an_echo_of_256_taps_is_cancelled_in_any_units(size, settings):
    x, d = size * np.array(echo(10_000))
    assert decibels(d, OnlineLearner(1, cell=None, lags=256, **settings).run(x, d)) > 55


@pytest.mark.parametrize("floor", [0, 1e-3])
def test_pauses_in_the_far_signal_do_not_undo_it(floor):
    x, d = echo(30_000, np.repeat([0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 1, 0, 0, 0, 1], 2000) + floor)
    assert decibels(d, OnlineLearner(1, cell=None, lags=256).run(x, d)) > 50


@pytest.mark.parametrize("optimizer", [None, Kalman()])
def test_a_short_filter_comes_near_least_squares(optimizer):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) * [1, 1000] + [0, 1e5]
    d = X @ [2, 0.001] + rng.normal(size=3000)
    errors = OnlineLearner(2, cell=None, optimizer=optimizer).run(X, d)[1000:, 0] - d[1000:]
    assert np.sqrt(np.mean(errors**2)) < 1.04


def test_a_large_weight_does_not_make_it_overshoot():
    x, d = echo(10_000)
    assert decibels(d, OnlineLearner(1, cell=None, lags=256).run(x, d, weights=100)) > 50


def test_with_probabilities_it_is_logistic_regression():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    labels = X[:, 0] > X[:, 1]
    assert np.mean((OnlineLearner(2, cell=None, loss="binary").run(X, labels)[:, 0] > 0.5) == labels) > 0.95


def test_the_algorithm_makes_no_difference():
    assert OnlineLearner(1, cell=None, algorithm=BPTT(None))._design == OnlineLearner(1, cell=None)._design


@pytest.mark.parametrize(("dtype", "huge"), [("float64", 1e149), ("float32", 1e30)])
def test_a_step_that_would_overflow_is_skipped_and_counted(dtype, huge):
    learner = OnlineLearner(1, cell=None, scale=False, dtype=dtype)
    learner.step(1.0, huge)
    assert learner.stats.skipped_updates == 1 and not learner.get_weights()["A"].any()
