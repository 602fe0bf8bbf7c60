"""OnlineLearner's interface: what it takes, what it refuses, and when a tick closes."""

import copy
import dataclasses
import pickle
import re

import numpy as np
import pytest
from subjects import assert_same_state

from streamrnn import (
    BPTT,
    FPBPTT,
    LRU,
    SGD,
    UORO,
    Adam,
    Elman,
    EpochwiseBPTT,
    Huber,
    Kalman,
    OnlineLearner,
    SnAp1,
    WilliamsZipser,
)

X, D = np.random.default_rng(0).normal(size=(2, 300, 2))


def trained(**settings):
    learner = OnlineLearner(2, 2, **settings)
    learner.run(X[:21], D[:21])
    return learner


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "x",
    [
        [3, -1],
        (3.0, np.float64(-1)),
        [np.float32(3), np.int8(-1)],
        np.array([3, -1]),
        np.array([3, -1], np.float32),
        np.array([3, -1], ">f8"),
        np.array([-1.0, 9, 3])[::-2],
        read_only(np.array([3.0, -1])),
        pickle.loads(pickle.dumps(np.array([3.0, -1]))),
        np.ma.array([3.0, -1]),
        range(3, -2, -4),
    ],
    ids=repr,
)
def test_any_form_of_the_same_numbers_gives_the_same_result(x):
    plain, other = trained(), trained()
    np.testing.assert_array_equal(other.step(x, x), plain.step(np.array([3.0, -1]), np.array([3.0, -1])))
    assert_same_state(plain, other)


@pytest.mark.parametrize("x", [2, 2.0, np.float32(2), np.array(2.0), [2], np.int64(2)], ids=repr)
def test_a_scalar_serves_for_size_one(x):
    assert OnlineLearner(1, scale=False).step(x, x) == OnlineLearner(1, scale=False).step(np.array([2.0]))


@pytest.mark.parametrize(
    "gap", [[None, 1], [np.nan, 1], [-np.inf, 1], np.ma.array([5, 1], mask=[1, 0])], ids=repr
)
def test_a_missing_input_repeats_its_last_value(gap):
    missing, repeated = trained(scale=False), trained(scale=False)
    np.testing.assert_array_equal(missing.step(gap), repeated.step([X[20, 0], 1]))
    assert (missing.stats.missing_inputs, repeated.stats.missing_inputs) == (1, 0)


def test_out_is_filled_and_results_are_otherwise_fresh():
    learner, out = trained(), np.zeros(4)[::2]
    expected = learner.predict(X[0])
    assert learner.step(X[0], out=out) is out
    np.testing.assert_array_equal(out, expected)
    assert not np.shares_memory(learner.step(X[0]), learner.step(X[0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.step(1.0), "x must have shape (2,), not ()"),
        (lambda m: m.step([[1, 2]]), "x must have shape (2,), not (1, 2)"),
        (lambda m: m.step([1, "2"]), "x must hold real numbers, not text"),
        (lambda m: m.step([None, "2"]), "x must hold real numbers, not text"),
        (lambda m: m.step([1j, 2]), "x must hold real numbers, not complex128"),
        (lambda m: m.step([10**400, 2]), "x must hold real numbers"),
        (lambda m: m.step([1, 2], [1, 2, 3]), "d must have shape (2,), not (3,)"),
        (lambda m: m.step([1, 2], out=np.zeros(2, np.float32)), "out must be a writable float64 array"),
        (lambda m: m.step([1, 2], out=read_only(np.zeros(2))), "out must be a writable float64 array"),
        (lambda m: m.predict([1]), "x must have shape (2,)"),
        (lambda m: m.run(X[:, 0]), "X must have shape (ticks, 2), not (300,)"),
        (lambda m: m.run(X, D[:5]), "D must have shape (300, 2), not (5, 2)"),
        (lambda m: m.run(X, D, resets=[True]), "resets must have shape (300,)"),
        (lambda m: m.run(X, D, resets=np.arange(300)), "resets must hold True or False"),
        (lambda m: m.learn([1, 2]), "tick 20 already has a target"),
        (lambda m: m.learn([1, 2], tick=21), "tick 21 is in the future"),
        (lambda m: m.learn([1, 2], tick=17), "tick 17 is too old"),
        (lambda m: m.learn([1, 2], tick=-1), "tick must be a whole number"),
        (lambda m: m.set_weights({"b": np.zeros(16), "Q": 1}), "no weight called 'Q'"),
        (lambda m: m.set_weights({"b": np.zeros(16), "W": np.zeros(3)}), "W must have shape (16, 16)"),
        (lambda m: m.set_weights({"c": [np.nan, 0]}), "c must hold numbers that are finite"),
        (lambda m: m.set_activity([1.0]), "activity must have shape (16,)"),
    ],
)
def test_a_wrong_argument_is_named_and_changes_nothing(call, message):
    learner = trained(max_delay=2)
    with pytest.raises(ValueError, match=re.escape(message)):
        call(learner)
    assert_same_state(learner, trained(max_delay=2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OnlineLearner(0), "n_inputs must be a whole number of at least 1"),
        (lambda: OnlineLearner(1.5), "n_inputs must be a whole number"),
        (lambda: OnlineLearner(1, lags=-1), "lags must"),
        (lambda: OnlineLearner(1, seed=None), "seed must"),
        (lambda: OnlineLearner(1, scale="no"), "scale must be True or False"),
        (lambda: OnlineLearner(1, dtype="float16"), "dtype must be one of"),
        (lambda: OnlineLearner(1, loss="mse"), "loss must be one of 'squared'"),
        (lambda: OnlineLearner(1, loss="cross_entropy"), "n_outputs of 2 or more"),
        (lambda: OnlineLearner(1, 2, cell=WilliamsZipser(4), loss="cross_entropy"), "has no readout"),
        (lambda: OnlineLearner(1, cell=WilliamsZipser(4), lags=1), "lags feed the readout"),
        (lambda: OnlineLearner(1, 5, cell=WilliamsZipser(4)), "n_outputs must be at most n_hidden"),
        (
            lambda: OnlineLearner(1, cell=WilliamsZipser(4, teacher_forcing=True), max_delay=1),
            "max_delay must be 0",
        ),
        (lambda: OnlineLearner(1, cell=LRU(4), algorithm=UORO()), "use RTRL()"),
        (lambda: OnlineLearner(1, optimizer=Kalman(), loss=Huber()), "cannot serve loss=Huber"),
        (lambda: OnlineLearner(1, optimizer=Kalman(), algorithm=FPBPTT(4)), "FPBPTT(h=4) cannot give"),
        (lambda: OnlineLearner(1, optimizer=Kalman(), algorithm=SnAp1()), "SnAp1() cannot give"),
        (lambda: OnlineLearner(1, optimizer=Kalman(), algorithm=BPTT(4, 2)), "use RTRL() or BPTT(h)"),
        (
            lambda: OnlineLearner(1, cell=Elman(1000)),
            "bytes, and max_bytes is 4,294,967,296. Try fewer units, BPTT",
        ),
        (lambda: OnlineLearner(1, cell=Elman(10**9), optimizer=Kalman()), "max_bytes"),
        (lambda: OnlineLearner(1, max_delay=10**12), "max_bytes"),
        (lambda: Elman(0), "n_hidden must"),
        (lambda: Elman(4, "sigmoid"), "activation must be one of"),
        (lambda: BPTT(4, stride=5), "stride must be at most h"),
        (lambda: FPBPTT(None), "h must"),
        (lambda: SGD(-1), "lr must"),
        (lambda: SGD(0.1, momentum=1), "momentum must"),
        (lambda: Adam(clip=0), "clip must"),
        (lambda: Kalman(initial_variance=np.nan), "initial_variance must"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_reason(make, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        make()


def test_a_class_in_place_of_a_part_is_refused():
    with pytest.raises(TypeError, match=r"cell must be a part such as Elman\(16\)"):
        OnlineLearner(1, cell=Elman)


def test_parts_and_stats_are_frozen():
    for record, name in ((Elman(3), "n_hidden"), (trained().stats, "targets")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(record, name, 1)


def test_class_labels():
    by_index, by_vector = (OnlineLearner(2, 3, loss="cross_entropy") for _ in range(2))
    by_index.run(X[:3], [2, np.nan, 0]), by_index.step(X[3], 1), by_index.step(X[4], [0.5, 0.5, np.nan])
    by_vector.run(X[:5], [[0, 0, 1], [np.nan] * 3, [1, 0, 0], [0, 1, 0], [np.nan] * 3])
    assert_same_state(by_index, by_vector)
    assert by_index.stats.targets == 3 and by_index.predict(X[0]).sum() == pytest.approx(1)
    for label, message in (
        (3, "class index from 0 to 2"),
        (0.5, "class index"),
        ([0.5, 0.2, 0.1], "sum to 1"),
    ):
        with pytest.raises(ValueError, match=message):
            by_index.learn(label)
    with pytest.raises(ValueError, match="probabilities from 0 to 1"):
        OnlineLearner(1, loss="binary").step(0, -1)


@pytest.mark.parametrize("algorithm", [BPTT(3), FPBPTT(22)])
def test_a_ticks_targets_may_come_one_output_at_a_time(algorithm):
    at_once, apart = trained(algorithm=algorithm), trained(algorithm=algorithm)
    at_once.step(X[0], [1, 2])
    apart.step(X[0], [1, None])
    assert apart.stats.targets == 43
    apart.get_weights()
    apart.learn([None, 2])
    assert_same_state(at_once, apart)


def test_an_update_in_waiting_does_not_undo_set_weights():
    learner = trained()
    learner.step(X[0], [1, None])
    learner.set_weights({"c": [5, 6]})
    learner.step(X[1])
    assert learner.get_weights()["c"].tolist() == [5, 6]


def test_learn_needs_an_open_tick():
    learner = OnlineLearner(1)
    with pytest.raises(ValueError, match="call step first"):
        learner.learn(1)
    learner.step(1), learner.reset()
    with pytest.raises(ValueError, match="a reset"):
        learner.learn(1)


@pytest.mark.parametrize("algorithm", [BPTT(4), FPBPTT(4), EpochwiseBPTT()])
def test_a_delay_learns_the_same_weights_later_across_resets_and_set_activity(algorithm):
    prompt, late = (OnlineLearner(2, 2, algorithm=algorithm, scale=False, max_delay=k) for k in (0, 5))
    for learner in (prompt, late):
        learner.run(X[:90], D[:90], resets=np.isin(np.arange(90), [7, 8, 30]))
        learner.set_activity(np.full(16, 0.5))
        assert learner.get_activity().tolist() == [0.5] * 16
        learner.run(X[90:99], D[90:99], resets=np.zeros(9))
        learner.reset()
    late.run(X[:6])
    for name, weights in prompt.get_weights().items():
        np.testing.assert_array_equal(late.get_weights()[name], weights)


def test_ticks_before_a_reset_still_take_late_targets():
    learner = OnlineLearner(1, max_delay=2)
    learner.step(1), learner.reset(), learner.step(2), learner.learn(5, tick=0), learner.step(3)
    assert learner.stats.targets == 1


@pytest.mark.parametrize("max_delay", [0, 3])
def test_recent_loss_is_that_of_the_outputs_as_issued(max_delay):
    learner = OnlineLearner(2, 2, max_delay=max_delay)
    assert np.isnan(learner.stats.recent_loss)
    losses = 0.5 * ((learner.run(X[:50], 100 * D[:50]) - 100 * D[:50]) ** 2).sum(axis=1)
    assert learner.stats.recent_loss == pytest.approx(losses[: 50 - max_delay].mean())
    assert (learner.ticks, learner.stats.targets) == (50, 2 * (50 - max_delay))


@pytest.mark.parametrize("algorithm", [BPTT(None), FPBPTT(5), UORO()])
def test_gradient_changes_nothing_and_ignores_the_present_sequence(algorithm):
    learner = trained(algorithm=algorithm, scale=False, max_delay=2)
    before, gradient = copy.deepcopy(learner), learner.gradient(X[:100], D[:100])
    assert_same_state(learner, before)
    if algorithm != UORO():
        fresh = OnlineLearner(2, 2, algorithm=algorithm, scale=False)
        fresh.set_weights(learner.get_weights())
        np.testing.assert_array_equal(fresh.gradient(X[:100], D[:100])["W"], gradient["W"])


@pytest.mark.parametrize("max_delay", [0, 3])
def test_a_full_history_names_the_remedy_and_leaves_the_learner_usable(max_delay):
    learner = OnlineLearner(2, 2, algorithm=BPTT(None), max_bytes=150_000, max_delay=max_delay)
    with pytest.raises(MemoryError, match=r"Call reset\(\)"):
        learner.run(X, D)
    assert learner.ticks == 0
    with pytest.raises(MemoryError, match=r"can keep \d+ ticks"):
        for x, d in zip(X, D, strict=True):
            learner.step(x, d)
    roomy = OnlineLearner(2, 2, algorithm=BPTT(None), max_delay=max_delay)
    roomy.run(X[: learner.ticks], D[: learner.ticks])
    assert learner.ticks > 100 and learner._layout.nbytes <= 150_000
    np.testing.assert_array_equal(learner.predict(X[0]), roomy.predict(X[0]))
    learner.reset(), roomy.reset()
    np.testing.assert_array_equal(learner.run(X[:50], D[:50]), roomy.run(X[:50], D[:50]))


def test_epochwise_warns_when_a_run_would_learn_nothing():
    with pytest.warns(RuntimeWarning, match="learns only at a reset"):
        trained(algorithm=EpochwiseBPTT())


def test_a_williams_zipser_target_out_of_range_warns_once():
    learner = OnlineLearner(1, cell=WilliamsZipser(3))
    with pytest.warns(RuntimeWarning, match="outside the range") as caught:
        learner.step(0, 0.5), learner.step(0, 2), learner.step(0, -1)
    assert len(caught) == 1 and caught[0].filename == __file__


def test_an_empty_run_is_no_error():
    assert trained().run([], []).shape == (0, 2)
