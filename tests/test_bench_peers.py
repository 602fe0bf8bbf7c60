"""The speed benchmarks are like for like: from the same weights, each peer learns what the library does."""

import shutil
import sys
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
import pytest

from streamrnn import BPTT, GRU, LRU, LSTM, RTRL, Elman

sys.path.append(str(Path(__file__).parents[1] / "bench"))

from peers import c_peers
from peers.numpy_rtrl import NumpyRTRL
from workload import plain_learner, stream

UNITS, WINDOW = 5, 4
RATE = 0.05  # high, so that a wrong gradient shows in the outputs
X, D = stream(30)
CELLS = [Elman, GRU, LSTM]


def trajectory(cell, algorithm, rate=RATE):
    """The first weights, and the outputs that follow from them."""
    learner = plain_learner(cell(UNITS), algorithm, rate)
    return learner.get_weights(), learner.run(X, D)


def stepped(step):
    return np.array([np.array(step(x, d)) for x, d in zip(X, D, strict=True)])


def assert_same(outputs, expected):
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-9)


@pytest.fixture
def jax_ticks():
    pytest.importorskip("jax")
    from peers import jax_ticks

    return jax_ticks


def assert_every_variant_follows(ticks, expected):
    from peers import jax_drivers

    for run in jax_drivers.stock_scans(ticks, X, D) + jax_drivers.tuned_scans(ticks, X, D):
        assert_same(run(X, D), expected)
    for step in jax_drivers.steps(ticks[0], X[0], D[0]):
        assert_same(stepped(step), expected)


def test_numpy_rtrl():
    weights, expected = trajectory(Elman, RTRL())
    assert_same(stepped(NumpyRTRL(weights, RATE).step), expected)


def test_jax_rtrl(jax_ticks):
    weights, expected = trajectory(Elman, RTRL())
    assert_every_variant_follows(jax_ticks.rtrl_ticks(weights, RATE), expected)


def test_jax_rtrl_that_advances_on_every_fourth_tick(jax_ticks):
    from peers.jax_drivers import lagging_scans

    weights, expected = trajectory(Elman, RTRL())
    for run in lagging_scans(jax_ticks.lagging_rtrl_ticks(weights, RATE), X[:28], D[:28]):
        assert_same(run(X[:28], D[:28]), expected[:28])


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs GCC")
@pytest.mark.parametrize("source", [c_peers.PLAIN, c_peers.TUNED], ids=["plain", "tuned"])
@pytest.mark.parametrize("units", [4, 32])
def test_c(source, units):
    for name, algorithm in ("rtrl", RTRL()), ("bptt", BPTT(16)):
        learner = plain_learner(Elman(units), algorithm, RATE)
        run = c_peers.c_run(source, name, learner.get_weights(), RATE)
        assert_same(run(X, D), learner.run(X, D))


def test_onnx_runtime():
    pytest.importorskip("onnxruntime")
    from peers.onnx_gru import onnx_run, onnx_steps

    (learner := plain_learner(GRU(UNITS), BPTT(WINDOW), RATE)).run(X, D)  # so that no bias is zero
    learner.reset()
    weights, expected, narrow = learner.get_weights(), learner.run(X), X.astype(np.float32)
    np.testing.assert_allclose(onnx_run(weights)(narrow), expected, atol=1e-5)
    for step in onnx_steps(weights):
        np.testing.assert_allclose([np.array(step(x)) for x in narrow], expected, atol=1e-5)


def test_jax_lru(jax_ticks):
    weights, expected = trajectory(LRU, RTRL())
    assert_every_variant_follows(jax_ticks.lru_ticks(weights, RATE), expected)


@pytest.mark.parametrize("cell", CELLS)
def test_jax_bptt(jax_ticks, cell):
    weights, expected = trajectory(cell, BPTT(WINDOW))
    assert_every_variant_follows(jax_ticks.bptt_ticks(cell.__name__, weights, RATE, WINDOW), expected)


def test_jax_fleet(jax_ticks):
    from peers import jax_drivers

    learners = [plain_learner(Elman(UNITS), RTRL(), RATE) for _ in range(2)]
    tick = jax_ticks.rtrl_ticks(learners[0].get_weights(), RATE)[0]
    inputs, targets = np.stack([X, -2 * X], axis=1), np.stack([D, D + 1], axis=1)
    expected = np.stack(
        [learner.run(inputs[:, k], targets[:, k]) for k, learner in enumerate(learners)], axis=1
    )
    for step in jax_drivers.fleet_steps(tick, inputs[0], targets[0]):
        assert_same([np.array(step(x, d)) for x, d in zip(inputs, targets, strict=True)], expected)


@pytest.mark.parametrize("cell", CELLS)
def test_torch_bptt_has_the_same_outputs_and_gradient(cell):
    """It runs the window again at the present weights, so the two agree only as the weights stand still."""
    pytest.importorskip("torch")
    from peers.torch_bptt import TorchBPTT

    learner, tiny_rate = plain_learner(cell(UNITS), BPTT(WINDOW), 0.0), 1e-8
    weights, gradient = learner.get_weights(), learner.gradient(X, D)
    assert_same(stepped(TorchBPTT(cell.__name__, weights, 0.0, WINDOW).step), learner.run(X, D))

    peer = TorchBPTT(cell.__name__, weights, tiny_rate, WINDOW)
    stepped(peer.step)
    for name, parameter in zip(("V", "c", "U", "W", "b"), peer.parameters, strict=False):
        moved = weights[name] - parameter.detach().numpy()
        np.testing.assert_allclose(moved / tiny_rate, gradient[name], atol=1e-4)


def test_the_jax_actor_critic_lives_the_same_life(monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "demos")
    import pole
    from peers.jax_actor_critic import CalledEachTick

    ours = pole.ActorCritic(0)
    theirs = CalledEachTick(ours.learner.get_weights())
    lives = [list(islice(pole.episodes(agent, Random(0)), 5)) for agent in (ours, theirs)]
    assert lives[0] == lives[1]
    assert_same(theirs.carry.weights, CalledEachTick(ours.learner.get_weights()).carry.weights)
