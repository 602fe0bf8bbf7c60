"""What every model promises about its calls: the same bits by any route, causality and exact resuming."""

import copy
import pickle
from itertools import product

import numpy as np
import pytest
from subjects import EACH_CLASS, EACH_PART, SUBJECTS, assert_same_state, for_each, gappy, plant, saved_arrays

import streamrnn

SUPERVISED = [subject for subject in EACH_PART if not subject.takes_readings]
LATE = [subject for subject in EACH_PART if subject.takes_late_targets and not subject.unbounded]


@for_each(SUBJECTS)
def test_run_is_the_step_loop_bit_for_bit(subject):
    x, d = gappy(150, subject)
    stepped, ran = subject.make(), subject.make()
    by_steps = [subject.step(stepped, *tick) for tick in zip(x, d, strict=True)]
    np.testing.assert_array_equal(by_steps, subject.all_outputs(ran, x, d))
    assert_same_state(stepped, ran)


@for_each(SUPERVISED)
def test_a_tick_stays_open_across_predict_and_accessors(subject):
    at_once, apart = subject.make(), subject.make()
    for x, d in zip(*gappy(40, subject), strict=True):
        expected = at_once.predict(x)
        np.testing.assert_array_equal(at_once.step(x, d), expected)
        np.testing.assert_array_equal(apart.step(x), expected)
        apart.predict(1.5)
        assert apart.stats.targets <= at_once.stats.targets
        apart.learn(d)
    assert_same_state(at_once, apart)


@for_each(EACH_PART)
def test_later_data_changes_no_earlier_output(subject):
    x, d = gappy(400, subject)
    other_x, other_d = x.copy(), d.copy()
    other_x[301:], other_d[300:] = 3.0, 0.25
    ours, theirs = subject.run(subject.make(), x, d), subject.run(subject.make(), other_x, other_d)
    np.testing.assert_array_equal(ours[:301], theirs[:301])
    assert not np.array_equal(ours[301:], theirs[301:], equal_nan=True)


@pytest.mark.filterwarnings("ignore:a target is outside")
@for_each(LATE)
def test_a_late_target_changes_nothing_until_its_time(subject):
    x, d = plant(400, 0, subject)
    other = d.copy()
    d[299], other[299] = -2.0, 2.0  # at the end of a block, for the algorithms that have them
    ours, theirs = (subject.run(subject.make(max_delay=4), x, targets) for targets in (d, other))
    np.testing.assert_array_equal(ours[:304], theirs[:304])
    assert ours[304] != theirs[304]


@for_each(LATE)
def test_when_and_in_what_order_targets_come_makes_no_difference(subject):
    x, d = gappy(120, subject)
    arrival = np.arange(120) + np.random.default_rng(1).integers(0, 5, 120)
    live, outputs = subject.make(max_delay=4), []
    for t in range(120):
        outputs.append(live.step(x[t])[0])
        for tick in np.flatnonzero(arrival == t)[::-1]:
            live.learn(d[tick], tick=tick)
    np.testing.assert_array_equal(outputs, subject.run(subject.make(max_delay=4), x, d))


def through_file(model, folder):
    model.save(folder / "model")
    return streamrnn.load(folder / "model")


def through_pickle(model, folder):
    return pickle.loads(pickle.dumps(model))


def through_deepcopy(model, folder):
    return copy.deepcopy(model)


# A file shows that all of a part's state is declared. The other routes depend only on the model's class.
@pytest.mark.parametrize(
    ("subject", "duplicate"),
    [*product(SUBJECTS, [through_file]), *product(EACH_CLASS, [through_pickle, through_deepcopy])],
    ids=lambda value: getattr(value, "name", None),
)
def test_a_copy_continues_bit_for_bit(subject, duplicate, tmp_path):
    x, d = gappy(900, subject)
    for settings in [{}, {"max_delay": 3}][: 1 + subject.takes_late_targets]:
        original = subject.make(**settings)
        subject.run(original, x[:303], np.append(d[:302], np.nan))  # in mid-block, with the tick open
        resumed = duplicate(original, tmp_path)
        assert type(resumed) is type(original)
        expected = subject.all_outputs(original, x[303:], d[303:])
        np.testing.assert_array_equal(subject.all_outputs(resumed, x[303:], d[303:]), expected)
        assert_same_state(original, resumed)


@for_each(SUBJECTS)
def test_scratch_holds_nothing_between_calls(subject):
    x, d = gappy(80, subject)
    clean, littered = subject.make(), subject.make()
    for tick in zip(x, d, strict=True):
        for places in littered._layout.places.values():
            for place in places.values():
                if place.field.role == "scratch" and place.dtype.kind == "f":
                    place.view(littered._buffer)[...] = np.nan
        np.testing.assert_array_equal(subject.step(littered, *tick), subject.step(clean, *tick))


@for_each([subject for subject in EACH_PART if not subject.unbounded])
def test_a_long_silence_leaves_no_subnormal_and_takes_no_memory(subject):
    model = subject.make()
    subject.run(model, *plant(500, 0, subject))
    buffer = model._buffer
    subject.run(model, np.zeros(100_000), np.zeros(100_000))
    assert model._buffer is buffer
    for name, array in saved_arrays(model).items():
        if array.dtype.kind == "f":
            assert not ((array != 0) & (abs(array) < np.finfo(array.dtype).tiny)).any(), name


@for_each(EACH_CLASS)
def test_a_wrong_shape_changes_nothing(subject):
    model, untouched = subject.make(), subject.make()
    for x, d in (([1.0, 2.0], 0.5), (1.0, [0.5, 0.5]), ("1", 0.5)):
        with pytest.raises(ValueError, match=r"^(x|d|values) must"):
            model.update(d, x) if subject.takes_readings else model.step(x, d)
    assert_same_state(model, untouched)
