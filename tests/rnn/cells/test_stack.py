"""Layers: their outputs against the reference cells, and each algorithm against what the docs claim of it."""

import pickle

import numpy as np
import pytest
import reference
from twins import assert_close, assert_same_weights, describe, finite_differences, twin_cell

from streamrnn import (
    BPTT,
    FPBPTT,
    GRU,
    LRU,
    LSTM,
    RFLO,
    RTRL,
    SGD,
    UORO,
    Elman,
    EpochwiseBPTT,
    Kalman,
    OnlineLearner,
    SnAp1,
    Stack,
    WilliamsZipser,
)

X, D = np.random.default_rng(0).normal(size=(2, 37, 2))
D[::3, 0] = D[::4] = np.nan
MIXED, LINEAR = Stack(LSTM(3), LRU(5), GRU(2), Elman(3)), Stack(LRU(3), LRU(5), LRU(2))


def still(cell, algorithm):
    return OnlineLearner(2, 2, cell=cell, algorithm=algorithm, optimizer=SGD(0), scale=False)


def of_layer(weights, index):
    return {name[2:]: w for name, w in weights.items() if name.startswith(f"{index}.")}


@pytest.mark.parametrize("stack", [MIXED, LINEAR], ids=describe)
def test_each_layer_is_fed_by_the_one_before(stack):
    learner, cells = still(stack, BPTT(3)), list(map(twin_cell, stack.layers))
    weights, states = learner.get_weights(), [np.zeros(cell.n * cell.states_per_unit) for cell in cells]
    for x, y in zip(X, learner.run(X), strict=True):
        for index, cell in enumerate(cells):
            states[index] = reference.advance(cell, of_layer(weights, index), states[index], x)[0]
            x = cell.features(states[index])
        assert_close(y, weights["V"] @ x + weights["c"])
    assert_close(learner.get_activity(), np.concatenate(states))


@pytest.mark.parametrize("stack", [MIXED, LINEAR], ids=describe)
def test_the_exact_algorithms_are_exact(stack):
    learner = still(stack, EpochwiseBPTT())
    expected = finite_differences(learner, lambda: 0.5 * np.nansum((learner.run(X) - D) ** 2))
    exact = [EpochwiseBPTT(), BPTT(None), BPTT(40), BPTT(40, stride=7), FPBPTT(5), FPBPTT(30)]
    for algorithm in exact + [RTRL()] * (stack is MIXED):
        assert_same_weights(still(stack, algorithm).gradient(X, D), expected, 1e-6)


def test_a_window_that_has_wrapped_gives_the_gradient_from_its_first_state():
    last_only = np.where(np.arange(len(X))[:, None] == len(X) - 2, 1.0, np.nan) * [1, 1]
    learner = still(MIXED, BPTT(5))
    gradient = learner.gradient(X, last_only)
    learner.run(X[:-6])
    start = learner.get_activity()

    def loss():
        learner.set_activity(start)
        return 0.5 * np.sum((learner.run(X[-6:-1])[-1] - 1) ** 2)

    assert_same_weights(gradient, finite_differences(learner, loss), 1e-6)


@pytest.mark.parametrize(("stack", "algorithm"), [(LINEAR, RTRL()), (MIXED, SnAp1())], ids=describe)
def test_errors_go_down_at_the_same_tick_to_each_layers_own_sensitivities(stack, algorithm):
    learner, cells = still(stack, algorithm), list(map(twin_cell, stack.layers))
    weights = learner.get_weights()
    own = [of_layer(weights, index) for index in range(len(cells))]
    states = [np.zeros(cell.n * cell.states_per_unit) for cell in cells]
    p = [np.zeros((len(state), reference.flatten(w).size)) for state, w in zip(states, own, strict=True)]
    totals = [0] * len(cells)
    for x, d in zip(X, D, strict=True):
        by_inputs = []
        for k, cell in enumerate(cells):
            states[k], direct, *rest = reference.advance(cell, own[k], states[k], x)
            transition = reference.Tick(direct, *rest, 1, None, None, False).transition(own[k])
            p[k] = reference.SnAp1(cell.n).kept(transition @ p[k] + direct, own[k])
            by_inputs.append(
                np.array([reference.unflatten(row, own[k])["b"] for row in direct]) @ own[k]["U"]
            )
            x = cell.features(states[k])
        error = np.nan_to_num(weights["V"] @ x + weights["c"] - d) @ weights["V"]
        for k in reversed(range(len(cells))):
            error = error @ reference.jacobian(cells[k].features, {"state": states[k]}, "state")
            totals[k], error = totals[k] + error @ p[k], error @ by_inputs[k]
    gradient = learner.gradient(X, D)
    for k, total in enumerate(totals):
        assert_same_weights(of_layer(gradient, k), reference.unflatten(total, own[k]))


@pytest.mark.parametrize("algorithm", [RTRL(), BPTT(4)], ids=describe)
def test_a_stack_of_one_is_that_cell(algorithm):
    options = {"algorithm": algorithm, "optimizer": Kalman(), "lags": 2}
    stacked, plain = (OnlineLearner(2, 2, cell=cell, **options).run(X, D) for cell in (Stack(LRU(3)), LRU(3)))
    assert_close(stacked, plain)


def test_a_stack_resumes_from_a_pickle():
    learner = OnlineLearner(2, 2, cell=Stack(Stack(LRU(3), LRU(5)), LRU(2)))
    learner.run(X, D)
    resumed = pickle.loads(pickle.dumps(learner))
    assert repr(LINEAR) in repr(resumed)
    np.testing.assert_array_equal(resumed.run(X, D), learner.run(X, D))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Stack, "at least one cell"),
        (lambda: Stack([GRU(2), GRU(2)]), "must be a cell"),
        (lambda: Stack(GRU(2), WilliamsZipser(2)), "cannot be a layer"),
        (lambda: still(MIXED, UORO()), "rule for one layer"),
        (lambda: still(MIXED, RFLO()), "rule for one layer"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(make, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        make()
