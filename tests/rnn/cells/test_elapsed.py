"""Uneven time: the cells' equations, their gradients, and what it buys."""

import numpy as np
import pytest
from twins import assert_close, assert_same_weights, describe, finite_differences

from streamrnn import BPTT, CTRNN, FPBPTT, GRU, LRU, RTRL, SGD, Adam, Elman, OnlineLearner, Stack

rng = np.random.default_rng(0)
X, D, GAPS = rng.normal(size=(14, 2)), rng.normal(size=(14, 1)), rng.exponential(size=14)
GAPS[3], GAPS[5], GAPS[8] = 0, 1, 30


def still(cell, **options):
    return OnlineLearner(2, cell=cell, optimizer=SGD(0), scale=False, **options)


def test_a_ctrnn_relaxes_towards_its_drive():
    learner, h = still(CTRNN(9)), np.zeros(9)
    w = learner.get_weights()
    for x, gap in zip(X, GAPS, strict=True):
        goal = np.tanh(w["W"] @ h + w["U"] @ x + w["b"])
        h = goal + (h - goal) * np.exp(-gap / np.exp(w["log_tau"]))
        assert_close(learner.step(x, elapsed=gap), w["V"] @ h + w["c"])


def test_an_lru_decays_and_turns_by_the_time_elapsed():
    learner, s = still(LRU(9)), np.zeros(9)
    w = learner.get_weights()
    log = -np.exp(w["nu"]) + 1j * np.exp(w["theta"])
    for x, gap in zip(X, GAPS, strict=True):
        drive = (w["U"] @ x + w["b"]).reshape(2, -1).T @ [1, 1j] * np.sqrt(1 - abs(np.exp(log)) ** 2)
        s = np.exp(gap * log) * s + np.expm1(gap * log) / np.expm1(log) * drive
        learner.step(x, elapsed=gap)
        assert_close(learner.get_activity(), np.r_[s.real, s.imag])


def test_an_lrus_long_tick_equals_several_short_ones():
    assert_close(still(LRU(5)).step(X[0], elapsed=3), still(LRU(5)).run([X[0]] * 3)[-1])


@pytest.mark.parametrize("algorithm", [RTRL(), BPTT(None), FPBPTT(4)], ids=describe)
@pytest.mark.parametrize("cell", [CTRNN(3), LRU(3), Stack(CTRNN(2), LRU(2))], ids=describe)
def test_gradients_are_exact_time_constants_included(cell, algorithm):
    learner = still(cell, algorithm=algorithm)
    expected = finite_differences(learner, lambda: 0.5 * np.sum((learner.run(X, elapsed=GAPS) - D) ** 2))
    assert_same_weights(learner.gradient(X, D, elapsed=GAPS), expected, 1e-6)


def test_a_late_target_is_learned_with_its_own_ticks_time_and_weight():
    """Late, the learner makes the same updates, so it ends with the same weights."""
    prompt, late = (OnlineLearner(2, cell=CTRNN(4), scale=False, max_delay=delay) for delay in (0, 3))
    prompt.run(X, D, elapsed=GAPS, weights=GAPS[::-1])
    for x, d, gap, weight in zip(X, D, GAPS, GAPS[::-1], strict=True):
        expected = late.predict(x, elapsed=gap)
        assert late.step(x, d, weight, gap) == expected
    late.run(X[:3])
    assert_same_weights(late.get_weights(), prompt.get_weights(), 0)


@pytest.mark.parametrize("cell", [CTRNN(8), LRU(8)], ids=describe)
def test_knowing_the_time_cuts_the_error_to_under_a_third(cell):
    rng = np.random.default_rng(1)
    u, gaps, y = rng.normal(size=30_000), rng.exponential(size=30_000), np.zeros(30_000)
    for t in range(1, len(y)):
        y[t] = u[t] + (y[t - 1] - u[t]) * np.exp(-gaps[t] / 2)
    timed, blind = (
        np.std((OnlineLearner(1, cell=cell, optimizer=Adam()).run(u, y, elapsed=given)[:, 0] - y)[-5000:])
        for given in (gaps, None)
    )
    assert timed < blind / 3


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("cell", [CTRNN(3), LRU(3)], ids=describe)
def test_no_gap_is_too_long_or_too_short(cell, dtype):
    learner = OnlineLearner(2, cell=cell, dtype=dtype)
    outputs = learner.run(X, D, elapsed=np.resize([1e29, 1e-300, 1e9, 0.0], len(X)))
    assert np.isfinite(outputs).all() and learner.stats.skipped_updates == 0


@pytest.mark.parametrize("cell", [Elman(3), Stack(GRU(2), GRU(2))], ids=describe)
def test_a_cell_with_no_use_for_the_time_refuses_it(cell):
    learner = still(cell)
    for call in (lambda: learner.step(X[0], elapsed=2.0), lambda: learner.run(X, elapsed=GAPS)):
        with pytest.raises(ValueError, match="no use for elapsed"):
            call()
    assert learner.ticks == 0


@pytest.mark.parametrize("wrong", [-1.0, np.nan, np.inf, "1s", [1.0, 2.0]])
def test_an_impossible_time_is_refused(wrong):
    learner = still(LRU(2))
    for call in (lambda: learner.step(X[0], elapsed=wrong), lambda: learner.run(X, elapsed=wrong)):
        with pytest.raises(ValueError, match=r"^elapsed must"):
            call()
    assert learner.ticks == 0
