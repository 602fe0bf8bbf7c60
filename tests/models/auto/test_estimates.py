"""The band on an estimate."""

from pathlib import Path

import numpy as np
import pytest
from plants import only, smooth
from subjects import assert_same_state

import streamrnn
from streamrnn import AutoLearner

RELEASED = Path(__file__).parents[2] / "stored" / "v1" / "auto-two-outputs.npz"


def drifting_plant(ticks, seed=0):
    rng = np.random.default_rng(seed)
    x, drift = smooth(rng, ticks)[:, 0], smooth(rng, ticks, pole=0.98)[:, 0]
    return x, np.tanh(x) + 0.3 * drift + 0.03 * rng.normal(size=ticks)


def width(estimate):
    return (estimate.upper - estimate.lower)[..., 0]


@pytest.mark.parametrize("make", [lambda: AutoLearner(1, 2, max_delay=2), lambda: streamrnn.load(RELEASED)])
def test_it_is_step_or_run_with_a_band(make):
    x, d = drifting_plant(120)
    D = np.c_[d, only(-d, np.arange(120) % 3 == 0)]
    stepped, ran, plain = make(), make(), make()
    by_steps, at_once = [stepped.estimate(*row) for row in zip(x, D, strict=True)], ran.estimates(x, D)
    np.testing.assert_array_equal(np.swapaxes(by_steps, 0, 1), at_once)
    np.testing.assert_array_equal(at_once.mean, plain.run(x, D))
    assert (at_once.lower[-1] < at_once.mean[-1]).all() and (at_once.mean[-1] < at_once.upper[-1]).all()
    assert_same_state(stepped, plain)
    assert_same_state(ran, plain)


def test_there_is_no_band_until_targets_have_come():
    x, d = drifting_plant(60)
    assert np.isnan(width(AutoLearner(1).estimates(x))).all()
    np.testing.assert_array_equal(np.isnan(width(AutoLearner(1).estimates(x, d))), np.arange(60) < 10)


def test_a_band_does_not_depend_on_its_own_target():
    x, d = drifting_plant(200)
    ours, theirs = (AutoLearner(1).estimates(x, np.append(d[:-1], last)) for last in (0.0, 3.0))
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("coverage", "is_given", "slack"),
    [
        (0.9, lambda t: t >= 0, 0.02),
        (0.6, lambda t: t >= 0, 0.02),
        (0.9, lambda t: t % 400 < 200, 0.05),
        (0.9, lambda t: np.random.default_rng(0).random(len(t)) < 1 / 16, 0.05),
    ],
    ids=["dense", "dense-60", "outages", "rare"],
)
def test_it_holds_the_share_asked_for(coverage, is_given, slack):
    x, d = drifting_plant(7000)
    _, lower, upper = AutoLearner(1, coverage=coverage).estimates(x, only(d, is_given(np.arange(7000))))
    assert ((lower[:, 0] <= d) & (d <= upper[:, 0]))[2000:].mean() == pytest.approx(coverage, abs=slack)


@pytest.mark.parametrize("make", [lambda: AutoLearner(1, 2), lambda: streamrnn.load(RELEASED)])
def test_it_widens_with_the_time_since_a_target_and_for_unfamiliar_inputs(make):
    x, d = drifting_plant(2400)
    learner = make()
    learner.run(x[:2000], np.c_[d, d][:2000])
    widths = width(learner.estimates(x[2000:]))
    assert widths[0] < widths[10:20].mean() < widths[200:].mean() > 2 * widths[0]
    assert width(learner.estimate(9.0)) > 2 * widths[200:].mean()
    assert learner.stats.unfamiliar == (True,)


def test_a_released_model_freezes_and_tells_its_options():
    x, d = drifting_plant(50)
    ours, theirs = streamrnn.load(RELEASED), streamrnn.load(RELEASED)
    ours.freeze(), theirs.freeze()
    np.testing.assert_array_equal(ours.run(x, np.c_[d, d]), theirs.run(x))
    assert (ours.loss, ours.coverage, ours.min_delay, ours.stats.ticks_since_target) == ("squared", 0.9, 0, 0)
    assert theirs.stats.ticks_since_target == 50


def test_a_classifier_has_no_band():
    learner = AutoLearner(1, loss="binary")
    for call in (learner.estimate, learner.estimates):
        with pytest.raises(ValueError, match="bands are for loss='squared'"):
            call([0.5])
    assert learner.ticks == 0
