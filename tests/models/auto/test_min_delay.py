"""Targets that act as soon as they have come."""

import copy

import numpy as np
import pytest
from plants import nrmse, smooth
from subjects import assert_same_state, plant

from streamrnn import AutoLearner


@pytest.mark.parametrize(
    ("min_delay", "lateness"), [(0, 0), (0, 7), (3, 0), (3, 3), (3, 4), (3, 12), (None, 2)]
)
def test_a_target_acts_once_it_has_come_and_min_delay_has_passed(min_delay, lateness):
    x, d = plant(330, 0)
    trained, outputs = AutoLearner(1, max_delay=12, min_delay=min_delay), []
    trained.run(x[:300], d[:300])
    for target in (-2.0, 2.0):
        learner = copy.deepcopy(trained)
        before = learner.run(x[300 : 301 + lateness])
        learner.learn(target, tick=300)
        outputs.append(np.append(before, learner.run(x[301 + lateness :])))
    assert np.argmax(outputs[0] != outputs[1]) == max(lateness, trained.min_delay) + 1


def test_run_replays_targets_as_min_delay_late():
    x, d = plant(200, 0)
    live, replay = (AutoLearner(1, max_delay=9, min_delay=3) for _ in range(2))
    outputs = []
    for t in range(200):
        outputs.append(live.step(x[t]))
        if t >= 3:
            live.learn(d[t - 3], tick=t - 3)
    np.testing.assert_array_equal(outputs, replay.run(x, d))


def test_prompt_targets_lose_little_by_a_long_max_delay():
    x = smooth(np.random.default_rng(0), 2000)[:, 0]
    d = np.sin(np.arange(2000) / 80) * x
    at_once, prompt, waiting = (
        nrmse(AutoLearner(1, **options).run(x, d)[500:], d[500:])
        for options in ({}, {"max_delay": 168, "min_delay": 0}, {"max_delay": 168})
    )
    assert prompt < 1.2 * at_once < 0.2 * waiting


def test_targets_that_come_in_any_order_are_all_learned():
    x, d = plant(1500, 0)
    arrival = np.arange(1500) + np.random.default_rng(0).integers(0, 41, 1500)
    learner, outputs = AutoLearner(1, max_delay=40, min_delay=0), []
    for t in range(1500):
        outputs.append(learner.step(x[t]))
        for tick in np.flatnonzero(arrival == t)[::-1]:
            learner.learn(d[tick], tick=tick)
    assert learner.stats.targets == np.sum(arrival < 1500)
    assert nrmse(outputs[1000:], d[1000:]) < 0.2


def test_outputs_may_come_apart_but_not_twice_or_too_late():
    learner = AutoLearner(1, 2, max_delay=3, min_delay=0)
    learner.run(np.arange(6.0))
    learner.learn([1.0, np.nan], tick=2)
    learner.learn([np.nan, 2.0], tick=2)
    untouched = copy.deepcopy(learner)
    for tick, message in (2, "already has a target"), (1, "too old"), (6, "in the future"):
        with pytest.raises(ValueError, match=message):
            learner.learn([1.0, 1.0], tick=tick)
    assert learner.stats.targets == 2
    assert_same_state(learner, untouched)


@pytest.mark.parametrize("lateness", [0, 2])
def test_members_that_are_still_waiting_do_not_pull_the_first_estimates_to_zero(lateness):
    learner = AutoLearner(1, max_delay=168, min_delay=0)
    learner.run(np.arange(30.0))
    learner.learn(1e6, tick=29 - lateness)
    np.testing.assert_array_equal(learner.run(np.arange(5.0)), 1e6)
