import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import streamrnn
from streamrnn import (
    BPTT,
    GRU,
    LRU,
    SGD,
    Adam,
    AutoLearner,
    Elman,
    Fleet,
    Forecaster,
    Kalman,
    Monitor,
    OnlineLearner,
    WilliamsZipser,
)
from streamrnn.models.revision.axes import same
from streamrnn.models.revision.transfer import transfer_to

SMALL = partial(OnlineLearner, cell=Elman(4))
LEARNERS = {
    "adam": partial(SMALL, lags=3, max_delay=2),
    "kalman": partial(OnlineLearner, cell=GRU(3), optimizer=Kalman(), lags=2),
    "split kalman": partial(SMALL, optimizer=Kalman(_most_joint_work=0)),
    "stack": partial(OnlineLearner, cell=streamrnn.Stack(LRU(3), GRU(2)), algorithm=BPTT(4)),
    "traces": partial(SMALL, optimizer=SGD(0.01, 0.5), trace_decay=0.5),
    "linear": partial(OnlineLearner, cell=None, lags=3),
}
MODELS = {name: partial(make, 3, 2) for name, make in LEARNERS.items()} | {
    "auto": partial(AutoLearner, 3, 2, max_delay=2),
    "forecaster": partial(Forecaster, 2, [1, 3], n_inputs=3),
    "horizons": partial(Forecaster, 2, [2, 3], n_inputs=3, learner=SMALL),
    "monitor": partial(Monitor, 2, n_inputs=3),
}
each_model = pytest.mark.parametrize("kind", MODELS)


def plant(length=900):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(length, 4))
    D = np.roll(X, 1, axis=0) @ [[1, 0.5, 1], [0.5, -1, 0], [0.3, 0.2, 1], [0, 0, 0]]
    return (X + 2) * [1, 10, 0.1, 5], 5 + D + 0.2 * rng.normal(size=(length, 3))


X, D = plant()


def run(model, rows, inputs=(0, 1, 2), targets=(0, 1)):
    """The predictions, with the targets on the last axis."""
    x, d = X[rows][:, inputs] if len(inputs) else None, D[rows][:, targets]
    if isinstance(model, Monitor):
        return model.run(d, x).bands[:, 0]
    return model.run(d, x).mean if isinstance(model, Forecaster) else model.run(x, d)


def trained(kind):
    run(model := MODELS[kind](), np.s_[:700])
    return model


def state(model):
    return {name: place.view(model._buffer).tobytes() for name, place in model._layout.saved.items()}


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@each_model
def test_with_nothing_to_change_it_is_a_copy(kind):
    model = trained(kind)
    assert state(model.revised()) == state(model)


@each_model
@pytest.mark.parametrize(
    ("inputs", "targets"), [([2, None, 0, 1], [None, 1, 0]), ([1], [1]), ([None, 0, 1], [0, None])]
)
def test_every_field_is_carried_whose_shape_depends_on_the_columns(kind, inputs, targets):
    model = trained(kind)
    before, new = state(model), model.revised(inputs=inputs, targets=targets)
    assert state(model) == before and new.ticks == model.ticks
    columns = [3 if j is None else j for j in inputs], [2 if k is None else k for k in targets]
    loaded = pickle.loads(pickle.dumps(new))
    outputs = run(new, np.s_[700:], *columns)
    assert np.isfinite(outputs[-1, ..., targets.index(0 if 0 in targets else 1)]).all()
    assert_array_equal(run(loaded, np.s_[700:], *columns), outputs)


def test_every_field_that_is_not_mapped_is_named():
    with (
        pytest.raises(NotImplementedError, match="field pending"),
        transfer_to(SMALL(1, 1), SMALL(1, 2)._design),
    ):
        pass
    with (
        transfer_to(SMALL(2), SMALL(2)._design) as (_, fields),
        pytest.raises(NotImplementedError, match="field held_inputs"),
    ):
        fields.carry("held_inputs", same(3))


@each_model
def test_reordered_columns_give_the_same_answers(kind):
    model = trained(kind)
    new = model.revised(inputs=[2, 0, 1], targets=[1, 0])
    model.freeze(), new.freeze()
    expected = run(model, np.s_[700:750])[..., ::-1]
    assert_allclose(run(new, np.s_[700:750], (2, 0, 1), (1, 0)), expected, rtol=1e-4)


@pytest.mark.parametrize("kind", ["kalman", "auto", "forecaster", "monitor"])
def test_reordered_columns_go_on_learning_as_they_would_have(kind):
    model = trained(kind)
    outputs = run(model.revised(inputs=[2, 0, 1], targets=[1, 0]), np.s_[700:], (2, 0, 1), (1, 0))
    assert rms(outputs[..., ::-1] - run(model, np.s_[700:])) < 0.04


@each_model
def test_a_new_input_changes_nothing_until_it_is_learned(kind):
    model = trained(kind)
    model.freeze()
    new = model.revised(inputs=[0, 1, 2, None])
    assert new.frozen
    assert_allclose(run(new, np.s_[700:750], (0, 1, 2, 3)), run(model, np.s_[700:750]), rtol=1e-4)


@pytest.mark.parametrize("make", [partial(SMALL, lags=2, optimizer=Kalman()), AutoLearner])
def test_a_new_input_is_learned(make):
    run(model := make(1), np.s_[:300], (1,), (0,))
    errors = run(model.revised(inputs=[0, None]), np.s_[300:], (1, 0), (0,))[:, 0] - D[300:, 0]
    unchanged = run(model, np.s_[300:], (1,), (0,))[:, 0] - D[300:, 0]
    assert rms(errors[:200]) < 1.1 * rms(unchanged[:200])
    assert rms(errors[-200:]) < 0.6 * rms(unchanged[-200:])


def test_an_auto_learner_keeps_the_features_that_a_new_one_of_its_size_would_lack():
    run(model := AutoLearner(2), np.s_[:700], (0, 1), (0,))
    model.freeze()
    outputs = run(model.revised(inputs=[0, 1, None]), np.s_[700:750], (0, 1, 2), (0,))
    assert_allclose(outputs, run(model, np.s_[700:750], (0, 1), (0,)), rtol=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in LEARNERS if kind != "traces"])
def test_a_dropped_input_is_held_at_its_mean(kind):
    model, x = LEARNERS[kind](3, 2), X[:, :3].copy()
    x[256:, 0] += 1  # too little to move its scale
    model.run(x[:700], D[:700, :2])
    model.freeze(), model.reset()
    new, held, centred = model.revised(inputs=[1, 2]), x[700:].copy(), x[700:].copy()
    held[:, 0], centred[:, 0] = x[256:700, 0].mean(), x[:256, 0].mean()
    outputs = new.simulate(x[700:, 1:])[5:]
    assert rms(outputs - model.simulate(held)[5:]) < 0.25 * rms(outputs - model.simulate(centred)[5:])


def test_an_auto_learner_that_drops_an_input_stays_unbiased():
    errors = run(trained("auto").revised(inputs=[0, 1]), np.s_[700:], (0, 1)) - D[700:, :2]
    assert abs(errors[:40].mean()) < 0.15 and rms(errors) < 0.45  # 0.32 is the least without that input


def test_a_new_learning_rate_is_as_if_the_state_were_kept_and_the_rate_changed():
    model = SMALL(3, 2, optimizer=SGD(0.01))
    run(model, np.s_[:300])
    twice, weights = model.revised(optimizer=SGD(0.02)), model.get_weights()["W"]
    run(model, np.s_[300:301]), run(twice, np.s_[300:301])
    assert_allclose(twice.get_weights()["W"] - weights, 2 * (model.get_weights()["W"] - weights), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{"optimizer": Kalman()}, {"optimizer": SGD(0.01, 0.9)}, {"algorithm": BPTT(4)}, {"trace_decay": 0.5}],
)
def test_another_way_of_training_keeps_the_weights(options):
    run(model := SMALL(3, 2, optimizer=SGD(0.01)), np.s_[:300])
    new = model.revised(**options, cell=Elman(4))
    assert_array_equal(new.predict(X[300, :3]), model.predict(X[300, :3]))
    assert all(repr(value) in repr(new) for value in options.values())
    assert rms(run(new, np.s_[300:]) - D[300:, :2]) < 1.1 * rms(run(model, np.s_[300:]) - D[300:, :2])


def test_a_lower_coverage_narrows_the_bands():
    new = (model := trained("auto")).revised(coverage=0.5)
    wide, narrow = (each.estimate(X[700, :3]) for each in (model, new))
    assert_array_equal(wide.mean, narrow.mean)
    assert_allclose((narrow.upper - narrow.mean) / (wide.upper - wide.mean), 0.6745 / 1.6449, rtol=1e-3)
    forecast = trained("forecaster").revised(coverage=0.5).run(D[700:, :2], X[700:, :3])
    is_inside = (forecast.lower[:-1, 0] < D[701:, :2]) & (D[701:, :2] < forecast.upper[:-1, 0])
    assert 0.35 < is_inside.mean() < 0.65


@pytest.mark.parametrize("horizon", [24, [1, 2, 30], range(1, 25)])
def test_a_new_horizon_forecasts_at_once_from_the_history(horizon):
    y = np.sin(np.arange(900) * 2 * np.pi / 20) + 0.05 * np.random.default_rng(0).normal(size=900)
    (model := Forecaster(1, [1, 3])).run(y[:700])
    new, steps = model.revised(horizon=horizon), np.atleast_1d(horizon)
    assert_allclose(new.forecast().mean.ravel(), y[699 + steps], atol=0.3)
    means = new.run(y[700:800]).mean.reshape(100, -1)
    assert rms(means - y[np.arange(700, 800)[:, None] + steps]) < 0.12


@pytest.mark.parametrize(("kind", "horizon"), [("forecaster", [3, 9]), ("horizons", [3, 1])])
def test_a_horizon_that_stays_gives_the_same_forecast(kind, horizon):
    new = (model := trained(kind)).revised(horizon=horizon)
    assert_allclose(new.forecast().mean[0], model.forecast().mean[1], rtol=1e-5)
    assert rms(run(new, np.s_[700:])[:, 0] - run(model, np.s_[700:])[:, 1]) < 0.02


def test_a_timed_forecaster_keeps_its_plan_and_each_channels_options():
    model = Forecaster(2, 2, n_known=1, interval="1h", bounds=[(0, None), None], cumulative=[False, True])
    values, times = np.c_[D[:200, 0], D[:200, 1].cumsum()], 3600.0 * np.arange(200)
    model.run(values, times=times, future=X[:202, 0])
    new = model.revised(targets=[1, None, 0], horizon=[2, 5])
    assert_allclose(new.forecast().mean[0, [2, 0]], model.forecast().mean, rtol=1e-5)
    assert new._design.bounds[2] == (0, None) and new._design.metering.cumulative == (True, False, False)


def test_a_forecasters_learners_take_a_new_learning_rate():
    new = trained("horizons").revised(learner=partial(SMALL, optimizer=Adam(0.01)), horizon=[2, 5])
    assert [design.optimizer for design in new._design.learners[:2]] == [Adam(0.01)] * 2


def test_a_monitor_that_drops_what_explained_a_channel_raises_nothing_and_still_sees_a_fault():
    values = np.c_[X[:, 0] + 0.05 * D[:, 0], X[:, 0] + 0.05 * D[:, 1]]
    (model := Monitor(2, n_inputs=1)).run(values[:700], X[:700, 0])
    new = model.revised(inputs=[], targets=[1])
    assert not new.run(values[700:850, 1]).events
    assert [event.channel for event in new.run(values[850:, 1] + 20).events] == [0]


def test_a_monitor_that_drops_an_input_knows_the_slow_swings_that_it_explained():
    swings = np.convolve(X[:, 0] - 2, np.ones(20), "same")
    values = swings + 0.1 * D[:, 1]
    (model := Monitor(1, n_inputs=1)).run(values, swings)
    assert not model.revised(inputs=[]).run(values[::-1][:400]).events


def test_a_monitor_uses_a_new_input_only_once_it_has_it_on_all_the_rows_of_a_fit():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    values = x + 0.1 * noise
    (model := Monitor(1)).run(values[:600])
    errors = model.revised(inputs=[None]).run(values[600:], x[600:]).bands[:, 0, 0] - values[600:]
    assert_array_equal(errors[:2000], model.run(values[600:2600]).bands[:, 0, 0] - values[600:2600])
    assert rms(errors[-150:]) < 0.15


def test_a_monitors_incidents_follow_its_channels():
    model = Monitor(3)
    model.run(D[:800] + np.outer(np.arange(800) > 780, [0, 0, 50]))
    new = model.revised(targets=[2, None], sensitivity=2)
    assert [(it.id, it.channels, it.is_open) for it in new.incidents] == [(1, (0,), True)]
    assert new.sensitivity == 2
    without = model.revised(targets=[0, 1])
    assert not without.incidents and not without.run(D[800:, :2]).incidents


def test_columns_go_by_name():
    (model := SMALL(2)).run({"a": X[:300, 0], "b": X[:300, 1]}, {"y": D[:300, 0]})
    new = model.revised(inputs=["b", "c", 0])
    assert_allclose(new.predict({"a": 1, "c": 7, "b": 20}), model.predict({"a": 1, "b": 20}))
    assert new._names.known == {"x": ("b", "c", "a"), "d": ("y",)}
    assert model.revised(inputs=["a", None])._names.known == {"d": ("y",)}


def test_a_fleet_revises_every_model_and_its_template():
    fleet = Fleet(SMALL(3, 2))
    fleet.run(["a", "b"] * 100, X[:200, :3], D[:200, :2])
    new = fleet.revised(inputs=iter([2, None, 0, 1]), optimizer=Adam(0.01))
    assert list(new) == ["a", "b"]
    for key in ("a", "b", "unseen"):
        assert_allclose(new.predict(key, X[200, [2, 3, 0, 1]]), fleet.predict(key, X[200, :3]))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (partial(SMALL, 2), {"cell": GRU(4)}, "cell cannot be changed"),
        (partial(SMALL, 2), {"seed": 1}, "seed cannot be changed"),
        (partial(SMALL, 2), {"n_inputs": 3}, "n_inputs cannot be given"),
        (partial(SMALL, 2), {"inputs": []}, "inputs must have at least one"),
        (partial(SMALL, 2), {"inputs": [0, 0]}, "column 0 twice"),
        (partial(SMALL, 2), {"inputs": [2]}, "from 0 to 1, not 2"),
        (partial(SMALL, 2), {"inputs": ["a"]}, "have no names"),
        (partial(SMALL, 2), {"inputs": [0] + [None] * 99, "max_bytes": 9999}, "max_bytes is 9,999"),
        (partial(SMALL, 2, 3, loss="cross_entropy"), {"targets": [0, 1]}, "classes of one label"),
        (partial(OnlineLearner, 1, cell=WilliamsZipser(3)), {"targets": [0, None]}, "own first units"),
        (MODELS["auto"], {"max_delay": 3}, "max_delay cannot be changed"),
        (MODELS["forecaster"], {"interval": "1h"}, "interval cannot be changed"),
        (MODELS["forecaster"], {"cumulative": True}, "cumulative cannot be changed"),
        (MODELS["forecaster"], {"wrap": 360}, "wrap cannot be changed"),
        (MODELS["forecaster"], {"learner": SMALL}, "learner cannot be changed"),
        (MODELS["horizons"], {"learner": OnlineLearner}, "cell cannot be changed"),
        (MODELS["monitor"], {"horizon": 2}, "horizon cannot be changed"),
    ],
)
def test_a_refusal_names_its_cause(make, arguments, message):
    before = state(model := make())
    with pytest.raises(ValueError, match=message):
        model.revised(**arguments)
    assert state(model) == before


@pytest.mark.parametrize("name", ["auto-two-outputs", "forecaster-path-timed", "monitor-timed"])
def test_an_earlier_design_must_be_upgraded_first(name):
    model = streamrnn.load(Path(__file__).parents[1] / "stored" / "v3" / f"{name}.npz")
    with pytest.raises(ValueError, match=r"upgraded\(\)"):
        model.revised()
