"""RFLO against the equations of Murray (2019)."""

import numpy as np
import pytest
from subjects import plant, saved_arrays
from twins import assert_close, assert_same_weights

from streamrnn import CTRNN, RFLO, SGD, Adam, OnlineLearner


@pytest.mark.parametrize("is_random", [True, False])
def test_it_follows_the_papers_equations(is_random):
    X, D = np.random.default_rng(0).normal(size=(2, 40, 2))
    learner = OnlineLearner(2, 2, cell=CTRNN(5), algorithm=RFLO(is_random), optimizer=SGD(0.05), scale=False)
    w, h, traces = learner.get_weights(), np.zeros(5), dict.fromkeys(["W", "U", "b", "log_tau"], 0.0)
    random = saved_arrays(learner)["network.feedback"].T.copy() if is_random else None
    for x, d in zip(X, D, strict=True):
        rate = np.exp(-w["log_tau"])
        leak = 1 - np.exp(-rate)  # the paper's 1 / tau
        phi = np.tanh(w["W"] @ h + w["U"] @ x + w["b"])
        slope = leak * (1 - phi**2)
        fresh = {"W": np.outer(h, slope), "U": np.outer(x, slope), "b": slope}
        fresh["log_tau"] = -rate * (1 - leak) * (phi - h)
        traces = {name: (1 - leak) * traces[name] + fresh[name] for name in traces}
        h = h + leak * (phi - h)
        y = w["V"] @ h + w["c"]
        assert_close(learner.step(x, d), y)
        fed_back = (random if is_random else w["V"].T) @ (d - y)
        changes = {name: (fed_back * trace).T for name, trace in traces.items()}
        changes |= {"V": np.outer(d - y, h), "c": d - y}
        w = {name: w[name] + 0.05 * changes[name] for name in w}
    assert_same_weights(learner.get_weights(), w)


def test_it_learns_a_plant():
    x, d = plant(20_000, 0)
    learner = OnlineLearner(1, cell=CTRNN(16), algorithm=RFLO(), optimizer=Adam(0.003))
    assert np.std((learner.run(x, d)[:, 0] - d)[-2000:]) < 0.3 * d.std()
