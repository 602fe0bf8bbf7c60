import datetime
import pickle
import subprocess
import sys
import types
from functools import partial

import numpy as np
import pytest
from river import (
    anomaly,
    checks,
    compose,
    datasets,
    evaluate,
    linear_model,
    metrics,
    preprocessing,
    time_series,
)

import streamrnn
from streamrnn.integrations.river import AnomalyDetector, Classifier, Forecaster, Regressor

NETWORK = partial(streamrnn.OnlineLearner, cell=streamrnn.Elman(6), lags=1)
DRIVE = np.random.default_rng(0).normal(size=1000).tolist()


@pytest.mark.filterwarnings("ignore:the feature .* is ignored")
@pytest.mark.parametrize("kind", [Regressor, Classifier, Forecaster])
def test_rivers_own_checks_pass_with_none_skipped(kind):
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


def test_the_regressor_is_the_learner_in_any_key_order():
    model, learner = Regressor(learner=NETWORK, seed=3), NETWORK(2, seed=3)
    assert model.predict_one({"a": 1.0}) == 0
    for tick, (a, b, y) in enumerate(np.reshape(DRIVE[:150], (50, 3))):
        x = {"a": a, "b": b} if tick % 2 else {"b": b, "a": a}
        assert model.predict_one(x) == learner.step([a, b], y)[0]
        model.learn_one(x, y)


def test_predicting_changes_nothing():
    regressor, classifier, forecaster = (kind(max_features=2) for kind in (Regressor, Classifier, Forecaster))
    for value in DRIVE[:30]:
        for model in regressor, classifier, forecaster:
            model.learn_one(x={"a": value}, y=float(value > 0))
    before, x = pickle.dumps([regressor, classifier, forecaster]), {"a": 1.0, "new": 2.0, "no room": 3.0}
    regressor.predict_one(x)
    classifier.predict_one(x)
    forecaster.forecast(3, [x] * 3)
    assert pickle.dumps([regressor, classifier, forecaster]) == before


@pytest.mark.parametrize("date", [datetime.datetime(2025, 1, 1), np.datetime64("2025-01-01")])
def test_new_keys_take_free_inputs_and_absent_ones_are_missing(date):
    model, learner = Regressor(learner=NETWORK, max_features=2), NETWORK(2)
    for x, row in [
        ({"z": 1, "day": date}, [1, None]),
        ({"z": 2, 7: 5.0}, [2, 5]),
        ({7: True}, [None, 1]),
    ] * 5:
        assert model.predict_one(x) == learner.step(row, len(x))[0]
        model.learn_one(x, len(x))
    with pytest.warns(RuntimeWarning, match="'extra' is ignored.*max_features") as caught:
        for _ in range(2):
            model.learn_one({"extra": 9.0, "z": 3.0}, 1.0)
            learner.step([3, None], 1.0)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.predict_one({}) == learner.predict(None)[0]


def test_rows_with_no_features_do_not_fix_the_size():
    model = Regressor()
    model.learn_one({}, 1.0)
    for value in DRIVE[:200]:
        model.learn_one({"a": value}, 2 * value)
    assert model.predict_one({"a": 1.0}) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("kind", [Regressor, Classifier, Forecaster])
def test_a_bad_feature_is_named_and_changes_nothing(kind):
    model = kind(max_features=2)
    for _ in range(2):
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match="the feature 'town' must hold real numbers, not text"):
            model.learn_one(x={"a": 1.0, "town": "Oslo"}, y=2)
        assert pickle.dumps(model) == before
        model.learn_one(x={"a": 1.0}, y=1)


def test_labels():
    model = Classifier(max_classes=2)
    assert model.predict_one({"a": 1.0}) is None
    for label in "on", None, np.nan, "off":
        model.learn_one({"a": 1.0}, label)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="new label 'idle': raise max_classes"):
        model.learn_one({"a": 1.0}, "idle")
    assert pickle.dumps(model) == before
    assert list(model.predict_proba_one({"a": 1.0})) == ["on", "off"]


def test_pipelines_learn_what_needs_memory():
    def score(model, target, metric):
        rows = [({"u": DRIVE[tick]}, target(DRIVE[tick - 1])) for tick in range(1000)]
        return evaluate.progressive_val_score(rows, preprocessing.StandardScaler() | model, metric).get()

    assert score(Regressor(), float, metrics.MAE()) < 0.3 * score(
        linear_model.LinearRegression(), float, metrics.MAE()
    )
    assert score(Classifier(), lambda u: u > 0, metrics.Accuracy()) > 0.75


def test_forecasts_are_the_cores():
    model, core = Forecaster(horizon=3), streamrnn.Forecaster(horizon=range(1, 4))
    assert model.forecast(2) == [0, 0]
    for value in DRIVE[:50]:
        model.learn_one(value)
        assert model.forecast(3) == list(core.update(value).mean[:, 0])
    with pytest.raises(ValueError, match="each of the 3 steps, not of 1"):
        model.forecast(3, [{}])
    with pytest.raises(ValueError, match="make it with horizon=4"):
        model.forecast(4)


def test_features_are_the_known_inputs_of_one_model():
    model, core = Forecaster(horizon=3), streamrnn.Forecaster(horizon=range(1, 4), n_known=1)
    plan = np.array(DRIVE[:83])
    expected = core.run(2 * plan[:80], future=plan[:, None]).mean[..., 0]
    for tick in range(80):
        model.learn_one(2 * plan[tick], {"u": plan[tick]})
        assert model.forecast(3, [{"u": u} for u in plan[tick + 1 : tick + 4]]) == list(expected[tick])


def test_the_anomaly_detector_is_a_monitor_and_names_the_feature():
    values = np.reshape(DRIVE, (500, 2)).copy()
    values[400, 1] = 20
    detector, scores, events = AnomalyDetector(), [], []
    for a, b in values:
        scores.append(detector.score_one({"b": b, "a": a}))
        detector.learn_one({"a": a, "b": b})
        events += detector.events
    expected = streamrnn.Monitor(2).run(values)
    assert scores == list(expected.scores.max(axis=1)) and np.argmax(scores) == 400
    assert events == [("ab"[event.channel], event) for event in expected.events] and events[-1][0] == "b"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda detector: anomaly.ThresholdFilter(detector, 1.0),
        lambda detector: anomaly.QuantileFilter(compose.Select("a") | detector, 0.9),
    ],
)
def test_a_filter_does_not_keep_a_new_level_from_the_detector(wrap):
    values = np.array(DRIVE[:600]) + 30 * (np.arange(600) >= 400)
    model, scores, events = wrap(detector := AnomalyDetector()), [], []
    for value in values.tolist():
        model.score_one({"a": -99.0})  # A mere question still changes nothing.
        scores.append(model.score_one({"a": value}))
        model.learn_one({"a": value})
        events += [event for _, event in detector.events]
    expected = streamrnn.Monitor().run(values)
    assert scores == list(expected.scores[:, 0]) and scores[400] > 1
    assert events == expected.events


@pytest.mark.filterwarnings("ignore:the feature .* is ignored")
def test_the_anomaly_detector_passes_rivers_checks(monkeypatch):
    """On simulated rows, as River's own would have to be downloaded."""
    labels = np.arange(333) % 70 == 69
    values = np.reshape(DRIVE[:999], (333, 3)) + 8 * labels[:, None]
    rows = [(dict(zip("abc", row, strict=True)), y) for row, y in zip(values.tolist(), labels, strict=True)]
    monkeypatch.setattr(datasets, "CreditCard", lambda: types.SimpleNamespace(take=lambda count: rows))
    checks.check_estimator(AnomalyDetector())


def test_features_explain_the_value_that_they_come_with():
    model = preprocessing.StandardScaler() | Forecaster(horizon=3)
    for value in DRIVE:
        model.learn_one({"u": value}, 10 + 2 * value)
    assert model.forecast(3, [{"u": 1.0}, {"u": -1.0}, {"u": 0.0}]) == pytest.approx([12, 8, 10], abs=0.3)


@pytest.mark.filterwarnings("ignore:.*time_series.evaluate:DeprecationWarning")
def test_time_series_evaluate():
    ours, last_value = (
        time_series.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), horizon=6).get()
        for model in (Forecaster(), time_series.HoltWinters(alpha=1))
    )
    assert len(ours) == 6 and sum(ours) < sum(last_value)


@pytest.mark.parametrize(
    ("absent", "module", "package"), [("river", "river", "river"), ("pyspark", "spark", "'streamrnn[spark]'")]
)
def test_a_missing_extra_gives_the_command_that_installs_it(absent, module, package):
    code = f"import sys; sys.modules[{absent!r}] = None; import streamrnn.integrations.{module}"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.endswith(f"pip install {package}\n")
