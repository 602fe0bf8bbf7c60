"""What every model promises about bad readings, beside a twin that gets the clean stream."""

import warnings
from functools import cache

import numpy as np
import pytest
from subjects import EACH_PART, SUBJECTS, plant, saved_arrays

from streamrnn import BPTT, SGD, Adam, Elman, OnlineLearner

pytestmark = pytest.mark.filterwarnings(
    "ignore:a target is outside", "error:the learner is diverging", "ignore:the learner has diverged"
)

TICKS, SCORED, SEEDS = 5000, slice(-1000, None), range(5)
# Guessing the mean scores 1, and repeating the last target 0.63. Every twin must beat both.
LEARNED = 0.62
BAD_VALUES = np.nan, np.inf, -np.inf, 1e20, 1e200, -9999.0, 1e-40
# Where NaN stands for "none" by design, beside the fields that start as NaN.
HOLDS_NAN = "memory.kept", "pending", "last_inputs", "last_readings", "latest", "bases", "half_widths"
VARIANTS = "AutoLearner-prompt", "Forecaster-path"  # slow, and made of the same parts as their namesakes
BY_NAME = {subject.name: subject for subject in SUBJECTS if subject.predicts and subject.name not in VARIANTS}
# Every pair of parts meets the mixed junk. One scaler serves them all, so each part is enough for the rest.
NAMES = [subject.name for subject in EACH_PART if subject.name in BY_NAME]
SCALED = [name for name in NAMES if not BY_NAME[name].raw_targets]
BOUNDED = [name for name in NAMES if not BY_NAME[name].unbounded]


@cache
def clean(name, seed):
    return plant(TICKS, seed, BY_NAME[name])


def nrmse(predicted, actual):
    return np.sqrt(np.mean((predicted - actual)[SCORED] ** 2)) / actual[SCORED].std()


def median_error(name, alter=lambda x, d, rng: None, before=None):
    """The error at the end of a stream that `alter` has changed in place. All state must stay finite."""
    subject, errors = BY_NAME[name], []
    for seed in SEEDS:
        model, (x, d) = subject.make(seed=seed), map(np.copy, clean(name, seed))
        if before:
            before(subject, model, x, d)
        alter(x, d, np.random.default_rng(seed))
        predicted = subject.run(model, x, d)
        assert np.isfinite(predicted).all()
        for field, array in saved_arrays(model).items():
            holds_nan = field.endswith(HOLDS_NAN) or np.isnan(model._layout.saved[field].field.initial)
            assert not np.isinf(array).any() and (holds_nan or not np.isnan(array).any()), field
        errors.append(nrmse(predicted, d))
        # Teacher forcing does leave one seed stuck for good, which the median passes over.
        assert errors[-1] > 2 or not getattr(model.stats, "divergences", 0), "a false alarm"
    return np.median(errors)


@cache
def twin_error(name):
    """A comparison with a twin that had learned nothing would pass whatever happened."""
    error = median_error(name)
    assert error < LEARNED, f"the twin's NRMSE is {error:.2f}"
    return error


def test_the_twin_learns_well_on_default_settings():
    for name in ("defaults", "AutoLearner", "Forecaster"):
        assert twin_error(name) < 0.3


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("where", ["input", "target"])
def test_bad_values_cost_nothing_lasting(name, where):
    """Each value comes alone and in a burst, at the very start and later."""
    for number, value in enumerate(BAD_VALUES if name in ("defaults", "AutoLearner") else [1e20, -9999.0]):
        for first in (1, 40) if name == "defaults" else [(1, 40)[number % 2]]:

            def spoil(x, d, rng, value=value, first=first):
                column = x if where == "input" else d
                column[:first] = column[700] = column[1200:1240] = value

            assert median_error(name, spoil) < 1.25 * twin_error(name), (value, first)


@pytest.mark.parametrize("name", BY_NAME)
def test_a_long_burst_of_mixed_junk_is_survived(name):
    def spoil(x, d, rng):
        x[300:500], d[400:600] = rng.choice(BAD_VALUES, (2, 200))

    assert median_error(name, spoil) < 1.25 * twin_error(name)


@pytest.mark.parametrize("name", SCALED)
@pytest.mark.parametrize(("gain", "offset"), [(1, 20), (1, 1e4), (0.3, 6), (10, 0), (1e3, 0), (1e-3, 0)])
def test_a_lasting_change_of_level_or_scale_is_followed(name, gain, offset):
    def change(x, d, rng):
        x[600:], d[600:] = gain * x[600:] + offset, gain * d[600:] + offset

    assert median_error(name, change) < np.clip(2 * twin_error(name), 0.15, 0.85)


@pytest.mark.parametrize("name", [name for name in SCALED if "Huber" not in name])  # whose delta has units
@pytest.mark.parametrize(("gain", "offset"), [(40, 101_325), (1e-6, 0), (1, 1e9)], ids=["Pa", "uV", "1e9"])
def test_units_make_no_difference(name, gain, offset):
    def convert(x, d, rng):
        x[:], d[:] = gain * x + offset, gain * d + offset

    assert median_error(name, convert) == pytest.approx(twin_error(name), rel=0.02)


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("trained", [0, 1000], ids=["fresh", "trained"])
def test_it_still_learns_after_a_long_constant_spell(name, trained):
    idle = 100_000 if name == "defaults" else 20_000

    def wait(subject, model, x, d):
        subject.run(model, x[:trained], d[:trained])
        subject.run(model, np.full(idle, x[trained]), np.full(idle, d[trained]))

    assert median_error(name, before=wait) < 1.25 * twin_error(name)


@pytest.mark.parametrize("name", NAMES)
def test_a_channel_that_appears_late_is_learned(name):
    def without_input(subject, model, x, d):
        subject.run(model, np.full(TICKS, np.nan), d[::-1])

    limit = LEARNED if "RFLO" in name else np.clip(1.5 * twin_error(name), 0.15, 0.85)
    assert median_error(name, before=without_input) < limit


def test_wild_readings_are_counted_and_teach_nothing():
    x, d = plant(2000, 0)
    wild, missing = OnlineLearner(1), OnlineLearner(1)
    wild.run(np.where(np.arange(2000) == 900, 1e20, x), np.where(np.arange(2000) == 950, -1e9, d))
    missing.run(np.where(np.arange(2000) == 900, np.nan, x), np.where(np.arange(2000) == 950, np.nan, d))
    assert (wild.stats.outliers, missing.stats.outliers, missing.stats.missing_inputs) == (2, 0, 1)
    np.testing.assert_array_equal(wild.get_weights()["W"], missing.get_weights()["W"])


def test_a_gradual_move_of_scale_does_not_make_the_output_jump():
    x, d = plant(2000, 0)
    trend = np.maximum(np.arange(2000) - 300, 0) / 100
    x, d = 0.1 * x + trend / 10, 0.1 * d + trend / 8
    learner = OnlineLearner(1, optimizer=SGD(0), lags=2)
    learner.set_weights({"U": np.full((16, 1), 0.02)})  # so that no bias meets its limit
    learner.run(x[:300], d[:300])
    unrevised = learner.__deepcopy__(None)
    fields = unrevised._layout.values(unrevised._buffer)
    fields.input_scaler.window[:, 0] = fields.target_scaler.window[:, 0] = -1e9  # no review ever comes
    np.testing.assert_allclose(learner.run(x[300:], d[300:]), unrevised.run(x[300:], d[300:]), atol=1e-9)
    assert saved_arrays(learner)["target_scaler.centres"] > fields.target_scaler.centres + 0.5


def test_scales_that_move_and_are_replaced_in_turn_do_not_inflate_the_weights():
    x, d = plant(6000, 0)
    learner = OnlineLearner(1, cell=Elman(4))
    for _ in range(10):
        for loudness in (1, 1, 0.2):
            learner.run(x, loudness * d)
        learner.run(x, 3 * d)
    assert abs(learner.get_weights()["V"]).max() < 20


def test_ramps_that_keep_starting_again_do_not_push_the_biases_away():
    x, d = plant(20_000, 0)
    learner, ramp = OnlineLearner(1, cell=Elman(4)), np.arange(20_000) / 500
    for _ in range(10):
        learner.run(x + ramp, d + ramp)
        predicted = learner.run(x, d)[:, 0]
    assert max(abs(weights).max() for weights in learner.get_weights().values()) < 12
    assert nrmse(predicted, d) < 0.6


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_update_that_would_overflow_is_skipped_and_counted(dtype):
    learner = OnlineLearner(1, optimizer=SGD(0.1), scale=False, dtype=dtype)
    learner.step(1.0, 1.0)
    before = learner.get_weights()
    learner.step(1.0, 1e149)
    assert learner.stats.skipped_updates == 1
    for name, weights in learner.get_weights().items():
        np.testing.assert_array_equal(weights, before[name])


def test_exploding_sensitivities_recover():
    x, d = plant(TICKS, 0)
    learner = OnlineLearner(1)
    sane = learner.get_weights()
    # p grows 24-fold a tick.
    learner.set_weights({"W": 30 * sane["W"], "U": 0 * sane["U"], "b": 0 * sane["b"]})
    learner.run(x[:1024])
    assert np.isfinite(saved_arrays(learner)["algorithm.sensitivities.p"]).all()
    learner.set_weights(sane)
    assert nrmse(learner.run(x, d)[:, 0], d) < 1.25 * twin_error("defaults")


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": Adam(lr=1000 * Adam().lr)},
        {"optimizer": SGD(10.0)},
        {"optimizer": SGD(10.0), "cell": Elman(8, "relu"), "algorithm": BPTT(4), "dtype": "float32"},
        {"optimizer": Adam(lr=3.0), "loss": "binary"},
    ],
)
def test_a_rate_far_too_high_warns_once_and_gives_no_nan(settings):
    x, d = plant(3000, 0)
    d = (d > 0) if "loss" in settings else d
    learner = OnlineLearner(1, **settings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        outputs = [learner.step(*tick) for tick in zip(x, d, strict=True)]
    assert np.isfinite(outputs).all()
    assert ["learning rate" in str(warning.message) for warning in caught] == [True]
