"""The ensemble's mathematics, each piece beside NumPy's plain version of it."""

import copy

import numpy as np
import pandas as pd
import pytest
from plants import smooth

from streamrnn import AutoLearner
from streamrnn.models.auto.jury.ages import AGE_RATIO

TICKS = 700


def fields_of(learner):
    return learner._layout.values(learner._buffer)


@pytest.fixture(scope="module")
def stream():
    rng = np.random.default_rng(0)
    X = 50 + smooth(rng, TICKS + 400, 2)
    return X, np.tanh(X[:, 0] - 50) * (X[:, 1] - 49) + 0.1 * rng.normal(size=len(X))


@pytest.fixture(scope="module")
def rested(stream):
    """A learner that has had time to finish its solving, with the examples that it was taught."""
    learner, (X, d), examples = AutoLearner(2), stream, []
    features = fields_of(learner).features
    for x, target in zip(X[:TICKS], d, strict=False):
        learner.step(x, target)
        examples.append(np.append(features.tamed, features.tamed_targets))
    learner.run(X[TICKS:])
    return learner, np.array(examples)


def test_features_are_lags_levels_changes_and_distances_from_running_means(stream, rested):
    X, design = pd.DataFrame(stream[0]), rested[0]._design.steady
    lags = [X.shift(lag) for lag in range(design.n_lags, -1, -1)]
    means = [X - X.ewm(span=span, adjust=False).mean() for span in design.spans]
    expected = np.hstack([*lags, X.diff(), X.diff().diff(), *means])[-1]
    np.testing.assert_allclose(fields_of(rested[0]).features.latest, expected, atol=1e-9)


@pytest.mark.parametrize(("panel", "cut"), [(1, 1), (1, 2), (3, 0)], ids=["trends", "levels", "lags"])
def test_a_ridge_is_weighted_least_squares_with_its_penalty(rested, panel, cut):
    learner, examples = rested
    ridge = fields_of(learner).panels[panel]
    size = (ridge.size, ridge.n_linear, ridge.n_leading)[cut]
    table = np.c_[examples[:, ridge.first : ridge.first + size], examples[:, -1]]
    importance = np.arange(1, TICKS + 1)  # which a weight of 2 / (n + 1) for the nth comes to
    means, C = np.average(table, axis=0, weights=importance), np.cov(table.T, aweights=importance, ddof=0)
    for turn, penalty in enumerate(ridge.penalties):
        weights = np.linalg.solve(C[:-1, :-1] + penalty * np.diag(np.diag(C)[:-1]), C[:-1, -1])
        fit = turn * ridge.n_cuts + cut
        np.testing.assert_allclose(ridge.weights[fit, :size], weights, atol=1e-7)
        assert ridge.intercepts[fit] == pytest.approx(means[-1] - weights @ means[:-1])


def test_neighbours_are_the_nearest_with_weights_that_taper(rested):
    fields = fields_of(rested[0])
    panel, first_row = fields.panels[2], fields.panels[0].n_rows + fields.panels[1].n_rows
    stored, query = panel.examples.features[:, : panel.examples.count], fields.features.standard
    distances = panel.stretches @ (stored - query[fields.features.n_lagged :, None]) ** 2
    for row, count in enumerate([panel.n_few, panel.examples.n_nearest - 1]):
        *nearest, edge = np.argsort(distances)[: count + 1]
        d = distances[nearest] / distances[edge]
        expected = np.average(panel.examples.targets[nearest, 0], weights=(1 - d) ** 2 / (d + 0.01))
        assert fields.live[first_row + row, 0] == pytest.approx(expected)


def test_the_neighbours_metric_finds_an_input_that_acts_through_a_curve():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 4))
    learner = AutoLearner(4)
    learner.run(X, np.cos(4 * X[:, 2]) + 0.2 * X[:, 0])
    assert np.argmax(fields_of(learner).panels[2].stretches) == 2


def test_a_rehearsal_votes_as_a_twin_does_whose_targets_stopped(stream, rested):
    X, d = stream
    learner = copy.deepcopy(rested[0])
    while fields_of(learner).rehearsal.is_on:
        learner.step(X[-1])
    twin, ours, heard = copy.deepcopy(learner), fields_of(learner), 0
    for x, target in zip(X[:40], d, strict=False):
        learner.step(x, target), twin.step(x)
        if ours.rehearsal.amount:
            heard += 1
            np.testing.assert_allclose(ours.rehearsed, fields_of(twin).live, atol=1e-6)
            assert not np.allclose(ours.rehearsed, ours.live, atol=1e-3)
    assert heard >= 8


@pytest.mark.parametrize("bracket", [0, 3])
def test_shares_come_near_the_minimum_that_they_aim_for(rested, bracket):
    jury = fields_of(rested[0]).jury
    shares, n = jury.shares, jury.shares.n_rows
    C = shares.products[bracket * n : (bracket + 1) * n]
    C = C / np.diag(C).min()
    evenness = shares.evenness + 1 / jury.ages.evidence[0, bracket]
    handicap = AGE_RATIO**bracket / shares.drift_age * shares.drifts
    A, v = C + np.diag(np.diag(C) * (evenness * np.diag(C) + handicap)), np.zeros(n)
    step = 1 / abs(A).sum(axis=1)
    for _ in range(5000):
        v = np.maximum(v - step * (A @ v - 1), 0)
    best, ours = v / v.sum(), shares.shares[bracket]
    assert ours @ A @ ours < 1.1 * best @ A @ best
