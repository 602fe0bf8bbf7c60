"""Scales while targets are scarce or a plant idles, and the health of inputs."""

from itertools import product

import numpy as np
import pytest
from subjects import plant, saved_arrays

from streamrnn import Adam, Elman, Kalman, OnlineLearner

TICKS = np.arange(4000)


def learner(n_inputs=1, optimizer=Kalman(), **options):  # noqa: B008
    return OnlineLearner(n_inputs, cell=Elman(6), optimizer=optimizer, **options)


def input_scale(model):
    arrays = saved_arrays(model)
    return arrays["input_scaler.centres"].tolist(), arrays["input_scaler.spreads"].tolist()


@pytest.mark.parametrize("stop", [100, 1000])
@pytest.mark.parametrize("fault", [lambda x: 5 * x, lambda x: x + 8, lambda x: x / 50, np.cumsum])
def test_no_fault_moves_a_scale_once_targets_have_stopped(stop, fault):
    x, d = plant(4000, 0)
    model = learner()
    model.run(x[:stop] + 10, np.append(d[: stop - 1], np.nan))
    before = input_scale(model)
    model.run(fault(x + 10))
    assert input_scale(model) == before


@pytest.mark.parametrize("resumed", [TICKS < 0, TICKS >= 1800])
def test_a_passing_fault_does_no_lasting_harm(resumed):
    x, d = plant(4000, 0)
    given, gain = np.where((TICKS < 1000) | resumed, d, np.nan), np.where(abs(TICKS - 1600) < 100, 5, 1)
    hurt, twin = (np.std((learner().run(g * (x + 10), given)[:, 0] - d)[1900:]) for g in (gain, 1))
    assert hurt < 1.25 * twin


def test_with_few_targets_a_lasting_change_is_followed_and_a_short_one_is_not():
    x, d = plant(4000, 0)
    lasting, short, twin = models = learner(), learner(), learner()
    for model, end in zip(models, (4000, 1200, 0), strict=True):
        model.run(x + 1000 * (TICKS >= 1000) * (end > TICKS), np.where(TICKS % 20 == 0, d, np.nan))
    assert np.ravel(input_scale(lasting)) == pytest.approx([1000, 1], abs=0.3)
    assert input_scale(short) == input_scale(twin)


def test_an_input_that_is_never_there_beside_a_target_still_gets_a_scale():
    cue, model = 1.0 * (TICKS % 100 == 50), learner(2)
    late = np.where((TICKS % 100 == 20) & (TICKS > 2000), TICKS, np.nan)
    model.run(np.c_[cue * (TICKS > 2000), late], np.where(TICKS % 100 == 0, np.sin(TICKS), np.nan))
    assert min(input_scale(model)[1]) > 0


@pytest.mark.parametrize(
    ("levels", "optimizer"),
    [*product([(0, 5), (0, 100), (0, 0.1)], [Kalman(), Adam()]), ((0, 5, 0, 5), Kalman())],
)
def test_after_idling_at_two_levels_it_starts_like_a_new_learner(levels, optimizer):
    idle, errors = np.repeat(levels, 1000), []
    for seed in range(6):
        (x, d), used = plant(500, seed), learner(1, optimizer)
        used.run(idle, idle)
        errors.append([np.std((model.run(x, d)[:, 0] - d)[100:]) for model in (used, learner(1, optimizer))])
    after, fresh = np.mean(errors, axis=0)
    assert after < 1.3 * fresh


def test_an_output_that_wakes_costs_the_others_nothing_that_they_learned():
    x, d = plant(4000, 0)
    second = np.where(TICKS < 3000, 5.0 * (TICKS > 1000), d)
    outputs = learner(1, n_outputs=2).run(x, np.c_[d, second])
    assert np.std((outputs[:, 0] - d)[3000:3050]) < 0.3 * d.std()


@pytest.mark.parametrize("max_delay", [0, 5])
def test_stats_tell_of_stuck_and_unfamiliar_inputs_and_absent_targets(max_delay):
    x, d = plant(4000, 0)
    X, model = np.c_[x, x[::-1], TICKS // 50 % 2], learner(3, max_delay=max_delay)

    def health():
        return model.stats.ticks_since_target, model.stats.stuck, model.stats.unfamiliar

    model.run(X, d)
    assert health() == (0, (False,) * 3, (False,) * 3)
    model.run(X[:100] * [0, 1, 1] + [0.5, 10, 0])
    assert health() == (100 - max_delay, (True, False, False), (False, True, False))
    model.run(X[:100], d[:100])
    assert health() == (0, (False,) * 3, (False,) * 3)
