"""Learning from the caller's own gradients, at once or through an eligibility trace."""

import copy
import pickle
import re
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import reference
from subjects import assert_same_state, plant
from twins import Problem, assert_close, assert_same_weights, finite_differences, twin_optimizer

from streamrnn import BPTT, FPBPTT, GRU, RTRL, SGD, Adam, Elman, EpochwiseBPTT, Fleet, Kalman, OnlineLearner
from streamrnn.extend import Loss, LossBlock, Vector, Vector64, kernel
from streamrnn.rnn.losses.squared import SquaredBlock


def traced(**settings):
    """With a trace in it, and its latest tick closed."""
    learner = OnlineLearner(1, cell=Elman(3), trace_decay=0.8, **settings)
    for x in np.random.default_rng(0).normal(size=20):
        learner.step(x), learner.backward(1.0)
    return learner


def weights_of(learner):
    return reference.flatten(learner.get_weights())


@pytest.mark.parametrize(
    "parts",
    [
        {"cell": Elman(8)},
        {"cell": GRU(3), "algorithm": BPTT(6, stride=3), "optimizer": SGD(0.01, 0.5, 0.3)},
        {"cell": Elman(3), "algorithm": BPTT(None)},
        {"cell": None, "lags": 3},
    ],
)
def test_the_gradient_of_the_squared_loss_learns_as_its_target_does(parts):
    problem = Problem(Elman(1), length=80)
    by_target, by_gradient = (OnlineLearner(2, 2, scale=False, **parts) for _ in range(2))
    for x, d, weight in zip(problem.X, problem.D, [1.0, 1.0, 0.0, 2.5] * 20, strict=True):
        y = by_gradient.step(x, weight=weight)
        by_gradient.backward(y - d)
        np.testing.assert_array_equal(y, by_target.step(x, d, weight))
    assert by_gradient.stats.targets == by_target.stats.targets > 50


@pytest.mark.parametrize("loss", ["squared", "binary", "cross_entropy"])
def test_the_gradient_is_by_the_outputs_as_users_see_them(loss):
    """So through the link, and in their units."""
    problem = Problem(Elman(3), loss, n_outputs=3, length=300, density=1)
    learner = OnlineLearner(2, 3, cell=Elman(3), algorithm=EpochwiseBPTT(), optimizer=SGD(1e-3), loss=loss)
    learner.run(problem.X, problem.D * ([1, 30, 0.2] if loss == "squared" else 1), resets=np.ones(300))
    learner.reset()
    X, G = problem.X[:6], np.random.default_rng(0).normal(size=(6, 3))
    (probe := copy.deepcopy(learner)).freeze()
    expected, before = finite_differences(probe, lambda: np.sum(G * probe.run(X))), weights_of(learner)
    for x, gradient in zip(X, G, strict=True):
        learner.step(x), learner.backward(gradient)
    learner.reset()
    assert_close((before - weights_of(learner)) / 1e-3, reference.flatten(expected), 1e-6)


def test_with_default_scaling_and_no_target_it_still_learns():
    learner, (x, d), errors = OnlineLearner(1), plant(4000, 0), []
    for reading, target in zip(1000 + 50 * x, d, strict=True):
        errors.append(learner.step(reading) - target)
        learner.backward(errors[-1])
    assert np.std(errors[-500:]) < 0.3 * d.std()


@pytest.mark.parametrize(
    ("cell", "algorithm", "optimizer"),
    [(Elman(8), RTRL(), SGD(0.02)), (GRU(3), RTRL(), Adam(0.01, 0.5)), (Elman(3), BPTT(4), SGD(0.02, 0.5))],
)
@pytest.mark.parametrize("comes", ["before backward", "after backward"])
def test_traces_follow_the_reference(cell, algorithm, optimizer, comes):
    problem, rng = Problem(cell, length=40), np.random.default_rng(1)
    learner, twin = problem.learner(algorithm, optimizer, trace_decay=0.7), problem.twin(algorithm, optimizer)
    mover, trace = twin_optimizer(optimizer), 0 * reference.flatten(twin.weights)
    for t, x in enumerate(problem.X):
        if t == 25:
            learner.reset(), twin.reset()
            trace = 0 * trace
        gradient, error, y = rng.normal(size=2) * (t % 7 != 3), rng.normal(), learner.step(x)
        twin.optimizer = reference.Frozen()
        assert_close(y, twin.step(x, y - gradient))
        earlier, trace = trace, 0.7 * trace + twin.optimizer.total
        if comes == "before backward":
            learner.reinforce(error)
        if t % 7 != 3:
            learner.backward(gradient)
        if comes == "after backward":
            learner.reinforce(error)
        met = earlier if comes == "before backward" or t % 7 == 3 else trace
        twin.weights = reference.unflatten(
            reference.flatten(twin.weights) - mover.step(-error * met), twin.weights
        )
        assert_same_weights(learner.get_weights(), twin.weights)


def test_only_reinforce_moves_the_weights_and_a_positive_error_raises_the_objective():
    learner = traced()
    np.testing.assert_array_equal(weights_of(learner), weights_of(OnlineLearner(1, cell=Elman(3))))
    up, down = copy.deepcopy(learner), copy.deepcopy(learner)
    up.reinforce(1.0), down.reinforce(-1.0)
    assert down.predict(0.1) < learner.predict(0.1) < up.predict(0.1)


def test_a_trace_and_a_waiting_error_last_through_a_checkpoint_and_in_a_fleet():
    learner = traced()
    learner.step(0.3), learner.reinforce(2.0)
    fleet = Fleet(learner)
    fleet["key"] = learner
    models = learner, pickle.loads(pickle.dumps(learner)), fleet["key"]
    for model in models:
        model.backward(0.5), model.reinforce(1.0)
        assert_same_state(model, learner)
    assert repr(models[1]).endswith("trace_decay=0.8)")


def test_a_frozen_learner_takes_both_calls_and_learns_nothing():
    learner = traced()
    learner.freeze()
    before = weights_of(learner)
    learner.step(1.0), learner.reinforce(1.0), learner.backward(1.0), learner.reinforce(1.0)
    learner.unfreeze()
    learner.step(1.0)
    np.testing.assert_array_equal(weights_of(learner), before)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_bad_numbers_move_no_weight_and_leave_nothing_behind(dtype):
    learner = traced(dtype=dtype)
    before = weights_of(learner)
    for error in (np.nan, np.inf, None):
        learner.reinforce(error)
    for gradient in (np.nan, -np.inf, None, 1e100):
        learner.step(1.0), learner.backward(gradient)
    assert learner.stats.skipped_updates == 4
    np.testing.assert_array_equal(weights_of(learner), before)
    learner.step(1.0), learner.backward(1.0), learner.reinforce(1.0)
    assert 0 < abs(weights_of(learner) - before).max() < 0.01


def test_usual_calls_reach_no_python_frame_and_others_give_the_same():
    fast, slow, frames = traced(), traced(), []
    fast.step(1.0), slow.step(1.0)
    gradient = np.array([0.5])
    sys.setprofile(lambda frame, event, _: frames.append(frame) if event == "call" else None)
    returned = fast.backward(gradient), fast.reinforce(0.25)
    sys.setprofile(None)
    assert returned == (None, None) and not frames
    slow.backward(gradient=np.float32(0.5)), slow.reinforce(np.float32(0.25))
    assert_same_state(fast, slow)


def test_a_gradient_may_have_the_targets_names():
    named, plain = (OnlineLearner(1, 2, cell=Elman(3)) for _ in range(2))
    named.step(1.0, {"a": 1, "b": 2}), plain.step(1.0, [1, 2])
    named.step(2.0), plain.step(2.0)
    named.backward({"b": 0.5}), plain.backward([None, 0.5])
    assert_same_state(named, plain)


@pytest.mark.parametrize(
    ("before", "call", "message"),
    [
        (lambda it: None, lambda it: it.backward([1, 1]), "call step first"),
        (lambda it: it.step(1, [1, None]), lambda it: it.backward([1, 1]), "has a target"),
        (lambda it: (it.step(1), it.backward([1, 1])), lambda it: it.backward([1, 1]), "earlier backward"),
        (lambda it: (it.step(1), it.backward([1, 1])), lambda it: it.learn([1, 1]), "backward"),
        (lambda it: (it.step(1), it.reset()), lambda it: it.backward([1, 1]), "a reset"),
        (lambda it: it.step(1), lambda it: it.backward(1.0), "gradient must have shape (2,)"),
        (lambda it: it.step(1), lambda it: it.backward(["a", "b"]), "gradient must hold real numbers"),
        (lambda it: it.step(1), lambda it: it.reinforce(1.0), "trace_decay above 0"),
    ],
)
def test_a_call_out_of_turn_is_refused_and_changes_nothing(before, call, message):
    traced()  # which opens the fast paths
    before(learner := OnlineLearner(1, 2, cell=Elman(3)))
    untouched = copy.deepcopy(learner)
    with pytest.raises(ValueError, match=re.escape(message)):
        call(learner)
    assert_same_state(learner, untouched)


class DoublingBlock(SquaredBlock):
    @kernel
    def link(self, outputs: Vector, y: Vector64) -> None:
        y[0] = 2 * outputs[0]


@dataclass(frozen=True)
class Doubling(Loss):
    def _build(self, n_outputs) -> LossBlock:
        return DoublingBlock()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": Kalman()}, "Kalman needs targets"),
        ({"max_delay": 1}, "use max_delay=0"),
        ({"loss": Doubling()}, "derivative of the link"),
    ],
)
def test_parts_that_cannot_serve_refuse(settings, message):
    traced()
    (learner := OnlineLearner(1, cell=Elman(3), **settings)).step(1.0)
    with pytest.raises(ValueError, match=message):
        learner.backward(1.0)
    with pytest.raises(ValueError, match=message):
        OnlineLearner(1, trace_decay=0.5, **settings)


def test_traces_refuse_algorithms_that_work_in_blocks_and_decays_out_of_range():
    for algorithm in (BPTT(4, stride=2), FPBPTT(4), EpochwiseBPTT()):
        with pytest.raises(ValueError, match="end of a block"):
            OnlineLearner(1, algorithm=algorithm, trace_decay=0.5)
    for decay in (-0.1, 1.1, np.nan, "0.5"):
        with pytest.raises(ValueError, match="trace_decay must"):
            OnlineLearner(1, trace_decay=decay)
