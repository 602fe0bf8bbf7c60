"""The C calls of the learners, each against its Python twin."""

import copy

import numpy as np
import pytest
from devices import Device
from numpy.testing import assert_array_equal
from subjects import assert_same_state, plant

from streamrnn import BPTT, SGD, AutoLearner, Elman, OnlineLearner, WilliamsZipser
from streamrnn.export.state import DeviceState


def stream(ticks, seed=0):
    """Two inputs and two targets, some missing and some wild."""
    rng = np.random.default_rng(seed)
    (u, y), (v, z) = plant(ticks, seed), plant(ticks, seed + 100)
    X, D = np.c_[u, 1000 + v], np.c_[y, y - z]
    for table in X, D:
        table[rng.random(table.shape) < 0.1] = np.nan
        table[rng.random(table.shape) < 0.01] = rng.choice([np.inf, -9999, 1e200])
    return X, D


@pytest.fixture(scope="module")
def delayed(tmp_path_factory):
    learner = OnlineLearner(2, 2, cell=Elman(4), max_delay=3)
    learner.run(*stream(50, seed=1))
    return learner, Device(learner, tmp_path_factory.mktemp("delayed"))


@pytest.fixture
def pair(delayed):
    return copy.deepcopy(delayed[0]), delayed[1].restart()


def test_steps_late_targets_resets_and_freezing_equal_pythons(pair):
    (learner, device), rng = pair, np.random.default_rng(0)
    X, D = stream(1500)
    waiting = {}
    for t in range(len(X)):
        delay = int(rng.integers(4))
        waiting.setdefault(t + delay, []).append(t)
        is_prompt = delay == 0 and waiting[t].pop() == t
        given = D[t] if is_prompt else None
        assert_array_equal(device.step(X[t], given), learner.step(X[t], given))
        for earlier in waiting.pop(t, []):
            assert device.call("learn", D[earlier], t - earlier) == device.OK
            learner.learn(D[earlier], learner.ticks - 1 - (t - earlier))
        if rng.random() < 0.05:
            action = rng.choice(["reset", "freeze", "unfreeze", "unfreeze"])
            getattr(learner, action)(), device.call(action)
        if t % 400 == 0:
            device.restart_from_storage()
    assert_same_state(learner.with_state(device.stored), learner)
    assert learner.stats.targets > 1000


def test_a_late_target_that_cannot_be_taken_changes_nothing(pair):
    learner, device = pair
    device.step([1, 2], [3, np.nan])
    before = learner.with_state(device.stored)
    refusals = {0: device.GIVEN_TWICE, 4: device.TOO_OLD, -1: device.INVALID, 2**31 - 1: device.INVALID}
    for ticks_ago, result in refusals.items():
        assert device.call("learn", [1, 1], ticks_ago) == result < 0
    assert_same_state(learner.with_state(device.stored), before)


def test_null_is_missing_and_outputs_may_be_left_out(pair):
    learner, device = pair
    assert device.call("step", None, None, None) == device.OK
    learner.step(None)
    assert_array_equal(device.step([1, 1000], None), learner.step([1, 1000]))


def test_with_state_leaves_the_original_and_gives_a_model_that_carries_on(pair):
    (learner, device), (X, D) = pair, stream(100)
    original = copy.deepcopy(learner)
    device.run(X[:50], D[:50])
    for stored in device.stored, bytearray(device.stored), device.state:
        back = learner.with_state(stored)
        assert back.ticks == 100
    assert_array_equal(back.run(X[50:], D[50:]), device.run(X[50:], D[50:]))
    assert_same_state(learner, original)


def test_with_state_refuses_other_bytes(pair):
    learner, stored = pair[0], pair[1].stored
    for wrong in b"", stored[:15], stored[:-8], stored + b"\0":
        with pytest.raises(ValueError, match="wrong length"):
            learner.with_state(wrong)
    with pytest.raises(ValueError, match="damaged"):
        learner.with_state(stored[:8] + (24).to_bytes(8, "little") + stored[16:24])
    with pytest.raises(TypeError, match="read_bytes"):
        learner.with_state("state.bin")
    with pytest.raises(ValueError, match="another design"):
        learner.with_state(b"\xff" * len(stored))
    for cell in Elman(5), Elman(4, "relu"):  # the second has the very same fields
        with pytest.raises(ValueError, match="another design"):
            OnlineLearner(2, 2, cell=cell, max_delay=3).with_state(stored)
    assert OnlineLearner(2, 2, cell=Elman(4), max_delay=3, seed=9).with_state(stored).ticks == 50


def test_the_device_and_python_refuse_the_same_damage(pair):
    learner, device = pair
    stored, n_refused = device.stored, 0
    assert device.call("is_valid") == 1
    integers = [at.offset // 8 for at in DeviceState(learner._layout).places.values() if at.dtype.kind == "i"]
    for word in 0, 1, *integers, len(device.state) - 1:
        for value in -1, 4, 2**62 + 1:
            device.restart(stored).state[word] = value
            if device.call("is_valid"):
                learner.with_state(device.stored)
            else:
                n_refused += 1
                with pytest.raises(ValueError):
                    learner.with_state(device.stored)
    assert n_refused > 50
    torn = stored[:64].ljust(len(stored), b"\xff")  # as a power cut leaves flash
    assert device.restart(torn).call("is_valid") == 0


def test_a_frozen_export_takes_the_same_program_and_comes_back_to_its_own_weights(tmp_path):
    (X, D), learner = stream(300), OnlineLearner(2, 2, cell=Elman(4), dtype="float32")
    with np.errstate(over="ignore"):
        X, D = X.astype(np.float32), D.astype(np.float32)
    learner.run(X[:100], D[:100])
    learning = copy.deepcopy(learner)
    learner.freeze()
    device = Device(learner, tmp_path)
    assert device.real == np.float32 and "unfreeze" not in device.header
    device.call("freeze")
    assert_array_equal(device.run(X[100:200], D[100:200]), learner.run(X[100:200], D[100:200]).astype("f"))
    assert device.call("learn", D[0], 1) == device.TOO_OLD and device.call("is_valid")

    expected = learner.run(X[200:], D[200:])
    for model in learner, learning:
        back = model.with_state(device.stored)
        assert back.frozen and back.ticks == 200
        assert_array_equal(back.run(X[200:], D[200:]), expected)
    learning.run(X, D)
    with pytest.raises(ValueError, match="model that was exported"):
        learning.with_state(device.stored)


@pytest.mark.parametrize(
    ("loss", "wrong", "missing"),
    [
        ("cross_entropy", [[2, 0, 0], [1, 1, 0], [0, 0, 0], [1.5, -0.5, 0]], [7, np.nan, 0]),
        ("binary", [[2, 0, 0], [np.nan, -0.1, 1]], [1, np.inf, 0]),
    ],
)
def test_a_classifier_refuses_the_targets_that_python_does(loss, wrong, missing, tmp_path):
    learner = OnlineLearner(1, 3, cell=None, loss=loss)
    device = Device(learner, tmp_path)
    for t, targets in enumerate([[0, 1, 0], missing, [0.2, 0.3, 0.5], None] * 5):
        assert_array_equal(device.step([t], targets), learner.step([t], targets))
    for targets in wrong:
        with pytest.raises(ValueError):
            learner.step([0], targets)
        assert (device.step([0], targets) == -7).all() and device.result == device.INVALID
        assert device.call("learn", targets, 0) == device.INVALID
    assert_same_state(learner.with_state(device.stored), learner)


def test_warnings_are_flags_and_freezing_applies_a_block_that_is_due(tmp_path):
    learner = OnlineLearner(1, cell=WilliamsZipser(3), algorithm=BPTT(4, stride=4), optimizer=SGD(0.1))
    device = Device(learner, tmp_path)
    with pytest.warns(RuntimeWarning, match="outside the range"):
        learner.step([1], [2])
    device.step([1], [2])
    assert device.result == device.OUT_OF_RANGE
    for targets in [0.1], [0.9], None:
        learner.step([0.5], targets), device.step([0.5], targets)
    learner.freeze(), device.call("freeze")
    assert_same_state(learner.with_state(device.stored), learner)


def test_an_auto_learner_gives_its_bands_and_takes_late_targets(tmp_path):
    learner, (X, D) = AutoLearner(2, 2, max_delay=2, min_delay=0), stream(700)
    device, band = Device(learner, tmp_path), np.zeros((2, 2))
    assert (device.N_INPUTS, device.N_TARGETS, device.N_OUTPUTS, device.MAX_DELAY) == (2, 2, 2, 2)
    for t in range(len(X)):
        given = D[t] if t % 3 else None
        outputs = device.step(X[t], given)
        device.call("band", *band)
        assert_array_equal([outputs, *band], learner.estimate(X[t], given))
        if t % 3 == 2:
            assert device.call("learn", D[t - 2], 2) == device.OK
            learner.learn(D[t - 2], t - 2)
        if action := {300: "reset", 400: "freeze", 450: "unfreeze"}.get(t):
            getattr(learner, action)(), device.call(action)
            device.restart_from_storage()
    assert np.isfinite(band).all()
    assert_same_state(learner.with_state(device.stored), learner)
