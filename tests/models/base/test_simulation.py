"""`simulate` and `jacobian`, and the demo that steers with them."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamrnn import BPTT, FPBPTT, AutoLearner, Elman, Fleet, OnlineLearner

RNG = np.random.default_rng(0)
X, PLAN = RNG.normal(size=(600, 2)), RNG.normal(size=(6, 2))
D = np.tanh(X + 0.5 * np.roll(X[:, ::-1], 1, axis=0))


def trained(gain=1.0, offset=0.0, **options):
    learner = OnlineLearner(2, 2, cell=Elman(5), **options)
    learner.run(gain * X + offset, gain * D + offset)
    return learner


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-8), ("float32", 1e-4)])
def test_the_jacobian_of_an_elman_network_is_that_of_the_chain_rule(dtype, tolerance):
    learner = trained(scale=False, dtype=dtype)
    weights, state = learner.get_weights(), learner.get_activity().astype(float)
    by_inputs, expected = np.zeros((5, 6, 2)), []
    for t, x in enumerate(PLAN):
        state = np.tanh(weights["W"] @ state + weights["U"] @ x + weights["b"])
        by_inputs = np.tensordot(weights["W"], by_inputs, 1)
        by_inputs[:, t] += weights["U"]
        by_inputs *= (1 - state**2)[:, None, None]
        expected.append(np.tensordot(weights["V"], by_inputs, 1))
    np.testing.assert_allclose(learner.jacobian(PLAN), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("gain", "offset"), [(40, 101_325), (1e-6, 0), (1, 1e9)], ids=["Pa", "uV", "1e9"])
def test_units_that_inputs_and_outputs_share_cancel(gain, offset):
    jacobian = trained(gain, offset).jacobian(gain * PLAN + offset)
    np.testing.assert_allclose(jacobian, trained().jacobian(PLAN), rtol=0, atol=1e-4)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_plan_that_holds_the_last_input_has_the_slopes_of_those_near_it(frozen):
    learner = AutoLearner(2, 2)
    learner.run(X, D)
    if frozen:
        learner.freeze()
    held = np.tile(X[-1], (6, 1))
    np.testing.assert_allclose(learner.jacobian(held), learner.jacobian(held + 1e-4 * PLAN), atol=2e-3)


def test_an_input_that_is_missing_or_has_never_varied_has_no_slope():
    learner = OnlineLearner(2, 2)
    learner.run(X * [1, 0], D)
    jacobian = learner.jacobian([[0.5, 0], [None, 0], [1e200, 0], [0.1, 0]])
    assert (jacobian != 0).any(axis=(0, 1)).tolist() == [
        [True, False],
        [False] * 2,
        [False] * 2,
        [True, False],
    ]


def test_the_jacobians_last_axis_follows_the_frame_that_was_given():
    learner, frame = trained(), pd.DataFrame(PLAN, columns=["a", "b"])
    before = pickle.dumps(learner)
    learner.simulate(frame), learner.jacobian(frame)
    assert pickle.dumps(learner) == before
    learner.run(frame)
    np.testing.assert_array_equal(learner.jacobian(frame[["b", "a"]]), learner.jacobian(PLAN)[..., ::-1])


def test_sizes_from_no_rows_to_too_many():
    learner = OnlineLearner(2, cell=Elman(2), algorithm=BPTT(None), scale=False)
    assert learner.jacobian([]).shape == (0, 1, 0, 2)
    assert learner.jacobian(X[:70])[69, 0, 69].all()  # past the first room for history
    with pytest.raises(ValueError, match="give fewer rows"):
        learner.jacobian(np.zeros((10**5, 2)))


def test_a_fleet_simulates_a_key_or_its_template():
    fleet = Fleet(template := trained())
    fleet.step("a", X[0], D[0])
    np.testing.assert_array_equal(fleet.simulate("new", PLAN), template.simulate(PLAN))
    template.step(X[0], D[0])
    np.testing.assert_array_equal(fleet.jacobian("a", PLAN), template.jacobian(PLAN))
    assert list(fleet) == ["a"]


def test_freezing_keeps_an_update_that_waits_in_the_open_tick():
    learner = trained(algorithm=FPBPTT(4))
    learner.run(X[:3], D[:3]), learner.step(X[3])
    seen = learner.get_weights()["W"]
    learner.freeze(), learner.run(X, D)
    np.testing.assert_array_equal(learner.get_weights()["W"], seen)


def test_the_control_demo_reaches_its_set_points():
    demo = Path(__file__).parents[3] / "demos" / "control.py"
    printed = subprocess.run([sys.executable, demo], capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"^\d+ cm +(\d+) +([\d.]+)$", printed, re.MULTILINE)
    assert len(rows) == 3 and all(int(ticks) < 40 and float(error) < 1 for ticks, error in rows)
