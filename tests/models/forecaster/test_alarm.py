"""Forecaster's alarm on the streams that real loggers give."""

import numpy as np
import pytest

from streamrnn import Forecaster, OnlineLearner

pytestmark = pytest.mark.parametrize("learner", [None, OnlineLearner])


def wave(ticks, seed=0):
    return 20 + 2 * np.sin(np.arange(ticks) / 9) + np.random.default_rng(seed).normal(0, 0.1, ticks)


def test_flickers_of_a_constant_alarm_once_and_a_new_step_still_does(learner):
    values = np.full(3000, 21.5)
    values[[700, 1500, 1900]], values[2500] = 21.6, 25
    assert np.flatnonzero(Forecaster(learner=learner).run(values).alarm).tolist() == [700, 2500]


def test_a_coarse_slow_sensor_is_quiet(learner):
    values = 0.5 * np.round(
        3 * np.sin(np.arange(4000) / 400) + np.random.default_rng(0).normal(0, 0.03, 4000)
    )
    assert Forecaster(learner=learner).run(values).alarm.mean() < 0.01


def test_resting_on_a_limit_alarms_only_the_first_time(learner):
    values = np.minimum(wave(3000) + 10 * np.sin(np.arange(3000) / 150), 25)
    alarms = Forecaster(learner=learner).run(values).alarm
    assert alarms[:1000].sum() < 40 and alarms[1000:].sum() < 10


@pytest.mark.parametrize("level", [0.0, 20.0])
def test_a_machine_that_stops_alarms_and_is_then_accepted(learner, level):
    alarms = Forecaster(learner=learner).run(np.r_[wave(1000), np.full(2000, level)]).alarm
    assert alarms[1015:1025].all() and not alarms[2300:].any()


def test_neither_a_spike_nor_a_held_channel_masks_a_spike(learner):
    values, at = (
        np.c_[wave(4000), np.repeat(np.random.default_rng(1).normal(size=80), 50)],
        np.arange(1020, 4000, 500),
    )
    values[at, 0] += 3
    values[at + 2, 0] += 1.5
    assert Forecaster(2, learner=learner).run(values).alarm[np.r_[at, at + 2]].all()


def test_a_reset_raises_no_alarm(learner):
    values, forecaster, alarms = wave(3000), Forecaster(learner=learner), 0
    forecaster.run(values)
    for start in range(0, 2000, 71):
        forecaster.reset()
        alarms += forecaster.run(wave(2100, start + 1)[start : start + 60]).alarm[:10].sum()
    assert alarms <= 1
