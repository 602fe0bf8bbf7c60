"""What every model promises about freezing, simulation, names, options, specialising and fleets."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from subjects import EACH_CLASS, EACH_PART, SUBJECTS, assert_same_state, for_each, gappy, plant, saved_arrays

from streamrnn import Fleet

pytestmark = pytest.mark.filterwarnings("ignore:a target is outside")

LEARNERS = [subject for subject in EACH_PART if not subject.takes_readings]
LEARNED_FIELDS = "weights.values", ".centres", ".spreads", "covariance.lower", "threshold"


def trained(subject, ticks=403, **settings):
    model = subject.make(**settings)
    subject.run(model, *gappy(ticks, subject))
    return model


def learned(model):
    return {name: array for name, array in saved_arrays(model).items() if name.endswith(LEARNED_FIELDS)}


@for_each(EACH_PART)
@pytest.mark.parametrize("ticks", [43, 403], ids=["young", "settled"])
def test_a_frozen_model_keeps_time_and_learns_nothing(subject, ticks):
    model = trained(subject, ticks, **({"max_delay": 2} if subject.takes_late_targets else {}))
    model.freeze()
    before, (x, d) = learned(model), plant(700, 1, subject)
    model = pickle.loads(pickle.dumps(model))
    subject.run(model, 5 * x + 20, 3 * d + 9)
    assert model.frozen and model.ticks == ticks + 700
    for name, array in learned(model).items():
        np.testing.assert_array_equal(array, before[name], err_msg=name)
    model.unfreeze()
    subject.run(model, x, d)
    assert not model.frozen
    assert any((array != before[name]).any() for name, array in learned(model).items())


@for_each(LEARNERS)
@pytest.mark.parametrize("frozen", [False, True], ids=["learning", "frozen"])
def test_simulate_is_what_run_would_give_and_the_jacobian_is_its_slope(subject, frozen):
    model = trained(subject, 203, **({"max_delay": 2} if subject.takes_late_targets else {}))
    if frozen:
        model.freeze()
    untouched, (x, direction) = copy.deepcopy(model), np.random.default_rng(2).normal(size=(2, 8))
    step, tolerance = (1e-2, 2e-3) if "float32" in subject.name else (1e-6, 1e-5)
    slope = (model.simulate(x + step * direction) - model.simulate(x - step * direction)) / (2 * step)
    jacobian = model.jacobian(x)
    assert abs(slope).max() > 10 * tolerance
    np.testing.assert_allclose(jacobian[..., 0] @ direction, slope, rtol=0, atol=tolerance)
    assert not np.triu(jacobian[:, 0, :, 0], 1).any()
    assert_same_state(model, untouched)
    np.testing.assert_array_equal(model.simulate(x), untouched.run(x, resets=np.zeros(8)))


@for_each(EACH_CLASS)
def test_mappings_frames_and_na_give_what_arrays_give(subject):
    (x, d), named, plain = gappy(30, subject), subject.make(), subject.make()
    frames = pd.DataFrame({"u": x}, dtype="Float64"), pd.DataFrame({"y": d}, dtype="Float64")
    np.testing.assert_array_equal(subject.all_outputs(named, *frames), subject.all_outputs(plain, x, d))
    np.testing.assert_array_equal(subject.step(named, {"u": 1}, {"y": pd.NA}), subject.step(plain, 1, None))
    assert_same_state(named, plain)
    named = pickle.loads(pickle.dumps(named))
    with pytest.raises(ValueError, match="names among"):
        subject.step(named, {"y": 1}, {"u": 1})
    with pytest.warns(RuntimeWarning, match="by position"):
        subject.all_outputs(named, *frames[::-1])


@for_each(EACH_CLASS)
def test_no_option_can_be_assigned(subject):
    model = subject.make()
    for name in inspect.signature(type(model)).parameters.keys() - {"sensitivity"}:
        with pytest.raises(AttributeError, match=name):
            setattr(model, name, 1)


@for_each(EACH_CLASS)
def test_a_model_put_in_a_fleet_goes_on_as_it_would_have(subject):
    model, fleet, (x, d) = trained(subject), Fleet(subject.make()), gappy(50, subject, 1)
    fleet["pump"] = model
    fleet = pickle.loads(pickle.dumps(fleet))
    fleet.run(["pump"] * 50, *((d, x) if subject.takes_readings else (x, d)))
    subject.run(model, x, d)
    assert_same_state(fleet["pump"], model)


@for_each([subject for subject in SUBJECTS if subject.name == "Elman(6)-Kalman()-float32"])
def test_specialising_changes_no_bit_and_is_kept(subject):
    general, (x, d) = trained(subject), gappy(300, subject, 1)
    special, fleet = copy.deepcopy(general).specialize(), Fleet(general)
    fleet["early"] = general
    fleet = pickle.loads(pickle.dumps(fleet.specialize()))
    fleet["late"] = general
    expected = subject.all_outputs(general, x, d)
    for model in (pickle.loads(pickle.dumps(special)), copy.deepcopy(special), fleet["early"], fleet["late"]):
        assert model._is_specialized and not general._is_specialized
        np.testing.assert_array_equal(
            [subject.step(model, *tick) for tick in zip(x, d, strict=True)], expected
        )
        assert_same_state(model, general)


@for_each([subject for subject in SUBJECTS if subject.name in ("AutoLearner", "Forecaster-path", "Monitor")])
def test_an_untuned_model_gives_the_same_bits_when_specialised(subject):
    general, (x, d) = subject.make(), gappy(1500, subject)
    x[300], d[500], d[700:740], d[1100:] = 1e9, -1e9, np.nan, 20 * d[1100:] + 100
    special = copy.deepcopy(general).specialize()
    assert special._is_specialized and not general._is_specialized
    np.testing.assert_array_equal(subject.all_outputs(special, x, d), subject.all_outputs(general, x, d))
    assert_same_state(special, general)


@for_each([subject for subject in SUBJECTS if subject.name == "AutoLearner"])
def test_estimates_are_run_with_a_band_by_any_route(subject):
    model, (x, d), keys = trained(subject, 150), gappy(60, subject, 1), np.arange(60) % 3 // 2
    ran, stepped, fleet, by_rows = copy.deepcopy(model), copy.deepcopy(model), Fleet(model), Fleet(model)
    own = keys == 0
    expected = model.estimates(x[own], d[own])
    assert (expected.lower < expected.mean).all() and (expected.mean < expected.upper).all()
    np.testing.assert_array_equal(ran.run(x[own], d[own]), expected.mean)
    assert_same_state(ran, model)
    ticks = [stepped.estimate(*tick) for tick in zip(x[own], d[own], strict=True)]
    np.testing.assert_array_equal(np.swapaxes(ticks, 0, 1), expected)
    together = np.array(fleet.estimates(keys, x, d))
    np.testing.assert_array_equal(together[:, own], expected)
    rows = [by_rows.estimate(*row) for row in zip(keys, x, d, strict=True)]
    np.testing.assert_array_equal(np.swapaxes(rows, 0, 1), together)
    assert fleet.estimates([], []).mean.shape == (0, 1)


@for_each([subject for subject in EACH_CLASS if not subject.takes_readings])
def test_stats_tell_of_absent_targets_and_of_faulty_inputs(subject):
    model = subject.make()
    model.run(*plant(400, 0))
    assert (model.stats.ticks_since_target, model.stats.stuck, model.stats.unfamiliar) == (
        0,
        (False,),
        (False,),
    )
    model.run(np.full(50, 0.5))
    assert (model.stats.ticks_since_target, model.stats.stuck, model.stats.unfamiliar) == (
        50,
        (True,),
        (False,),
    )
    model.step(12.0)
    assert (model.stats.stuck, model.stats.unfamiliar) == ((False,), (True,))
