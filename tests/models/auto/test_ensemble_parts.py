"""The mathematics of AutoLearner's parts, each beside NumPy's plain version of it."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from plants import smooth
from scipy.signal import lfilter

from streamrnn import AutoLearner
from streamrnn.models.base.model import Model

TICKS = 700
RIDGE, RIDGE_ON_LAGS, NEIGHBOURS = 3, 4, 5  # among the experts


def fields_of(learner):
    return learner._layout.values(learner._buffer)


@pytest.fixture(scope="module")
def stream():
    rng = np.random.default_rng(0)
    X = 50 + smooth(rng, TICKS + 900, 2)
    return X, np.tanh(X[:, 0] - 50) * (X[:, 1] - 49) + 0.1 * rng.normal(size=len(X))


@pytest.fixture(scope="module")
def rested(stream):
    """A learner that has had time to finish its solving, with the examples that it was taught."""
    learner, (X, d), examples = AutoLearner(2), stream, []
    rules = replace(learner._design.rules, patience=0.0)
    Model.__init__(learner, replace(learner._design, rules=rules, replay=None), 0)
    for x, target in zip(X[:TICKS], d, strict=False):
        learner.step(x, target)
        examples.append(np.append(fields_of(learner).example.history.latest, target))
    learner.run(X[TICKS:])
    return learner, np.array(examples)


def test_features_are_trends_lags_and_resonators(stream, rested):
    X, history = pd.DataFrame(stream[0]), fields_of(rested[0]).example.history
    trends = {0: X, 1: X.diff(), -1: X.diff().diff()}
    trends = [trends[k] if k <= 1 else X - X.ewm(span=k, adjust=False).mean() for k in history.kinds]
    lags = [X.shift(lag) for lag in range(history.n_lagged // 2)]
    poles, changes = history.poles[0] + 1j * history.poles[1], X.diff().fillna(0)
    rung = np.array([lfilter([1], [1, -pole], changes[i % 2])[-1] for i, pole in enumerate(poles)])
    np.testing.assert_allclose(
        history.latest, np.r_[np.hstack([*trends, *lags])[-1], rung.real, rung.imag], atol=1e-9
    )


@pytest.mark.parametrize(
    ("index", "subset"), [(RIDGE, 0), (RIDGE, 1), (RIDGE_ON_LAGS, 0), (RIDGE_ON_LAGS, 1)]
)
def test_a_ridge_is_weighted_least_squares_with_its_penalty(rested, index, subset):
    learner, examples = rested
    expert = fields_of(learner).experts[index]
    ridge, size = expert.ridge, int(expert.ridge.subsets[subset])
    table = np.c_[examples[:, expert.first : expert.first + size], examples[:, -1]]
    importance = np.arange(1, TICKS + 1)  # which a weight of 2 / (n + 1) for the nth comes to
    means, C = np.average(table, axis=0, weights=importance), np.cov(table.T, aweights=importance, ddof=0)
    for turn, penalty in enumerate(ridge.penalties):
        weights = np.linalg.solve(C[:-1, :-1] + penalty * np.diag(np.diag(C)[:-1]), C[:-1, -1])
        fit = ridge.fits[turn * ridge.n_subsets + subset]
        np.testing.assert_allclose(fit[:size], weights, atol=1e-6)
        assert fit[ridge.size] == pytest.approx(means[-1] - weights @ means[:-1], abs=1e-4)


def test_neighbours_are_the_nearest_with_weights_that_taper(rested):
    fields = fields_of(rested[0])
    part = fields.experts[NEIGHBOURS].neighbours
    stored = part.examples.features[:, : part.examples.count]
    distances = part.metric @ (stored - fields.example.standard[:, None]) ** 2
    for row, count in enumerate([part.n_few, part.examples.n_nearest - 1]):
        *nearest, edge = np.argsort(distances)[: count + 1]
        d = distances[nearest] / distances[edge]
        expected = np.average(part.examples.targets[nearest, 0], weights=(1 - d) ** 2 / (d + 0.01))
        assert fields.live[row - 4, 0] == pytest.approx(expected)


def test_held_out_predictions_are_those_of_a_twin_whose_targets_stopped(stream, rested):
    X, d = stream
    learner = copy.deepcopy(rested[0])
    learner.step(X[-1], d[-1])  # which begins a simulated outage
    twin, ours = copy.deepcopy(learner), fields_of(learner)
    twin.freeze()
    judged = 0
    for x, target in zip(X[:20], d, strict=False):
        learner.step(x, target), twin.step(x)
        if ours.example.is_scored:
            np.testing.assert_allclose(ours.held_out, fields_of(twin).live, atol=1e-6)
            judged += not np.allclose(ours.held_out, ours.live, atol=1e-3)
    assert judged >= 3


@pytest.mark.parametrize("cell", [0, 3])
def test_stacked_weights_come_near_the_minimum_that_they_aim_for(rested, cell):
    stacking = fields_of(rested[0]).combiner.by_age
    C = stacking.products[cell * stacking.n_experts : (cell + 1) * stacking.n_experts]
    C = C / np.diag(C).min()
    A, v = C + np.diag((stacking.evenness + 1 / stacking.evidence[cell]) * np.diag(C) ** 2), np.zeros(len(C))
    for _ in range(5000):
        v = np.maximum(v - (A @ v - 1) / abs(A).sum(axis=1), 0)
    best, ours = v / v.sum(), stacking.weights[cell]
    assert ours @ A @ ours < 1.1 * best @ A @ best
