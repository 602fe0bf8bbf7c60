"""The function under the Spark adapter, with no Spark."""

import numpy as np
import pytest

from streamrnn import AutoLearner, Forecaster, Monitor, OnlineLearner
from streamrnn.checkpoint import from_bytes, to_bytes
from streamrnn.integrations.keyed_state import Rows, advance, advance_with_journal


def rows(times, valid=None, inputs=(), **targets):
    valid = np.ones(len(times), bool) if valid is None else np.array(valid)
    inputs, targets = ({name: np.array(v, float) for name, v in dict(c).items()} for c in (inputs, targets))
    return Rows(np.array(times), valid, inputs, targets)


@pytest.mark.parametrize("max_delay", [0, 3])
def test_shuffled_batches_equal_one_run(max_delay):
    rng, template = np.random.default_rng(0), AutoLearner(2, max_delay=max_delay)
    X, D = rng.normal(size=(220, 2)), rng.normal(size=220)
    X[40, 0] = D[41] = np.nan
    template.run(X[200:], D[200:])
    state, predicted = to_bytes(template), np.empty(200)
    for batch in np.split(np.arange(200), [1, 70, 70]):
        at = rng.permutation(batch)
        state, outputs = advance(state, rows(2**60 + at, inputs={"a": X[at, 0], "b": X[at, 1]}, d=D[at]))
        assert set(outputs["status"]) <= {"ok"}
        predicted[at] = outputs["d_predicted"]
    np.testing.assert_array_equal(predicted, template.run(X[:200], D[:200])[:, 0])
    assert to_bytes(from_bytes(state)[0]) == to_bytes(template)


def test_each_channel_and_horizon_has_its_columns():
    values, template = np.random.default_rng(0).normal(size=(200, 3)), Forecaster(2, [2, 4], n_inputs=1)
    given = rows(range(200), inputs={"x": values[:, 2]}, a=values[:, 0], b=values[:, 1])
    _, outputs = advance(to_bytes(template), given)
    expected = template.run(values[:, :2], values[:, 2])
    assert len(outputs) == 2 * 2 * 3 + 3
    np.testing.assert_array_equal(outputs["a_forecast_4"], expected.mean[:, 1, 0])
    np.testing.assert_array_equal(outputs["b_lower_2"], expected.lower[:, 0, 1])
    np.testing.assert_array_equal(outputs["b_upper_4"], expected.upper[:, 1, 1])
    np.testing.assert_array_equal(outputs["score"], expected.score)


def test_a_class_index_gives_a_column_for_each_class():
    template = OnlineLearner(1, 3, loss="cross_entropy")
    _, outputs = advance(to_bytes(template), rows([1, 2, 3], inputs={"x": [1, 5, 2]}, kind=[2, 0, 1]))
    expected = template.run([1, 5, 2], [2, 0, 1])
    np.testing.assert_array_equal([outputs[f"kind_predicted_{index}"] for index in range(3)], expected.T)


def test_late_and_invalid_rows_are_flagged_and_not_learned():
    state, _ = advance(to_bytes(Forecaster()), rows([1, 5], v=[1, 2]))
    after, outputs = advance(state, rows([6, 4, 5, 99], [True, True, True, False], v=[3, 7, 8, 9]))
    assert list(outputs["status"]) == ["ok", "late", "late", "invalid"]
    assert np.isnan(outputs["v_forecast"][1:]).all() and not outputs["alarm"].any()
    assert after == advance(state, rows([6], v=[3]))[0]
    assert advance(after, rows([6], v=[3]))[0] is after


def test_of_rows_that_share_a_time_the_same_one_is_learned_in_any_order():
    state = to_bytes(Forecaster())
    one, outputs = advance(state, rows([1, 1, 2, 1], v=[5, 4, 6, np.nan]))
    assert list(outputs["status"]) == ["late", "ok", "ok", "late"]
    assert one == advance(state, rows([2, 1, 1, 1], v=[6, np.nan, 4, 5]))[0]


def test_other_columns_are_refused():
    state, _ = advance(to_bytes(Forecaster()), rows([1], flow=[1]))
    with pytest.raises(ValueError, match=r"trained on the columns .*flow.*heat"):
        advance(state, rows([2], heat=[1]))
    with pytest.raises(ValueError, match=r"do not suit Forecaster\(1, 1"):
        advance(to_bytes(Forecaster()), rows([1], flow=[1], heat=[1]))


def test_a_monitors_incident_opens_in_one_batch_and_closes_in_another():
    values, state, states = np.random.default_rng(0).normal(size=1300), to_bytes(Monitor()), []
    values[1000:1100] += 12
    for batch in np.split(np.arange(1300), [1050]):
        state, columns = advance(state, rows(batch, v=values[batch])._replace(incidents=True))
        states += columns["incident_state"].tolist()
    first, last = Monitor().run(values).incidents[-2:]
    assert (states[first.row], states[last.row], columns["incident"][last.row - 1050]) == (
        "opened",
        "closed",
        last.id,
    )


def test_a_monitor_gives_each_event_on_its_row():
    values = np.random.default_rng(0).normal(size=900)
    values[700], state, outputs = 30, to_bytes(Monitor()), []
    for batch in np.split(np.arange(900), [701]):
        state, columns = advance(state, rows(batch, v=values[batch]))
        outputs.append(columns)
    joined = {name: np.concatenate([each[name] for each in outputs]) for name in outputs[0]}
    assert list(joined) == ["v_score", "v_event", "v_event_reading", "v_event_expected", "status"]
    np.testing.assert_array_equal(joined["v_score"], Monitor().run(values).scores[:, 0])
    assert (joined["v_event"][701], joined["v_event_reading"][701], joined["v_event"][700]) == (
        "spike",
        30,
        "",
    )


@pytest.mark.parametrize("kind", [Forecaster, Monitor])
def test_a_model_with_an_interval_decides_which_rows_are_late(kind):
    times, values = [0, 60, 65, 180, 9e9, 1e13, 240, 120, 300], np.arange(9.0)
    state, first = advance(to_bytes(kind(interval=60)), rows(times[:6], v=values[:6]))
    state, second = advance(state, rows(times[6:7], v=values[6:7]))
    state, third = advance(state, rows(times[7:], v=values[7:]))
    statuses = [*first["status"], *second["status"], *third["status"]]
    assert statuses == ["ok", "ok", "late", "ok", "ok", "invalid", "ok", "late", "ok"]
    twin = kind(interval=60)
    twin.run(np.delete(values, 5), times=np.delete(times, 5))
    assert to_bytes(from_bytes(state)[0]) == to_bytes(twin)


def test_known_inputs_are_sequences_of_any_length():
    rng, template = np.random.default_rng(0), Forecaster(horizon=range(1, 4), n_known=1)
    values, future = rng.normal(size=80), rng.normal(size=(80, 3))
    given = np.empty(80, object)
    given[:] = list(future)
    given[10], given[11], given[12] = None, future[11, :2], [*future[12], 9.0]
    future[10] = future[11, 2] = np.nan
    _, outputs = advance(to_bytes(template), rows(range(80), v=values)._replace(known={"plan": given}))
    with pytest.raises(ValueError, match="known must name 1 columns"):
        advance(to_bytes(template), rows([1], v=[1]))
    expected = template.run(values, future=future[..., None])
    np.testing.assert_array_equal(outputs["v_forecast_3"], expected.mean[:, 2, 0])


@pytest.mark.parametrize("interval", [None, 1])
def test_a_journal_spares_most_saves_and_changes_no_result(interval):
    rng = np.random.default_rng(0)
    plain = state = to_bytes(Forecaster(horizon=2, n_inputs=1, n_known=2, interval=interval))
    journal, saves = b"", 0
    for start in range(0, 250, 10):
        times = [*range(start, start + 10), max(start - 3, 0)]
        batch = rows(times, inputs={"x": rng.normal(size=11)}, v=rng.normal(size=11))
        batch = batch._replace(known=dict(zip("ab", rng.normal(size=(2, 11, 2)), strict=True)))
        plain, expected = advance(plain, batch)
        after, journal, outputs = advance_with_journal(state, journal, batch)
        state, saves = after, saves + (after is not state)
        assert list(outputs["status"]).count("late") == 1
        for name, column in expected.items():
            np.testing.assert_array_equal(outputs[name], column)
    assert saves == 3


def test_a_template_that_knows_its_columns_gets_them_by_name():
    (a, b), template = np.random.default_rng(0).normal(size=(2, 60)), AutoLearner(2)
    template.run({"a": a, "b": b}, a)
    _, outputs = advance(to_bytes(template), rows(range(60), inputs={"b": b, "a": a}, d=a))
    np.testing.assert_array_equal(outputs["d_predicted"], template.run(np.c_[a, b], a)[:, 0])


def test_a_trained_template_does_not_pass_on_its_clock():
    template = Forecaster(interval=60)
    template.run(np.sin(np.arange(50)), times=60.0 * np.arange(1000, 1050))
    _, outputs = advance(to_bytes(template), rows([0, 60, 61, 120], d=[1, 2, 3, 4]))
    assert outputs["status"].tolist() == ["ok", "ok", "late", "ok"]
